import fc from "fast-check";
import { expect, test } from "vitest";
import { leftByServerSideApply } from "../../../runtime/simulator/managed-fields.ts";

// test/e2e/audit.test.ts compares the result with a real server-side apply.

const entry = (operation: string, spec: object, subresource?: string) => {
  return { operation, subresource, fieldsV1: { "f:spec": spec } };
};
const left = (spec: object, sent: object, ...managedFields: object[]) => {
  const stored = { apiVersion: "v1", kind: "Thing", metadata: { name: "a", managedFields }, spec };
  return (leftByServerSideApply(stored, { spec: sent }) as any)?.spec;
};

test("only an apply of the object itself counts", () => {
  expect(left({ a: 1 }, {}, entry("Update", { "f:a": {} }), entry("Apply", { "f:a": {} }, "status"))).toBeUndefined();
});

test("an atomic map is replaced, and an empty one keeps what was put in it", () => {
  const owner = entry("Apply", { "f:map": {} });
  expect(left({ map: { a: 1 } }, { map: { b: 1 } }, owner)).toEqual({});
  expect(left({ map: { a: 1 } }, { map: {} }, owner)).toEqual({ map: { a: 1 } });
});

test("a dropped field goes exactly when applies alone own it", () => {
  const keys = ["a", "b", "f:a", ".", "constructor", "__proto__"];
  const mapOf = (names: string[], prefix = "") => Object.fromEntries(names.map((name) => [prefix + name, {}]));
  const some = fc.subarray(keys);
  const pruning = fc.property(some, some, some, (first, second, updated) => {
    const entries = [first, second].map((names) => entry("Apply", mapOf(names, "f:")));
    const kept = keys.filter((key) => updated.includes(key) || ![...first, ...second].includes(key));
    expect(Object.keys(left(mapOf(keys), {}, ...entries, entry("Update", mapOf(updated, "f:"))))).toEqual(kept);
  });
  fc.assert(pruning, { seed: 1, numRuns: 200 });
});
