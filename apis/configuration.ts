import { defineIndex, defineKind, schema, type Fault, type ObjectOf } from "../index.ts";
import { annotations, api } from "./keys.ts";
import { appliedPoliciesExcess, boundedName, limits, namesIn, runSpecExcess } from "./limits.ts";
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

/** A Terraform module to apply. Lookups keep its module, Provider, outputs Secret and Context keys. */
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
  trim({ apiVersion, kind, metadata, spec, status }) {
    const policies = metadata.annotations?.[annotations.appliedDefaults];
    // Enough to tell when a plan has finished, and when a refusal is a new one.
    const conditions = status?.conditions
      ?.filter(({ type }) => type === "TerraformPlan" || type === "TerraformApply")
      .map(({ message: _message, detail = "", ...rest }) => ({ ...rest, name: "", detail: boundedName(detail) }));
    return {
      apiVersion,
      kind,
      metadata: {
        name: metadata.name,
        annotations: policies ? { [annotations.appliedDefaults]: policies } : undefined,
      },
      spec: spec && { module: spec.module.length > limits.moduleLength ? "" : spec.module, ...namesIn(spec) },
      status: conditions?.length ? { conditions } : undefined,
    };
  },
  maxCachedBytes: 8192,
});
export type Configuration = ObjectOf<typeof Configuration>;

export function configurationExcess({ metadata, spec }: Configuration): Fault | undefined {
  return runSpecExcess(spec) ?? appliedPoliciesExcess(metadata);
}

/** The Policies whose defaults were merged into it. */
export function appliedPolicies({ metadata }: { metadata: { annotations?: Record<string, string> } }): string[] {
  return metadata.annotations?.[annotations.appliedDefaults]?.split(",").map((name) => name.trim()) ?? [];
}

export const configurationsWithDefaultsFrom = defineIndex(Configuration, appliedPolicies);
export const configurationsOfProvider = defineIndex(Configuration, ({ spec }) => [spec?.providerRef?.name]);
export const configurationsReadingContext = defineIndex(Configuration, ({ spec }) => {
  return spec?.valueFrom?.map(({ context }) => context) ?? [];
});
/** By `namespace/name` of the outputs Secret. */
export const configurationsWritingSecret = defineIndex(Configuration, ({ metadata, spec }) => [
  spec?.writeConnectionSecretToRef && `${metadata.namespace}/${spec.writeConnectionSecretToRef.name}`,
]);
