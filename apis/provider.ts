import { defineIndex, defineKind, schema, type ObjectOf } from "../index.ts";
import { annotations, api, isMarked } from "./keys.ts";
import { references } from "./references.ts";
import { readyColumns, statusFields } from "./status.ts";

const { boolean, map, object, optional, string } = schema;

const providerSpec = object(
  {
    provider: string("The Terraform provider, such as aws, azurerm or google."),
    source: string("Where the credentials come from: secret, or injected by workload identity."),
    secretRef: optional(references.secretRef("With source secret: the Secret, in the controller's namespace.")),
    serviceAccount: optional(string("With source injected: the ServiceAccount, in the controller's namespace.")),
    summary: optional(string("What this Provider is for, for those who choose one.")),
    selector: optional(references.selector("The Configurations that may use this Provider.")),
    backendTemplate: optional(references.secretRef("A Secret with a template for the Terraform state backend.")),
    configuration: optional(schema.raw("Settings for the Terraform provider block.")),
    job: optional(
      object(
        {
          annotations: optional(map(string(), "Annotations to add.")),
          labels: optional(map(string(), "Labels to add.")),
        },
        "Metadata for the jobs that use this Provider.",
      ),
    ),
    preload: optional(
      object(
        {
          enabled: optional(boolean("Whether to load the facts.")),
          cluster: optional(string("The cloud's name for this cluster. Required.")),
          context: optional(string("The Context to write. Required.")),
          region: optional(string("The cluster's region. Required.")),
          interval: optional(string("How often to load again, such as 6h.")),
        },
        "Loads facts about the cluster's cloud into a Context.",
      ),
    ),
  },
  "The cloud, and how to authenticate to it.",
);

/** Credentials for one cloud, and which Configurations may use them. */
export const Provider = defineKind({
  ...api,
  kind: "Provider",
  plural: "providers",
  scope: "Cluster",
  maxCachedBytes: 2 * 2 ** 20,
  categories: ["terraform"],
  description: "Credentials for one cloud, and which Configurations may use them.",
  columns: [
    { name: "Source", jsonPath: ".spec.source" },
    { name: "Provider", jsonPath: ".spec.provider" },
    { name: "Default", jsonPath: `.metadata.annotations.${annotations.defaultProvider.replaceAll(".", "\\.")}` },
    ...readyColumns,
  ],
  fields: {
    spec: optional(providerSpec),
    status: optional(
      object(
        {
          ...statusFields,
          lastPreloadTime: optional(string({ description: "When facts were last loaded.", format: "date-time" })),
        },
        "Whether the credentials are in place.",
      ),
    ),
  },
});
export type Provider = ObjectOf<typeof Provider>;

export const defaultProviders = defineIndex(Provider, (provider) =>
  isMarked(provider, annotations.defaultProvider) ? ["default"] : [],
)("default");
