import { Configuration, configurationsWithDefaultsFrom } from "../apis/configuration.ts";
import { annotations } from "../apis/keys.ts";
import { modulesPath, patternLists, Policy, policyExcess } from "../apis/policy.ts";
import { defineHandler, giveWay, nameList, sameJson, type Fault, type Rule } from "../index.ts";
import { impactOn } from "./checks/impact.ts";
import { deleteGuard } from "./checks/in-use.ts";
import { limitsOf } from "./checks/limits.ts";
import { blankFields } from "./checks/required.ts";
import { defaultsFor } from "./configuration-defaults.ts";
import { runnablesWhere } from "./guardrails/impact.ts";
import { breaksGuardrails, impactReads } from "./guardrails/source-edits.ts";
import { withDefaults } from "./matching/defaults.ts";
import { isAnchored, whiteSpaceFaults } from "./matching/pattern-text.ts";
import { Policies } from "./matching/policies.ts";
import {
  emptySelectorFaults,
  labelSelectorFaults,
  namespaceLabels,
  selectorFaults,
  type Labels,
} from "./matching/selector.ts";
import { Subject } from "./resolved/subject.ts";

const checkovPath = "spec.constraints.checkov";
const mostFaultsCounted = 1000;

const refusesExisting: Rule<Policy> = {
  id: "policy/refuses-existing",
  severity: "warn",
  on: ["create", "update", "delete"],
  description: "The change refuses no Configuration whose module is allowed now.",
  fix: "They keep running, and can be deleted. The audit command lists them all.",
  async check({ operation, object, oldObject }, cluster) {
    const [old, next] = operation === "delete" ? [object, undefined] : [oldObject, object];
    if (sameJson(old?.spec?.constraints?.modules, next?.spec?.constraints?.modules)) return;
    // In a cluster the two lists of Policies are the same. For `check`, the first lacks those later in the files.
    const [earlier, all, configurations] = await Promise.all([
      cluster.list(Policy, { expect: "none" }),
      cluster.list(Policy),
      cluster.list(Configuration, { expect: "none" }),
    ]);
    if (configurations.length === 0) return;
    const replacingThisOne = (policies: readonly Policy[], policy?: Policy): Policies => {
      const others = policies.filter(({ metadata }) => metadata.name !== object.metadata.name);
      return new Policies(policy ? [...others, Policy.trim?.(policy) as Policy] : others);
    };
    const [before, after] = [replacingThisOne(earlier, old), replacingThisOne(earlier, next)];
    const withAllPolicies = all.length === earlier.length ? after : replacingThisOne(all, next);
    // A cache keeps no module that is past the limit. Such a Configuration is refused whatever the Policies say.
    const newlyRefuses = ({ metadata: { labels }, spec }: Configuration, namespace: Labels): boolean =>
      !!spec?.module &&
      !after.allow(spec.module, namespace, labels) &&
      before.allow(spec.module, namespace, labels) &&
      !withAllPolicies.allow(spec.module, namespace, labels);
    const readsNamespaces = [before, after, withAllPolicies].some(({ readsNamespaces }) => readsNamespaces);
    return impactOn(configurations, { field: modulesPath, readsNamespaces, newlyRefuses }, cluster);
  },
};

const defaultsBreakGuardrails = breaksGuardrails(Policy, {
  field: "spec.defaults",
  on: ["create", "update", "delete"],
  async users(old, next, cluster) {
    const [before = [], after = []] = [old?.spec?.defaults, next?.spec?.defaults];
    const defaults = [before, after].flatMap((all) => all.filter((_, at) => !sameJson(before[at], after[at])));
    if (defaults.length === 0) return [];
    const changed = new Policies([{ ...((next ?? old) as Policy), spec: { defaults } }]);
    return runnablesWhere(cluster, async (object) => {
      const { module = "" } = (await new Subject(object, cluster).resolve(["module"])) ?? {};
      return (await changed.defaultsFor(module, () => namespaceLabels(object.metadata.namespace, cluster))).length > 0;
    });
  },
  // A CloudResource's view has the defaults already.
  async rewritten(object, cluster) {
    const { kind, spec } = object as Configuration;
    const entries = kind === Configuration.kind ? await defaultsFor(object, cluster) : [];
    if (!spec || entries.length === 0) return object;
    return { ...object, spec: { ...spec, variables: withDefaults(spec.variables, entries) } } as Configuration;
  },
});

