import type { KubeObject } from "../index.ts";
import { annotations } from "./keys.ts";

/**
 * Whether an update lets Terranetes apply a plan. Terranetes waits only while the annotation is exactly "false", so any
 * other value approves, and so does removing it. An object that is being deleted is destroyed with no approval.
 */
export function approvesRun({ object, oldObject }: { object: KubeObject; oldObject: KubeObject | undefined }): boolean {
  if (!oldObject || object.metadata.deletionTimestamp) return false;
  const [before, after] = [oldObject, object].map(({ metadata }) => metadata.annotations?.[annotations.apply]);
  return after !== before && after !== "false" && (after !== undefined || before === "false");
}
