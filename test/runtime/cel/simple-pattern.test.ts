import fc from "fast-check";
import { RE2JS } from "re2js";
import { expect, test } from "vitest";
import { asNativeRegExp } from "../../../runtime/cel/libraries/simple-pattern.ts";
import { seeded } from "../../support/arbitraries.ts";

test.each(["^[a-z][-a-z0-9]*$", "^eu-", String.raw`^v\.[0-9]{1,3}$`, "^$"])("%s runs natively", (pattern) => {
  expect(asNativeRegExp(pattern)?.source).toBe(pattern);
});

test.each([
  ["has no anchor", "[a-z]*x"],
  ["repeats twice", "^a*a*b"],
  ["repeats a group", "^(a+)+$"],
  ["has a dot, which in Go matches a carriage return", "^a.b"],
  ["has a negated class, which in Go takes a whole emoji", "^[^a]$"],
  ["has a named class", "^[[:alpha:]]"],
  ["has a count that Go reads as text", "^a{01}"],
  ["has a flag", "(?i)^a"],
  ["is long", `^${"a".repeat(100)}`],
])("a pattern that %s stays with RE2", (_why, pattern) => {
  expect(asNativeRegExp(pattern)).toBeUndefined();
});

test("whatever runs natively matches as RE2 does", () => {
  const joined = (parts: string[], maxLength: number) =>
    fc.array(fc.constantFrom(...parts), { maxLength }).map((chosen) => chosen.join(""));
  const characterClass = joined(["a-z", "0-9", "-", "a", ".", "/", "_", "^", "]"], 3).map((inside) => `[${inside}]`);
  const atom = fc.oneof(fc.constantFrom("a", "0", "-", "/", ".", String.raw`\.`, "$"), characterClass);
  const count = fc.constantFrom("", "", "", "", "*", "+", "?", "{2}", "{1,}", "{1,2}", "{,2}", "*?");
  const patterns = fc.array(fc.tuple(atom, count), { maxLength: 3 }).map((pieces) => `^${pieces.flat().join("")}`);
  const texts = fc.array(joined(["a", "z", "A", "0", "-", ".", "/", "_", "\n", "\r", "😀"], 4), { minLength: 20 });
  const seen = { true: 0, false: 0 };
  fc.assert(
    fc.property(patterns, fc.constantFrom("", "$"), texts, (start, end, tried) => {
      const native = asNativeRegExp(start + end);
      if (!native) return;
      const re2 = RE2JS.compile(start + end);
      expect(tried.map((text) => native.test(text))).toEqual(tried.map((text) => re2.test(text)));
      for (const text of tried) seen[`${native.test(text)}`]++;
    }),
    { ...seeded, numRuns: 3000 },
  );
  expect(Math.min(seen.true, seen.false)).toBeGreaterThan(1000);
});
