/** An entry of `status.conditions`. */
export interface Condition {
  type: string;
  status: "True" | "False" | "Unknown";
  reason: string;
  message?: string;
  observedGeneration?: number;
  lastTransitionTime: string;
}

const qualifiedName =
  "^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$";

/** The OpenAPI schema of a list of conditions. */
export const conditionsSchema = {
  type: "array",
  description: "What is known of the object, one entry a type.",
  "x-kubernetes-list-type": "map",
  "x-kubernetes-list-map-keys": ["type"],
  items: {
    type: "object",
    required: ["type", "status", "reason", "lastTransitionTime"],
    properties: {
      type: {
        type: "string",
        description: "What the condition is about, such as Ready.",
        maxLength: 316,
        pattern: qualifiedName,
      },
      status: { type: "string", description: "Whether it holds.", enum: ["True", "False", "Unknown"] },
      reason: {
        type: "string",
        description: "Why, in one word.",
        minLength: 1,
        maxLength: 1024,
        pattern: "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$",
      },
      message: { type: "string", description: "Why, for people.", maxLength: 32768 },
      observedGeneration: {
        type: "integer",
        description: "The generation that it describes.",
        format: "int64",
        minimum: 0,
      },
      lastTransitionTime: { type: "string", description: "When status last changed.", format: "date-time" },
    },
  },
};

export function hasCondition(
  object: { status?: { conditions?: { type: string; status: string }[] } },
  type: string,
): boolean {
  return object.status?.conditions?.some((each) => each.type === type && each.status === "True") ?? false;
}
