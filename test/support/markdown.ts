import { readFileSync } from "node:fs";

/** The text under a second-level heading of a page. */
export function sectionOf(path: string, heading: string): string {
  const section = readFileSync(path, "utf8")
    .split(/^## /m)
    .find((text) => text.startsWith(`${heading}\n`));
  if (!section) throw new Error(`${path} has no section "${heading}"`);
  return section;
}

/** The cells of each table row that begins with code, without their backticks. */
export function rowsIn(text: string): string[][] {
  return [...text.matchAll(/^\| (`.*)\|$/gm)].map(([, row]) =>
    row!.split("|").map((cell) => cell.replaceAll("`", "").trim()),
  );
}

export function codeBlockIn(text: string, language: string): string {
  return text.split(`\`\`\`${language}\n`)[1]!.split("```")[0]!;
}
