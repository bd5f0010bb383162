import { parseModule, type ModuleSource } from "../../apis/module-address.ts";
import type { Provider } from "../../apis/provider.ts";
import type { Variables } from "../../apis/variables.ts";
import type { Faults, KubeObject, Reader, Rule, RuleInfo } from "../../index.ts";
import { isByControllerUnlessRatcheted, type ControllerAccounts } from "./owner.ts";
import type { Change } from "../run/plan.ts";
import { Subject } from "./subject.ts";
import { guardedVariables, UnknownValue } from "./variables.ts";
import type { Runnable } from "./view.ts";

/** What Terraform will really receive for a Configuration or a CloudResource. A Guardrail sees the same. */
export interface ResolvedView {
  /** The Configuration or CloudResource. When Terranetes writes a generated Configuration, its CloudResource. */
  object: Runnable;
  namespaceObject: KubeObject;
  terraform: {
    module: string;
    /** Always given. It is optional so that a test which builds a view need not. */
    source?: ModuleSource;
    /**
     * From `tfVars`, the Revision, input defaults, the object, Policy defaults and Contexts. Reading one that comes from
     * a Secret, or from an expression in `tfVars`, throws.
     */
    variables: Readonly<Variables>;
    provider: Provider | null;
    /** Present when the rule is judged again before a run. `variables` are then the plan's. Reading an unknown throws. */
    plan?: { changes: readonly Change[]; monthlyCost: number };
  };
}

/** A rule that judges Configurations and CloudResources by their resolved view. One that reads an unknown refuses. */
export interface TerraformRule extends RuleInfo {
  check(view: ResolvedView, cluster: Reader): Faults | Promise<Faults>;
}

export const unknownValueFix = "Give the value in spec.variables, or from a Context, where it can be checked.";

/** The view of any Configuration or CloudResource, as it stands. There is none if its spec or Revision is missing. */
export function resolveView(object: Runnable, cluster: Reader): Promise<ResolvedView | undefined> {
  return viewOf(new Subject(object, cluster));
}

async function viewOf(subject: Subject): Promise<ResolvedView | undefined> {
  const resolved = await subject.resolve(["namespace", "module", "variables", "provider"]);
  if (!resolved?.namespace || !resolved.variables) return undefined;
  const { object, namespace, module = "", variables, provider = null } = resolved;
  return {
    object,
    namespaceObject: namespace,
    terraform: { module, source: parseModule(module), variables: guardedVariables(variables), provider },
  };
}

export function asRule(rule: TerraformRule, accounts: ControllerAccounts): Rule<Runnable> {
  return {
    ...rule,
    async check(request, cluster): Promise<Faults> {
      const subject = await Subject.of(request.object, () => isByControllerUnlessRatcheted(request, accounts), cluster);
      const view = await viewOf(subject);
      if (!view) return undefined;
      let readVariables = false;
      const terraform = {
        ...view.terraform,
        get variables(): Readonly<Variables> {
          readVariables = true;
          return view.terraform.variables;
        },
      };
      try {
        const found = await rule.check({ ...view, terraform }, cluster);
        // A generator reads the variables only as it runs, so it has to run here.
        const faults = found instanceof Object && Symbol.iterator in found ? [...found] : found;
        if (readVariables && faults && [faults].flat().length > 0) await subject.requireDefaults();
        return faults;
      } catch (error) {
        if (!(error instanceof UnknownValue)) throw error;
        return [
          { field: "spec", message: `this rule cannot be checked, since ${error.message}`, fix: unknownValueFix },
        ];
      }
    },
  };
}
