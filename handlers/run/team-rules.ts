import { parseModule } from "../../apis/module-address.ts";
import { giveWay, loadCel, Unknown, type Fault, type Reader } from "../../index.ts";
import type { Given } from "../cel/expression.ts";
import { faultFor, type PreparedGuardrail, type PreparedRule } from "../guardrails/prepared.ts";
import type { Subject } from "../resolved/subject.ts";
import type { ResolvedView, TerraformRule } from "../resolved/terraform-rule.ts";
import { UnknownValue } from "../resolved/variables.ts";
import type { Change } from "./plan.ts";
import { maskedValues, plannedValues, type PlannedValues } from "./planned-values.ts";
import type { PlannedRun } from "./stored-plan.ts";

const unknownFix = "Set it to a value that is known when the plan is made.";
const defaultActions: Change["action"][] = ["create", "update", "replace"];
/** A reply shows 100, and counts the rest up to this. */
const maxFaults = 1001;

/** Judges one plan by a platform team's rules. A verdict comes from the real values, and its words from masked ones. */
export class PlanJudge {
  readonly #run: PlannedRun;
  readonly #subject: Subject;
  readonly #fromSecrets: readonly string[];
  readonly #cluster: Reader;
  readonly #values: PlannedValues;
  readonly #masked: ReturnType<typeof maskedValues>;
  #bindings: Promise<[real: Given["terraform"], masked: Given["terraform"]]> | undefined;

  constructor(run: PlannedRun, subject: Subject, fromSecrets: readonly string[], cluster: Reader) {
    [this.#run, this.#subject, this.#fromSecrets, this.#cluster] = [run, subject, fromSecrets, cluster];
    this.#values = plannedValues(run);
    this.#masked = maskedValues(run, this.#values, fromSecrets, new Unknown("it is sensitive"));
  }

  /** Any rule of a Guardrail that matches. One with `resources` is evaluated once for each change of those types. */
  async byGuardrail(guardrail: PreparedGuardrail, rule: PreparedRule): Promise<Fault[]> {
    const resolved = await this.#subject.resolve(rule.parts.filter((part) => part !== "variables"));
    const expression = guardrail.expressionOf(rule);
    if (!("evaluate" in expression)) return [expression];
    if (!resolved) return [];
    const [real, masked] = await (this.#bindings ??= Promise.all([bindingsOf(this.#values), bindingsOf(this.#masked)]));
    const faults: Fault[] = [];
    for (const change of rule.resources ? this.#values.changes.filter((one) => covers(rule, one)) : [undefined]) {
      await giveWay(this.#cluster);
      const evaluation = expression.evaluate(resolved, { terraform: real, values: { change } });
      if (evaluation === true) continue;
      const shown = { terraform: masked, values: { change: change && this.#masked.maskedChange(change) } };
      const { field, message, fix } = faultFor(rule, evaluation, resolved, shown);
      faults.push({ field, message: change ? `${change.address}: ${message}` : message, fix: fix && unknownFix });
      if (faults.length === maxFaults) break;
    }
    return faults;
  }

  async byExtension(rule: TerraformRule): Promise<Fault[]> {
    const faults = await this.#check(rule, this.#values).catch(() => undefined);
    if (faults?.length === 0) return [];
    const masked = maskedValues(this.#run, this.#values, this.#fromSecrets, "(sensitive)");
    const shown = await this.#check(rule, masked).catch((error: unknown) => {
      if (!faults) throw error;
    });
    if (!faults) throw new Error("it threw on a sensitive value of the plan");
    // Masking may also make faults that are not there. Only those that the real values have too are shown.
    const same = (shown ?? []).filter((one) =>
      faults.some(({ field, warning }) => field === one.field && warning === one.warning),
    );
    if (same.length === faults.length) return same;
    const message = `a sensitive value of the plan breaks the rule: ${rule.description.replace(/\.$/, "")}`;
    return [{ field: "spec", message, warning: faults.every(({ warning }) => warning) }];
  }

  async #check(rule: TerraformRule, values: PlannedValues): Promise<Fault[]> {
    const resolved = await this.#subject.resolve(["namespace", "module", "provider"]);
    if (!resolved?.namespace) return [];
    const { object, namespace, module = "", provider = null } = resolved;
    const { variables, changes, monthlyCost } = values;
    const planned = throwingOnUnknown({ variables, plan: { changes, monthlyCost } }) as ResolvedView["terraform"];
    const terraform = { ...planned, module, source: parseModule(module), provider };
    try {
      const found = (await rule.check({ object, namespaceObject: namespace, terraform }, this.#cluster)) || [];
      return Symbol.iterator in found ? [...found] : [found];
    } catch (error) {
      if (!(error instanceof UnknownValue)) throw error;
      return [{ field: "spec", message: `this rule cannot be checked, since ${error.message}`, fix: unknownFix }];
    }
  }
}

function covers({ resources = [], actions = defaultActions }: PreparedRule, { type, action }: Change): boolean {
  const isOfType = (wanted: string): boolean =>
    wanted.endsWith("*") ? type.startsWith(wanted.slice(0, -1)) : type === wanted;
  return actions.includes(action) && resources.some(isOfType);
}

/** Converted once for all evaluations. A cost is a double even when it is whole. */
async function bindingsOf(values: PlannedValues): Promise<Given["terraform"]> {
  const { celValue, LazyMap } = await loadCel();
  const field = (name: string): ReturnType<typeof celValue> =>
    name === "changes" ? celValue(values.changes) : values.monthlyCost;
  return { variables: celValue(values.variables), plan: new LazyMap(["changes", "monthlyCost"], field) };
}

function throwingOnUnknown(value: unknown): unknown {
  if (value instanceof Unknown) throw new UnknownValue(value.reason);
  if (typeof value !== "object" || value === null) return value;
  return new Proxy(value, { get: (target, key) => throwingOnUnknown(Reflect.get(target, key)) });
}
