import { Configuration } from "../../apis/configuration.ts";
import { jobLabels } from "../../apis/run.ts";
import { defineHandler, kinds, type Handler, type Kind, type RuleSet } from "../../index.ts";
import type { PlatformRules } from "../platform-rules.ts";
import { configurationOf, type ApplyJob } from "./run.ts";

export const Job = kinds.Job as Kind<ApplyJob>;

/** Every run, approved or automatic, passes here: Terranetes creates a Job to apply each plan. */
export function applyJobHandler(namespace: string, { runs, reads, waive }: PlatformRules): Handler<ApplyJob> {
  return defineHandler(Job, {
    name: "apply",
    on: ["create"],
    audited: false,
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
    objectSelector: { matchLabels: { [jobLabels.stage]: "apply" } },
    reads,
    ruleSets: runs ? [runs as unknown as RuleSet<ApplyJob>] : [],
    async waive({ request, ...denial }, cluster) {
      const object = await cluster.get(Configuration, configurationOf(request.object));
      // Terranetes writes every Job, which proves nothing about whose a Configuration is.
      const user = { username: "", groups: [] };
      return object && waive({ ...denial, request: { ...request, object, oldObject: undefined, user } }, cluster);
    },
  });
}
