import { isUtf8 } from "node:buffer";
import { compare, equal, includes, unorderedLists } from "../compare.ts";
import { charge, fail } from "../cost.ts";
import { Unknown } from "../unknown.ts";
import { CelMap, JsonMap, known, numberOf, Optional, Tagged, typeOf, type Value } from "../values.ts";
import type { Library } from "./library.ts";

type Uint = Tagged<bigint>;

export const int = (value: bigint): bigint => (BigInt.asIntN(64, value) === value ? value : fail("integer overflow"));
export const uint = (value: bigint): Uint =>
  BigInt.asUintN(64, value) === value ? new Tagged("uint", value) : fail("unsigned integer overflow");

const typeNamed = (name: string): Tagged => new Tagged("type", name);
export const typeNames = new Map<string, Value>([
  ..."bool bytes double int list map null_type string type uint"
    .split(" ")
    .map((name) => [name, typeNamed(name)] as const),
  ["google", new JsonMap({ protobuf: { Timestamp: typeNamed("timestamp"), Duration: typeNamed("duration") } })],
]);

const wholeArithmetic: Record<string, (a: bigint, b: bigint) => bigint> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => (b === 0n ? fail("division by zero") : a / b),
  // Where the quotient overflows, so does the remainder.
  "%": (a, b) => (b === 0n ? fail("modulus by zero") : a - b * (b === -1n ? int(-a) : a / b)),
};

function concat(a: Value[], b: Value[]): Value {
  charge(a.length + b.length);
  return unorderedLists.has(a) ? new Unknown("only an API server merges a set or a keyed list") : a.concat(b);
}

export const operators: Library = {
  cost: { call: 2, character: 1 / 32 },
  functions: {
    "==(dyn, dyn)": equal,
    "!=(dyn, dyn)": (a: Value, b: Value) => !equal(a, b),
    "<(dyn, dyn)": (a: Value, b: Value) => compare(a, b) < 0,
    "<=(dyn, dyn)": (a: Value, b: Value) => compare(a, b) <= 0,
    ">(dyn, dyn)": (a: Value, b: Value) => compare(a, b) > 0,
    ">=(dyn, dyn)": (a: Value, b: Value) => compare(a, b) >= 0,
    "in(dyn, list)": (item: Value, list: Value[]) => includes(list, item),
    "in(dyn, map)": (key: Value, map: CelMap) => map.has(key),
    "!_(bool)": (a: boolean) => !a,
    "-_(int)": (a: bigint) => int(-a),
    "-_(double)": (a: number) => -a,
    ...Object.fromEntries(
      Object.entries(wholeArithmetic).flatMap(([name, operate]) => [
        [`${name}(int, int)`, (a: bigint, b: bigint) => int(operate(a, b))],
        [`${name}(uint, uint)`, (a: Uint, b: Uint) => uint(operate(a.value, b.value))],
      ]),
    ),
    "+(string, string)": (a: string, b: string) => a + b,
    "+(double, double)": (a: number, b: number) => a + b,
    "-(double, double)": (a: number, b: number) => a - b,
    "*(double, double)": (a: number, b: number) => a * b,
    "/(double, double)": (a: number, b: number) => a / b,
    "+(bytes, bytes)": (a: Uint8Array, b: Uint8Array) => Buffer.concat([a, b]),
    "+(list, list)": concat,
    "dyn(dyn): dyn": (value: Value) => value,
    "type(dyn): type": (value: Value) => typeNamed(typeOf(value)),
  },
};

function truncated(value: number, above: number, below: number): bigint {
  return value > above && value < below ? BigInt(Math.trunc(value)) : fail("the double is out of range");
}

function parseWhole(text: string, form: RegExp): bigint {
  return form.test(text) ? BigInt(text) : fail("the text is no whole number of 64 bits");
}

function parseDouble(text: string): number {
  if (/^(?:[-+]?inf(?:inity)?|nan)$/i.test(text)) return Number(text.replace(/inf.*/i, "Infinity"));
  const value = /^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?$/i.test(text) ? Number(text) : NaN;
  return Number.isFinite(value) ? value : fail("the text is no number");
}

function parseBool(text: string): boolean {
  if (["1", "t", "T", "true", "True", "TRUE"].includes(text)) return true;
  return ["0", "f", "F", "false", "False", "FALSE"].includes(text) ? false : fail("the text is not true or false");
}

/** Go's `%g`. */
export function doubleText(value: number): string {
  if (!Number.isFinite(value)) return value > 0 ? "+Inf" : value < 0 ? "-Inf" : "NaN";
  charge(50);
  const [size, sign] = [Math.abs(value), Object.is(value, -0) ? "-" : ""];
  if (size === 0 || (size >= 1e-4 && size < 1e6)) return sign + String(value);
  return value.toExponential().replace(/(?<=e.)\d$/, "0$&");
}

export const conversions: Library = {
  cost: { call: 25, character: 4 },
  functions: {
    ...Object.fromEntries(
      "bool bytes double duration int string timestamp uint"
        .split(" ")
        .map((type) => [`${type}(${type}): ${type}`, known]),
    ),
    "int(uint): int": ({ value }: Uint) => int(value),
    "int(double): int": (value: number) => truncated(value, -(2 ** 63), 2 ** 63),
    "int(string): int": (text: string) => int(parseWhole(text, /^[-+]?\d{1,64}$/)),
    "uint(int): uint": uint,
    "uint(double): uint": (value: number) => uint(truncated(value, -Number.MIN_VALUE, 2 ** 64)),
    "uint(string): uint": (text: string) => uint(parseWhole(text, /^\d{1,64}$/)),
    "double(int): double": Number,
    "double(uint): double": ({ value }: Uint) => Number(value),
    "double(string): double": parseDouble,
    "bool(string): bool": parseBool,
    "bytes(string): bytes": (text: string) => Buffer.from(text),
    "string(bool): string": String,
    "string(int): string": String,
    "string(uint): string": ({ value }: Uint) => String(value),
    "string(double): string": doubleText,
    "string(bytes): string": (bytes: Uint8Array) =>
      isUtf8(bytes) ? Buffer.from(bytes).toString() : fail("the bytes are not UTF-8"),
  },
};

function isZero(value: Value): boolean {
  if (value instanceof CelMap) return value.keys().length === 0;
  if (Array.isArray(value) || value instanceof Uint8Array) return value.length === 0;
  return value === 0 || !(typeOf(value) === "duration" ? (value as Tagged).value : (numberOf(value) ?? value));
}

function unwrap(list: Value[]): Value[] {
  charge(5 * list.length);
  const values = list.map((item) =>
    known(item) instanceof Optional ? (item as Optional).value : fail("an item is not optional"),
  );
  return values.filter((value) => value !== undefined);
}

export const optionals: Library = {
  cost: { call: 3, character: 0 },
  functions: {
    "optional_of(dyn): optional": (value: Value) => new Optional(value),
    "optional_ofNonZeroValue(dyn): optional": (value: Value) => new Optional(isZero(value) ? undefined : value),
    "optional_none(): optional": () => new Optional(),
    "optional_unwrap(list): list": unwrap,
    "list.unwrapOpt(): list": unwrap,
    "optional.hasValue(): bool": ({ value }: Optional) => value !== undefined,
    "optional.value(): dyn": ({ value }: Optional) => (value === undefined ? fail("the optional has no value") : value),
    "list.first(): optional": (list: Value[]) => new Optional(known(list[0])),
    "list.last(): optional": (list: Value[]) => new Optional(known(list.at(-1))),
  },
};
