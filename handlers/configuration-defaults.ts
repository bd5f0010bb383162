import { appliedPolicies, type Configuration } from "../apis/configuration.ts";
import { annotations } from "../apis/keys.ts";
import { Policy } from "../apis/policy.ts";
import { approvesRun } from "../apis/run.ts";
import type { Variables } from "../apis/variables.ts";
import { sameJson, type Fault, type Mutation, type Reader, type Rule } from "../index.ts";
import { changesBy, withDefaults } from "./matching/defaults.ts";
import { Policies, type Defaults } from "./matching/policies.ts";
import { namespaceLabels } from "./matching/selector.ts";

/** What decides which defaults a Configuration gets, and what they change. */
interface Subject {
  metadata: { namespace?: string | undefined };
  spec?: { module?: string; variables?: Variables };
}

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
    const matching = await defaultsFor({ metadata, spec }, cluster);
    // When the spec is left alone, the annotation may only go on naming the Policies that were merged before.
    const merged = new Set(recorded);
    const entries = specUnchanged ? matching.filter(({ policy }) => merged.has(policy)) : matching;
    if (entries.length === 0) return;
    const policies = new Set(entries.map(({ policy }) => policy));
    (metadata.annotations ??= {})[annotations.appliedDefaults] = [...policies].join(",");
    if (specUnchanged) return;
    const own = spec.variables;
    spec.variables = withDefaults(own, entries);
    const changes = own ? [...changesBy(entries, own, spec.variables)].filter(({ verb }) => verb !== "added") : [];
    return changes.map(({ field, policy, verb }) => ({ field, message: `Policy ${policy} ${verb} this value` }));
  },
};

// A mutation cannot change the spec of an approval, and the plan that is waiting was made without the defaults anyway.
export const defaultsApplied: Rule<Configuration> = {
  id: "configuration/defaults-applied",
  on: ["update"],
  description: "An update that approves a run finds the defaults of every matching Policy in `spec.variables`.",
  fix: "Make any change to spec, which merges the defaults in, and then approve the new plan.",
  check: (request, cluster) =>
    request.specUnchanged && approvesRun(request) ? missedDefaults(request.object, cluster) : undefined,
};

/** A fault for each variable that the matching Policies would change. */
export async function missedDefaults(subject: Subject, cluster: Reader): Promise<Iterable<Fault>> {
  const entries = await defaultsFor(subject, cluster);
  const own = subject.spec?.variables ?? {};
  return Array.from(
    entries.length > 0 ? changesBy(entries, own, withDefaults(own, entries)) : [],
    ({ field, policy }) => {
      return {
        field,
        message: `the plan was made without Policy ${policy}'s default for this`,
        fix: defaultsApplied.fix,
      };
    },
  );
}

export async function defaultsFor({ metadata, spec }: Subject, cluster: Reader): Promise<Defaults[]> {
  const policies = Policies.of(await cluster.list(Policy));
  return policies.defaultsFor(spec?.module ?? "", () => namespaceLabels(metadata.namespace, cluster));
}
