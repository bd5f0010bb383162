import { CST, Lexer } from "yaml";

// kubectl reads a dialect of YAML 1.1, and the library has no options for it. So this file replaces private members of
// the library's lexer, and package.json pins the library's exact version.

type Step<Result> = () => Generator<string, Result>;

interface Internals {
  buffer: string;
  pos: number;
  indentNext: number;
  flowLevel: number;
  flowKey: boolean;
  parseFlowCollection: Step<string>;
  parseQuotedScalar: Step<string>;
  parsePlainScalar: Step<string>;
  pushIndicators: Step<number>;
  pushCount(count: number): Generator<string, number>;
  pushUntil(isEnd: (character: string) => boolean): Generator<string, number>;
}

/** With `minds`, the lexer follows the standard on indentation inside brackets and quotes, which kubectl ignores. */
export type Indentation = "minds" | "ignores";

const oldLineBreaks = /[\x85\u2028\u2029]/g;

/** Splits YAML into lexemes as kubectl does. Their lengths add up to that of the text. */
export function* kubectlLexemes(text: string, indentation: Indentation): Generator<string> {
  const readable = text.search(oldLineBreaks) >= 0 ? withPlainLineBreaks(text) : text;
  for (const [lexeme, isQuoted] of markQuoted(kubectlLexer(indentation).lex(readable))) {
    if (!isQuoted || !lexeme.startsWith('"') || !lexeme.includes("\\'")) {
      yield lexeme;
      continue;
    }
    // Only kubectl knows the escape \'. Spaces after the scalar make up for the backslashes that are dropped.
    const standard = lexeme.replace(/\\./gs, (escape) => (escape === "\\'" ? "'" : escape));
    yield standard;
    if (standard !== lexeme) yield " ".repeat(lexeme.length - standard.length);
  }
}

function* markQuoted(lexemes: Iterable<string>): Generator<[lexeme: string, isQuoted: boolean]> {
  let previous = "";
  for (const lexeme of lexemes) {
    yield [lexeme, previous !== CST.SCALAR && (lexeme.startsWith('"') || lexeme.startsWith("'"))];
    previous = lexeme;
  }
}

// YAML 1.1 has three more line breaks. Taken for text, one of them could hide a field from us at the end of a comment.
function withPlainLineBreaks(text: string): string {
  for (const [lexeme, isQuoted] of markQuoted(kubectlLexer("ignores").lex(text))) {
    if (!isQuoted && lexeme.search(oldLineBreaks) >= 0) return text.replace(oldLineBreaks, "\n");
  }
  return text;
}

function kubectlLexer(indentation: Indentation): Lexer {
  const lexer = new Lexer();
  const internals = lexer as unknown as Internals;
  endAliasesAtColon(internals);
  keepIndicatorsAsText(internals);
  if (indentation === "ignores") ignoreIndentation(internals);
  return lexer;
}

function isAt({ buffer, pos }: Internals, pattern: RegExp): boolean {
  pattern.lastIndex = pos;
  return pattern.test(buffer);
}

const aliasAsKey = /[*&][\w-]+:/y;

/** The standard takes the colon of `*name: value` for a part of the name. */
function endAliasesAtColon(lexer: Internals): void {
  const standard = lexer.pushUntil.bind(lexer);
  lexer.pushUntil = (isEnd) => {
    if (!isAt(lexer, aliasAsKey)) return standard(isEnd);
    lexer.flowKey = true;
    return standard((character) => character === ":");
  };
}

const [loneDash, lastColon] = [/-[,\]}]/y, /:[,\]}]/y];

/** For kubectl, `[-, a:]` is a list of two strings. */
function keepIndicatorsAsText(lexer: Internals): void {
  const [pushIndicators, parsePlainScalar] = [lexer.pushIndicators.bind(lexer), lexer.parsePlainScalar.bind(lexer)];
  lexer.pushIndicators = () => (lexer.flowLevel > 0 && isAt(lexer, loneDash) ? lexer.pushCount(0) : pushIndicators());
  function* plainScalarInFlow(): Generator<string, string> {
    const scalar = [...parsePlainScalar()].slice(1).join("");
    const colon = isAt(lexer, lastColon) ? ":" : "";
    lexer.pos += colon.length;
    yield* [CST.SCALAR, scalar + colon];
    return "flow";
  }
  lexer.parsePlainScalar = () => (lexer.flowLevel > 0 ? plainScalarInFlow() : parsePlainScalar());
}

/** Manifests with JSON pasted into them depend on this. */
function ignoreIndentation(lexer: Internals): void {
  for (const name of ["parseFlowCollection", "parseQuotedScalar"] as const) {
    const standard = lexer[name].bind(lexer);
    lexer[name] = function* (): Generator<string, string> {
      const { indentNext } = lexer;
      lexer.indentNext = 0;
      const next = yield* standard();
      lexer.indentNext = indentNext;
      return next;
    };
  }
}
