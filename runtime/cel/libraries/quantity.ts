import { order } from "../compare.ts";
import { fail } from "../cost.ts";
import { Tagged } from "../values.ts";
import { ordering, type Library } from "./library.ts";

/** Its billionths, and the power of ten that Kubernetes counts it in: `1000m` is 1, and yet no integer. */
type Quantity = Tagged<bigint, number>;

const tenTo = (power: number): bigint => 10n ** BigInt(power);
const [largest, finest] = [2n ** 63n - 1n, -9];

function read(text: string): Quantity | undefined {
  const [matched, sign, digits = "", fraction = "", binary, decimal = " ", exponent] =
    /^([-+]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([-+]?\d+))?$/.exec(text) ?? [];
  if (!matched) return undefined;
  const whole = digits.replace(/^0+/, "") || "0";
  const twos = binary ? 10 * (1 + "KMGTPE".indexOf(binary)) : 0;
  const scale = Number(exponent ?? 3 * "num kMGTPE".indexOf(decimal) - 9) - fraction.length;
  if (text.length > 300 || Math.abs(scale) > 300) fail("the quantity is out of range");
  const exact = (BigInt(whole + fraction) << BigInt(twos)) * tenTo(Math.max(0, scale - finest));
  const divisor = tenTo(Math.max(0, finest - scale));
  // Kubernetes rounds away from zero, caps a binary quantity, and counts a long one in billionths.
  const rounded = (exact + divisor - 1n) / divisor;
  const size = binary && rounded > largest * tenTo(9) ? largest * tenTo(9) : rounded;
  const isShort = binary ? !fraction && whole.length + 0.3 * twos <= 14 : whole.length + fraction.length <= 18;
  if (!isShort && digits + fraction === "") return undefined;
  return new Tagged("Quantity", sign === "-" ? -size : size, isShort ? Math.max(scale, finest) : finest);
}

function add(a: Quantity, other: Quantity | bigint, sign = 1n): Quantity {
  const b = typeof other === "bigint" ? new Tagged("Quantity", other * tenTo(9), 0) : other;
  // A zero leaves the other's scale as it is.
  const scales = [a, b].flatMap(({ value, details }) => (value === 0n && details > finest ? [] : details));
  const scale = scales.length > 0 ? Math.min(...scales) : a.details;
  return new Tagged("Quantity", a.value + sign * b.value, scale);
}

function asInteger({ value, details: scale }: Quantity): bigint | undefined {
  const whole = value / tenTo(9);
  return scale >= 0 && BigInt.asIntN(64, whole) === whole ? whole : undefined;
}

export const quantities: Library = {
  cost: { call: 150, character: 4 },
  functions: {
    "quantity(string): Quantity": (text: string) => read(text) ?? fail("the text is no quantity, such as 500Mi"),
    "isQuantity(string): bool": (text: string) => read(text) !== undefined,
    "sign(Quantity): int": ({ value }: Quantity) => BigInt(order(value, 0n)),
    "Quantity.isInteger(): bool": (quantity: Quantity) => asInteger(quantity) !== undefined,
    "Quantity.asInteger(): int": (quantity: Quantity) => asInteger(quantity) ?? fail("the quantity is no integer"),
    "Quantity.asApproximateFloat(): double": ({ value, details: scale }: Quantity) =>
      Number(value / tenTo(scale - finest)) * Number(`1e${scale}`),
    "Quantity.add(Quantity): Quantity": add,
    "Quantity.add(int): Quantity": add,
    "Quantity.sub(Quantity): Quantity": (a: Quantity, b: Quantity) => add(a, b, -1n),
    "Quantity.sub(int): Quantity": (a: Quantity, b: bigint) => add(a, b, -1n),
    ...ordering("Quantity", (a: Quantity, b: Quantity) => order(a.value, b.value)),
  },
};
