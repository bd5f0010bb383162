import { defineIndex, defineKind, schema, type ObjectOf } from "../index.ts";
import { ownApi } from "./keys.ts";

const { array, object, optional, string } = schema;

/** An exception to some rules in one namespace, until a date. */
export const Waiver = defineKind({
  ...ownApi,
  kind: "Waiver",
  plural: "waivers",
  scope: "Cluster",
  optional: true,
  description: "Until it expires, turns some rules' denials of Configurations and CloudResources into warnings.",
  columns: [
    { name: "Namespace", jsonPath: ".spec.namespace" },
    { name: "Expires", jsonPath: ".spec.expires" },
    { name: "Reason", jsonPath: ".spec.reason" },
  ],
  fields: {
    spec: object(
      {
        rules: array(string({ maxLength: 400 }), {
          description: "Rule ids, such as configuration/module-allowed or guardrail/databases/region.",
          minItems: 1,
          maxItems: 100,
        }),
        namespace: string({
          description: "The namespace that it applies in.",
          pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$",
          maxLength: 63,
        }),
        names: optional(
          array(string({ minLength: 1, maxLength: 253 }), {
            description: "The Configurations and CloudResources that it covers. By default, all in the namespace.",
            minItems: 1,
            maxItems: 100,
          }),
        ),
        reason: string({ description: "Why the exception is made.", minLength: 1, maxLength: 1000 }),
        expires: string({ description: "When it ends, such as 2030-01-15T00:00:00Z.", format: "date-time" }),
      },
      "What is waived, where, why, and until when.",
    ),
  },
});
export type Waiver = ObjectOf<typeof Waiver>;

export const waiversIn = defineIndex(Waiver, ({ spec }) => [spec.namespace]);

/** A Waiver whose date cannot be read is not in force. */
export function isInForce({ spec }: Waiver, now: Date): boolean {
  return Date.parse(spec.expires) > now.getTime();
}
