import { inspect } from "node:util";
import { cloneJson } from "../../runtime/base/json.ts";

// A CRD's text reaches the generated file only through these functions, which keep it from becoming code.

const lineWidth = 120;
/** Characters that a terminal acts on, that end a line of JavaScript, or that reorder or hide the text around them. */
const unprintable = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;

function escaped(text: string): string {
  return text.replace(unprintable, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

export function propertyName(name: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(name) ? name : escaped(JSON.stringify(name));
}

/** The lines of a doc comment, or none for empty text. */
export function docComment(text: string): string[] {
  if (!text.trim()) return [];
  // A word that begins with @ would be a tag, or a directive to the compiler.
  const inert = (line: string): string =>
    escaped(line.replaceAll("\t", "  ").trimEnd())
      .replaceAll("*/", "*\\/")
      .replace(/(?<!\w)@/g, "\\@");
  const lines = text.trim().split(/\r?\n/).map(inert);
  return lines.length === 1 ? [`/** ${lines[0]} */`] : ["/**", ...lines.map((line) => ` * ${line}`.trimEnd()), " */"];
}

/** Lines between brackets, indented. */
export function block(open: string, lines: readonly string[], close: string): string {
  return [open, ...lines.map((line) => line.replace(/^/gm, "  ")), close].join("\n");
}

/** A JSON value as an expression. Node prints one as JavaScript, with its bigints and any key named `__proto__`. */
export function literal(value: unknown): string {
  const whole = { depth: null, maxArrayLength: null, maxStringLength: null, breakLength: lineWidth };
  return inspect(cloneJson(value), whole).split("\n").map(escaped).join("\n");
}
