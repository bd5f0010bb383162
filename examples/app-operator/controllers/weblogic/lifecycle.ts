// Stops, starts and restarts. They are kept in the workload's status, so they outlast template edits and the Domain.
import { Domain } from "../../kinds/third-party.ts";
import type { WebLogicWorkload } from "../../kinds/verrazzano.ts";
import { restartVersionOf } from "../../oam/restart.ts";

export type Overrides = NonNullable<NonNullable<WebLogicWorkload["status"]>["overrides"]>;

export function actionOf({ metadata }: WebLogicWorkload): string | undefined {
  return metadata.annotations?.["verrazzano.io/lifecycle-action"] || undefined;
}

export function isV8({ spec }: WebLogicWorkload): boolean {
  return (spec.template.apiVersion || Domain.apiVersion) === Domain.apiVersion;
}

const startPolicies = [
  { v8: "NEVER", later: "Never" },
  { v8: "IF_NEEDED", later: "IfNeeded" },
  { v8: "ADMIN_ONLY", later: "AdminOnly" },
];

/** A start policy as the workload's version of the Domain spells it. Each version refuses the other's spelling. */
export function spelled(workload: WebLogicWorkload, policy: string): string {
  const spellings = startPolicies.find(({ v8, later }) => policy === v8 || policy === later);
  return spellings?.[isV8(workload) ? "v8" : "later"] ?? policy;
}

/** The overrides once the annotations that status has not seen yet are acted on. */
export function nextOverrides(workload: WebLogicWorkload, domainExists: boolean): Overrides {
  const { status = {}, spec } = workload;
  const template = spec.template.spec;
  const [never, ifNeeded] = [spelled(workload, "Never"), spelled(workload, "IfNeeded")];
  const next = { ...status.overrides };
  // They may have been saved under another version.
  next.stoppedFrom &&= spelled(workload, next.stoppedFrom);
  next.serverStartPolicy &&= { ...next.serverStartPolicy, value: spelled(workload, next.serverStartPolicy.value) };
  // Editing the very field takes it back from a start or a restart. Only a start ends a stop.
  for (const field of ["serverStartPolicy", "restartVersion"] as const) {
    if (next[field]?.templateValue !== template[field]) delete next[field];
  }
  if (!domainExists) return next;
  const action = actionOf(workload) === status.lastLifecycleAction ? undefined : actionOf(workload)?.toLowerCase();
  const version = restartVersionOf(workload);
  const policy = next.serverStartPolicy?.value ?? template.serverStartPolicy ?? ifNeeded;
  if (action === "stop") return policy === never ? next : { ...next, stoppedFrom: policy };
  if (action === "start") {
    const { stoppedFrom, ...others } = next;
    const value = stoppedFrom ?? (policy === never ? ifNeeded : policy);
    return { ...others, serverStartPolicy: { value, templateValue: template.serverStartPolicy } };
  }
  if (!version || version === status.lastRestartVersion) return next;
  return { ...next, restartVersion: { value: version, templateValue: template.restartVersion } };
}
