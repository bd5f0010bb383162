import fc from "fast-check";
import { RE2JS } from "re2js";
import { expect, test } from "vitest";
import { PatternSet } from "../../handlers/matching/pattern-set.ts";
import { leadsOf, prefixOf } from "../../handlers/matching/pattern-text.ts";
import { Pattern } from "../../handlers/matching/pattern.ts";
import { seeded } from "../support/arbitraries.ts";

test.each([
  ["^https://a\\.b/", true, "https://a.b/"],
  ["^a.b/.*", true, "a…b/"],
  ["\\Aab?", true, "ab", "a"],
  ["^ab/(c|d)", true, "ab/c", "ab/d"],
  ["^(git::)?https?://a", true, "git::https://a", "git::http://a", "https://a", "http://a"],
  ["^a(?:b\\||)[c]", true, "ab|", "a"],
  ["^a(b|c)*", true, "a"],
  ["^ab?(?i)*", true, "a"],
  ["^a?b?c?d?e", true, "ab", "a", "b", ""],
  ["^ab[c|d]", true, "ab"],
  ["^ab|c", false, ""],
  ["(?i)^Ab", true, "ab"],
  ["(?m)^ab", false, ""],
  ["ab$", false, "ab"],
])("the leads of %s", (pattern, anchored, ...texts) => expect(leadsOf(pattern)).toEqual({ anchored, texts }));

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
    "(a/)?",
    "K",
    "s",
    "(?:ab|.|)",
    "(?:",
    "??",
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
    fc.constantFrom("^", "^", "\\A", "", "(?i)^", "^(?i)", "(?i)"),
    fc.array(fc.constantFrom(...pieces), { maxLength: 6 }),
  );
  const text = fc.array(
    fc.constantFrom("a", "a", "b", "b", "A", "k", "\u212a", "\u017f", "\u0130", "/", ".", "(", "|", "\n", "…", "🙂"),
    {
      maxLength: 5,
    },
  );
  fc.assert(
    fc.property(
      fc.array(pattern, { minLength: 10, maxLength: 25 }),
      fc.array(text, { minLength: 10 }),
      (parts, texts) => {
        const patterns = parts.map(([anchor, rest]) => new Pattern(anchor + rest.join("")));
        const set = new PatternSet(patterns.map((one) => [one, one.text] as const));
        for (const module of texts.map((characters) => characters.join(""))) {
          const matching = new Set(patterns.filter((one) => one.matches(module)).map((one) => one.text));
          expect(set.ownersOf(module)).toEqual(matching);
          expect(set.matchesAny(module, () => true)).toBe(matching.size > 0);
        }
      },
    ),
    { ...seeded, numRuns: 600 },
  );
});

test("a pattern that is only a prefix matches what RE2 would", () => {
  const textOf = (...pieces: string[]) => fc.string({ unit: fc.constantFrom(...pieces), maxLength: 4 });
  const patterns = textOf("a", "A", "/", "-", "\\.", "\\?", "\\-", "\\/", ".", "a?", "$", "\\d", "\\\\");
  expect(prefixOf("^https://a\\.b/")).toBe("https://a.b/");
  fc.assert(
    fc.property(patterns, textOf("a", "A", "/", "-", ".", "?", "1", "\\", "\n"), (pattern, module) => {
      expect(new Pattern(`^${pattern}`).matches(module)).toBe(RE2JS.compile(`^${pattern}`).test(module));
    }),
    { ...seeded, numRuns: 2000 },
  );
});
