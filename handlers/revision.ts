import { CloudResource, cloudResourcesOfVersion } from "../apis/cloud-resource.ts";
import { sameRevisionSpec } from "../apis/empty-fields.ts";
import { mismatches, typeOfInput } from "../apis/input-type.ts";
import { annotations, isMarked, labels } from "../apis/keys.ts";
import { Policy } from "../apis/policy.ts";
import type { PlanRef } from "../apis/references.ts";
import { isOffered, planVersionKey, Revision, revisionExcess } from "../apis/revision.ts";
import { canonicalVersion, isVersion } from "../apis/version.ts";
import { defineHandler, defineIndex, isLabelValue, nameList, type Handler, type Reader } from "../index.ts";
import { deleteGuard, describeObjects } from "./checks/in-use.ts";
import { labelNameFaults } from "./checks/label-name.ts";
import { limitsOf } from "./checks/limits.ts";
import { moduleRules } from "./checks/module-address.ts";
import { planLabels, planRefFaults, planRefFix } from "./checks/plan-ref.ts";
import { blankFields } from "./checks/required.ts";
import { outputFaults, valueFromFaults } from "./checks/run-spec.ts";
import { breaksGuardrails, impactReads } from "./guardrails/source-edits.ts";
import { Policies } from "./matching/policies.ts";

const canonicalKey = ({ name, revision }: PlanRef): string => `${name} ${canonicalVersion(revision)}`;
const revisionsOfCanonicalVersion = defineIndex(Revision, ({ spec }) => [spec && canonicalKey(spec.plan)]);

