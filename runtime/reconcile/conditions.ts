import type { Condition } from "../kube/condition.ts";
import { secondsTime, type KubeObject } from "../kube/object.ts";

/**
 * Returns the object's conditions with this one set. It stamps `observedGeneration`, moves `lastTransitionTime` only
 * when `status` changes, and leaves other types alone. Setting what is already there gives an equal list.
 * @example await updateStatus({ conditions: setCondition(backup, { type: "Ready", status: "True", reason: "Done" }) });
 */
export function setCondition<C extends Condition>(
  object: KubeObject & { status?: { conditions?: C[] } },
  condition: NoInfer<Omit<C, "lastTransitionTime" | "observedGeneration">> & Pick<Condition, "type" | "status">,
): C[] {
  const conditions = object.status?.conditions ?? [];
  const old = conditions.find(({ type }) => type === condition.type);
  const lastTransitionTime = old?.status === condition.status ? old.lastTransitionTime : secondsTime(Date.now());
  const stamped = { ...condition, observedGeneration: object.metadata.generation, lastTransitionTime } as unknown as C;
  return old ? conditions.map((other) => (other === old ? stamped : other)) : [...conditions, stamped];
}
