import { defineIndex, defineKind, schema, type Fault, type Infer, type KubeObject, type ObjectOf } from "../index.ts";
import { configurationSpec } from "./configuration.ts";
import { api, labels } from "./keys.ts";
import {
  boundedName,
  countExcess,
  firstExcess,
  lengthExcess,
  limits,
  pastLimitOf,
  planExcess,
  runSpecExcess,
  sizeExcess,
} from "./limits.ts";
import type { PlanRef } from "./references.ts";
import { readyColumns, statusFields } from "./status.ts";
import { compareVersions } from "./version.ts";

const { array, boolean, integer, object, optional, string } = schema;

const plan = object(
  {
    name: string("The plan that this is a version of. It names the Plan object."),
    revision: string("The semantic version, such as 1.4.0 or v2.0.0-rc.1."),
    description: string("What the plan provides."),
    categories: optional(array(string(), "Words to find the plan by.")),
    changeLog: optional(string("What changed in this version.")),
  },
  "Which plan and version this is.",
);

const input = object({
  key: optional(string("The variable's name. Required.")),
  description: string("What the variable means, for those who order."),
  type: optional(string("Its Terraform type, such as number or list(string).")),
  required: optional(boolean("Whether an order must give a value, when there is no default.")),
  default: optional(schema.raw("An object whose value member is the default.")),
});

const dependency = object({
  context: optional(
    object(
      { name: string("The Context's name."), cloud: optional(string("The cloud that it describes.")) },
      "A Context that must exist.",
    ),
  ),
  provider: optional(object({ cloud: string("The cloud, such as aws.") }, "A Provider that must exist.")),
  terranetes: optional(object({ version: string("A version constraint.") }, "The Terranetes release that it needs.")),
});

const revisionSpec = object(
  {
    plan,
    configuration: configurationSpec,
    inputs: optional(array(input, "The variables that a CloudResource may set.")),
    dependencies: optional(array(dependency, "What must be in the cluster for this version to work.")),
  },
  "The version and its template.",
);

type Stored = KubeObject & { spec?: Infer<typeof revisionSpec>; status?: object; pastLimit?: Fault };

/** One version of a plan: a Configuration template, and its inputs. */
export const Revision = defineKind({
  ...api,
  kind: "Revision",
  plural: "revisions",
  scope: "Cluster",
  maxCachedBytes: 2 * 2 ** 20,
  categories: ["terraform"],
  description: "One version of a plan: a Configuration template, and the inputs that a CloudResource may set.",
  columns: [
    { name: "Plan", jsonPath: ".spec.plan.name" },
    { name: "Description", jsonPath: ".spec.plan.description" },
    { name: "Version", jsonPath: ".spec.plan.revision" },
    { name: "InUse", jsonPath: ".status.inUse", type: "integer" },
    ...readyColumns,
  ],
  fields: {
    spec: optional(revisionSpec),
    status: optional(
      object(
        { ...statusFields, inUse: optional(integer("How many CloudResources use it.")) },
        "Whether it is on offer, and in use.",
      ),
    ),
  },
  // Keeps what orders are checked against. Of a Revision past a limit, it keeps only what finds the Revision's users.
  trim(revision: Stored): Stored {
    const { apiVersion, kind, metadata, spec, status } = revision;
    const base = { apiVersion, kind, metadata: { name: metadata.name }, status };
    if (!spec) return base;
    const plan = { name: boundedName(spec.plan.name), revision: boundedName(spec.plan.revision), description: "" };
    const { tfVars: _tfVars, ...configuration } = spec.configuration;
    const kept = { ...base, spec: { plan, configuration, inputs: spec.inputs } };
    const pastLimit = pastLimitOf(revision) ?? revisionExcess(kept);
    const { providerRef } = configuration;
    return pastLimit ? { ...base, pastLimit, spec: { plan, configuration: { module: "", providerRef } } } : kept;
  },
});
export type Revision = ObjectOf<typeof Revision>;

export function revisionExcess({ spec }: Stored): Fault | undefined {
  if (!spec) return undefined;
  return (
    planExcess(spec.plan, "spec.plan") ??
    countExcess("spec.dependencies", spec.dependencies?.length, limits.inputs, "entries") ??
    countExcess("spec.inputs", spec.inputs?.length, limits.inputs, "entries") ??
    firstExcess(spec.inputs, ({ key }, index) => lengthExcess(`spec.inputs[${index}].key`, key)) ??
    runSpecExcess(spec.configuration, "spec.configuration") ??
    sizeExcess("spec", limits.spec, { ...spec.configuration, tfVars: undefined }, spec.inputs)
  );
}

/** A Revision that has a spec and is not being deleted. */
export type OfferedRevision = Revision & Required<Pick<Revision, "spec">>;

export function isOffered(revision: Revision): revision is OfferedRevision {
  return revision.spec !== undefined && !revision.metadata.deletionTimestamp;
}

const inOrder = new WeakMap<readonly Revision[], readonly OfferedRevision[]>();

/** The Revisions on offer, oldest version first. The result is kept for as long as a cache gives the same list. */
export function offeredInOrder(revisions: readonly Revision[]): readonly OfferedRevision[] {
  const sorted =
    inOrder.get(revisions) ??
    revisions.filter(isOffered).sort((a, b) => compareVersions(a.spec.plan.revision, b.spec.plan.revision));
  inOrder.set(revisions, sorted);
  return sorted;
}

/** Versions are matched as text: 1.4.0 and v1.4.0 are different. */
export function planVersionKey({ name, revision }: PlanRef): string {
  return `version ${boundedName(revision)} of plan ${boundedName(name)}`;
}

/** The label that admission gives every Revision of a plan. */
export function labelsOfPlan(name: string): Record<string, string> {
  return { [labels.plan]: name };
}

export const revisionsOfPlan = defineIndex(Revision, ({ spec }) => [spec?.plan.name], { labels: labelsOfPlan });
export const revisionsOfProvider = defineIndex(Revision, ({ spec }) => [spec?.configuration.providerRef?.name]);
export const revisionsWithKey = defineIndex(Revision, ({ spec }) => [spec && planVersionKey(spec.plan)], {
  // The key's last word is the plan's name, since admission refuses a name with a space.
  labels: (key) => labelsOfPlan(key.slice(key.lastIndexOf(" ") + 1)),
});
export const revisionsWritingSecret = defineIndex(Revision, ({ spec }) => [
  spec?.configuration.writeConnectionSecretToRef?.name,
]);
