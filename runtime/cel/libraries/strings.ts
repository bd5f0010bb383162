import { surrogate } from "../compare.ts";
import { charge, fail } from "../cost.ts";
import { typeOf, type Value } from "../values.ts";
import type { Library } from "./library.ts";

/** CEL counts code points, and JavaScript UTF-16 units. */
function charactersOf(text: string): string | string[] {
  if (!surrogate.test(text)) return text;
  charge(2 * text.length);
  return Array.from(text);
}

const size = (text: string): bigint => BigInt(charactersOf(text).length);

function substring(text: string, start: bigint, end?: bigint): string {
  const characters = charactersOf(text);
  const [from, to] = [Number(start), Number(end ?? characters.length)];
  if (from < 0 || from > to || to > characters.length) fail("the index is out of range");
  const part = characters.slice(from, to);
  return typeof part === "string" ? part : part.join("");
}

/** At worst, a search compares most of what it seeks at each place. */
function searched(text: string, sought: string): string {
  charge(text.length * (1 / 2 + sought.length / 16));
  return text;
}

function finder(method: "indexOf" | "lastIndexOf"): (text: string, sought: string, start?: bigint) => bigint {
  return (text, sought, start) => {
    if (start !== undefined && sought === "") return start;
    if (start !== undefined && start >= size(text)) return -1n;
    const offset = start === undefined ? undefined : substring(text, 0n, start).length;
    const found = searched(text, sought)[method](sought, offset);
    return found < 0 ? -1n : size(text.slice(0, found));
  };
}

function split(text: string, separator: string, most = -1n): string[] {
  const parts = separator === "" ? Array.from(text) : searched(text, separator).split(separator);
  charge(2 * parts.length);
  if (most < 0 || parts.length <= most) return parts;
  return most === 0n ? [] : [...parts.slice(0, Number(most) - 1), parts.slice(Number(most) - 1).join(separator)];
}

function join(list: Value[], separator = ""): string {
  for (const item of list) {
    if (typeOf(item) !== "string") fail("only strings can be joined");
    charge(3 + ((item as string).length + separator.length) / 4);
  }
  return (list as string[]).join(separator);
}

function replace(text: string, old: string, next: string, most = -1n): string {
  // An empty text is found before and after each character.
  const parts = old === "" ? ["", ...split(text, ""), ""] : split(text, old);
  if (most < 0 || most >= parts.length - 1) return join(parts, next);
  return [join(parts.slice(0, Number(most) + 1), next), ...parts.slice(Number(most) + 1)].join(old);
}

function trim(text: string): string {
  const isSpace = (at: number): boolean => /\p{White_Space}/u.test(text.charAt(at));
  let [start, end] = [0, text.length];
  while (start < end && isSpace(start)) start++;
  while (start < end && isSpace(end - 1)) end--;
  charge(4 * (text.length - end + start));
  return text.slice(start, end);
}

function replacing(pattern: RegExp, change: (part: string) => string): (text: string) => string {
  return (text) =>
    text.replace(pattern, (part) => {
      charge(10);
      return change(part);
    });
}

// oxlint-disable-next-line no-control-regex -- These are the characters that CEL escapes.
const escape = replacing(/[\x07-\r\\"]/g, (part) => `\\${"abtnvfr"[part.charCodeAt(0) - 7] ?? part}`);

export const searches: Library = {
  cost: { call: 2, character: 1 / 16 },
  functions: {
    "size(string): int": size,
    "string.size(): int": size,
    "size(bytes): int": (bytes: Uint8Array) => BigInt(bytes.length),
    "bytes.size(): int": (bytes: Uint8Array) => BigInt(bytes.length),
    "string.contains(string): bool": (text: string, part: string) => searched(text, part).includes(part),
    "string.startsWith(string): bool": (text: string, part: string) => text.startsWith(part),
    "string.endsWith(string): bool": (text: string, part: string) => text.endsWith(part),
  },
};

export const strings: Library = {
  cost: { call: 25, character: 1 / 2 },
  functions: {
    "string.charAt(int): string": (text: string, at: bigint) => substring(text, at, at === size(text) ? at : at + 1n),
    "string.indexOf(string): int": finder("indexOf"),
    "string.indexOf(string, int): int": finder("indexOf"),
    "string.lastIndexOf(string): int": finder("lastIndexOf"),
    "string.lastIndexOf(string, int): int": finder("lastIndexOf"),
    "string.substring(int): string": substring,
    "string.substring(int, int): string": substring,
    "string.lowerAscii(): string": replacing(/[A-Z]+/g, (part) => part.toLowerCase()),
    "string.upperAscii(): string": replacing(/[a-z]+/g, (part) => part.toUpperCase()),
    "string.trim(): string": trim,
    "string.replace(string, string): string": replace,
    "string.replace(string, string, int): string": replace,
    "string.split(string): list<string>": split,
    "string.split(string, int): list<string>": split,
    "list.join(): string": join,
    "list.join(string): string": join,
    "strings_quote(string): string": (text: string) => `"${escape(text)}"`,
  },
};
