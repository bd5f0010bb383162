import { parseModule, type ModuleSource } from "../../apis/module-address.ts";
import type { Provider } from "../../apis/provider.ts";
import type { Variables } from "../../apis/variables.ts";
import type { Fault, Faults, KubeObject, Reader, Rule, RuleInfo } from "../../index.ts";
import type { Change } from "../run/plan.ts";
import { UnknownValue } from "./conversion.ts";
import { isByControllerUnlessRatcheted, type ControllerAccounts } from "./owner.ts";
import { Subject } from "./subject.ts";
import { guardedVariables, type ResolvedVariables } from "./variables.ts";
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

export const unknownValueFix =
  "Give the value in spec.variables, or from a Context that has it, so that it can be checked.";

/** The view of any Configuration or CloudResource, as it stands. There is none if its spec or Revision is missing. */
export function resolveView(object: Runnable, cluster: Reader): Promise<ResolvedView | undefined> {
  return viewOf(new Subject(object, cluster));
}

/** `planned` takes the place of the variables that admission can work out. */
export async function viewOf(
  subject: Subject,
  planned?: Pick<ResolvedView["terraform"], "variables" | "plan">,
): Promise<ResolvedView | undefined> {
  const parts = ["namespace", "module", "variables", "provider"] as const;
  const resolved = await subject.resolve(parts.filter((part) => !planned || part !== "variables"));
  if (!resolved?.namespace) return undefined;
  const { object, namespace, module = "", variables, provider = null } = resolved;
  const values = planned ?? { variables: guardedVariables(variables as ResolvedVariables) };
  return {
    object,
    namespaceObject: namespace,
    terraform: { module, source: parseModule(module), provider, ...values },
  };
}

/** A generator reads the view only as it runs, so it is run to its end. */
export function listOfFaults(found: Faults): Fault[] {
  if (!found) return [];
  if (typeof found !== "object") throw new TypeError(`it returned a ${typeof found}, and not { field, message }`);
  return Symbol.iterator in found ? [...found] : [found];
}

/** The fault of a rule that has read an unknown. Any other error is thrown again. */
export function faultOfUnknown(error: unknown, fix: string): Fault[] {
  if (!(error instanceof UnknownValue)) throw error;
  return [{ field: "spec", message: `this rule cannot be checked, since ${error.message}`, fix }];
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
        const faults = listOfFaults(await rule.check({ ...view, terraform }, cluster));
        if (readVariables && faults.length > 0) await subject.requireDefaults();
        return faults;
      } catch (error) {
        return faultOfUnknown(error, unknownValueFix);
      }
    },
  };
}
