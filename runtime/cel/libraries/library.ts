import type { Value } from "../values.ts";

export interface Library {
  /** The steps that a call costs, and those that each character of its arguments adds. A function may charge more. */
  cost: { call: number; character: number };
  /** By signature. A function in a namespace, such as `sets.contains`, is written `sets_contains`. */
  functions: Record<string, (...args: never[]) => Value>;
}

/** The three methods by which Kubernetes orders quantities, and versions. */
export function ordering<T>(type: string, compare: (a: T, b: T) => number): Library["functions"] {
  return {
    [`${type}.compareTo(${type}): int`]: (a: T, b: T) => BigInt(compare(a, b)),
    [`${type}.isLessThan(${type}): bool`]: (a: T, b: T) => compare(a, b) < 0,
    [`${type}.isGreaterThan(${type}): bool`]: (a: T, b: T) => compare(a, b) > 0,
  };
}
