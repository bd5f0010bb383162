import fc from "fast-check";
import { expect, test } from "vitest";
import { PatternSet } from "../../handlers/matching/pattern-set.ts";
import { leadOf, matchesPattern } from "../../handlers/matching/pattern.ts";
import { seeded } from "../support/arbitraries.ts";

test.each([
  ["^https://a\\.b/", true, "https://a.b/"],
  ["^a.b/.*", true, "a…b/"],
  ["\\Aab?", true, "a"],
  ["^ab/(c|d)", true, "ab"],
  ["^ab[c|d]", true, "ab"],
  ["^ab|c", false, ""],
  ["(?i)^ab", false, ""],
  ["ab$", false, "ab"],
])("the lead of %s", (pattern, anchored, text) => expect(leadOf(pattern)).toEqual({ anchored, text }));

test("the filter never changes what RE2 alone would match", () => {
  const pieces = [
    "a",
    "a",
    "b",
    "b",
    "/",
    ".",
    ".",
    "\\.",
    "*",
    "?",
    "+",
    "{0}",
    "{",
    "|",
    "(",
    ")",
    "(a|b)",
    "(?i)",
    "(?m)",
    "[",
    "]",
  ];
  pieces.push(
    "[ab]",
    "[(]",
    "[]|]",
    "[[:alpha:]]",
    "\\(",
    "\\|",
    "\\\\",
    "\\Q",
    "\\E",
    "\\d",
    "$",
    "^",
    "…",
    "🙂",
    ".*",
  );
  const pattern = fc.tuple(
    fc.constantFrom("^", "^", "\\A", ""),
    fc.array(fc.constantFrom(...pieces), { maxLength: 6 }),
  );
  const text = fc.array(fc.constantFrom("a", "a", "b", "b", "A", "/", ".", "(", "|", "\n", "…", "🙂"), {
    maxLength: 5,
  });
  fc.assert(
    fc.property(
      fc.array(pattern, { minLength: 10, maxLength: 25 }),
      fc.array(text, { minLength: 10 }),
      (parts, texts) => {
        const patterns = [...new Set(parts.map(([anchor, rest]) => anchor + rest.join("")))];
        const set = new PatternSet(patterns.map((one) => [one, one] as const));
        for (const module of texts.map((characters) => characters.join(""))) {
          expect(set.ownersOf(module).sort()).toEqual(patterns.filter((one) => matchesPattern(one, module)).sort());
        }
      },
    ),
    { ...seeded, numRuns: 600 },
  );
});
