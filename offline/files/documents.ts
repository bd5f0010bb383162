import { Composer, Lexer, Parser, type CST, type Document, type YAMLError } from "yaml";
import { lenientLexer } from "./lenient-lexer.ts";
import type { SourceFile } from "./source.ts";
import { limits, tooDeep, Unreadable } from "./unreadable.ts";
import { helmFix } from "./unrendered.ts";
import { ValueReader, type Placed } from "./yaml-values.ts";

/** One document of a file: its value, or why it has none. */
export interface ReadDocument {
  content: Placed | Unreadable;
  /** If so, none of its text may be shown. */
  mayHoldSecret: boolean;
}

// The parser's own check of keys takes quadratic time, and scalars are resolved as kubectl does it, afterwards.
const composing = { schema: "failsafe", uniqueKeys: false } as const;
const controlCharacter = /(?![\t\n\x7f-\x9f])\p{Cc}/u;
const separator = /\n(?:%.*\n){0,4}---(?=\s|$)/g;
const secretKind = /\bkind["']?\s*:\s*["']?Secret/;

/** Reads YAML or JSON. A broken document does not affect the next, but a passed limit ends the file. */
export function* readDocuments({ text, isWalked }: SourceFile): Generator<ReadDocument> {
  const control = text.search(controlCharacter);
  if (control >= 0) {
    const fix = "Remove it, and save the file as UTF-8.";
    const content = new Unreadable("file/syntax", control, "the file holds a control character", fix);
    return yield { content, mayHoldSecret: secretKind.test(text.replaceAll("\0", "")) };
  }
  // A folder also holds other tools' files, such as a tsconfig.json with comments.
  const isForeign = isWalked && !/\b(?:apiVersion|kind)\b/.test(text);
  const values = new ValueReader();
  for (const [start, section] of sections(text)) {
    const mayHoldSecret = secretKind.test(section);
    try {
      for (const [offset, piece] of jsonObjects(section)) {
        for (const content of parse(piece, start + offset, values, mayHoldSecret)) yield { content, mayHoldSecret };
      }
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      if (!isForeign || error.rule === "file/limit") yield { content: error, mayHoldSecret };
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

function parse(text: string, start: number, values: ValueReader, mayHoldSecret: boolean): Placed[] {
  const compose = (lexer: Lexer): Document.Parsed[] => [...new Composer(composing).compose(tokens(lexer, text, start))];
  // kubectl takes a comment with no space before it.
  const firstError = (documents: Document.Parsed[]): YAMLError | undefined =>
    documents.flatMap(({ errors }) => errors).find(({ message }) => !message.startsWith("Comments must be separated"));
  const strict = compose(new Lexer());
  const error = firstError(strict);
  const documents = error ? compose(lenientLexer()) : strict;
  // The strict reading finds an unclosed bracket or quote nearer to where it is.
  if (error && firstError(documents)) throw syntaxFault(error, mayHoldSecret);
  return documents.map(({ contents }) => values.read(contents));
}

// Driving the parser by hand lets deep nesting be refused before anything recurses into it.
function* tokens(lexer: Lexer, text: string, start: number): Generator<CST.Token> {
  const parser = new Parser();
  parser.offset = start;
  let previous = "";
  for (const lexeme of lexer.lex(text)) {
    if (lexeme === "{" && previous === "{") {
      throw new Unreadable(
        "file/template",
        parser.offset - 1,
        "this is a template that has not been rendered",
        helmFix,
      );
    }
    // kubectl refuses a tab even on a line that holds nothing else.
    if (previous === "\n" && lexeme.startsWith("\t") && isInBlock(parser)) throw tabFault(parser.offset);
    previous = lexeme;
    yield* parser.next(lexeme);
    // The document and a scalar are on the stack too.
    if (parser.stack.length > limits.depth + 2) throw tooDeep(parser.offset - lexeme.length);
  }
  yield* parser.end();
}

function isInBlock({ stack }: Parser): boolean {
  return stack[1]?.type === "block-map" && !stack.some(({ type }) => type === "flow-collection");
}

function tabFault(offset: number): Unreadable {
  return new Unreadable("file/syntax", offset, "this line is indented with a tab", "Indent with spaces.");
}

function syntaxFault({ code, message, pos: [offset] }: YAMLError, mayHoldSecret: boolean): Unreadable {
  if (code === "TAB_AS_INDENT") return tabFault(offset);
  const fix = "Check the indentation here, and put a value that holds a colon and a space in quotes.";
  const isLayout = ["BLOCK_AS_IMPLICIT_KEY", "MULTILINE_IMPLICIT_KEY", "BAD_INDENT"].includes(code);
  // The parser's message may quote the text.
  const cause = mayHoldSecret ? code.toLowerCase().replaceAll("_", " ") : message;
  return new Unreadable("file/syntax", offset, `not valid YAML or JSON: ${cause}`, isLayout ? fix : undefined);
}
