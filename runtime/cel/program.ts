import { messageOf } from "../base/text.ts";
import { Failure, startCounting } from "./cost.ts";
import { evaluatorOf } from "./evaluate.ts";
import { resolveNames, type Declarations } from "./names.ts";
import { Mistake } from "./syntax.ts";
import { checkTypes, parse } from "./type-check.ts";
import { Unknown } from "./unknown.ts";
import type { CelMap, Value } from "./values.ts";

export { charge } from "./cost.ts";
export { celValue, JsonMap, known, LazyMap } from "./values.ts";

/** Why an expression cannot be used. Lines and columns start at 1. */
export interface CompileError {
  message: string;
  line: number;
  column: number;
}

/** A value; or why it cannot be known; or why the expression failed. */
export type Outcome = { value: Value } | { unknown: string } | { error: string };

export interface Program {
  /** Each variable that it reads, with the fields below it, as far as they are written out. */
  reads: readonly (readonly string[])[];
  /** The fields that it names, and the schemas of its variables lack. */
  misspelt: readonly CompileError[];
  /** Never throws. */
  evaluate(variables: CelMap, budget?: number): Outcome;
  /** Its value, for another evaluation that is under way and bears the cost. Throws what that one must throw. */
  evaluateWithin(variables: CelMap): Value;
}

/** Enough for a nested loop over two lists of 300. */
export const defaultBudget = 4_000_000;

/** Parses an expression and checks its types. `gives` is the type that it must have, if any. */
export function compile(source: string, declarations: Declarations, gives?: "bool" | "string"): Program | CompileError {
  const located = ({ message, offset }: Mistake): CompileError => {
    const lines = source.slice(0, offset).split("\n");
    return { message, line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 };
  };
  try {
    if (!source.trim()) throw new Mistake("the expression is empty: in YAML, quote one that starts with !", 0);
    const parsed = parse(source);
    const names = resolveNames(parsed.root, declarations);
    const type = checkTypes(parsed, names);
    if (gives && type !== gives && type !== "dyn")
      throw new Mistake(`the expression gives a ${type}, and not a ${gives}`, 0);
    const evaluator = evaluatorOf(parsed, parsed.root, []);
    return {
      reads: names.reads,
      misspelt: names.misspelt.map(located),
      evaluateWithin: (variables) => evaluator(variables, []),
      evaluate(variables, budget = defaultBudget) {
        try {
          startCounting(budget);
          return { value: evaluator(variables, []) };
        } catch (error) {
          if (error instanceof Unknown) return { unknown: error.reason };
          return { error: error instanceof Failure ? error.message : messageOf(error) };
        }
      },
    };
  } catch (error) {
    return located(error instanceof Mistake ? error : new Mistake(messageOf(error), 0));
  }
}