export function revisionHandler(updateProtection: boolean): Handler<Revision> {
  return defineHandler(Revision, {
    reads: impactReads,
    sameSpec: sameRevisionSpec,
    mutations: [planLabels("revision/plan-labels", labels.revisionName)],
    limits: limitsOf("revision", revisionExcess),
    rules: [
      {
        id: "revision/plan",
        description: "`spec.plan` has a name and a version that can be labels, and a description.",
        fix: planRefFix,
        check: ({ object: { spec } }) => [
          ...planRefFaults(spec?.plan),
          ...blankFields(spec?.plan, "spec.plan", "description").map((fault) => ({
            ...fault,
            fix: "Say what the plan provides.",
          })),
        ],
      },
      {
        id: "revision/version",
        description:
          "`spec.plan.revision` is a semantic version: one to three numbers, with an optional `v` and prerelease.",
        fix: "Use a version such as 1.4.0 or v2.0.0-rc.1.",
        check({ object: { spec } }) {
          const version = spec?.plan.revision;
          if (!version || !isLabelValue(version) || isVersion(version)) return;
          return { field: "spec.plan.revision", message: `${JSON.stringify(version)} is not a semantic version` };
        },
      },
      ...moduleRules<Revision>("revision", "spec.configuration", ({ spec }) => spec?.configuration),
      {
        id: "revision/dependencies",
        description: "Each dependency has a kind, and no kind in it is left blank.",
        fix: "Give context.name, provider.cloud or terranetes.version.",
        *check({ object: { spec } }) {
          for (const [index, { context, provider, terranetes }] of (spec?.dependencies ?? []).entries()) {
            const path = `spec.dependencies[${index}]`;
            if (!context && !provider && !terranetes) yield { field: path, message: "this entry depends on nothing" };
            if (context) yield* blankFields(context, `${path}.context`, "name");
            if (provider) yield* blankFields(provider, `${path}.provider`, "cloud");
            if (terranetes) yield* blankFields(terranetes, `${path}.terranetes`, "version");
          }
        },
      },
      {
        id: "revision/inputs",
        description: "Each input has a key and a description. A default has a `value` member.",
        fix: "Give a key and a description, and write a default as {value: …}.",
        *check({ object: { spec } }) {
          for (const [index, input] of (spec?.inputs ?? []).entries()) {
            yield* blankFields(input, `spec.inputs[${index}]`, "description", "key");
            if (input.default && !Object.hasOwn(input.default, "value")) {
              yield { field: `spec.inputs[${index}].default.value`, message: "a value is required" };
            }
          }
        },
      },
      {
        id: "revision/update-in-use",
        on: ["update"],
        description: "Its spec does not change while a CloudResource uses its old or new version.",
        fix: `Publish a new version instead, or annotate it with ${annotations.skipUpdateProtection}=true.`,
        override: `Runs only with \`--enable-revision-update-protection\`. Annotation \`${annotations.skipUpdateProtection}: "true"\`.`,
        enabled: updateProtection,
        async check({ object, oldObject = object, specUnchanged }, cluster) {
          if (specUnchanged || isMarked(object, annotations.skipUpdateProtection)) return;
          const [ofOld, ofNew] = await Promise.all([users(oldObject, cluster), users(object, cluster)]);
          const found = ofOld.length > 0 ? ofOld : ofNew;
          return found.length > 0
            ? { field: "spec", message: `it cannot change while used by ${describeObjects(found)}` }
            : undefined;
        },
      },
      {
        id: "revision/template",
        severity: "warn",
        description: "The outputs and `valueFrom` entries of `spec.configuration` would pass in a Configuration.",
        fix: "Correct it, or the Configurations made from it may be refused.",
        *check({ object: { spec } }) {
          yield* outputFaults(spec?.configuration, "spec.configuration");
          yield* valueFromFaults(spec?.configuration, "spec.configuration");
        },
      },
      {
        id: "revision/name-length",
        severity: "warn",
        description: "Its name fits in a label of the Configurations made from it: at most 63 characters.",
        fix: "Use a shorter name, or no order for this version will be provisioned.",
        check: ({ object }) => labelNameFaults(object.metadata.name, "metadata.name", "the name"),
      },
      {
        id: "revision/module-allowed",
        severity: "warn",
        description: "If any Policy limits modules, at least one allows its module.",
        fix: "Use an allowed module, or allow this one in a Policy.",
        // Which of them will select an order is not known yet.
        async check({ object: { spec } }, cluster) {
          const module = spec?.configuration.module;
          const all = module ? Policies.of(await cluster.list(Policy, { expect: "none" })).allRefusing(module) : [];
          if (all.length === 0) return;
          const where = all.length === 1 ? `Policy ${all[0]} applies` : `Policies ${nameList(all)} apply`;
          const message = `no Policy allows this module, so orders will not be provisioned where ${where}`;
          return { field: "spec.configuration.module", message };
        },
      },
      {
        id: "revision/input-default-type",
        severity: "warn",
        description: "Terraform can convert each input's default, at every depth, to the input's declared type.",
        fix: "Correct the default or the type.",
        *check({ object: { spec } }) {
          for (const [index, input] of (spec?.inputs ?? []).entries()) {
            if (!input.type || !input.default) continue;
            yield* mismatches(input.default["value"], typeOfInput(input), `spec.inputs[${index}].default.value`);
          }
        },
      },
      {
        id: "revision/input-repeated",
        severity: "warn",
        description: "No two inputs have the same key.",
        fix: "Keep one of them.",
        *check({ object: { spec } }) {
          const seen = new Set<string | undefined>();
          for (const [index, { key }] of (spec?.inputs ?? []).entries()) {
            if (key && seen.has(key))
              yield { field: `spec.inputs[${index}].key`, message: `an earlier input is also named ${key}` };
            seen.add(key);
          }
        },
      },
      {
        id: "revision/version-respelled",
        severity: "warn",
        description:
          "No other Revision of the plan has the same version in another spelling, such as `v1.4` for `1.4.0`.",
        fix: "CloudResources must match the spelling exactly, so keep to one.",
        async check({ object: { metadata, spec } }, cluster) {
          if (!spec) return;
          const spellings = await cluster.list(Revision, {
            where: revisionsOfCanonicalVersion(canonicalKey(spec.plan)),
            expect: "none",
          });
          const twin = spellings
            .filter(isOffered)
            .find((other) => other.metadata.name !== metadata.name && other.spec.plan.revision !== spec.plan.revision);
          return (
            twin && {
              field: "spec.plan.revision",
              message: `Revision ${twin.metadata.name} spells this version ${twin.spec.plan.revision}`,
            }
          );
        },
      },
      breaksGuardrails(Revision, { field: "spec", users: (_old, next, cluster) => users(next, cluster) }),
      deleteGuard({ id: "revision/in-use", description: "No CloudResource uses it.", users }),
    ],
    unique: [
      {
        id: "revision/one-per-version",
        description: "No other Revision has this plan and version.",
        fix: "Give this one a new version.",
        field: "spec.plan.revision",
        key: ({ spec }) => (spec?.plan.name && spec.plan.revision ? planVersionKey(spec.plan) : undefined),
      },
    ],
  });
}

async function users(revision: Revision | undefined, cluster: Reader): Promise<readonly CloudResource[]> {
  const plan = revision?.spec?.plan;
  return plan
    ? cluster.list(CloudResource, { where: cloudResourcesOfVersion(planVersionKey(plan)), expect: "none" })
    : [];
}
