import { defineIndex, defineKind, schema, type KubeObject, type ObjectOf, type Reader } from "../index.ts";
import { ownApi } from "./keys.ts";

const { array, object, optional, string } = schema;

/** An exception to some rules in one namespace, until a date. */
export const Waiver = defineKind({
  ...ownApi,
  kind: "Waiver",
  plural: "waivers",
  scope: "Cluster",
  policy: true,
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
            description: 'The Configurations and CloudResources that it covers. A name may end in *, so ["*"] is all.',
            minItems: 1,
            maxItems: 100,
          }),
        ),
        reason: string({ description: "Why the exception is made.", minLength: 1, maxLength: 1000 }),
        expires: string("When it ends: a time such as 2030-01-15T12:00:00Z, or a date for its start in UTC."),
      },
      "What is waived, where, why, and until when.",
    ),
  },
});
export type Waiver = ObjectOf<typeof Waiver>;

const waiversIn = defineIndex(Waiver, ({ spec }) => [spec.namespace]);

/** The Waiver that excuses the object from a rule for longest. One whose date cannot be read is not in force. */
export async function waiverFor(
  rule: string,
  { metadata }: KubeObject,
  now: Date,
  cluster: Reader,
): Promise<Waiver | undefined> {
  return (await cluster.list(Waiver, { where: waiversIn(metadata.namespace ?? "") }))
    .filter(({ spec }) => spec.rules.includes(rule) && Date.parse(spec.expires) > now.getTime())
    .sort((a, b) => Date.parse(b.spec.expires) - Date.parse(a.spec.expires))
    .find(({ spec }) => spec.names?.some((name) => matchesWildcard(name, metadata.name)) ?? true);
}

/** The pattern is a name, or the start of one and `*`. */
export function matchesWildcard(pattern: string, name: string): boolean {
  return pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : name === pattern;
}
