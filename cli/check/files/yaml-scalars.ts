import { parseNumber } from "../../../runtime/base/json.ts";

export type ScalarValue = string | number | bigint | boolean | null;

const spellings: [string, ScalarValue][] = [
  [" ~ null Null NULL", null],
  ["y Y yes Yes YES on On ON true True TRUE", true],
  ["n N no No NO off Off OFF false False FALSE", false],
  [".inf .Inf .INF +.inf +.Inf +.INF", Infinity],
  ["-.inf -.Inf -.INF", -Infinity],
  [".nan .NaN .NAN", NaN],
];
const words = new Map(spellings.flatMap(([texts, value]) => texts.split(" ").map((text) => [text, value] as const)));
const integer = /^([-+]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+|0|[1-9]\d*)$/i;
const decimal = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;

/**
 * What kubectl makes of an unquoted scalar. That is YAML 1.1 with `0o` octals and exact 64-bit integers, and without
 * dates or base 60: a mix that no schema of the parser gives.
 */
export function plainValue(text: string): ScalarValue {
  const word = words.get(text);
  if (word !== undefined) return word;
  // After a leading dot, an underscore counts only between two digits.
  if (!/^[-+.\d]/.test(text) || (text.startsWith(".") && /\D_|_(?!\d)/.test(text))) return text;
  const digits = text.replaceAll("_", "");
  const [, sign, magnitude] = integer.exec(digits) ?? [];
  if (magnitude) {
    const whole = BigInt(magnitude.replace(/^0(?=\d)/, "0o")) * (sign === "-" ? -1n : 1n);
    if (whole >= -(2n ** 63n) && whole < 2n ** (sign ? 63n : 64n)) return parseNumber(String(whole));
  }
  // By way of JSON, 1.0 and 1e3 become whole numbers.
  return decimal.test(digits) && Number.isFinite(Number(digits)) ? parseNumber(String(Number(digits))) : text;
}
