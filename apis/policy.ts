import { defineKind, schema, type Fault, type Infer, type ObjectOf } from "../index.ts";
import { api } from "./keys.ts";
import { countExcess, firstExcess, lengthExcess, limits, pastLimitOf, sizeExcess, variablesExcess } from "./limits.ts";
import { references } from "./references.ts";
import { statusFields } from "./status.ts";

const { array, object, optional, string } = schema;

const modules = object(
  {
    allowed: optional(array(string(), "RE2 patterns, searched for anywhere in spec.module unless anchored with ^.")),
    selector: optional(references.selector("The Configurations that this applies to.")),
  },
  "Limits module sources. Of all the Policies that select a Configuration, at least one must allow its module.",
);

const checkov = object(
  {
    checks: optional(array(string(), "The checks to run. By default, all.")),
    skipChecks: optional(array(string(), "The checks to leave out.")),
    selector: optional(references.selector("The Configurations that this applies to.")),
    external: optional(
      array(
        object({
          name: string("A name for this set of checks."),
          url: string("Where to fetch it from."),
          secretRef: optional(references.secretRef("Credentials for the URL. Give a name and no namespace.")),
        }),
        "Further checks to fetch.",
      ),
    ),
    source: optional(
      object(
        {
          configuration: string("The Checkov configuration file within the source."),
          url: string("Where to fetch the source from."),
          secretRef: optional(references.secretRef("Credentials for the URL.")),
        },
        "A complete Checkov configuration, instead of checks and skipChecks.",
      ),
    ),
  },
  "Security checks that Terranetes runs on each Terraform plan.",
);

const defaults = object({
  selector: object(
    {
      modules: optional(array(string(), "RE2 patterns, of which one must match spec.module.")),
      namespace: optional(references.labelSelector("Tested on the Namespace's labels. Here {} matches everything.")),
    },
    "The Configurations that get these values. Each part that is given must match.",
  ),
  secrets: optional(array(string(), "Secrets in the controller's namespace to add to each Terraform run.")),
  variables: optional(schema.raw("Merged into spec.variables. These values win, and null removes a variable.")),
});

const policySpec = object(
  {
    summary: optional(string("What this Policy is for.")),
    constraints: optional(object({ modules: optional(modules), checkov: optional(checkov) }, "What is allowed.")),
    defaults: optional(array(defaults, "Values to add, in this order. Policies apply in order of name.")),
  },
  "The limits and defaults.",
);
type PolicySpec = Infer<typeof policySpec>;

/** Limits on modules, and default values, for Configurations. */
export const Policy = defineKind({
  ...api,
  kind: "Policy",
  plural: "policies",
  scope: "Cluster",
  policy: true,
  categories: ["terraform"],
  description: "Limits and default values that apply to Configurations.",
  fields: {
    spec: optional(policySpec),
    status: optional(object(statusFields, "Nothing reconciles a Policy, so this stays empty.")),
  },
  // Keeps what decides a Configuration's module and variables. If that is past a limit, the Policy allows no module.
  trim(policy) {
    const base = { apiVersion: policy.apiVersion, kind: policy.kind, metadata: { name: policy.metadata.name } };
    const { constraints: { modules } = {}, defaults } = policy.spec ?? {};
    const spec = { constraints: { modules }, defaults };
    const pastLimit = pastLimitOf(policy) ?? policyExcess({ spec });
    return pastLimit ? { ...base, pastLimit, spec: { constraints: { modules: modules && {} } } } : { ...base, spec };
  },
});
export type Policy = ObjectOf<typeof Policy>;

export const modulesPath = "spec.constraints.modules";

/** Each list of module patterns in a Policy, and its path. */
export function patternLists(spec: PolicySpec | undefined): { path: string; patterns: readonly string[] }[] {
  const ofDefaults = (spec?.defaults ?? []).map(({ selector }, index) => ({
    path: `spec.defaults[${index}].selector.modules`,
    patterns: selector.modules ?? [],
  }));
  return [{ path: `${modulesPath}.allowed`, patterns: spec?.constraints?.modules?.allowed ?? [] }, ...ofDefaults];
}

export function policyExcess({ spec }: { spec?: PolicySpec }): Fault | undefined {
  const tooLarge = sizeExcess("spec", limits.policySpec, spec);
  if (tooLarge) return tooLarge;
  const lists = patternLists(spec);
  const count = lists.reduce((sum, { patterns }) => sum + patterns.length, 0);
  return (
    countExcess("spec", count, limits.patterns, "module patterns") ??
    firstExcess(lists, ({ path, patterns }) =>
      firstExcess(patterns, (pattern, index) => lengthExcess(`${path}[${index}]`, pattern, limits.patternLength)),
    ) ??
    firstExcess(spec?.defaults, ({ variables }, index) =>
      variablesExcess(variables, `spec.defaults[${index}].variables`),
    )
  );
}
