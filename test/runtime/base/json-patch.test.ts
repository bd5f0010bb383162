import fc from "fast-check";
import peer from "fast-json-patch";
import { expect, test } from "vitest";
import { jsonPatch } from "../../../runtime/base/json-patch.ts";
import { jsonObjects, seeded } from "../../support/arbitraries.ts";

test.each([
  [{ a: { b: 1, c: 2 } }, { a: { b: 1, c: 3 } }, [{ op: "replace", path: "/a/c", value: 3 }]],
  [{}, { "a/b~": 1 }, [{ op: "add", path: "/a~1b~0", value: 1 }]],
  [{ a: [1] }, { a: [1, 2] }, [{ op: "add", path: "/a/1", value: 2 }]],
  [{ a: null }, {}, [{ op: "remove", path: "/a" }]],
  [{ big: 9007199254740993n }, { big: 9007199254740993n, gone: undefined }, []],
])("%o to %o", (before, after, patch) => expect(jsonPatch(before, after)).toEqual(patch));

test("another library applies the patch and gets the intended object, and a second pass patches nothing", () => {
  fc.assert(
    fc.property(jsonObjects(), jsonObjects(), (before, after) => {
      const { newDocument } = peer.applyPatch(structuredClone(before), jsonPatch(before, after) as any);
      expect(newDocument).toEqual(after);
      expect(jsonPatch(newDocument, after)).toEqual([]);
    }),
    { ...seeded, numRuns: 1000 },
  );
});
