import { Composer, Lexer, Parser, type CST, type Document, type YAMLError } from "yaml";
import { limits, tooDeep, Unreadable } from "./unreadable.ts";
import { ValueReader, type Placed } from "./yaml-values.ts";

/** One document of a file: its text, and its value or why it has none. */
export interface ReadDocument {
  text: string;
  content: Placed | Unreadable;
}

// The parser's own check of keys takes quadratic time, and scalars are resolved as kubectl does it, afterwards.
const composing = { schema: "failsafe", uniqueKeys: false } as const;
const controlCharacter = /(?![\t\n\x7f-\x9f])\p{Cc}/u;

/** Reads YAML or JSON. A broken document does not affect the next, but a passed limit ends the file. */
export function* readDocuments(text: string): Generator<ReadDocument> {
  const values = new ValueReader();
  try {
    expectText(text);
    for (const [start, end] of pieces(text)) {
      const templates: number[] = [];
      for (const document of new Composer(composing).compose(tokens(text.slice(start, end), start, templates))) {
        const [from, , to] = document.range;
        const template = takeBefore(templates, to);
        yield { text: text.slice(from, to), content: contentOf(document, template, values) };
      }
    }
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    yield { text, content: error };
  }
}

function expectText(text: string): void {
  const offset = text.search(controlCharacter);
  if (offset < 0) return;
  const fix = "Remove it, and save the file as UTF-8.";
  throw new Unreadable("file/syntax", offset, "the file holds a control character", fix);
}

function takeBefore(offsets: number[], end: number): number | undefined {
  const later = offsets.findIndex((offset) => offset >= end);
  return offsets.splice(0, later < 0 ? offsets.length : later)[0];
}

/** JSON objects may follow each other with nothing between them, as jq prints them. YAML has no such form. */
function* pieces(text: string): Generator<[number, number]> {
  let [start, depth] = [0, 0];
  const nextObject = /\s*\{/y;
  if (/^\s*\{\s*"/.test(text)) {
    let isInString = false;
    for (const { 0: token, index } of text.matchAll(/\\.|["{}]/g)) {
      if (token === '"') isInString = !isInString;
      else if (!isInString && token === "{") depth++;
      else if (!isInString && token === "}" && --depth === 0) {
        nextObject.lastIndex = index + 1;
        if (nextObject.test(text)) yield [start, (start = index + 1)];
      }
    }
  }
  yield [start, text.length];
}

// Driving the parser by hand lets deep nesting be refused before anything recurses into it.
function* tokens(text: string, start: number, templates: number[]): Generator<CST.Token> {
  const parser = new Parser();
  parser.offset = start;
  let previous = "";
  for (const lexeme of new Lexer().lex(text)) {
    if (lexeme === "{" && previous === "{") templates.push(parser.offset - 1);
    previous = lexeme;
    yield* parser.next(lexeme);
    // The document and a scalar are on the stack too.
    if (parser.stack.length > limits.depth + 2) throw tooDeep(parser.offset - lexeme.length);
  }
  yield* parser.end();
}

function contentOf(document: Document.Parsed, template: number | undefined, values: ValueReader): Placed | Unreadable {
  if (template !== undefined) {
    const fix = "Render it first, as with helm template, and check the result.";
    return new Unreadable("file/template", template, "this is a template that has not been rendered", fix);
  }
  if (document.errors[0]) return syntaxFault(document.errors[0]);
  try {
    return values.read(document.contents);
  } catch (error) {
    if (error instanceof Unreadable && error.rule !== "file/limit") return error;
    throw error;
  }
}

function syntaxFault({ code, message, pos: [offset] }: YAMLError): Unreadable {
  if (code === "TAB_AS_INDENT") {
    return new Unreadable("file/syntax", offset, "this line is indented with a tab", "Indent with spaces.");
  }
  const fix = "Check the indentation here, and put a value that holds a colon and a space in quotes.";
  const isLayout = ["BLOCK_AS_IMPLICIT_KEY", "MULTILINE_IMPLICIT_KEY", "BAD_INDENT"].includes(code);
  // What the parser quotes may be a Secret's value.
  const cause = message.replace(/: ["|>].*$/s, "");
  return new Unreadable("file/syntax", offset, `not valid YAML or JSON: ${cause}`, isLayout ? fix : undefined);
}
