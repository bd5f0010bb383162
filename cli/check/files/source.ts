import { LineCounter } from "yaml";
import { isJsonObject, ownValue } from "../../../runtime/base/json.ts";

/** A place in a file. Lines and columns start at 1, and columns count UTF-16 code units, as editors do. */
export interface Location {
  file: string;
  line: number;
  column: number;
  /** The whole line, unless it may hold a Secret's value. */
  text: string | undefined;
}

export function startOf(file: string): Location {
  return { file, line: 1, column: 1, text: undefined };
}

/** A file is named on the command line, found by walking a folder, or piped from another command. */
export type Origin = "named" | "walked" | "piped";

/** The text of one file. */
export class SourceFile {
  readonly name: string;
  readonly text: string;
  readonly origin: Origin;
  readonly #lines = new LineCounter();

  constructor(name: string, text: string, origin: Origin = "named") {
    this.name = name;
    // Files that were joined with `---` each bring their byte-order mark.
    const joined = text.replace(/\r\n?/g, "\n").replace(/^(---(?:[ \t].*)?\n)\ufeff/gm, "$1");
    // For kubectl, a comment may follow the dashes with no space before it.
    this.text = joined.replace(/(?<=^|\n)---#/g, "--- #");
    this.origin = origin;
  }

  locate(offset: number, { showsText }: { showsText: boolean }): Location {
    const starts = this.#lines.lineStarts;
    if (starts.length === 0) for (const { index } of this.text.matchAll(/(?<=^|\n)/g)) starts.push(index);
    const { line, col: column } = this.#lines.linePos(offset);
    const text = showsText ? this.text.slice(starts[line - 1], (starts[line] ?? Infinity) - 1) : undefined;
    return { file: this.name, line, column, text };
  }
}

/** Where a value is written, and where its fields or items are. */
export interface Place {
  offset: number;
  children?: Map<string, Place> | undefined;
}

/** The offset of a field, or of the nearest thing around it that is written. */
export function offsetOf(root: Place, field: string): number {
  return follow(root, field, ({ children }, key) => children?.get(key)).reached.offset;
}

/** The value at a field path, if there is one. */
export function fieldIn(root: unknown, field: string): unknown {
  const { reached, rest } = follow(root, field, (parent, key): unknown =>
    Array.isArray(parent) ? parent[Number(key)] : isJsonObject(parent) ? ownValue(parent, key) : undefined,
  );
  return rest === "" ? reached : undefined;
}

/** The string at a field path, or an empty one. */
export function textAt(root: unknown, field: string): string {
  const found = fieldIn(root, field);
  return typeof found === "string" ? found : "";
}

type ChildOf<Node> = (parent: Node, key: string) => Node | undefined;

/** Follows a field path as far as it leads. `rest` is the part of the path that is left. */
function follow<Node>(root: Node, field: string, childOf: ChildOf<Node>): { reached: Node; rest: string } {
  let [reached, rest] = [root, field];
  for (let step = stepInto(reached, rest, childOf); step; step = stepInto(reached, rest, childOf))
    [reached, rest] = step;
  return { reached, rest };
}

// A key may itself hold dots and brackets, so the longest one that is written wins.
function stepInto<Node>(parent: Node, path: string, childOf: ChildOf<Node>): [Node, string] | undefined {
  const isBracketed = path.startsWith("[");
  const rest = path.replace(/^[.[]/, "");
  for (const { index, 0: end } of [...rest.matchAll(isBracketed ? /\]/g : /(?=[.[]|$)/g)].reverse()) {
    const child = path === "" ? undefined : childOf(parent, rest.slice(0, index));
    if (child !== undefined) return [child, rest.slice(index + end.length)];
  }
  return undefined;
}
