import type { Kind } from "../../../runtime/kube/kind.ts";

/** How much of one chunk is searched again with the next, since a name may straddle the two. */
const overlap = 1024;

/**
 * Tells the files that may hold an object that the operator checks from those of other tools. It goes by the text,
 * since it must also answer for files that do not parse.
 */
export class GuardedKinds {
  readonly #mention: RegExp;
  readonly #template: RegExp;

  constructor(kinds: readonly Kind[]) {
    this.#mention = anyOf(kinds.flatMap(mentionsOf));
    this.#template = anyOf(kinds.flatMap(templatesOf));
  }

  isNamedIn(text: string): boolean {
    return this.#mention.test(text) || (/[\\\0]/.test(text) && this.#mention.test(unescaped(text)));
  }

  /** For a file that is too large to hold in memory. */
  async isNamedInChunks(chunks: AsyncIterable<string>): Promise<boolean> {
    let text = "";
    for await (const chunk of chunks) {
      text = unescaped(text.slice(-overlap) + chunk);
      if (this.#mention.test(text)) return true;
    }
    return false;
  }

  /** Whether a chart's template may make such an object. A Role that only names the group does not. */
  isMadeBy(template: string): boolean {
    return this.#template.test(template);
  }
}

export function groupOf(apiVersion: unknown): string {
  return typeof apiVersion === "string" && apiVersion.includes("/") ? (apiVersion.split("/")[0] ?? "") : "";
}

function anyOf(patterns: readonly string[]): RegExp {
  return new RegExp([...new Set(patterns)].join("|") || "(?!)");
}

function literal(text: string): string {
  return text.replace(/[^\w-]/g, "\\$&");
}

// The core group has no name, so its kinds stand for it. A group such as "apps" is an everyday word, unless a slash follows.
function mentionsOf({ group, kind }: Kind): string[] {
  const name = group === "" ? kind : group.includes(".") ? group : `${group}/`;
  const plain = group === "" ? `\\b${kind}(?:List)?\\b` : group.includes(".") ? literal(name) : `\\b${name}v\\d`;
  // kubectl also takes a value in base64, tagged !!binary.
  const encoded = btoa(name.slice(0, name.length - (name.length % 3)));
  return [plain, `binary>?\\s+(?:["'|>][-+]?\\s*)?${encoded.split("").map(literal).join("\\s*")}`];
}

function templatesOf({ group, kind }: Kind): string[] {
  const kindLine = `\\bkind["']?:\\s*["']?${kind}\\b`;
  if (group === "") return [kindLine];
  return [`\\b${literal(group)}/(?:v\\d|\\{\\{)`, `\\bapiVersion:\\s*["']?\\{\\{.*\\s+${kindLine}`];
}

// kubectl reads some files that we refuse, such as one with a repeated key. Escapes must not hide a name in those.
function unescaped(text: string): string {
  return text
    .replaceAll("\0", "")
    .replace(/\s+/g, " ")
    .replace(/\\ (?=\S)|\\(?=\/)/g, "")
    .replace(/\\(?:x|u00|U000000)([\da-fA-F]{2})/g, (_escape, code: string) => String.fromCharCode(parseInt(code, 16)));
}
