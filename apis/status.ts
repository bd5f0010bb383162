import { schema, type Infer } from "../index.ts";

const { array, boolean, integer, object, optional, string } = schema;

const qualifiedName =
  "^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$";

const condition = object({
  type: string({ description: "What the condition is about, such as Ready.", maxLength: 316, pattern: qualifiedName }),
  status: schema.enum(["True", "False", "Unknown"], "Whether it holds."),
  reason: string({
    description: "Why, in one word, such as ActionRequired.",
    minLength: 1,
    maxLength: 1024,
    pattern: "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$",
  }),
  name: string({ description: "The condition's name, for display.", minLength: 1 }),
  message: optional(string({ description: "Why, for people.", maxLength: 32768 })),
  detail: optional(string("The underlying error, if there was one.")),
  lastTransitionTime: string({ description: "When status last changed.", format: "date-time" }),
  observedGeneration: optional(
    integer({ description: "The generation that it describes.", format: "int64", minimum: 0 }),
  ),
});

const stampFields = {
  generation: optional(integer({ description: "The object's generation at that time.", format: "int64" })),
  time: optional(string({ description: "When it happened.", format: "date-time" })),
};

/** In the status of every kind. */
export const statusFields = {
  conditions: optional(
    array(condition, {
      description: "What is known of the object, one entry a type.",
      "x-kubernetes-list-type": "map",
      "x-kubernetes-list-map-keys": ["type"],
    }),
  ),
  lastReconcile: optional(object(stampFields, "The last time that a controller changed this status.")),
  lastSuccess: optional(object(stampFields, "The last time that a change left the object Ready.")),
};

export type Status = Infer<ReturnType<typeof object<typeof statusFields>>>;

/** In the status of the kinds for which Terranetes runs Terraform. */
export const runStatusFields = {
  costs: optional(
    object(
      {
        enabled: optional(boolean("Whether costs are estimated.")),
        hourly: optional(string("The estimate for an hour.")),
        monthly: optional(string("The estimate for a month.")),
      },
      "What the cloud resources are expected to cost.",
    ),
  ),
  resourceStatus: optional(string("InSync, OutOfSync, Deleting or DeletionFailed.")),
  resources: optional(integer("How many cloud resources it manages.")),
};

export const readyColumns = [
  { name: "Ready", jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
  { name: "Reason", jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
  { name: "Message", jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1 },
];