export const policyHandler = defineHandler(Policy, {
  reads: impactReads,
  limits: limitsOf<Policy>("policy", policyExcess),
  rules: [
    {
      id: "policy/defaults-content",
      description: "Each entry of `spec.defaults` has variables or secrets.",
      fix: "Add variables or secrets, or remove the entry.",
      *check({ object: { spec } }) {
        for (const [index, { variables, secrets = [] }] of (spec?.defaults ?? []).entries()) {
          if (!variables && secrets.length === 0)
            yield { field: `spec.defaults[${index}]`, message: "this entry sets nothing" };
        }
      },
    },
    {
      id: "policy/patterns-valid",
      description: "Every module pattern, in constraints and in defaults, is valid RE2. Warns of white space in one.",
      fix: "Use RE2 syntax, which is neither a glob nor has lookaround: .* matches anything.",
      alwaysEnforced: true,
      async check({ object: { spec } }, cluster) {
        const faults: Fault[] = [];
        for (const { path, patterns } of patternLists(spec)) {
          for (const [index, text] of patterns.entries()) {
            // Compiling thousands takes seconds.
            await giveWay(cluster);
            faults.push(...Policies.pattern(text).faultsAt(`${path}[${index}]`));
          }
          for (const fault of whiteSpaceFaults(patterns, path)) faults.push({ ...fault, warning: true });
        }
        return faults;
      },
    },
    {
      id: "policy/selectors-valid",
      description: "Every selector, in constraints and in defaults, can be parsed.",
      fix: "Write it as a Kubernetes label selector.",
      alwaysEnforced: true,
      *check({ object: { spec } }) {
        yield* selectorFaults(spec?.constraints?.modules?.selector, `${modulesPath}.selector`);
        yield* selectorFaults(spec?.constraints?.checkov?.selector, `${checkovPath}.selector`);
        for (const [index, { selector }] of (spec?.defaults ?? []).entries()) {
          yield* labelSelectorFaults(selector.namespace, `spec.defaults[${index}].selector.namespace`);
        }
      },
    },
    {
      id: "policy/checkov-checks",
      description: "No Checkov check is both run and skipped.",
      fix: "Keep each check in one list only.",
      check({ object: { spec } }) {
        const { checks = [], skipChecks = [] } = spec?.constraints?.checkov ?? {};
        const skipped = new Set(skipChecks);
        const both = checks.filter((check) => skipped.has(check));
        return both.length > 0
          ? { field: `${checkovPath}.skipChecks`, message: `checks also lists ${nameList(both)}` }
          : undefined;
      },
    },
    {
      id: "policy/checkov-source",
      description: "A Checkov `source` has a configuration and a URL, and stands without `checks` and `skipChecks`.",
      fix: "Give source a configuration and a url, and keep the checks in that configuration.",
      *check({ object: { spec } }) {
        const checkov = spec?.constraints?.checkov;
        if (!checkov?.source) return;
        for (const list of ["checks", "skipChecks"] as const) {
          if (checkov[list]?.length)
            yield { field: `${checkovPath}.${list}`, message: "this cannot be used together with source" };
        }
        yield* blankFields(checkov.source, `${checkovPath}.source`, "configuration", "url");
      },
    },
    {
      id: "policy/checkov-external",
      description: "Each external check has a name and a URL. Its `secretRef` has a name and no namespace.",
      fix: "Give a name and a url; a secretRef takes only a name.",
      *check({ object: { spec } }): Generator<Fault> {
        for (const [index, external] of (spec?.constraints?.checkov?.external ?? []).entries()) {
          const path = `${checkovPath}.external[${index}]`;
          yield* blankFields(external, path, "name", "url");
          if (external.secretRef) yield* blankFields(external.secretRef, `${path}.secretRef`, "name");
          if (external.secretRef?.namespace) {
            yield {
              field: `${path}.secretRef.namespace`,
              message: "the Secret is always read from the controller's namespace",
            };
          }
        }
      },
    },
    {
      id: "policy/selector-empty",
      severity: "warn",
      description: "No half of a constraint's selector is `{}`, which matches nothing.",
      fix: "Leave it out to match everything.",
      check: ({ object: { spec } }) => [
        ...emptySelectorFaults(spec?.constraints?.modules?.selector, `${modulesPath}.selector`),
        ...emptySelectorFaults(spec?.constraints?.checkov?.selector, `${checkovPath}.selector`),
      ],
    },
    {
      id: "policy/pattern-anchored",
      severity: "warn",
      description: "Each allowed pattern, and each of its alternatives, begins with `^`.",
      fix: "Begin it, and each alternative after a |, with ^.",
      async check({ object: { spec } }, cluster) {
        const faults: Fault[] = [];
        const message = "without ^, this also matches inside anyone else's URL";
        for (const [index, text] of (spec?.constraints?.modules?.allowed ?? []).entries()) {
          await giveWay(cluster);
          if (faults.length > mostFaultsCounted || isAnchored(text)) continue;
          if (!Policies.pattern(text).problem) faults.push({ field: `${modulesPath}.allowed[${index}]`, message });
        }
        return faults;
      },
    },
    refusesExisting,
    defaultsBreakGuardrails,
    deleteGuard({
      id: "policy/in-use",
      description: "No Configuration has had its defaults merged in.",
      annotation: annotations.skipDefaultsCheck,
      users: ({ metadata }, cluster) =>
        cluster.list(Configuration, { where: configurationsWithDefaultsFrom(metadata.name), expect: "none" }),
    }),
  ],
});
