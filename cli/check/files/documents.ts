import type { SourceFile } from "./source.ts";
import { Unreadable } from "./unreadable.ts";
import { parsePiece } from "./yaml-parser.ts";
import { ValueReader, type Placed } from "./yaml-values.ts";

/** One document of a file: its value, or why it has none. */
export interface ReadDocument {
  content: Placed | Unreadable;
  /** If so, none of its text may be shown. */
  mayHoldSecret: boolean;
}

const controlCharacter = /(?![\t\n\x7f-\x9f])\p{Cc}/u;
const separator = /\n(?:%.*\n){0,4}---(?=\s|$)/g;
const secretKind = /\bkind["']?\s*:\s*["']?Secret/;

/** Reads YAML or JSON. A broken document does not affect the next, but a passed limit ends the file. */
export function* readDocuments({ text }: SourceFile): Generator<ReadDocument> {
  const control = text.search(controlCharacter);
  if (control >= 0) {
    const fix = "Remove it, and save the file as UTF-8.";
    const content = new Unreadable("file/syntax", control, "the file holds a control character", fix);
    return yield { content, mayHoldSecret: secretKind.test(text.replaceAll("\0", "")) };
  }
  const values = new ValueReader();
  for (const [start, section] of sections(text)) {
    const mayHoldSecret = secretKind.test(section);
    try {
      for (const [offset, piece] of jsonObjects(section)) {
        const contents = parsePiece({ text: piece, start: start + offset, mayHoldSecret }, values);
        for (const content of contents) yield { content, mayHoldSecret };
      }
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      yield { content: error, mayHoldSecret };
      if (error.rule === "file/limit") return;
    }
  }
}

/** Splits before parsing, as kubectl does. The parser would make several documents of one that is broken. */
function* sections(text: string): Generator<[number, string]> {
  let start = 0;
  for (const { index } of text.matchAll(separator)) {
    // A directive belongs to the document after it.
    if (text[text.lastIndexOf("\n", index - 1) + 1] === "%") continue;
    yield [start, text.slice(start, (start = index + 1))];
  }
  yield [start, text.slice(start)];
}

/** JSON objects may follow each other with nothing between them, as jq prints them. YAML has no such form. */
function* jsonObjects(text: string): Generator<[number, string]> {
  let [start, depth, isInString] = [0, 0, false];
  const nextObject = /\s*\{/y;
  for (const { 0: token, index } of /^\s*\{\s*"/.test(text) ? text.matchAll(/\\.|["{}]/g) : []) {
    if (token === '"') isInString = !isInString;
    else if (!isInString && token === "{") depth++;
    else if (!isInString && token === "}" && --depth === 0) {
      nextObject.lastIndex = index + 1;
      if (nextObject.test(text)) yield [start, text.slice(start, (start = index + 1))];
    }
  }
  yield [start, text.slice(start)];
}
