import { parse as parseLossless, stringify as stringifyLossless } from "lossless-json";

export type JsonObject = Record<string, unknown>;

// The walks below stop at this depth. The API server stores objects nested deeply enough to overflow the stack, and
// one such object must not break a whole list.
const deepest = 1000;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Reads a key that a user chose: `constructor` and `__proto__` are legal names. */
export function ownValue<V>(object: Readonly<Record<string, V>> | undefined, key: string): V | undefined {
  return object && Object.hasOwn(object, key) ? object[key] : undefined;
}

export function setOwn(object: JsonObject, key: string, value: unknown): void {
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
}

/** Parses JSON. Whole numbers that a double would round, and that fit Kubernetes' int64, become bigints. */
export function parseJson(text: string, maxDepth = Infinity): unknown {
  const value: unknown = JSON.parse(text);
  if (!mayBeRounded(value, 0, maxDepth)) return value;
  return parseLossless(text, null, { parseNumber, onDuplicateKey: ({ newValue }) => newValue });
}

/** For text that may be anything. Undefined unless it holds a JSON object. */
export function jsonObjectIn(text = ""): JsonObject | undefined {
  try {
    const value = parseJson(text);
    return isJsonObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

export function parseNumber(digits: string): number | bigint {
  const number = Number(digits);
  if (Number.isSafeInteger(number) || !/^-?\d{1,19}$/.test(digits)) return number;
  const exact = BigInt(digits);
  return BigInt.asIntN(64, exact) === exact ? exact : number;
}

// This walk also enforces `maxDepth`: it runs for every review, and a second walk would double the cost.
function mayBeRounded(value: unknown, depth: number, maxDepth: number): boolean {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (typeof value !== "object" || value === null) return false;
  if (depth === deepest) return false;
  if (depth === maxDepth) throw new RangeError(`nested more than ${maxDepth} levels deep`);
  let found = false;
  if (Array.isArray(value)) {
    for (const item of value) found = mayBeRounded(item, depth + 1, maxDepth) || found;
    return found;
  }
  for (const key in value) {
    const item = (value as JsonObject)[key];
    if (typeof item !== "string") found = mayBeRounded(item, depth + 1, maxDepth) || found;
  }
  return found;
}

export function stringifyJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch (error) {
    // The slower path is only for bigints.
    if (!(error instanceof TypeError) || !error.message.includes("BigInt")) throw error;
    return stringifyLossless(value) as string;
  }
}

/** Equality as JSON sees it: key order does not count, nor do keys set to `undefined`. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((item, index) => sameJson(item, b[index]));
  }
  if (!isJsonObject(a) || !isJsonObject(b)) return false;
  for (const key in a) if (!sameJson(a[key], ownValue(b, key))) return false;
  for (const key in b) if (b[key] !== undefined && !Object.hasOwn(a, key)) return false;
  return true;
}

/** A deep, editable copy: several times faster than `structuredClone` on JSON. */
export function cloneJson<T>(value: T): T {
  return cloneFrom(value, 0);
}

function cloneFrom<T>(value: T, depth: number): T {
  if (typeof value !== "object" || value === null || depth === deepest) return value;
  if (Array.isArray(value)) return value.map((item: unknown) => cloneFrom(item, depth + 1)) as T;
  const copy: JsonObject = {};
  for (const key in value) if (value[key] !== undefined) setOwn(copy, key, cloneFrom(value[key], depth + 1));
  return copy as T;
}

/** Roughly the memory that a value takes: 64 bytes for each part, and its characters. The count stops past `enough`. */
export function roughBytes(value: unknown, enough = Infinity): number {
  let bytes = 0;
  for (const pending = [value]; pending.length > 0 && bytes <= enough;) {
    const next = pending.pop();
    bytes += 64 + (typeof next === "string" ? next.length : 0);
    for (const key in typeof next === "object" ? next : {}) {
      bytes += key.length;
      pending.push((next as JsonObject)[key]);
    }
  }
  return bytes;
}

export function deepFreeze<T>(value: T): T {
  freezeFrom(value, 0);
  return value;
}

function freezeFrom(value: unknown, depth: number): void {
  if (typeof value !== "object" || value === null || Object.isFrozen(value) || depth === deepest) return;
  for (const item of Object.values(value)) freezeFrom(item, depth + 1);
  Object.freeze(value);
}
