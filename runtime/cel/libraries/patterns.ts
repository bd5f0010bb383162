import { RE2JS } from "re2js";
import { charge, fail } from "../cost.ts";
import { Tagged } from "../values.ts";
import type { Library } from "./library.ts";
import { asNativeRegExp } from "./simple-pattern.ts";

/** A pattern that is written out is compiled with its expression. It stands where the string would. */
type Compiled = Tagged<RE2JS, RegExp | undefined>;

const longest = 4096;

export function compilePattern(pattern: string): Compiled {
  if (pattern.length > longest) fail(`a pattern may have at most ${longest} characters`);
  return new Tagged("string", RE2JS.compile(pattern), asNativeRegExp(pattern));
}

function compiled(pattern: string | Compiled): Compiled {
  if (typeof pattern !== "string") return pattern;
  // A count such as {10} copies what it repeats, which RE2 allows up to 1,000 times. A Unicode class is a long table.
  const copies = (pattern.match(/\d+(?=,?\})/g) ?? []).reduce((product, count) => product * (Number(count) || 1), 1);
  const perCharacter = /\\p|\(\?\w*i.*\[/is.test(pattern) ? 5000 : 100;
  charge(3000 + pattern.length * (perCharacter + 80 * Math.min(copies, 1000)));
  try {
    return compilePattern(pattern);
  } catch {
    return fail(`the pattern is not valid RE2 of at most ${longest} characters`);
  }
}

/** At worst, each instruction of the pattern is tried at each character. */
function chargeSearch(re2: RE2JS, characters: number): void {
  // Only a counted repetition is likely to keep them all busy.
  const share = /\{\d/.test(re2.pattern()) ? 2 : 1 / 3;
  charge(30 + (characters + 1) * re2.programSize() * share);
}

function matches(text: string, pattern: string | Compiled): boolean {
  const { value: re2, details: native } = compiled(pattern);
  if (native) return native.test(text);
  chargeSearch(re2, text.length);
  return re2.test(text);
}

function findAll(text: string, pattern: string | Compiled, most = -1n): string[] {
  const { value: re2 } = compiled(pattern);
  const [matcher, found] = [re2.matcher(text), [] as string[]];
  for (let end = -1; most < 0 || found.length < most; end = matcher.end()) {
    // To find a match is twice the work of testing for one.
    chargeSearch(re2, 2 * (text.length - end + 20));
    if (!matcher.find()) break;
    // Go passes over an empty match that touches the one before.
    if (matcher.end() > end) found.push(matcher.group() ?? "");
  }
  return found;
}

export const patterns: Library = {
  cost: { call: 6, character: 1 },
  functions: {
    "matches(string, string): bool": matches,
    "string.matches(string): bool": matches,
    "string.find(string): string": (text: string, pattern: string) => findAll(text, pattern, 1n)[0] ?? "",
    "string.findAll(string): list<string>": findAll,
    "string.findAll(string, int): list<string>": findAll,
  },
};
