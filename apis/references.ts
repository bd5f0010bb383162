import { schema, type Infer } from "../index.ts";

const { array, boolean, map, object, optional, string } = schema;

function secretRef(description: string): ReturnType<typeof object<typeof secretRefFields>> {
  return object(secretRefFields, { description, "x-kubernetes-map-type": "atomic" });
}

const secretRefFields = {
  name: optional(string("The Secret's name.")),
  namespace: optional(string("The Secret's namespace.")),
};

const labelSelectorFields = {
  matchLabels: optional(map(string(), "Labels that must be present with exactly these values.")),
  matchExpressions: optional(
    array(
      object({
        key: string("The label to test."),
        operator: string("In, NotIn, Exists or DoesNotExist."),
        values: optional(array(string(), "Required for In and NotIn; not allowed otherwise.")),
      }),
      "Requirements that must all hold.",
    ),
  ),
};

function labelSelector(description: string): ReturnType<typeof object<typeof labelSelectorFields>> {
  return object(labelSelectorFields, { description, "x-kubernetes-map-type": "atomic" });
}

const selectorFields = {
  namespace: optional(labelSelector("Tested on the labels of the Configuration's Namespace. {} matches nothing.")),
  resource: optional(labelSelector("Tested on the Configuration's own labels. {} matches nothing.")),
};

function selector(description: string): ReturnType<typeof object<typeof selectorFields>> {
  return object(selectorFields, `${description} Each half that is given must match; with neither, all do.`);
}

const planRef = object(
  {
    name: string("The plan, as named in its Revisions' spec.plan.name."),
    revision: string("The version, spelled exactly as in the Revision's spec.plan.revision."),
  },
  "The plan and version that this was ordered from.",
);

/** The fields that a Configuration and a CloudResource share. */
const runFields = {
  auth: optional(secretRef("A Secret with the credentials for fetching the module's source.")),
  enableAutoApproval: optional(boolean("Apply changes without waiting for approval. The platform must allow this.")),
  enableDriftDetection: optional(boolean("Plan from time to time, and report changes made outside Terraform.")),
  providerRef: optional(
    object(
      { name: string("The Provider's name."), namespace: optional(string("Ignored: Providers are cluster-scoped.")) },
      "The Provider whose credentials to use. Left out, the default Provider is filled in.",
    ),
  ),
  terraformVersion: optional(string("The Terraform version to run instead of the platform's own.")),
  valueFrom: optional(
    array(
      object({
        context: optional(string("The Context to read from. Give this or secret.")),
        secret: optional(string("The Secret to read from, in the same namespace. Give this or context.")),
        key: string("The key to read."),
        name: optional(string("The variable to set. Required with secret; with context it defaults to key.")),
        optional: optional(boolean("Go on without the value if it cannot be found.")),
      }),
      "Variables whose values come from a Secret or a Context.",
    ),
  ),
  variables: optional(schema.raw("Values for the module's variables, by name.")),
  writeConnectionSecretToRef: optional(
    object(
      {
        name: string("The Secret to write, in the same namespace."),
        keys: optional(array(string(), "The outputs to write, each as OUTPUT or OUTPUT:NEW_NAME. By default, all.")),
      },
      "Where to write the module's outputs.",
    ),
  ),
};

export const references = { secretRef, labelSelector, selector, planRef, runFields };

export type Selector = Infer<ReturnType<typeof selector>>;
export type PlanRef = Infer<typeof planRef>;
export type RunSpec = Infer<ReturnType<typeof object<typeof runFields>>>;
