import { charge, fail } from "./cost.ts";
import { Unknown } from "./unknown.ts";
import { CelMap, known, lengthOf, numberOf, Optional, Tagged, typeOf, type Value } from "./values.ts";

/** The lists that a CRD declares to be sets or keyed. Their order does not count. */
export const unorderedLists = new WeakSet<Value[]>();
export const surrogate = /[\ud800-\udfff]/;
export const stepsToCatch = 300;

/** CEL's "or": true if any test is, even when others fail. Otherwise an unknown is thrown, or else the first failure. */
export function some<T>(items: readonly T[], test: (item: T, index: number) => boolean): boolean {
  let thrown: unknown;
  for (let index = 0; index < items.length; index++) {
    try {
      if (test(items[index] as T, index)) return true;
    } catch (error) {
      // This also keeps a spent budget from being absorbed.
      charge(stepsToCatch);
      if (!thrown || (error instanceof Unknown && !(thrown instanceof Unknown))) thrown = error;
    }
  }
  if (thrown) throw thrown;
  return false;
}

/** Values of different types are unequal, except that numbers compare by value. */
export function equal(a: Value, b: Value): boolean {
  charge(2 + lengthOf(a) / 32);
  if ((typeof a === "string" && typeof b === "string") || (typeof a === "bigint" && typeof b === "bigint"))
    return a === b;
  const [x, y] = [numberOf(known(a)), numberOf(known(b))];
  if (x !== undefined && y !== undefined) return typeof x === typeof y ? x === y : Number(x) === Number(y);
  charge(4);
  if (Array.isArray(a)) {
    if (!Array.isArray(b) || a.length !== b.length) return false;
    if (unorderedLists.has(a)) return b.every((item) => includes(a, item));
    return a.every((item, at) => equal(item, b[at] as Value));
  }
  if (a instanceof CelMap) {
    if (!(b instanceof CelMap) || a.keys().length !== b.keys().length) return false;
    charge(16 * a.keys().length);
    return a.keys().every((key) => b.has(key) && equal(a.get(key) as Value, b.get(key) as Value));
  }
  if (a instanceof Optional && b instanceof Optional) {
    return a.value === undefined || b.value === undefined ? a.value === b.value : equal(a.value, b.value);
  }
  if (a instanceof Uint8Array) return b instanceof Uint8Array && Buffer.compare(a, b) === 0;
  return a instanceof Tagged && b instanceof Tagged ? a.type === b.type && a.value === b.value : a === b;
}

export function includes(list: Value[], item: Value): boolean {
  charge(2);
  return some(list, (other) => equal(item, other));
}

/** -1, 0 or 1. */
export function compare(a: Value, b: Value): number {
  charge(1);
  if (typeof a === "bigint" && typeof b === "bigint") return order(a, b);
  charge(8 + (lengthOf(a) + lengthOf(b)) / 8);
  const [x, y] = [numberOf(a), numberOf(b)];
  if (Number.isNaN(x) || Number.isNaN(y)) fail("NaN cannot be ordered");
  if (x !== undefined && y !== undefined) return typeof x === typeof y ? order(x, y) : order(Number(x), Number(y));
  const type = typeOf(a) === typeOf(b) && typeOf(a);
  if (type === "bool") return order(a, b);
  if (type === "timestamp" || type === "duration") return order((a as Tagged).value, (b as Tagged).value);
  if (type !== "string" && type !== "bytes") fail(`no such overload: ${typeOf(a)} < ${typeOf(b)}`);
  // JavaScript orders text by UTF-16 unit, and CEL by code point.
  if (type === "string" && !surrogate.test(a as string) && !surrogate.test(b as string)) return order(a, b);
  charge(40 + (lengthOf(a) + lengthOf(b)) / 4);
  return Buffer.compare(Buffer.from(a as string), Buffer.from(b as string));
}

export function order<T>(a: T, b: T): number {
  return a < b ? -1 : a > b ? 1 : 0;
}
