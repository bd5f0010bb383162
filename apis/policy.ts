import { defineKind, schema, type ObjectOf } from "../index.ts";
import { api } from "./keys.ts";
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

export const Policy = defineKind({
  ...api,
  kind: "Policy",
  plural: "policies",
  scope: "Cluster",
  categories: ["terraform"],
  description: "Limits and default values that apply to Configurations.",
  fields: {
    spec: optional(
      object(
        {
          summary: optional(string("What this Policy is for.")),
          constraints: optional(object({ modules: optional(modules), checkov: optional(checkov) }, "What is allowed.")),
          defaults: optional(array(defaults, "Values to add, in this order. Policies apply in order of name.")),
        },
        "The limits and defaults.",
      ),
    ),
    status: optional(object(statusFields, "Nothing reconciles a Policy, so this stays empty.")),
  },
});
export type Policy = ObjectOf<typeof Policy>;
