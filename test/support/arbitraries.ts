import fc from "fast-check";

/** Seeded and quick, so that a failure repeats. */
export const seeded = { seed: 20261225, numRuns: 300 };

const awkwardKeys = ["a", "b", "", "a/b", "~", "~1", "0", "-", "toString", "é"];

/** JSON objects with few distinct keys, so that two of them overlap. */
export function jsonObjects({ nulls = true, keys = awkwardKeys } = {}): fc.Arbitrary<Record<string, any>> {
  const scalar = fc.constantFrom<unknown>(0, 1, -1.5, "", "x", true, false, ...(nulls ? [null] : []));
  const { object } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 3 }, scalar, fc.array(tie("value"), { maxLength: 3 }), tie("object")),
    object: fc.array(fc.tuple(fc.constantFrom(...keys), tie("value")), { maxLength: 4 }).map(Object.fromEntries),
  }));
  return object as fc.Arbitrary<Record<string, any>>;
}
