import { isJsonObject } from "../../runtime/base/json.ts";

// A CRD's text reaches the generated file only through these functions, which keep it from becoming code.

const lineWidth = 120;
/** Characters that a terminal acts on, that end a line of JavaScript, or that reorder or hide the text around them. */
const unprintable = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;

function escaped(text: string): string {
  return text.replace(unprintable, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

function stringLiteral(text: string): string {
  return escaped(JSON.stringify(text));
}

export function propertyName(name: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(name) ? name : stringLiteral(name);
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

/** A JSON value as an expression. It is on one line if that fits `width`. */
export function literal(value: unknown, width = lineWidth): string {
  if (typeof value === "string") return stringLiteral(value);
  if (typeof value === "bigint") return `${value}n`;
  if (Array.isArray(value))
    return bracketed(
      "[",
      value.map((item) => literal(item, width - 3)),
      "]",
      width,
    );
  if (!isJsonObject(value)) return String(value);
  const entries = Object.entries(value).flatMap(([name, item]) => {
    // Written in any other way, this key would set the object's prototype.
    const key = name === "__proto__" ? '["__proto__"]' : propertyName(name);
    return item === undefined ? [] : `${key}: ${literal(item, width - 2)}`;
  });
  return entries.length === 0 ? "{}" : bracketed("{ ", entries, " }", width);
}

function bracketed(open: string, parts: readonly string[], close: string, width: number): string {
  const line = open + parts.join(", ") + close;
  // Some room is left for the key before it.
  const fits = line.length <= Math.max(width - 30, 2) && !line.includes("\n");
  return fits
    ? line
    : block(
        open.trim(),
        parts.map((part) => `${part},`),
        close.trim(),
      );
}
