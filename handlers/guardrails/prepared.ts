import { guardrailRuleId, type Guardrail } from "../../apis/guardrail.ts";
import type { Fault, RuleInfo } from "../../index.ts";
import type { CompileError, Evaluation, Expression } from "../cel/expression.ts";
import type { Subject } from "../resolved/subject.ts";
import { unknownValueFix } from "../resolved/terraform-rule.ts";
import type { Part, Resolved } from "../resolved/view.ts";
import { Match } from "./match.ts";

type Compile = (text: string) => Expression | CompileError;

const prepared = new WeakMap<Guardrail, PreparedGuardrail>();
const preparedLists = new WeakMap<readonly Guardrail[], readonly PreparedGuardrail[]>();
let compiler: Promise<Compile> | undefined;

/** Compiles each Guardrail once for as long as a cache holds it. CEL is loaded when the first one is met. */
export async function prepare(guardrails: readonly Guardrail[]): Promise<readonly PreparedGuardrail[]> {
  const known = preparedLists.get(guardrails);
  if (known) return known;
  const compile = await (compiler ??= import("../cel/expression.ts").then((cel) => cel.compile));
  const list = guardrails.map((guardrail) => {
    let result = prepared.get(guardrail);
    if (!result) prepared.set(guardrail, (result = new PreparedGuardrail(guardrail, compile)));
    return result;
  });
  preparedLists.set(guardrails, list);
  return list;
}

/** One rule of a Guardrail, compiled. */
export interface PreparedRule {
  info: RuleInfo;
  field: string;
  message: string;
  expression: Expression | CompileError;
}

export class PreparedGuardrail {
  readonly name: string;
  readonly rules: readonly PreparedRule[];
  readonly match: Match;
  /** What its rules need of the view. */
  readonly ruleParts: readonly Part[];

  constructor({ metadata: { name }, spec }: Guardrail, compile: Compile) {
    this.name = name;
    this.rules = spec.rules.map(({ name: rule, expression, field = "", message, fix }) => ({
      info: { id: guardrailRuleId(name, rule), severity: spec.mode ?? "deny", description: message, fix },
      field,
      // A finding's message gets its full stop when it is shown.
      message: message.trim().replace(/\.$/, ""),
      expression: compile(expression),
    }));
    this.ruleParts = [...new Set(this.rules.flatMap(partsOf))];
    this.match = new Match(spec.match);
  }

  /** Matches the subject, looks up what the rule reads, and judges it. */
  async judge(rule: PreparedRule, subject: Subject): Promise<Fault | undefined> {
    const resolved = (await this.match.appliesTo(subject)) && (await subject.resolve(partsOf(rule)));
    return resolved ? this.faultOf(rule, resolved, subject) : undefined;
  }

  /** Judges a view that is known to match. A rule that passes at once costs no promise. */
  faultOf(rule: PreparedRule, resolved: Resolved, subject: Subject): Fault | undefined | Promise<Fault | undefined> {
    const { expression } = rule;
    const unparsable = this.match.faults[0];
    if (unparsable) return this.#broken(rule, `in its ${unparsable.field}, ${unparsable.message}`);
    if (!("evaluate" in expression)) return this.#broken(rule, describeError(expression));
    const evaluation = expression.evaluate(resolved);
    return evaluation === true ? undefined : provenFault(rule, evaluation, subject);
  }

  #broken({ field }: PreparedRule, why: string): Fault {
    const message = `Guardrail ${this.name} cannot be applied: ${why}`;
    return { field, message, fix: "Ask your platform team to correct it." };
  }
}

function partsOf({ expression }: PreparedRule): readonly Part[] {
  return "evaluate" in expression ? expression.parts : [];
}

export function describeError({ message, line, column }: CompileError): string {
  return `at ${line > 1 ? `line ${line}, ` : ""}column ${column}, ${message}`;
}

async function provenFault(
  rule: PreparedRule,
  evaluation: Evaluation | Promise<Evaluation>,
  subject: Subject,
): Promise<Fault | undefined> {
  const fault = faultFor(rule, await evaluation);
  if (fault && partsOf(rule).includes("variables")) await subject.requireDefaults();
  return fault;
}

function faultFor({ field, message }: PreparedRule, evaluation: Evaluation): Fault | undefined {
  if (evaluation === true) return undefined;
  if (evaluation === false) return { field, message };
  if ("unknown" in evaluation) {
    return { field, message: `this rule cannot be checked, since ${evaluation.unknown}`, fix: unknownValueFix };
  }
  return { field, message: `${message} (the expression failed: ${evaluation.error})` };
}
