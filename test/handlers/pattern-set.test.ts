import fc from "fast-check";
import { RE2JS } from "re2js";
import { expect, test } from "vitest";
import { PatternSet } from "../../handlers/matching/pattern-set.ts";
import { isAnchored, requiredText, solePrefix } from "../../handlers/matching/pattern-text.ts";
import { Pattern } from "../../handlers/matching/pattern.ts";
import { seeded } from "../support/arbitraries.ts";

test.each([
  ["^https://a\\.b/", ["https://a.b/"], ["https://a.b/"]],
  ["^a.b/.*/c", ["a b/"], ["a", "b/", "/c"]],
  ["\\Aab?", ["a"], ["a"]],
  ["^ab/(c|d)e{2}", ["ab/"], ["ab/"]],
  ["^(?:git::)?https?://a", ["http", "git::http"], ["http", "://a"]],
  ["^ab(?i)*", ["a"], ["a"]],
  ["^ab[c|d]", ["ab"], ["ab"]],
  ["(?i)^Ab", ["ab"], ["ab"]],
  ["ab$", [""], ["ab"]],
  ["^ab|c", [""], []],
  ["(?m)^ab", [""], []],
  ["^\\x41b", [""], []],
])("the text that %s requires", (pattern, prefixes, fragments) => {
  expect(requiredText(pattern)).toEqual({ prefixes: prefixes.map((prefix) => prefix.split(" ")), fragments });
});

test.each([
  ["^a|\\Ab", true],
  ["(?i)(?:^a)", true],
  ["^(a|b)[|]\\|\\Q|\\E", true],
  ["^a|b", false],
  ["\\^a", false],
  ["[^a]", false],
])("%s is anchored: %s", (pattern, expected) => expect(isAnchored(pattern)).toBe(expected));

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
    "{1,2}",
    "\\x61",
    "\\pL",
    "\\b",
    "(?i:k)",
    "(?P<n>a)",
    "(?s)",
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
  expect(solePrefix("^https://a\\.b/")).toBe("https://a.b/");
  fc.assert(
    fc.property(patterns, textOf("a", "A", "/", "-", ".", "?", "1", "\\", "\n"), (pattern, module) => {
      expect(new Pattern(`^${pattern}`).matches(module)).toBe(RE2JS.compile(`^${pattern}`).test(module));
    }),
    { ...seeded, numRuns: 2000 },
  );
});
