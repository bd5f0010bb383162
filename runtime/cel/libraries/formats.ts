import { isLabelKey, isLabelValue, isNamespaceName, isObjectName } from "../../kube/names.ts";
import { hasFormat } from "../../simulator/schema-formats.ts";
import { compare } from "../compare.ts";
import { charge, fail } from "../cost.ts";
import { CelMap, numberOf, Optional, Tagged, typeOf, type Value } from "../values.ts";
import { doubleText, typeNames } from "./core.ts";
import type { Library } from "./library.ts";
import { durationText, timestampText } from "./time.ts";

function textOf(value: Value): string {
  const type = typeOf(value);
  charge(15);
  if (type === "double") return doubleText(value as number);
  if (type === "bytes") return Buffer.from(value as Uint8Array).toString();
  if (type === "timestamp") return timestampText(value as Tagged<bigint, string>);
  if (type === "duration") return durationText(value as Tagged<bigint>);
  if (Array.isArray(value)) return `[${value.map(literalOf).join(", ")}]`;
  if (value instanceof CelMap) {
    const entries = value.keys().map((key) => `${literalOf(key)}:${literalOf(value.get(key) as Value)}`);
    return `{${entries.sort(compare).join(", ")}}`;
  }
  if (type === "uint" || (type === "type" && typeNames.has((value as Tagged<string>).value)))
    return String((value as Tagged).value);
  return typeof value !== "object" || value === null ? String(value) : fail(`%s cannot show a ${type}`);
}

/** Within a list or a map, a value is shown much as CEL writes it. */
function literalOf(value: Value): string {
  const [type, text] = [typeOf(value), textOf(value)];
  charge(text.length);
  if (type === "double") return Number.isFinite(value) ? formatted(value, "f").replaceAll(",", "") : `"${text}"`;
  if (type === "timestamp" || type === "duration") return `${type}("${text}")`;
  if (type !== "string" && type !== "bytes") return text;
  // Go escapes these otherwise than JSON does.
  if (/(?![ \t\n\r])[\p{C}\p{Z}]/u.test(text)) fail("%s cannot show a control character in a list or a map");
  return (type === "bytes" ? "b" : "") + JSON.stringify(text);
}

function formatted(value: Value, verb: string, precision = "6"): string {
  const [type, number] = [typeOf(value), numberOf(value)];
  const radix = { d: 10, b: 2, o: 8, x: 16, X: 16 }[verb];
  if (verb === "s") return textOf(value);
  if (radix && typeof number === "bigint") return number.toString(radix);
  if (radix === 2 && type === "bool") return value ? "1" : "0";
  if (radix === 16 && (type === "string" || type === "bytes")) return Buffer.from(value as string).toString("hex");
  if (verb !== "f" || typeof value !== "number" || Number(precision) > 20) fail(`%${verb} cannot show this ${type}`);
  charge(5000);
  const digits = { minimumFractionDigits: Number(precision), maximumFractionDigits: Number(precision) };
  // Given the double's exact digits, a tie is rounded as Go rounds it.
  // oxlint-disable-next-line number-arg-out-of-range -- Up to 100 digits are allowed since ES2018.
  const exact = Number.isInteger(value) ? value && BigInt(value) : (value.toFixed(100) as unknown as number);
  return new Intl.NumberFormat("en-US", { ...digits, roundingMode: "halfEven" }).format(exact);
}

function format(template: string, values: Value[]): string {
  let used = 0;
  return template.replace(/%(?:\.(\d+))?(.?)/gs, (clause, precision: string | undefined, verb: string) => {
    if (clause === "%%") return "%";
    if (used >= values.length) fail("format has more clauses than values");
    const text = formatted(values[used++] as Value, verb, precision);
    charge(20 + text.length);
    return verb === "X" ? text.toUpperCase() : text;
  });
}

export const formatting: Library = {
  cost: { call: 60, character: 4 },
  functions: { "string.format(list): string": format },
};

type Test = (text: string) => boolean;
const isDns1035Label: Test = (text) => isNamespaceName(text) && /^[a-z]/.test(text);
/** Kubernetes puts a letter for a prefix's last dash and the character before it. */
const prefixOf =
  (test: Test): Test =>
  (text) =>
    test(text.replace(/.-$/s, "a"));
const tests: Record<string, Test> = {
  dns1123Label: isNamespaceName,
  dns1123Subdomain: isObjectName,
  dns1035Label: isDns1035Label,
  dns1123LabelPrefix: prefixOf(isNamespaceName),
  dns1123SubdomainPrefix: prefixOf(isObjectName),
  dns1035LabelPrefix: prefixOf(isDns1035Label),
  qualifiedName: isLabelKey,
  labelValue: isLabelValue,
  ...Object.fromEntries(
    ["uri", "uuid", "byte", "date", "datetime"].map((name) => [name, (text: string) => hasFormat(name, text)]),
  ),
};

export const namedFormats: Library = {
  cost: { call: 150, character: 30 },
  functions: {
    ...Object.fromEntries(
      Object.keys(tests).map((name) => [`format_${name}(): Format`, () => new Tagged("Format", name)]),
    ),
    "format_named(string): optional<Format>": (name: string) =>
      new Optional(Object.hasOwn(tests, name) ? new Tagged("Format", name) : undefined),
    "Format.validate(string): optional<list<string>>": ({ value: name }: Tagged<string>, text: string) =>
      new Optional(tests[name]?.(text) ? undefined : [`is not a valid ${name}`]),
  },
};
