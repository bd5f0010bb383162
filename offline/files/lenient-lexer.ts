import { Lexer } from "yaml";

type Step = () => Generator<string, string>;

/** Private parts of the lexer, which the tests of lenient layouts hold to this shape. */
interface Internals {
  indentNext: number;
  parseFlowCollection: Step;
  parseQuotedScalar: Step;
}

/**
 * A lexer that ignores indentation inside brackets and quotes. The standard does not, but kubectl does, so manifests
 * with JSON pasted into them depend on it. The library has no option for this.
 */
export function lenientLexer(): Lexer {
  const lexer = new Lexer();
  const internals = lexer as unknown as Internals;
  for (const name of ["parseFlowCollection", "parseQuotedScalar"] as const) {
    const strict = internals[name];
    internals[name] = function* (): ReturnType<Step> {
      const { indentNext } = internals;
      internals.indentNext = 0;
      const next = yield* strict.call(lexer);
      internals.indentNext = indentNext;
      return next;
    };
  }
  return lexer;
}
