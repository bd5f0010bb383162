import fc from "fast-check";
import { expect, test } from "vitest";
import { cloneJson, deepFreeze, parseJson, sameJson, stringifyJson } from "../../../runtime/base/json.ts";
import { mergeDiff, mergePatch } from "../../../runtime/base/merge-patch.ts";
import { jsonObjects, seeded } from "../../support/arbitraries.ts";

const keys = ["a", "b", "__proto__", "constructor", "toJSON", "isLosslessNumber"];

test.each([
  ["9007199254740991", 9007199254740991],
  ["9007199254740993", 9007199254740993n],
  ["-9223372036854775808", -9223372036854775808n],
  ["9223372036854775808", 9223372036854775808],
  ["1e21", 1e21],
  ['"9007199254740993"', "9007199254740993"],
])("%s is read as the API server stores it", (text, value) => expect(parseJson(`[${text}]`)).toEqual([value]));

test("any int64 survives a round trip, beside any key", () => {
  const int64 = fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n);
  fc.assert(
    fc.property(jsonObjects({ keys }), int64, (object, number) => {
      const text = `[${JSON.stringify(object)},${number}]`;
      expect(stringifyJson(parseJson(text))).toBe(text);
    }),
    seeded,
  );
});

test("the deepest object that the API server stores can be read and cached", () => {
  const list = deepFreeze(parseJson(`{"name":"a","deep":${"[".repeat(10_000)}${"]".repeat(10_000)}}`)) as any;
  expect([list.name, Object.isFrozen(list.deep)]).toEqual(["a", true]);
});

test("nesting is allowed up to the limit", () => {
  expect(parseJson('{"a":[{}]}', 3)).toEqual({ a: [{}] });
  expect(() => parseJson('{"a":[{}]}', 2)).toThrow("more than 2 levels");
});

test.each([
  [{ a: 1, b: 2 }, { b: 2, a: 1 }, true],
  [{ a: undefined }, {}, true],
  [{ a: null }, {}, false],
  [{}, { constructor: 1 }, false],
  [[], {}, false],
  [[1, 2], [2, 1], false],
  [9007199254740993n, 9007199254740992n, false],
])("sameJson(%o, %o) is %s", (a, b, same) => expect([sameJson(a, b), sameJson(b, a)]).toEqual([same, same]));

test.each([
  [
    { a: 1, b: 2 },
    { b: null, c: 3 },
    { a: 1, c: 3 },
  ],
  [{ a: { b: 1, c: 2 } }, { a: { b: 3 } }, { a: { b: 3, c: 2 } }],
  [{ a: [1, 2] }, { a: [null] }, { a: [null] }],
  [{ a: 1 }, { a: { b: null } }, { a: {} }],
  [{ a: null }, { b: false }, { a: null, b: false }],
])("merging into %j the patch %j gives %j", (target, patch, result) =>
  expect(mergePatch(target, patch)).toEqual(result),
);

test("a merge diff turns one object into the other, and changes neither", () => {
  const objects = jsonObjects({ nulls: false, keys });
  fc.assert(
    fc.property(objects, objects, (before, after) => {
      const copies = cloneJson([before, after]);
      expect(sameJson(mergePatch(before, mergeDiff(before, after)), after)).toBe(true);
      expect(JSON.stringify([before, after])).toBe(JSON.stringify(copies));
    }),
    seeded,
  );
});
