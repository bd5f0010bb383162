import { defineIndex, defineKind, schema, type ObjectOf } from "../index.ts";
import { configurationStatus } from "./configuration.ts";
import { api, labels } from "./keys.ts";
import { namesIn } from "./limits.ts";
import { references, type PlanRef } from "./references.ts";
import { planVersionKey } from "./revision.ts";
import { runStatusFields, statusFields } from "./status.ts";

const { object, optional, string } = schema;

/** An order for one version of a plan. Lookups keep its plan, Provider, outputs Secret and Context keys. */
export const CloudResource = defineKind({
  ...api,
  kind: "CloudResource",
  plural: "cloudresources",
  scope: "Namespaced",
  categories: ["terraform"],
  description: "An order for one version of a plan. Leave out spec.plan.revision to get the latest.",
  columns: [
    { name: "Plan", jsonPath: ".spec.plan.name" },
    { name: "Revision", jsonPath: ".spec.plan.revision" },
    { name: "Secret", jsonPath: ".spec.writeConnectionSecretToRef.name" },
    { name: "Configuration", jsonPath: ".status.configurationName" },
    { name: "Estimated", jsonPath: ".status.costs.monthly" },
    { name: "Update", jsonPath: ".status.updateAvailable" },
    { name: "Synchronized", jsonPath: ".status.resourceStatus" },
  ],
  fields: {
    spec: optional(
      object({ plan: references.planRef, ...references.runFields }, "The plan, and values for its inputs."),
    ),
    status: optional(
      object(
        {
          ...statusFields,
          ...runStatusFields,
          configurationName: optional(string("The Configuration that was made from it.")),
          configurationStatus: optional(configurationStatus),
          updateAvailable: optional(string("Whether the plan has a newer version.")),
        },
        "How the order went. Terranetes writes this.",
      ),
    ),
  },
  maxCachedBytes: 8192,
  trim: ({ apiVersion, kind, metadata, spec, status }) => ({
    apiVersion,
    kind,
    metadata: { name: metadata.name },
    spec: spec && { plan: spec.plan, ...namesIn(spec) },
    status: status?.configurationName ? { configurationName: status.configurationName } : undefined,
  }),
});
export type CloudResource = ObjectOf<typeof CloudResource>;

/**
 * The versions that it uses: the one in its labels, by which Terranetes finds it, and the one in its spec. Both are
 * needed, since Terranetes leaves the version out of the labels of an order for the latest.
 */
export function orderedVersions({ metadata, spec }: CloudResource): PlanRef[] {
  const [name, revision] = [metadata.labels?.[labels.plan], metadata.labels?.[labels.revision]];
  return [...(name && revision ? [{ name, revision }] : []), ...(spec ? [spec.plan] : [])];
}

/** By `planVersionKey`. */
export const cloudResourcesOfVersion = defineIndex(CloudResource, (order) =>
  orderedVersions(order).map(planVersionKey),
);

export const cloudResourcesOfProvider = defineIndex(CloudResource, ({ spec }) => [spec?.providerRef?.name]);

/** By `namespace/name` of the outputs Secret that it names itself. */
export const cloudResourcesWritingSecret = defineIndex(CloudResource, ({ metadata, spec }) => [
  spec?.writeConnectionSecretToRef && `${metadata.namespace}/${spec.writeConnectionSecretToRef.name}`,
]);

/** By namespace, those that leave the outputs Secret to their Revision. */
export const cloudResourcesInheritingSecret = defineIndex(CloudResource, ({ metadata, spec }) => [
  spec?.writeConnectionSecretToRef ? undefined : metadata.namespace,
]);
