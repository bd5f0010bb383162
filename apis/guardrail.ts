import { defineKind, schema, type ObjectOf } from "../index.ts";
import { ownApi } from "./keys.ts";
import { references } from "./references.ts";

const { array, object, optional, string } = schema;

const match = object(
  {
    namespaceSelector: optional(references.labelSelector("Tested on the labels of the object's Namespace.")),
    objectSelector: optional(references.labelSelector("Tested on the object's own labels, which its owner chooses.")),
    modules: optional(
      array(string({ maxLength: 4096 }), {
        description: "RE2 patterns, of which one must be found in the module's source. Anchor them with ^.",
        maxItems: 100,
      }),
    ),
  },
  "The Configurations and CloudResources to judge. Each part that is given must match. By default, all are judged.",
);

const variable = object({
  name: string({ description: "Expressions read it as variables.NAME.", pattern: "^[A-Za-z_]\\w*$", maxLength: 63 }),
  expression: string({ description: "A CEL expression. It can read the variables before it.", maxLength: 8192 }),
});

const byName = { "x-kubernetes-list-type": "map" as const, "x-kubernetes-list-map-keys": ["name"] };

const rule = object({
  name: string({
    description: "Ends the rule's id, which is guardrail/GUARDRAIL/NAME.",
    pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$",
    maxLength: 63,
  }),
  expression: string({
    description:
      "A CEL expression that must be true. It can read object, namespaceObject, terraform and variables; and, about a write, oldObject, oldTerraform and request.",
    maxLength: 8192,
  }),
  field: optional(string({ description: "The field to point at, such as spec.variables.region.", maxLength: 253 })),
  message: string({ description: "What is wrong when the expression is false.", minLength: 1, maxLength: 1000 }),
  messageExpression: optional(
    string({ description: "A CEL expression that gives the message. If it fails, message stands.", maxLength: 8192 }),
  ),
  fix: optional(string({ description: "What to do about it.", maxLength: 1000 })),
});

/** A platform team's own rules for Configurations and CloudResources, in CEL. */
export const Guardrail = defineKind({
  ...ownApi,
  kind: "Guardrail",
  plural: "guardrails",
  scope: "Cluster",
  policy: true,
  optional: true,
  description: "Rules in CEL that Configurations and CloudResources must pass.",
  columns: [
    { name: "Mode", jsonPath: ".spec.mode" },
    { name: "Rules", jsonPath: ".spec.rules[*].name", priority: 1 },
  ],
  fields: {
    spec: object(
      {
        mode: optional(schema.enum(["deny", "warn"], { description: "What a broken rule does.", default: "deny" })),
        match: optional(match),
        variables: optional(array(variable, { description: "Named parts of expressions.", maxItems: 50, ...byName })),
        rules: array(rule, {
          description: "Each is judged, relaxed and waived on its own.",
          minItems: 1,
          maxItems: 50,
          ...byName,
        }),
      },
      "The rules, and what they apply to.",
    ),
  },
});
export type Guardrail = ObjectOf<typeof Guardrail>;

export function guardrailRuleId(guardrail: string, rule: string): string {
  return `guardrail/${guardrail}/${rule}`;
}
