import type { Fault } from "../../index.ts";

// What can be told from the text of an RE2 pattern, without compiling it.

/** The plain text that a pattern needs in a module, with its case folded. It may say less than it could, never more. */
export interface RequiredText {
  /** The module begins with one of these. Each is split where the pattern has a `.`, which takes one character. */
  prefixes: string[][];
  /** The module contains all of these. */
  fragments: string[];
}

const anyCharacter = "…";
const mostOfPrefix = { characters: 256, parts: 8 };
/** Quoted text, character codes, Unicode classes, and the flag that lets `^` match after a line break. */
const unreadSyntax = /\\[^\WdDwWsSbBAz]|\(\?[a-zA-Z-]*m/;

export function requiredText(pattern: string): RequiredText {
  const outline = foldCase(outlineOf(pattern));
  const [branch = "", ...others] = branchesOf(outline);
  if (others.length > 0 || unreadSyntax.test(pattern)) return { prefixes: [[""]], fragments: [] };
  // Many patterns begin with an optional scheme, as in ^(git::)?https://
  const [, optional = "", prefix = ""] = /^\^(?:\(([\w:/.@-]+)\)\?)?([\w:/.@…-]*)/.exec(outline) ?? [];
  const prefixes = [...new Set([prefix, optional + prefix])].map((text) =>
    text.slice(0, mostOfPrefix.characters).split(anyCharacter, mostOfPrefix.parts),
  );
  return { prefixes, fragments: branch.match(/[\w:/.@-]+/g) ?? [] };
}

/** The text of a pattern that says only what a module begins with, as most do. */
export function solePrefix(pattern: string): string | undefined {
  return /^\^(?:[\w/:@=&%~#-]|\\[./?-])*$/.test(pattern) ? pattern.slice(1).replaceAll("\\", "") : undefined;
}

/** Lowers every character that (?i) matches with an ASCII letter, which includes the Kelvin sign and the long s. */
export function foldCase(text: string): string {
  return text.replace(/[A-Z\u212a\u017f]+/g, (letters) => letters.toUpperCase().toLowerCase());
}

/** Whether each alternative of the pattern begins with an anchor, perhaps inside a group. */
export function isAnchored(pattern: string): boolean {
  return branchesOf(outlineOf(pattern)).every((branch) => /^\(*\^/.test(branch));
}

const groupSyntax = /\(\?[a-zA-Z-]+\)|\(\?(?:[a-zA-Z-]*:|P?<\w+>)/;
const escape = /\\Q.*?(?:\\E|$)|\\./;
const characterClass = /\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]?/;
const syntax = new RegExp(`${groupSyntax.source}|${escape.source}|${characterClass.source}|\\{[\\d,]*\\}|[.…]`, "gs");

/** No admitted module has white space. A pattern gets some by accident, as from a folded YAML scalar. */
export function whiteSpaceFaults(patterns: readonly string[], path: string): Fault[] {
  const message = "no module can match this, since it has a space or a line break";
  const fix = "Write the pattern on one line, in single quotes.";
  return patterns.flatMap((pattern, index) => {
    const plain = /\s/.test(pattern) ? pattern.replace(syntax, (part) => (part.startsWith("[") ? "" : part)) : "";
    return /\s(?![*?])/.test(plain) ? { field: `${path}[${index}]`, message, fix } : [];
  });
}

/**
 * The pattern with its plain text unescaped, `…` for each dot, and a space for any other part that is not plain.
 * @example outlineOf(String.raw`(?i)^(?:git::)?https?://a\.b/[0-9]`) // "^(git::)?http ://a.b/ "
 */
function outlineOf(pattern: string): string {
  const simplified = pattern.replace(syntax, (part) => {
    if (part.startsWith("(")) return part.endsWith(")") ? "" : "(";
    if (part === ".") return anyCharacter;
    if (part.startsWith("{")) return "*";
    return part === "\\A" ? "^" : /^\\[./-]$/.test(part) ? part.charAt(1) : " ";
  });
  return simplified.replace(/[^()|^][*+?]/g, " ");
}

/** The top-level alternatives of an outline. The text in a group is blanked out, since a match may not need it. */
function branchesOf(outline: string): string[] {
  let depth = 0;
  const blanked = outline.replace(/[()]|[^()^]+/g, (part) => {
    depth += part === "(" ? 1 : part === ")" ? -1 : 0;
    return depth > 0 && part !== "(" ? " " : part;
  });
  return blanked.split("|");
}
