import { defineIndex, defineKind, schema, type KubeObject, type ObjectOf } from "../index.ts";
import { annotations, api } from "./keys.ts";
import { references } from "./references.ts";
import { runStatusFields, statusFields } from "./status.ts";

const { object, optional, string } = schema;

export const configurationSpec = object(
  {
    module: string("The Terraform module's source, such as a Git URL."),
    plan: optional(references.planRef),
    tfVars: optional(string("Variables in Terraform's own .tfvars syntax.")),
    ...references.runFields,
  },
  "The module to run, and its inputs.",
);

export const configurationStatus = object(
  {
    ...statusFields,
    ...runStatusFields,
    driftTimestamp: optional(string("When drift was last looked for.")),
    terraformVersion: optional(string("The Terraform version that last ran.")),
  },
  "How the Terraform runs went. Terranetes writes this.",
);

export const Configuration = defineKind({
  ...api,
  kind: "Configuration",
  plural: "configurations",
  scope: "Namespaced",
  description: "A Terraform module to apply, with its inputs.",
  columns: [
    { name: "Module", jsonPath: ".spec.module" },
    { name: "Plan", jsonPath: ".spec.plan.name", priority: 1 },
    { name: "Secret", jsonPath: ".spec.writeConnectionSecretToRef.name" },
    { name: "Drift Detection", jsonPath: ".spec.enableDriftDetection", type: "boolean" },
    { name: "Estimated", jsonPath: ".status.costs.monthly" },
    { name: "Synchronized", jsonPath: ".status.resourceStatus" },
  ],
  fields: { spec: optional(configurationSpec), status: optional(configurationStatus) },
  trim: ({ apiVersion, kind, metadata, spec }) => ({
    apiVersion,
    kind,
    metadata: trimMetadata(metadata),
    spec: spec && { module: spec.module, providerRef: spec.providerRef, valueFrom: spec.valueFrom },
  }),
});
export type Configuration = ObjectOf<typeof Configuration>;

/** There can be tens of thousands of these in a cache, and lookups read little of each. */
export function trimMetadata(metadata: KubeObject["metadata"]): KubeObject["metadata"] {
  const { name, namespace, uid, resourceVersion, deletionTimestamp, labels } = metadata;
  const applied = metadata.annotations?.[annotations.appliedDefaults];
  const kept = applied === undefined ? undefined : { [annotations.appliedDefaults]: applied };
  return { name, namespace, uid, resourceVersion, deletionTimestamp, labels, annotations: kept };
}

/** The Policies whose defaults were merged into it. */
export function appliedPolicies(configuration: { metadata: { annotations?: Record<string, string> } }): string[] {
  return configuration.metadata.annotations?.[annotations.appliedDefaults]?.split(",").map((name) => name.trim()) ?? [];
}

export const configurationsWithDefaultsFrom = defineIndex(Configuration, appliedPolicies);
export const configurationsOfProvider = defineIndex(Configuration, ({ spec }) => [spec?.providerRef?.name]);
export const configurationsReadingContext = defineIndex(Configuration, ({ spec }) => {
  return spec?.valueFrom?.map(({ context }) => context) ?? [];
});
