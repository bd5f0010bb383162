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

const ruleFields = {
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
};

const planRule = object({
  ...ruleFields,
  expression: string({
    description: "A CEL expression that must be true. It can also read terraform.plan and, with resources, change.",
    maxLength: 8192,
  }),
  resources: optional(
    array(string({ pattern: "^[-\\w]*[-\\w*]$", maxLength: 253 }), {
      description:
        "It is evaluated for each change of these types, which may end in *. Without them, once for the plan.",
      minItems: 1,
      maxItems: 100,
    }),
  ),
  actions: optional(
    array(schema.enum(["create", "update", "replace", "delete", "forget"]), {
      description: "The changes of those resources to judge. By default create, update and replace.",
      minItems: 1,
      maxItems: 5,
    }),
  ),
});

const approval = object(
  { notByAuthor: optional(schema.boolean("Nobody who changed the spec may approve, and auto-approval is refused.")) },
  "Who may approve a run.",
);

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
    { name: "Plan Rules", jsonPath: ".spec.planRules[*].name", priority: 1 },
  ],
  fields: {
    spec: object(
      {
        mode: optional(schema.enum(["deny", "warn"], { description: "What a broken rule does.", default: "deny" })),
        match: optional(match),
        variables: optional(array(variable, { description: "Named parts of expressions.", maxItems: 50, ...byName })),
        rules: array(object(ruleFields), {
          description: "Judged on the manifest, and again on the plan. Each is relaxed and waived on its own.",
          default: [],
          maxItems: 50,
          ...byName,
        }),
        planRules: optional(
          array(planRule, { description: "Judged on the plan, before its run.", maxItems: 50, ...byName }),
        ),
        approval: optional(approval),
      },
      "The rules, and what they apply to.",
    ),
  },
});
export type Guardrail = ObjectOf<typeof Guardrail>;

export function guardrailRuleId(guardrail: string, rule: string): string {
  return `guardrail/${guardrail}/${rule}`;
}

/** The name of the rule that `approval.notByAuthor` makes. */
export const notByAuthor = "not-by-author";

export function ruleNamesOf({ spec: { rules, planRules = [], approval: asked } }: Guardrail): string[] {
  return [...rules, ...planRules].map(({ name }) => name).concat(asked?.notByAuthor ? notByAuthor : []);
}
