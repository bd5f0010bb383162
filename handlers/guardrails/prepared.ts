import { guardrailRuleId, type Guardrail } from "../../apis/guardrail.ts";
import type { AdmissionRequest, Fault, RuleInfo } from "../../index.ts";
import type { CompileError, Compiler, Compilers, Evaluation, Expression, Given } from "../cel/expression.ts";
import type { Subject } from "../resolved/subject.ts";
import { unknownValueFix } from "../resolved/terraform-rule.ts";
import type { Part, Resolved } from "../resolved/view.ts";
import { Match } from "./match.ts";

const prepared = new WeakMap<Guardrail, PreparedGuardrail>();
const preparedLists = new WeakMap<readonly Guardrail[], readonly PreparedGuardrail[]>();

/** Compiles each Guardrail once for as long as a cache holds it. CEL is loaded when the first one is met. */
export async function prepare(guardrails: readonly Guardrail[]): Promise<readonly PreparedGuardrail[]> {
  const known = preparedLists.get(guardrails);
  if (known) return known;
  const { compilersOf } = await import("../cel/expression.ts");
  const list = guardrails.map((guardrail) => {
    const result = prepared.get(guardrail) ?? new PreparedGuardrail(guardrail, compilersOf(guardrail));
    prepared.set(guardrail, result);
    return result;
  });
  preparedLists.set(guardrails, list);
  return list;
}

type RuleSpec = NonNullable<Guardrail["spec"]["planRules"]>[number];

/** One rule of a Guardrail, compiled. */
export interface PreparedRule extends Pick<RuleSpec, "resources" | "actions"> {
  info: RuleInfo;
  field: string;
  message: string;
  expression: Expression<boolean> | CompileError;
  messageExpression: Expression<string> | undefined;
  /** Those of the two that compile. */
  compiled: readonly Expression<unknown>[];
  /** What they need of the view. */
  parts: readonly Part[];
  /** Whether they read `oldObject`, `oldTerraform` or `request`. */
  isAboutWrite: boolean;
}

/** The write under review, and the stored object that it would replace. */
interface Write {
  request: AdmissionRequest;
  old: Subject | undefined;
}

export class PreparedGuardrail {
  readonly name: string;
  readonly mode: "deny" | "warn";
  readonly rules: readonly PreparedRule[];
  readonly planRules: readonly PreparedRule[];
  readonly notByAuthor: boolean;
  readonly match: Match;
  /** What its rules need of the view. */
  readonly ruleParts: readonly Part[];
  /** The expressions that do not compile. */
  readonly errors: Fault[] = [];
  /** The fields that its expressions name, and no object has. */
  readonly misspelt: Fault[] = [];

