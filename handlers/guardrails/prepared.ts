import { guardrailRuleId, type Guardrail } from "../../apis/guardrail.ts";
import { matchesSelector, type Fault, type RuleInfo } from "../../index.ts";
import type { CompileError, Evaluation, Expression } from "../cel/expression.ts";
import { Pattern } from "../matching/pattern.ts";
import { labelSelectorFaults } from "../matching/selector.ts";
import type { Subject } from "../resolved/subject.ts";
import { unknownValueFix } from "../resolved/terraform-rule.ts";
import type { Part, Resolved, Runnable } from "../resolved/view.ts";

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
  /** What `matches` needs of the view. */
  readonly matchParts: readonly Part[];
  /** What its rules need of the view. */
  readonly ruleParts: readonly Part[];
  /** The parts of `spec.match` that cannot be parsed. They match everything, and the other parts still narrow. */
  readonly matchFaults: readonly Fault[];
  readonly #match: NonNullable<Guardrail["spec"]["match"]>;
  readonly #modules: readonly Pattern[];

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
    const { namespaceSelector, objectSelector, modules = [] } = spec.match ?? {};
    const patterns = modules.map((text) => new Pattern(text));
    const ofNamespace = labelSelectorFaults(namespaceSelector, "spec.match.namespaceSelector");
    const ofObject = labelSelectorFaults(objectSelector, "spec.match.objectSelector");
    const ofModules = patterns.flatMap(({ problem }, index) =>
      problem ? { field: `spec.match.modules[${index}]`, message: `this is not an RE2 pattern: ${problem}` } : [],
    );
    this.matchFaults = [...ofNamespace, ...ofObject, ...ofModules];
    this.#match = {
      namespaceSelector: ofNamespace.length > 0 ? undefined : namespaceSelector,
      objectSelector: ofObject.length > 0 ? undefined : objectSelector,
    };
    this.#modules = ofModules.length > 0 ? [] : patterns;
    this.matchParts = [
      ...(this.#match.namespaceSelector ? (["namespace"] as const) : []),
      ...(this.#modules.length > 0 ? (["module"] as const) : []),
    ];
  }

  /** The part of the match that needs no lookup. */
  selects({ metadata }: Runnable): boolean {
    return !this.#match.objectSelector || matchesSelector(this.#match.objectSelector, metadata.labels);
  }

  /** The rest of the match, for an object that it selects. */
  matches({ namespace, module = "" }: Resolved): boolean {
    const { namespaceSelector } = this.#match;
    if (namespaceSelector && !matchesSelector(namespaceSelector, namespace?.metadata.labels)) return false;
    for (const pattern of this.#modules) if (pattern.matches(module)) return true;
    return this.#modules.length === 0;
  }

  async appliesTo(subject: Subject): Promise<boolean> {
    const resolved = this.selects(subject.object) && (await subject.resolve(this.matchParts));
    return resolved ? this.matches(resolved) : false;
  }

  /** Matches the subject, looks up what the rule reads, and judges it. */
  async judge(rule: PreparedRule, subject: Subject): Promise<Fault | undefined> {
    const resolved = (await this.appliesTo(subject)) && (await subject.resolve(partsOf(rule)));
    return resolved ? this.faultOf(rule, resolved, subject) : undefined;
  }

  /** Judges a view that is known to match. A rule that passes at once costs no promise. */
  faultOf(rule: PreparedRule, resolved: Resolved, subject: Subject): Fault | undefined | Promise<Fault | undefined> {
    const { expression } = rule;
    const unparsable = this.matchFaults[0];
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
