import { inspect } from "node:util";
import { computed, numberOf } from "../../apis/hcl-literals.ts";
import { hasKind, typeAt, type InputType } from "../../apis/input-type.ts";
import { variable, type Variables } from "../../apis/variables.ts";
import { Unknown } from "../../index.ts";

/** Thrown when a rule reads something that cannot be known until Terraform runs. The message says why. */
export class UnknownValue extends Error {
  override readonly name = "UnknownValue";
}

export function requireKnown<T>(value: T | Unknown): T {
  if (value instanceof Unknown) throw new UnknownValue(value.reason);
  return value;
}

/**
 * The value as a module that declares this type gets it, with the defaults of `optional()`. What Terraform could not
 * convert stays as it is. Throws `UnknownValue` if only Terraform can tell. `room` bounds the values that it makes.
 */
export function converted(value: unknown, type: InputType, room = { values: Infinity }): unknown {
  if (value === computed) throw new UnknownValue("only Terraform can work it out");
  if (--room.values < 0) throw new UnknownValue("the inputs have too many values to convert, with their defaults");
  if (value === null || value instanceof Unknown || type === "dynamic" || !hasKind(value, type)) return value;
  if (type === "string") return textOf(value);
  if (type === "bool") return value === true || value === "true" || value === "1";
  if (type === "number") return typeof value === "string" ? converted(numberOf(value), type) : value;
  // Terraform finds one type for all the elements of a map(any) or a list(any).
  const items = type[1] === "dynamic" ? Object.values(value as object) : [];
  const isText = items.some((item) => typeof item === "string");
  if (Array.isArray(value)) {
    const list = value.map((item, at) => converted(item, isText ? "string" : (typeAt(type, at) ?? "dynamic"), room));
    return type[0] === "set" ? asSet(list) : list;
  }
  const given = value as Variables;
  const defaults = Object.entries((type[0] === "object" && type[3]) || {});
  const entries = [...Object.entries(given), ...defaults.filter(([name]) => (variable(given, name) ?? null) === null)];
  return Object.fromEntries(
    entries.flatMap(([name, item]) => {
      const itemType = isText ? "string" : typeAt(type, name);
      return itemType ? [[name, converted(item, itemType, room)]] : [];
    }),
  );
}

/** Terraform writes no exponent. */
function textOf(value: unknown): string {
  if (typeof value !== "number" || !String(value).includes("e")) return String(value);
  return value.toLocaleString("en", { useGrouping: false, maximumSignificantDigits: 21 });
}

/** Each element once, with strings and numbers in order. */
function asSet(list: unknown[]): unknown[] {
  const whole = { sorted: true, compact: true, depth: null, maxArrayLength: null, maxStringLength: null };
  const distinct = [...new Map(list.map((item) => [inspect(item, whole), item])).values()] as string[];
  return distinct.some((item) => typeof item === "object") ? distinct : distinct.sort((a, b) => (a < b ? -1 : 1));
}

/** A null in a map sets nothing, at any depth. The value is copied only where it has one. */
export function withoutNulls<T>(value: T): T {
  if (typeof value !== "object" || value === null) return value;
  let copy: Variables | undefined;
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    const item = (value as Variables)[key];
    const kept = withoutNulls(item);
    const isUnset = item === null && typeof key === "string";
    if (kept === item && !isUnset) continue;
    copy ??= Object.assign(Array.isArray(value) ? [] : Object.create(null), value) as Variables;
    if (isUnset) delete copy[key];
    else copy[key] = kept;
  }
  return (copy ?? value) as T;
}
