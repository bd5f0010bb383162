/** A place in a file. Lines and columns start at 1, and columns count UTF-16 code units, as editors do. */
export interface Location {
  file: string;
  line: number;
  column: number;
  /** The whole line, unless it may hold a Secret's value. */
  text: string | undefined;
}

/** The text of one file. */
export class SourceFile {
  readonly name: string;
  readonly text: string;
  /** Found in a folder, and not asked for by name. */
  readonly isWalked: boolean;
  #lineStarts: number[] | undefined;

  constructor(name: string, text: string, isWalked = false) {
    this.name = name;
    // Files that were joined with `---` each bring their byte-order mark.
    this.text = text.replace(/\r\n?/g, "\n").replace(/^(---(?:[ \t].*)?\n)\ufeff/gm, "$1");
    this.isWalked = isWalked;
  }

  locate(offset: number, { showsText }: { showsText: boolean }): Location {
    const starts = (this.#lineStarts ??= [0, ...Array.from(this.text.matchAll(/\n/g), ({ index }) => index + 1)]);
    let [low, high] = [0, starts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if ((starts[middle] ?? 0) <= offset) low = middle;
      else high = middle;
    }
    const start = starts[low] ?? 0;
    const end = (starts[low + 1] ?? this.text.length + 1) - 1;
    const text = showsText ? this.text.slice(start, end) : undefined;
    return { file: this.name, line: low + 1, column: offset - start + 1, text };
  }
}

/** Where a value is written, and where its fields or items are. */
export interface Place {
  offset: number;
  children?: Map<string, Place> | undefined;
}

/** The offset of a field, or of the nearest thing around it that is written. */
export function offsetOf(root: Place, field: string): number {
  let [place, rest] = [root, field];
  for (let step = stepInto(place, rest); step; step = stepInto(place, rest)) [place, rest] = step;
  return place.offset;
}

// A key may itself hold dots and brackets, so the longest one that is written wins.
function stepInto({ children }: Place, path: string): [Place, string] | undefined {
  const isBracketed = path.startsWith("[");
  const rest = path.replace(/^[.[]/, "");
  for (const { index, 0: end } of [...rest.matchAll(isBracketed ? /\]/g : /(?=[.[]|$)/g)].reverse()) {
    const child = path === "" ? undefined : children?.get(rest.slice(0, index));
    if (child) return [child, rest.slice(index + end.length)];
  }
  return undefined;
}
