import type { Status } from "../apis/status.ts";
import { sameJson, setCondition, type KubeObject, type PassContext } from "../index.ts";

export interface Readiness {
  /** The condition's display name. */
  name: string;
  ready: boolean;
  message: string;
  /** The error of a failed call, when that and no fault of the user's is why it is not ready. */
  detail?: string;
}

/** The object's status with Ready and `fields` set, or nothing if it already says all that. */
export function nextStatus<S extends Status>(
  object: KubeObject & { status?: S },
  { name, ready, message, detail }: Readiness,
  fields?: Partial<S>,
): S | undefined {
  const verdict = ready
    ? ({ status: "True", reason: "Ready" } as const)
    : ({ status: "False", reason: detail ? "Error" : "ActionRequired", detail } as const);
  const conditions = setCondition(object, { type: "Ready", name, message: message.slice(0, 4096), ...verdict });
  const status = { ...object.status, ...fields, conditions } as S;
  if (sameJson(status, object.status)) return undefined;
  const stamp = { generation: object.metadata.generation, time: new Date().toISOString().replace(/\.\d+/, "") };
  return { ...status, lastReconcile: stamp, ...(ready && { lastSuccess: stamp }) };
}

/** Records an event if the object's stored status said something else. Call it once the new status is written. */
export function announce(
  object: KubeObject & { status?: Status },
  { ready, message }: Readiness,
  context: PassContext,
): void {
  const old = object.status?.conditions?.find(({ type }) => type === "Ready");
  if (ready ? old?.status === "True" : old?.message === message) return;
  context.log.info({ kind: object.kind, name: object.metadata.name, message }, ready ? "ready" : "action required");
  context.recordEvent(
    object,
    ready ? { type: "Normal", reason: "Ready", message } : { type: "Warning", reason: "ActionRequired", message },
  );
}
