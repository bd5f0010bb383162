import { anyCharacter, foldCase } from "./pattern-text.ts";
import type { Pattern } from "./pattern.ts";

/** One way for a match of the pattern to begin. */
interface Entry {
  pattern: Pattern;
  lead: string;
}

/** Entries are split by their lead only until one is left, so the tree grows with their number and not their length. */
interface Branch {
  /** The plain text that every lead has at this point. The entries end after it, and `next` goes on from there. */
  shared: string;
  entries: Entry[];
  next: Map<string, Branch> | undefined;
}

/** Many patterns, searched at about the cost of one: RE2 sees only those whose plain beginning fits the text. */
export class PatternSet<T> {
  readonly #owners = new Map<Pattern, T[]>();
  readonly #anchored: Branch;
  /** Patterns that may match anywhere. The lead of each is a text that the module must contain. */
  readonly #floating: Entry[] = [];

  constructor(patterns: Iterable<readonly [pattern: Pattern, owner: T]>) {
    for (const [pattern, owner] of patterns) {
      if (!this.#owners.get(pattern)?.push(owner)) this.#owners.set(pattern, [owner]);
    }
    const anchored: Entry[] = [];
    for (const pattern of this.#owners.keys()) {
      for (const lead of pattern.leads.texts) {
        if (pattern.leads.anchored) anchored.push({ pattern, lead });
        else this.#floating.push({ pattern, lead: longest(lead.split(anyCharacter)) });
      }
    }
    this.#anchored = grow(anchored, 0);
  }

  /** Whether a pattern of a wanted owner matches. It stops at the first that does, and tries no other owner's. */
  matchesAny(text: string, isWanted: (owner: T) => boolean): boolean {
    for (const pattern of this.#candidates(text)) {
      if (this.#owners.get(pattern)?.some(isWanted) && pattern.matches(text)) return true;
    }
    return false;
  }

  /** Every owner that has a matching pattern. Once one of an owner's patterns has matched, its others are not tried. */
  ownersOf(text: string): Set<T> {
    const found = new Set<T>();
    for (const pattern of this.#candidates(text)) {
      const owners = this.#owners.get(pattern) ?? [];
      if (owners.every((owner) => found.has(owner)) || !pattern.matches(text)) continue;
      for (const owner of owners) found.add(owner);
    }
    return found;
  }

  #candidates(module: string): Set<Pattern> {
    const text = foldCase(module);
    const candidates = new Set<Pattern>();
    collect(this.#anchored, text, 0, candidates);
    for (const { pattern, lead } of this.#floating) if (text.includes(lead)) candidates.add(pattern);
    return candidates;
  }
}

function longest(texts: string[]): string {
  return texts.reduce((a, b) => (b.length > a.length ? b : a));
}

function grow(entries: Entry[], from: number): Branch {
  if (entries.length <= 1) return { shared: "", entries, next: undefined };
  const shared = sharedText(entries, from);
  const depth = from + shared.length;
  const groups = new Map<string, Entry[]>();
  for (const entry of entries) {
    const character = entry.lead.charAt(depth);
    if (!groups.get(character)?.push(entry)) groups.set(character, [entry]);
  }
  const ended = groups.get("") ?? [];
  groups.delete("");
  const next = new Map([...groups].map(([character, group]) => [character, grow(group, depth + 1)]));
  return { shared, entries: ended, next };
}

function sharedText(entries: Entry[], from: number): string {
  let [shared = ""] = entries[0]?.lead.slice(from).split(anyCharacter) ?? [];
  for (const { lead } of entries) while (!lead.startsWith(shared, from)) shared = shared.slice(0, -1);
  return shared;
}

function collect(root: Branch, text: string, from: number, candidates: Set<Pattern>): void {
  for (let branch: Branch | undefined = root, at = from; branch && text.startsWith(branch.shared, at); at++) {
    at += branch.shared.length;
    for (const { pattern } of branch.entries) candidates.add(pattern);
    if (!branch.next || at >= text.length) return;
    const wildcard = branch.next.get(anyCharacter);
    if (wildcard) collect(wildcard, text, at + ((text.codePointAt(at) ?? 0) > 0xffff ? 2 : 1), candidates);
    branch = text.charAt(at) === anyCharacter ? undefined : branch.next.get(text.charAt(at));
  }
}