  constructor({ metadata: { name }, spec }: Guardrail, compilers: Compilers) {
    [this.name, this.mode, this.notByAuthor] = [name, spec.mode ?? "deny", spec.approval?.notByAuthor === true];
    // A variable may read whatever any kind of rule can.
    for (const [index, variable] of compilers.change.variables.entries())
      this.#noted(`spec.variables[${index}].expression`, variable);
    this.rules = spec.rules.map((rule, index) => this.#compiled(`spec.rules[${index}]`, rule, compilers.rules));
    this.planRules = (spec.planRules ?? []).map((rule, index) =>
      this.#compiled(`spec.planRules[${index}]`, rule, rule.resources ? compilers.change : compilers.plan),
    );
    this.ruleParts = [...new Set(this.rules.flatMap(({ parts }) => parts))];
    this.match = new Match(spec.match);
  }

  /** Matches the subject, looks up what the rule reads, and judges it. With no write, a rule about one passes. */
  async judge(rule: PreparedRule, subject: Subject, write?: Write): Promise<Fault | undefined> {
    if (rule.isAboutWrite && !write) return undefined;
    const resolved =
      (await this.match.appliesTo(subject)) && (await subject.resolve(rule.parts, variablesNamedBy([rule])));
    return resolved ? this.faultOf(rule, resolved, subject, write && (await givenFor(rule, write))) : undefined;
  }

  /** Judges a view that is known to match. A rule that passes at once costs no promise. */
  faultOf(rule: PreparedRule, resolved: Resolved, subject: Subject, given?: Given): Fault | undefined | Promise<Fault> {
    const expression = this.expressionOf(rule);
    if (!("evaluate" in expression)) return expression;
    const evaluation = expression.evaluate(resolved, given);
    if (evaluation === true) return undefined;
    const fault = faultFor(rule, evaluation, resolved, given);
    return rule.parts.includes("variables") ? subject.requireDefaults().then(() => fault) : fault;
  }

  /** The rule's expression or, if it cannot be applied, the fault of everything that it would judge. */
  expressionOf(rule: PreparedRule): Expression<boolean> | Fault {
    const [{ expression }, unparsable] = [rule, this.match.faults[0]];
    if (unparsable) return this.#broken(rule, `in its ${unparsable.field}, ${unparsable.message}`);
    return "evaluate" in expression ? expression : this.#broken(rule, describeError(expression));
  }

  #compiled(
    path: string,
    { field = "", message, fix, resources, actions, ...rule }: RuleSpec,
    compiler: Compiler,
  ): PreparedRule {
    const expression = compiler.condition(rule.expression);
    const usable = this.#noted(`${path}.expression`, expression);
    const messageExpression = rule.messageExpression
      ? this.#noted(`${path}.messageExpression`, compiler.message(rule.messageExpression))
      : undefined;
    const compiled = [usable, messageExpression].filter((one) => one !== undefined);
    return {
      info: { id: guardrailRuleId(this.name, rule.name), severity: this.mode, description: message, fix },
      field,
      message: withoutFullStop(message),
      expression,
      messageExpression,
      compiled,
      parts: [...new Set(compiled.flatMap(({ parts }) => parts))],
      isAboutWrite: compiled.some(({ isAboutWrite }) => isAboutWrite),
      resources,
      actions,
    };
  }

  #noted<T>(field: string, expression: Expression<T> | CompileError): Expression<T> | undefined {
    if (!("evaluate" in expression)) return void this.errors.push({ field, message: describeError(expression) });
    this.misspelt.push(...expression.misspelt.map((error) => ({ field, message: describeError(error) })));
    return expression;
  }

  #broken({ field }: PreparedRule, why: string): Fault {
    const message = `Guardrail ${this.name} cannot be applied: ${why}`;
    return { field, message, fix: "Ask your platform team to correct it.", hasFailed: true };
  }
}

/** The Terraform variables that the rules name, or nothing if they may read any. */
export function variablesNamedBy(rules: readonly PreparedRule[]): string[] | undefined {
  const lists = rules.flatMap(({ compiled }) => compiled.map(({ variableNames }) => variableNames));
  return lists.every((names) => names !== undefined) ? lists.flat() : undefined;
}

function describeError({ message, line, column }: CompileError): string {
  return `at ${line > 1 ? `line ${line}, ` : ""}column ${column}, ${message}`;
}

/** A finding's message gets its full stop when it is shown. */
function withoutFullStop(message: string): string {
  return message.trim().replace(/\.$/, "");
}

async function givenFor({ compiled }: PreparedRule, { request, old }: Write): Promise<Given> {
  // Where nobody is named as the requester, this throws, and leaves the rule unchecked.
  const userInfo = compiled.some(({ readsUser }) => readsUser) ? { ...request.user } : undefined;
  const oldView = (await old?.resolve(compiled.flatMap(({ oldParts }) => oldParts))) ?? (await old?.resolve([]));
  return { old: oldView, values: { request: { operation: request.operation.toUpperCase(), userInfo } } };
}

/** What the user is told of a rule that did not pass. */
export function faultFor(
  { field, message, messageExpression }: Pick<PreparedRule, "field" | "message" | "messageExpression">,
  evaluation: Exclude<Evaluation<boolean>, true>,
  resolved: Resolved,
  given?: Given,
): Fault {
  if (evaluation === false) {
    const text = messageExpression?.evaluate(resolved, given);
    // As in Kubernetes, a message is one line.
    return {
      field,
      message: (typeof text === "string" && !text.includes("\n") && withoutFullStop(text.slice(0, 1000))) || message,
    };
  }
  if ("unknown" in evaluation) {
    return { field, message: `this rule cannot be checked, since ${evaluation.unknown}`, fix: unknownValueFix };
  }
  return { field, message: `${message} (the expression failed: ${evaluation.error})`, hasFailed: true };
}
