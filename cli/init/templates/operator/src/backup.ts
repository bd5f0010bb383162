import { defineKind, schema } from "kube-gatehouse";

/** These fields give both the CRD and the TypeScript type. */
export const Backup = defineKind({
  group: "acme.example",
  version: "v1",
  kind: "Backup",
  plural: "backups",
  scope: "Namespaced",
  fields: {
    spec: schema.object({ claim: schema.string("The PersistentVolumeClaim to back up.") }),
    status: schema.optional(schema.object({ conditions: schema.conditions() })),
  },
  columns: [{ name: "Ready", jsonPath: '.status.conditions[?(@.type=="Ready")].status' }],
});
