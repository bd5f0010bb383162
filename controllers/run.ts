import { Configuration } from "../apis/configuration.ts";
import { approveCommand, conditionOf, hasFinished, jobLabels } from "../apis/run.ts";
import { subjectOfRun, type ApplyJob } from "../handlers/run/run.ts";
import { UnreadablePlan } from "../handlers/run/plan.ts";
import { UncachedSecret, withStoredPlan, type PlannedRun } from "../handlers/run/stored-plan.ts";
import { resolvedReads, WholeConfiguration } from "../handlers/resolved/subject.ts";
import {
  defineController,
  nameList,
  sameJson,
  type Controller,
  type Finding,
  type Handler,
  type KubeObject,
} from "../index.ts";

/** The API server keeps an event for about this long. */
const eventLifetimeMs = 3_600_000;
const maxMessageLength = 1000;

/** Records what each finished plan would do, or why its Job is refused. It changes nothing. There is no `gate` if that is off. */
export function runController(namespace: string, gate: Handler<ApplyJob> | undefined): Controller {
  return defineController(Configuration, {
    name: "run",
    eventSource: "run.kube-gatehouse.io",
    workers: 4,
    reads: resolvedReads,
    permissions: [{ kind: UncachedSecret, namespace, verbs: ["get"] }],
    filter({ old, object }) {
      if (!object || !hasFinished(object, "TerraformPlan")) return false;
      if (old) return !sameJson(old.status, object.status);
      // At a start, the plans that were applied long ago are not worth reading.
      const planned = Date.parse(conditionOf(object, "TerraformPlan")?.lastTransitionTime ?? "");
      return !hasFinished(object, "TerraformApply") || Date.now() - planned < eventLifetimeMs;
    },
    async reconcile({ metadata }, { cluster, review, recordEvent }) {
      const configuration = await cluster.live.get(WholeConfiguration, metadata);
      if (!configuration || metadata.deletionTimestamp || !hasFinished(configuration, "TerraformPlan")) return;
      const { object: ordered } = await subjectOfRun(configuration, cluster.live);
      const summarise = async (run: PlannedRun): Promise<{ id: string; summary?: string }> => ({
        id: run.plan.id,
        summary: summaryOf(run, configuration.spec?.enableAutoApproval ? undefined : ordered),
      });
      const plan = await withStoredPlan(configuration, namespace, cluster.live, summarise).catch((error: unknown) => {
        if (error instanceof UnreadablePlan) return { id: "unreadable", summary: undefined };
        throw error;
      });
      const findings = gate ? await review(gate, jobFor(configuration, namespace, plan?.id)) : [];
      const denials = findings.filter(({ severity }) => severity === "deny");
      const event =
        denials.length > 0
          ? ({ type: "Warning", reason: "PlanRefused", message: listed(denials) } as const)
          : ({ type: "Normal", reason: "PlanReady", message: plan?.summary ?? "" } as const);
      if (!event.message) return;
      for (const about of new Set([configuration, ordered]))
        recordEvent(about, { ...event, onceFor: plan?.id ?? "no plan" });
    },
  });
}

/** As much of the Job that Terranetes would create as the gate reads. */
function jobFor({ metadata }: Configuration, namespace: string, planId: string | undefined): ApplyJob {
  const labels = {
    [jobLabels.configuration]: metadata.name,
    [jobLabels.namespace]: metadata.namespace ?? "",
    [jobLabels.uid]: metadata.uid ?? "",
    ...(planId && { [jobLabels.planId]: planId }),
  };
  const spec = { template: { spec: { volumes: [{ name: "config" }] } } };
  return { apiVersion: "batch/v1", kind: "Job", metadata: { name: metadata.name, namespace, labels }, spec };
}

function summaryOf({ plan, monthlyCost }: PlannedRun, toApprove: KubeObject | undefined): string {
  const addressesOf = (...actions: string[]): string[] =>
    plan.changes.flatMap(({ action, address }) => (actions.includes(action) ? address.slice(0, 100) : []));
  const [added, changed, destroyed] = [["create", "replace"], ["update"], ["delete", "replace"]].map(
    (actions) => addressesOf(...actions).length,
  );
  const [gone, replaced] = [addressesOf("delete"), addressesOf("replace")];
  return [
    `Plan ${plan.id}: ${added} to add, ${changed} to change, ${destroyed} to destroy.`,
    gone.length > 0 && `It destroys ${nameList(gone, 3)}.`,
    replaced.length > 0 && `It replaces ${nameList(replaced, 3)}.`,
    monthlyCost !== undefined && `It costs ${monthlyCost.toFixed(2)} a month.`,
    toApprove && `To approve it: ${approveCommand(toApprove, plan.id)}`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** Each rule's first finding is given room before any rule's second. */
function listed(denials: readonly Finding[]): string {
  const firsts = denials.filter(({ rule }, at) => denials.findIndex((other) => other.rule === rule) === at);
  const lines: string[] = [];
  for (const { message, fix, rule } of new Set([...firsts, ...denials])) {
    const line = `${message.slice(0, 400)}.${fix ? ` ${fix.slice(0, 400)}` : ""} [${rule}]`;
    if ([...lines, line].join("; ").length > maxMessageLength) break;
    lines.push(line);
  }
  return lines.join("; ") + (lines.length < denials.length ? `; and ${denials.length - lines.length} more` : "");
}
