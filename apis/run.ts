import type { KubeObject } from "../index.ts";
import type { Configuration } from "./configuration.ts";
import { annotations, api } from "./keys.ts";
import type { Status } from "./status.ts";

// How Terranetes shows a run: in a Configuration's conditions and annotations, and in the labels of its Jobs.

export const jobLabels = {
  configuration: `${api.group}/configuration`,
  uid: `${api.group}/configuration-uid`,
  namespace: `${api.group}/namespace`,
  generation: `${api.group}/generation`,
  stage: `${api.group}/stage`,
  planId: `${api.group}/plan-id`,
} as const;

type Condition = NonNullable<Status["conditions"]>[number];
export type Stage = "TerraformPlan" | "TerraformApply";

export function conditionOf({ status }: { status?: Status }, type: Stage): Condition | undefined {
  return status?.conditions?.find((condition) => condition.type === type);
}

/** Whether the stage has succeeded for the object as it is now. */
export function hasFinished(configuration: Pick<Configuration, "metadata" | "status">, stage: Stage): boolean {
  const condition = conditionOf(configuration, stage);
  return condition?.status === "True" && condition.observedGeneration === configuration.metadata.generation;
}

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

/** A plan's id is its timestamp, made fit for a label. */
export function planIdOf(timestamp: string): string {
  return timestamp.replace(/[^-_.a-zA-Z0-9]/g, "-");
}

/** The plan that the object's approval names, if it names one. */
export function approvedPlanId({ metadata }: KubeObject): string | undefined {
  const value = metadata.annotations?.[annotations.apply]?.trim() ?? "";
  // Anything that begins as an id does counts as one, so that a mistyped id never approves every plan.
  return /^\d{4}-\d\d/.test(value) ? planIdOf(value) : undefined;
}

function annotateCommand({ kind, metadata }: KubeObject, annotation: string): string {
  return `kubectl -n ${metadata.namespace} annotate --overwrite ${kind.toLowerCase()} ${metadata.name} ${annotation}`;
}

export function approveCommand(object: KubeObject, planId: string): string {
  return annotateCommand(object, `${annotations.apply}=${planId}`);
}

/** The shell fills in the time, so that the same refusal has the same text. */
export function planAgainCommand(object: KubeObject): string {
  return annotateCommand(object, `${annotations.retry}=$(date +%s)`);
}
