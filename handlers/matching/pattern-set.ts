import { foldCase } from "./pattern-text.ts";
import type { Pattern } from "./pattern.ts";

/** The patterns whose prefix ends here, and the parts that go on from here after one character of any kind. */
class PrefixTree {
  readonly #patterns: Pattern[] = [];
  readonly #next = new Map<string, PrefixTree>();
  readonly #lengths = new Set<number>();

  add([part, ...rest]: readonly string[], pattern: Pattern): void {
    if (part === undefined) return void this.#patterns.push(pattern);
    const next = this.#next.get(part) ?? new PrefixTree();
    this.#next.set(part, next);
    this.#lengths.add(part.length);
    next.add(rest, pattern);
  }

  /** Adds to `found` the patterns whose prefix the text has at this offset. */
  collect(text: string, offset: number, found: Set<Pattern>): void {
    for (const pattern of this.#patterns) found.add(pattern);
    for (const length of this.#lengths) {
      const end = offset + length;
      const wildcardLength = (text.codePointAt(end) ?? 0) > 0xffff ? 2 : 1;
      this.#next.get(text.slice(offset, end))?.collect(text, end + wildcardLength, found);
    }
  }
}

/** Many patterns, each with its owners. RE2 tries only those whose plain text is in the module. */
export class PatternSet<T> {
  readonly #owners = new Map<Pattern, T[]>();
  readonly #prefixes = new PrefixTree();

  constructor(patterns: Iterable<readonly [pattern: Pattern, owner: T]>) {
    for (const [pattern, owner] of patterns) {
      if (!this.#owners.get(pattern)?.push(owner)) this.#owners.set(pattern, [owner]);
    }
    for (const pattern of this.#owners.keys()) {
      for (const prefix of pattern.required.prefixes) this.#prefixes.add(prefix, pattern);
    }
  }

  /** Whether a pattern of a wanted owner matches. It stops at the first that does, and tries no other owner's. */
  matchesAny(module: string, isWanted: (owner: T) => boolean): boolean {
    return this.#candidates(module).some((one) => this.#owners.get(one)?.some(isWanted) && one.matches(module));
  }

  /** Every owner that has a matching pattern. Once one of an owner's patterns has matched, its others are not tried. */
  ownersOf(module: string): Set<T> {
    const found = new Set<T>();
    for (const pattern of this.#candidates(module)) {
      const owners = this.#owners.get(pattern) ?? [];
      if (owners.every((owner) => found.has(owner)) || !pattern.matches(module)) continue;
      for (const owner of owners) found.add(owner);
    }
    return found;
  }

  #candidates(module: string): Pattern[] {
    const text = foldCase(module);
    const found = new Set<Pattern>();
    this.#prefixes.collect(text, 0, found);
    return [...found].filter(({ required }) => required.fragments.every((fragment) => text.includes(fragment)));
  }
}
