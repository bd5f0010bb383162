import { approvesRun } from "../../apis/run.ts";
import type { KubeObject, Rule } from "../../index.ts";

/**
 * An approval changes only an annotation, but it starts a Terraform run. These rules therefore judge it in full, where
 * any other update of metadata is let through with the faults that the object already had.
 */
export function judgingApprovals<T extends KubeObject>(rules: readonly Rule<T>[]): Rule<T>[] {
  return rules.map((rule) => ({
    ...rule,
    ratcheting: (request) =>
      !approvesRun(request) &&
      (typeof rule.ratcheting === "function" ? rule.ratcheting(request) : (rule.ratcheting ?? true)),
  }));
}
