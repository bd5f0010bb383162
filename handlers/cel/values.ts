import { Optional } from "@marcbachmann/cel-js";
import type { KubeObject } from "../../index.ts";
import { hasVariable, valueOfVariable, variableNames, type ResolvedVariables } from "../resolved/variables.ts";

export type CelMap = Map<unknown, unknown>;

const convertedObjects = new WeakMap<KubeObject, CelMap>();

/** JSON as Kubernetes gives it to CEL: whole numbers are ints. Maps are Maps, since `constructor` is a legal key. */
function toCel(value: unknown): unknown {
  if (typeof value === "number") return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(toCel);
  return toMap(value);
}

function toMap(object: object, leftOut?: string): CelMap {
  const fields = object as Record<string, unknown>;
  const map: CelMap = new Map();
  for (const key in fields) if (fields[key] !== undefined && key !== leftOut) map.set(key, toCel(fields[key]));
  return map;
}

/** An object without its `managedFields`. Its labels and annotations are maps even when it has none. */
export function objectValue(object: KubeObject): CelMap {
  const metadata = toMap(object.metadata, "managedFields");
  for (const key of ["labels", "annotations"]) if (!metadata.has(key)) metadata.set(key, new Map());
  return toMap(object, "metadata").set("metadata", metadata);
}

/** For an object from a cache, which gives the same one to many reviews. */
export function cachedObjectValue(object: KubeObject): CelMap {
  let map = convertedObjects.get(object);
  if (!map) convertedObjects.set(object, (map = objectValue(object)));
  return map;
}

/** A map that throws at any question whose answer is unknown. CEL absorbs that error only where it cannot matter. */
export function variablesValue(variables: ResolvedVariables): CelMap {
  const known = toMap(variables.known);
  if (variables.unknown.size === 0 && !variables.hasTfVars) return known;
  const isName = (key: unknown): key is string => typeof key === "string";
  // The library takes only a plain Map, so these replace the methods of one instance.
  return Object.defineProperties(new Map(known), {
    get: {
      value: (key: unknown) => (known.has(key) || !isName(key) ? known.get(key) : valueOfVariable(variables, key)),
    },
    has: { value: (key: unknown) => isName(key) && hasVariable(variables, key) },
    keys: { value: () => variableNames(variables).values() },
    size: { get: () => variableNames(variables).length },
  });
}

/** Equality as Kubernetes' CEL has it: values of different types are unequal, except that numbers compare by value. */
export function equal(a: unknown, b: unknown): boolean {
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, at) => equal(item, b[at]));
  if (a instanceof Map) {
    return (
      b instanceof Map && a.size === b.size && [...a.keys()].every((key) => b.has(key) && equal(a.get(key), b.get(key)))
    );
  }
  if (a instanceof Uint8Array) return b instanceof Uint8Array && Buffer.compare(a, b) === 0;
  if (a instanceof Optional) {
    return b instanceof Optional && a.hasValue() === b.hasValue() && (!a.hasValue() || equal(a.value(), b.value()));
  }
  if (a === b) return true;
  if (a === null || b === null) return false;
  // A uint gives a bigint here, and a timestamp or a duration gives a number.
  const [x, y] = [(a as object).valueOf(), (b as object).valueOf()] as unknown as [number, number];
  const isNumber = (value: unknown, plain: unknown): boolean => typeof value === "number" || typeof plain === "bigint";
  // oxlint-disable-next-line eqeqeq -- Only == compares a bigint with a number by value.
  if (isNumber(a, x) && isNumber(b, y)) return x == y;
  return typeof a === "object" && a.constructor === (b as object).constructor && x === y;
}
