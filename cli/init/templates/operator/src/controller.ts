import { defineController, kinds, setCondition } from "kube-gatehouse";
import { Backup } from "./backup.ts";

/** Keeps a ConfigMap for each Backup, and reports that in its status. */
export const controller = defineController(Backup, {
  name: "backup",
  owns: [kinds.ConfigMap],
  async reconcile(backup, { setChildren, updateStatus, recordEvent }) {
    const { name, namespace } = backup.metadata;
    await setChildren([
      { apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace }, data: { claim: backup.spec.claim } },
    ]);
    const conditions = setCondition(backup, { type: "Ready", status: "True", reason: "Configured" });
    if (await updateStatus({ conditions })) {
      recordEvent(backup, { type: "Normal", reason: "Configured", message: `Wrote the ConfigMap ${name}` });
    }
  },
});
