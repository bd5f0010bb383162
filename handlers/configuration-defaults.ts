import { appliedPolicies, type Configuration } from "../apis/configuration.ts";
import { annotations } from "../apis/keys.ts";
import { Policy } from "../apis/policy.ts";
import { mergePatch, sameJson, type Fault, type Mutation } from "../index.ts";
import { Policies, type Defaults } from "./matching/policies.ts";
import { namespaceLabels } from "./matching/selector.ts";

type Variables = Record<string, unknown>;

export const policyDefaults: Mutation<Configuration> = {
  id: "configuration/policy-defaults",
  severity: "warn",
  description:
    "Merges the defaults of matching Policies into `spec.variables`, in order of name, and lists those Policies in " +
    `the annotation \`${annotations.appliedDefaults}\`. Warns when one replaces a value of the Configuration's own.`,
  fix: "Remove your value, or ask your platform team about the Policy.",
  sets: ["spec.variables"],
  async mutate({ object: { metadata, spec }, oldObject, specUnchanged }, cluster) {
    const recorded = oldObject ? appliedPolicies(oldObject) : [];
    if (!spec || (specUnchanged && sameJson(recorded, appliedPolicies({ metadata })))) return;
    const policies = Policies.of(await cluster.list(Policy));
    const matching = await policies.defaultsFor(spec.module ?? "", () => namespaceLabels(metadata.namespace, cluster));
    // With the spec left alone, the annotation may only go on naming what was merged before.
    const entries = specUnchanged ? matching.filter(({ policy }) => recorded.includes(policy)) : matching;
    if (entries.length === 0) return;
    (metadata.annotations ??= {})[annotations.appliedDefaults] = [...new Set(entries.map(({ policy }) => policy))].join(
      ",",
    );
    const own = spec.variables;
    spec.variables = merged(own, entries);
    return own && [...overwritten(own, spec.variables, entries, "spec.variables")];
  },
};

function merged(own: Variables | undefined, entries: readonly Defaults[]): Variables {
  const over = (base: unknown, rest: readonly Defaults[]): Variables =>
    rest.reduce((result, { variables }) => mergePatch(result, variables), base) as Variables;
  // With no variables of its own it gets the first entry as it is, nulls included. A second pass must keep those.
  const alone = over(entries[0]?.variables, entries.slice(1));
  return own === undefined || sameJson(own, alone) ? structuredClone(alone) : over(own, entries);
}

function* overwritten(
  own: Variables,
  result: Variables,
  entries: readonly Pick<Defaults, "policy" | "variables">[],
  path: string,
): Generator<Fault> {
  for (const [key, before] of Object.entries(own)) {
    const after = Object.hasOwn(result, key) ? result[key] : undefined;
    if (sameJson(before, after)) continue;
    const setters = entries.filter(({ variables }) => Object.hasOwn(variables, key));
    const nested = setters.flatMap(({ policy, variables: { [key]: variables } }) =>
      isMap(variables) ? [{ policy, variables }] : [],
    );
    if (isMap(before) && isMap(after) && nested.length === setters.length)
      yield* overwritten(before, after, nested, `${path}.${key}`);
    else {
      const verb = after === undefined ? "removed" : "replaced";
      yield { field: `${path}.${key}`, message: `Policy ${setters.at(-1)?.policy} ${verb} this value` };
    }
  }
}

function isMap(value: unknown): value is Variables {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
