import type { KubeObject } from "../index.ts";
import { annotations } from "./keys.ts";

interface Write {
  object: KubeObject;
  oldObject: KubeObject | undefined;
}

/** Terranetes waits only while the annotation is exactly "false", so any other value approves, and so does removing it. */
export function givesApproval({ object, oldObject }: Write): boolean {
  const [before, after] = [oldObject, object].map((one) => one?.metadata.annotations?.[annotations.apply]);
  return after !== before && after !== "false" && (after !== undefined || before === "false");
}

/** Whether an update lets Terranetes apply a plan. An object that is being deleted is destroyed with no approval. */
export function approvesRun(write: Write): boolean {
  return write.oldObject !== undefined && !write.object.metadata.deletionTimestamp && givesApproval(write);
}
