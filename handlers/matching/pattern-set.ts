import { anyCharacter, leadOf, matchesPattern } from "./pattern.ts";

interface Entry<T> {
  pattern: string;
  lead: string;
  owners: T[];
}

/** Entries are split by their lead only until one is left, so the tree grows with their number and not their length. */
interface Branch<T> {
  entries: Entry<T>[];
  next?: Map<string, Branch<T>>;
}

/** Many patterns, searched at about the cost of one: RE2 sees only those whose plain beginning fits the text. */
export class PatternSet<T> {
  readonly #anchored: Branch<T>;
  readonly #floating: Entry<T>[] = [];

  constructor(patterns: Iterable<readonly [pattern: string, owner: T]>) {
    const owners = new Map<string, T[]>();
    for (const [pattern, owner] of patterns) {
      if (owners.has(pattern)) owners.get(pattern)?.push(owner);
      else owners.set(pattern, [owner]);
    }
    const anchored: Entry<T>[] = [];
    for (const [pattern, all] of owners) {
      const lead = leadOf(pattern);
      const longestRun = lead.text.split(anyCharacter).reduce((a, b) => (b.length > a.length ? b : a));
      if (lead.anchored) anchored.push({ pattern, lead: lead.text, owners: all });
      else this.#floating.push({ pattern, lead: longestRun, owners: all });
    }
    this.#anchored = grow(anchored, 0);
  }

  /** The owner of each pattern that matches. */
  ownersOf(text: string): T[] {
    const candidates = this.#floating.filter(({ lead }) => text.includes(lead));
    collect(this.#anchored, text, 0, candidates);
    const owners: T[] = [];
    for (const entry of candidates) if (matchesPattern(entry.pattern, text)) owners.push(...entry.owners);
    return owners;
  }
}

function grow<T>(entries: Entry<T>[], depth: number): Branch<T> {
  if (entries.length <= 1) return { entries };
  const groups = new Map<string, Entry<T>[]>();
  for (const entry of entries) {
    const character = entry.lead.charAt(depth);
    if (groups.has(character)) groups.get(character)?.push(entry);
    else groups.set(character, [entry]);
  }
  const ended = groups.get("") ?? [];
  groups.delete("");
  return {
    entries: ended,
    next: new Map([...groups].map(([character, group]) => [character, grow(group, depth + 1)])),
  };
}

function collect<T>(root: Branch<T>, text: string, from: number, candidates: Entry<T>[]): void {
  for (let branch: Branch<T> | undefined = root, at = from; branch; at++) {
    for (const entry of branch.entries) candidates.push(entry);
    if (!branch.next || at >= text.length) return;
    const wildcard = branch.next.get(anyCharacter);
    if (wildcard) collect(wildcard, text, at + ((text.codePointAt(at) ?? 0) > 0xffff ? 2 : 1), candidates);
    branch = text.charAt(at) === anyCharacter ? undefined : branch.next.get(text.charAt(at));
  }
}
