import type { ASTNode } from "@marcbachmann/cel-js";
import { UnknownValue } from "../resolved/variables.ts";
import type { Part, Resolved } from "../resolved/view.ts";
import { compilePattern, during, kubernetesEnvironment, type Run, type Searcher } from "./functions.ts";
import { nodesOf, print, sourceOffset, textOf, type Printed } from "./rewrite.ts";
import { cachedObjectValue, objectValue, variablesValue } from "./values.ts";

/** Why an expression cannot be used. Lines and columns start at 1. */
export interface CompileError {
  message: string;
  line: number;
  column: number;
}

/** True or false; or why the answer cannot be known; or why the expression failed. */
export type Evaluation = boolean | { unknown: string } | { error: string };

/** A Guardrail's expression, compiled. */
export interface Expression {
  /** What it reads of the resolved view. */
  parts: readonly Part[];
  /** Never throws. */
  evaluate(view: Resolved): Evaluation;
}

const budgetMs = 100;
const terraformParts = ["module", "variables", "provider"] as const;
const patternFunctions = new Set(["matches", "find", "findAll"]);

const shared = kubernetesEnvironment().registerVariable("object", "dyn").registerVariable("namespaceObject", "dyn");
const running = shared.clone().registerVariable("terraform", "dyn");
const checking = shared.clone().registerVariable({
  name: "terraform",
  schema: { module: "string", variables: "map<string, dyn>", provider: "dyn" },
});

/** A mistake at an offset of the user's text. */
class Mistake extends Error {
  readonly offset: number;

  constructor(message: string, offset: number) {
    super(message);
    this.offset = offset;
  }
}

export function compile(source: string): Expression | CompileError {
  try {
    if (!source.trim()) throw new Mistake("the expression is empty: in YAML, quote one that starts with !", 0);
    const { ast } = checking.parse(source);
    expectBoolean(print(ast, source, "check"));
    const nodes = [...nodesOf(ast)];
    const printed = print(ast, source, "run");
    const program = running.parse(textOf(printed));
    const { error } = program.check();
    if (error) throw mistakeOf(error, printed);
    return expressionOf(program, nodes, literalPatterns(nodes.map(([node]) => node)));
  } catch (error) {
    const { message, offset } = error instanceof Mistake ? error : mistakeOf(error);
    const lines = source.slice(0, offset).split("\n");
    return { message, line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 };
  }
}

function mistakeOf(error: unknown, printed?: Printed): Mistake {
  const { range } = error as { range?: { start: number } };
  return new Mistake(summaryOf(error), printed ? sourceOffset(printed, range?.start ?? 0) : (range?.start ?? 0));
}

// The library's `message` also quotes the printed expression, over several lines.
function summaryOf(error: unknown): string {
  const { summary, message } = error as { summary?: string; message: string };
  return (summary ?? message).replaceAll("k8s_", "").slice(0, 200);
}

function expectBoolean(printed: Printed): void {
  const { error, type } = checking.check(textOf(printed));
  if (error) throw mistakeOf(error, printed);
  if (type !== "bool" && type !== "dyn") throw new Mistake(`the expression gives a ${type}, and not a bool`, 0);
}

function literalPatterns(nodes: readonly ASTNode[]): Map<string, Searcher> {
  const patterns = new Map<string, Searcher>();
  for (const node of nodes) {
    if ((node.op !== "call" && node.op !== "rcall") || !patternFunctions.has(node.args[0])) continue;
    const pattern = node.op === "call" ? node.args[1][1] : node.args[2][0];
    if (pattern?.op !== "value" || typeof pattern.args !== "string") continue;
    try {
      patterns.set(pattern.args, compilePattern(pattern.args));
    } catch (error) {
      throw new Mistake(summaryOf(error), pattern.start);
    }
  }
  return patterns;
}

function partsRead(nodes: readonly [ASTNode, ASTNode | undefined][]): Part[] {
  const parts = nodes.flatMap(([node, parent]): readonly Part[] => {
    if (node.op !== "id") return [];
    if (node.args === "namespaceObject") return ["namespace"];
    if (node.args !== "terraform") return [];
    return terraformParts.filter((part) => (fieldSelectedBy(parent) ?? part) === part);
  });
  return [...new Set(parts)];
}

function fieldSelectedBy(node: ASTNode | undefined): string | undefined {
  return node?.op === "." || node?.op === ".?" ? node.args[1] : undefined;
}

function expressionOf(
  program: (variables: object) => unknown,
  nodes: readonly [ASTNode, ASTNode | undefined][],
  patterns: Run["patterns"],
): Expression {
  const parts = partsRead(nodes);

  /** Gives nothing if the time ran out. */
  function attempt(view: Resolved, ms: number): Evaluation | undefined {
    const run: Run = { budgetMs: ms, deadline: undefined, isLate: false, patterns };
    let evaluation: Evaluation;
    try {
      const result = during(run, program, bindingsOf(view, parts));
      evaluation = typeof result === "boolean" ? result : { error: "it gave a value that is not true or false" };
    } catch (error) {
      evaluation = error instanceof UnknownValue ? { unknown: error.message } : { error: summaryOf(error) };
    }
    return run.isLate ? undefined : evaluation;
  }

  const tooCostly = { error: `it is too costly for this object, and may take ${budgetMs} ms` };
  return { parts, evaluate: (view) => attempt(view, budgetMs) ?? tooCostly };
}

function bindingsOf(view: Resolved, parts: readonly Part[]): object {
  const bindings = (view.bindings ??= {
    object: objectValue(view.object),
    namespaceObject: undefined,
    terraform: new Map(),
  });
  for (const part of parts) {
    if (part === "namespace") bindings.namespaceObject ??= view.namespace && cachedObjectValue(view.namespace);
    else if (!bindings.terraform.has(part)) bindings.terraform.set(part, terraformValue(view, part));
  }
  return bindings;
}

function terraformValue({ module, variables, provider }: Resolved, part: (typeof terraformParts)[number]): unknown {
  if (part === "module") return module;
  return part === "variables" ? variables && variablesValue(variables) : provider && cachedObjectValue(provider);
}
