import { matchesWildcard } from "../../apis/waiver.ts";
import { giveWay, loadCel, Unknown, type Fault, type Reader, type Rule, type RuleInfo } from "../../index.ts";
import type { Given } from "../cel/expression.ts";
import { faultFor, type PreparedGuardrail, type PreparedRule } from "../guardrails/prepared.ts";
import { requireKnown } from "../resolved/conversion.ts";
import type { Subject } from "../resolved/subject.ts";
import {
  faultOfUnknown,
  listOfFaults,
  viewOf,
  type ResolvedView,
  type TerraformRule,
} from "../resolved/terraform-rule.ts";
import type { Runnable } from "../resolved/view.ts";
import type { Change } from "./plan.ts";
import { maskedValues, plannedValues, type PlannedValues } from "./planned-values.ts";
import type { PlannedRun } from "./stored-plan.ts";

const unknownFix = "Set it to a value that is known when the plan is made.";
const defaultActions: Change["action"][] = ["create", "update", "replace"];
/** A reply shows 100, and counts the rest up to this. */
const maxFaults = 1001;

/** A plan, whose it is, and those of its variables that came from Secrets. */
interface Judged {
  planned: PlannedRun;
  subject: Subject;
  fromSecrets: readonly string[];
}

/** A rule that has been judged already. */
export function found(rule: RuleInfo, faults: Fault | Promise<Fault[]>): Rule<Runnable> {
  const { id, description, severity, fix, alwaysEnforced } = rule;
  return { id, description, severity, fix, alwaysEnforced, ratcheting: false, check: () => faults };
}

/** Judges one plan by a platform team's rules. A verdict comes from the real values, and its words from masked ones. */
export async function teamRules(
  { planned, subject, fromSecrets }: Judged,
  guardrails: readonly PreparedGuardrail[],
  own: readonly TerraformRule[],
  cluster: Reader,
): Promise<Rule<Runnable>[]> {
  const values = plannedValues(planned);
  const masked = maskedValues(planned, values, fromSecrets, new Unknown("it is sensitive"));
  let bindings: Promise<Given["terraform"][]> | undefined;

  // A rule with `resources` is evaluated once for each change of those types.
  async function byGuardrail(guardrail: PreparedGuardrail, rule: PreparedRule): Promise<Fault[]> {
    const resolved = await subject.resolve(rule.parts.filter((part) => part !== "variables"));
    const expression = guardrail.expressionOf(rule);
    if (!("evaluate" in expression)) return [expression];
    if (!resolved) return [];
    const [real, shown] = await (bindings ??= Promise.all([values, masked].map(bindingsOf)));
    const faults: Fault[] = [];
    for (const change of rule.resources ? values.changes.filter((one) => covers(rule, one)) : [undefined]) {
      await giveWay(cluster);
      const evaluation = expression.evaluate(resolved, { terraform: real, values: { change } });
      if (evaluation === true) continue;
      const given = { terraform: shown, values: { change: change && masked.maskedChange(change) } };
      const { field, message, fix, hasFailed } = faultFor(rule, evaluation, resolved, given);
      faults.push({
        field,
        message: change ? `${change.address}: ${message}` : message,
        fix: fix && unknownFix,
        hasFailed,
      });
      if (faults.length === maxFaults) break;
    }
    return faults;
  }

  async function byExtension(rule: TerraformRule): Promise<Fault[]> {
    const check = async ({ variables, changes, monthlyCost }: PlannedValues): Promise<Fault[]> => {
      const terraform = throwingOnUnknown({ variables, plan: { changes, monthlyCost } }) as ResolvedView["terraform"];
      const view = await viewOf(subject, terraform);
      return listOfFaults(view && (await rule.check(view, cluster)));
    };
    const refuseUnknown = (error: unknown): Fault[] => faultOfUnknown(error, unknownFix);
    const judge = (given: PlannedValues): Promise<Fault[]> => check(given).catch(refuseUnknown);
    const faults = await judge(values).catch(() => undefined);
    if (faults?.length === 0) return [];
    const shown = await judge(maskedValues(planned, values, fromSecrets, "(sensitive)")).catch((error: unknown) => {
      if (!faults) throw error;
      return [];
    });
    if (!faults) throw new Error("it threw on a sensitive value of the plan");
    // Masking may also make faults that are not there. Only those that the real values have too are shown.
    const same = shown.filter((one) =>
      faults.some(({ field, warning }) => field === one.field && warning === one.warning),
    );
    if (same.length === faults.length) return same;
    const message = `a sensitive value of the plan breaks the rule: ${rule.description.replace(/\.$/, "")}`;
    return [{ field: "spec", message, warning: faults.every(({ warning }) => warning) }];
  }

  const rules: Rule<Runnable>[] = [];
  // A failure is kept for the pipeline, which knows what each rule's costs the verdict.
  const add = (info: RuleInfo, faults: Promise<Fault[]>): Promise<unknown> => {
    rules.push(found(info, faults));
    return faults.catch(() => {});
  };
  for (const guardrail of guardrails) {
    const applies = guardrail.match.appliesTo(subject);
    await applies.catch(() => {});
    for (const rule of [...guardrail.rules.filter(({ isAboutWrite }) => !isAboutWrite), ...guardrail.planRules]) {
      const judging = applies.then((does) => (does ? byGuardrail(guardrail, rule) : []));
      await add(rule.info, judging);
    }
  }
  for (const rule of own) await add(rule, byExtension(rule));
  return rules;
}

function covers({ resources = [], actions = defaultActions }: PreparedRule, { type, action }: Change): boolean {
  return actions.includes(action) && resources.some((pattern) => matchesWildcard(pattern, type));
}

/** Converted once for all evaluations. A cost is a double even when it is whole. */
async function bindingsOf(values: PlannedValues): Promise<Given["terraform"]> {
  const { celValue, LazyMap } = await loadCel();
  const field = (name: string): ReturnType<typeof celValue> =>
    name === "changes" ? celValue(values.changes) : values.monthlyCost;
  return { variables: celValue(values.variables), plan: new LazyMap(["changes", "monthlyCost"], field) };
}

function throwingOnUnknown(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  return new Proxy(value, { get: (target, key) => throwingOnUnknown(requireKnown(Reflect.get(target, key))) });
}
