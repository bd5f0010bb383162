import { defineHandler, kinds } from "kube-gatehouse";
import { Backup } from "./backup.ts";

export const handler = defineHandler(Backup, {
  // The RBAC rules follow from this list, so it must have every kind that a rule looks up.
  reads: [kinds.PersistentVolumeClaim],
  rules: [
    {
      id: "backup/claim-exists",
      description: "The claim to back up exists.",
      fix: "Create the claim first.",
      async check({ object: { metadata, spec } }, cluster) {
        if (await cluster.get(kinds.PersistentVolumeClaim, { namespace: metadata.namespace, name: spec.claim })) return;
        return { field: "spec.claim", message: `there is no claim named ${spec.claim}` };
      },
    },
  ],
});
