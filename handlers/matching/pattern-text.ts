// What can be told from the text of an RE2 pattern, without compiling it.

/** Stands for `.` in a lead. It cannot be a literal there, since those are ASCII. */
export const anyCharacter = "…";

/** Every match begins with one of these texts, once its case is folded. If `anchored`, so does the whole module. */
export interface Leads {
  anchored: boolean;
  texts: string[];
}

const character = String.raw`[\w/:@=&%~#,;!'"<> .-]|\\[!-/:-@[-^\x60{-~]`;
const characters = new RegExp(`${character}|\\|`, "g");
// One plain character, or a group of plain alternatives such as (git::|hg::), and then perhaps a question mark.
const plainPart = new RegExp(String.raw`(?:(${character})|\((?:\?:)?((?:${character}|\|)*)\))(\?)?`, "y");
// Characters that another follows, so that none of them can be repeated or optional.
const certainRun = new RegExp(`(?:(?:${character})(?=${character}))*`, "y");
const opening = /^(?:\(\?i\))?(\^|\\A)?(?:\(\?i\))?/;
const maxLeadLength = 256;
const maxLeads = 8;

/** Reads a pattern's plain beginning. It may give less than it could, but never more. */
export function leadsOf(pattern: string): Leads {
  if (branchesOf(pattern)?.length !== 1) return { anchored: false, texts: [""] };
  const [start = "", anchor] = opening.exec(pattern) ?? [];
  let [position, texts, withoutLastPart] = [start.length, [""], [""]];
  while (position < maxLeadLength) {
    certainRun.lastIndex = position;
    const [run = ""] = certainRun.exec(pattern) ?? [];
    if (run) withoutLastPart = texts = texts.map((text) => text + literal(run));
    position += run.length;
    plainPart.lastIndex = position;
    const [part, single, group = "", optional] = plainPart.exec(pattern) ?? [];
    if (!part) break;
    const choices = single ? [literal(single)] : alternatives(group);
    if (optional) choices.push("");
    if (texts.length * choices.length > maxLeads) break;
    [texts, withoutLastPart] = [texts.flatMap((text) => choices.map((choice) => text + choice)), texts];
    position += part.length;
  }
  // Whatever else follows could be, or lead to, a repetition of the last part.
  const isLastCertain = position === pattern.length || "[$".includes(pattern.charAt(position));
  const leads = (isLastCertain ? texts : withoutLastPart).map((text) => foldCase(text.slice(0, maxLeadLength)));
  return { anchored: anchor !== undefined, texts: [...new Set(leads)] };
}

const onlyPrefix = /^\^(?:[\w/:@=&%~#-]|\\[./?-])*$/;

/** The text of a pattern that says only what a module begins with, as most do. */
export function prefixOf(pattern: string): string | undefined {
  return pattern.length <= maxLeadLength && onlyPrefix.test(pattern)
    ? pattern.slice(1).replaceAll("\\", "")
    : undefined;
}

/** Lowers every character that (?i) matches with an ASCII letter, which includes the Kelvin sign and the long s. */
export function foldCase(text: string): string {
  return text.replace(/[A-Z\u212a\u017f]+/g, (letters) => letters.toUpperCase().toLowerCase());
}

function literal(plain: string): string {
  return plain.replace(/\\.|\./g, (token) => (token === "." ? anyCharacter : token.charAt(1)));
}

function alternatives(group: string): string[] {
  const texts = [""];
  for (const token of group.match(characters) ?? []) {
    if (token === "|") texts.push("");
    else texts[texts.length - 1] += literal(token);
  }
  return texts;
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
  for (const symbol of unescaped.replace(/\[\^?\]?(?:\[:\^?\w+:\]|[^\]])*\]/g, "x")) {
    depth += symbol === "(" ? 1 : symbol === ")" ? -1 : 0;
    if (symbol === "|" && depth <= 0) branches.push("");
    else branches[branches.length - 1] += symbol;
  }
  return branches;
}
