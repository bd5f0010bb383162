import { RE2JS } from "re2js";

// Go's syntax in linear time. A native RegExp would misread some patterns, and could take seconds on others.

const maxCached = 10_000;
const compiled = new Map<string, RE2JS | string>();

/** The compiled pattern, or why it does not compile. */
function compile(pattern: string): RE2JS | string {
  let result = compiled.get(pattern);
  if (result !== undefined) return result;
  try {
    result = RE2JS.compile(pattern);
  } catch (error) {
    result = (error as Error).message.replace(/^error parsing regexp: /, "");
  }
  if (compiled.size >= maxCached) compiled.delete(compiled.keys().next().value as string);
  compiled.set(pattern, result);
  return result;
}

export function patternProblem(pattern: string): string | undefined {
  const result = compile(pattern);
  return typeof result === "string" ? result : undefined;
}

/** Searches anywhere in the text. A pattern that does not compile matches nothing. */
export function matchesPattern(pattern: string, text: string): boolean {
  const result = compile(pattern);
  return typeof result !== "string" && result.test(text);
}

/** Stands for `.` in a lead. It cannot be a literal there, since those are ASCII. */
export const anyCharacter = "…";

/** What every match of a pattern begins with. */
export interface Lead {
  anchored: boolean;
  text: string;
}

const leadToken = /[\w/:@=&%~#,;!'"<> -]|\.|\\[!-/:-@[-^`{-~]/y;
const maxLead = 256;

/** Reads a pattern's plain beginning. It may give less than it could, but never more. */
export function leadOf(pattern: string): Lead {
  if (branchesOf(pattern)?.length !== 1) return { anchored: false, text: "" };
  let position = /^(?:\^|\\A)/.exec(pattern)?.[0].length ?? 0;
  const anchored = position > 0;
  let text = "";
  while (text.length < maxLead) {
    leadToken.lastIndex = position;
    const [token] = leadToken.exec(pattern) ?? [];
    if (!token) break;
    text += token === "." ? anyCharacter : token.slice(-1);
    position += token.length;
  }
  // Whatever else follows could be, or lead to, a repetition of the last character.
  const isLastCertain = position === pattern.length || "[$".includes(pattern.charAt(position));
  return { anchored, text: isLastCertain ? text : text.slice(0, -1) };
}

// An anchor may sit behind flags and opening groups.
const anchorFirst = /^(?:\(\?[a-zA-Z-]+\)|\((?:\?[a-zA-Z-]*:|\?P?<\w+>)?)*(?:\^|\\A)/;

/** Whether each alternative of the pattern begins with an anchor. */
export function isAnchored(pattern: string): boolean {
  return (branchesOf(pattern) ?? [pattern]).every((branch) => anchorFirst.test(branch));
}

/** The pattern's top-level alternatives, with escapes and classes blanked out. Undefined when they cannot be told. */
function branchesOf(pattern: string): string[] | undefined {
  if (!pattern.includes("|")) return [pattern];
  if (pattern.includes("\\Q") || pattern.length > 4096) return undefined;
  const unescaped = pattern.replace(/\\./gs, (escape) => (escape === "\\A" ? "^" : "x"));
  const branches = [""];
  let depth = 0;
  for (const character of unescaped.replace(/\[\^?\]?(?:\[:\^?\w+:\]|[^\]])*\]/g, "x")) {
    depth += character === "(" ? 1 : character === ")" ? -1 : 0;
    if (character === "|" && depth <= 0) branches.push("");
    else branches[branches.length - 1] += character;
  }
  return branches;
}
