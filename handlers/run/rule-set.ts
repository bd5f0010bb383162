import { Guardrail } from "../../apis/guardrail.ts";
import { annotations } from "../../apis/keys.ts";
import { approveCommand, approvedPlanId, givesApproval, planAgainCommand } from "../../apis/run.ts";
import { variable } from "../../apis/variables.ts";
import {
  nameList,
  sameJson,
  type AdmissionRequest,
  type Reader,
  type Rule,
  type RuleInfo,
  type RuleSet,
} from "../../index.ts";
import { prepare, type PreparedGuardrail } from "../guardrails/prepared.ts";
import type { ControllerAccounts } from "../resolved/owner.ts";
import type { Subject } from "../resolved/subject.ts";
import type { TerraformRule } from "../resolved/terraform-rule.ts";
import type { Runnable } from "../resolved/view.ts";
import { notByAuthorRules } from "./authors.ts";
import { changedVariables, givenVariables } from "./changed-variables.ts";
import { UnreadablePlan } from "./plan.ts";
import { runOfApproval, runOfJob, subjectOfRun, type ApplyJob, type Run } from "./run.ts";
import { withStoredPlan, type PlannedRun } from "./stored-plan.ts";
import { found, teamRules } from "./team-rules.ts";

export interface GateOptions {
  /** Terranetes's namespace. */
  namespace: string;
  accounts: ControllerAccounts;
  /** An extension's rules. */
  own: readonly TerraformRule[];
  /** Present in `check` and `test`, which read no Secret. It has the plan among their files, if there is one. */
  offline?: { run?: PlannedRun } | undefined;
}

const builtIn = {
  finished: {
    id: "run/plan-finished",
    description: "An approval or an apply Job is for a plan that has finished, for the spec as it is now.",
    fix: "Wait for the event PlanReady, and approve that plan.",
  },
  readable: {
    id: "run/plan-readable",
    description: "The plan that is needed is stored, can be read, and is the one that the Job's label names.",
    fix: "Plan again.",
  },
  approved: {
    id: "run/plan-approved",
    description: "An approval that names a plan names the current one.",
    fix: "Read the current plan, and approve that.",
  },
  unchanged: {
    id: "run/variables-unchanged",
    description: "The variables that the Job would get are those that were planned.",
    fix: "Plan again.",
  },
} satisfies Record<string, RuleInfo>;

/** The rules on the run that a write starts. They are judged as they load, so that a plan is held only that long. */
export function runRules(options: GateOptions, ofTeam: readonly RuleInfo[]): RuleSet<Runnable> {
  return {
    id: "run/*",
    description: "The [run](plan-gate.md) that it starts passes the rules below, and the team's own on its plan.",
    includes: [...Object.values(builtIn), ...ofTeam],
    load: (request, cluster) => rulesOn(request, options, cluster),
  };
}

async function rulesOn(
  request: AdmissionRequest<Runnable>,
  options: GateOptions,
  cluster: Reader,
): Promise<Rule<Runnable>[]> {
  const { object } = request;
  const { accounts, own, offline } = options;
  if (object.kind === "Job") {
    const run = await runOfJob(object as ApplyJob, cluster);
    const rules = await judgeRun(run, options, cluster);
    if (typeof run !== "object") return rules;
    return [...rules, ...(await notByAuthorRules(run.subject, accounts, cluster, run.configuration))];
  }
  if (!offline?.run && !object.spec?.enableAutoApproval && !givesApproval(request)) return [];
  const subject = await subjectOfRun(object, cluster);
  const rules = await notByAuthorRules(subject, accounts, cluster);
  if (!offline)
    return [...rules, ...(await judgeRun(await runOfApproval(request, accounts, cluster), options, cluster))];
  if (!offline.run) return rules;
  const judged = { planned: offline.run, subject, fromSecrets: secretVariablesOf(object) };
  return [...rules, ...(await teamRules(judged, await matching(subject, cluster), own, cluster))];
}

/** A Guardrail whose match cannot be decided is kept, and each of its rules then meets the same failure. */
async function matching(subject: Subject, cluster: Reader): Promise<PreparedGuardrail[]> {
  const stored = await cluster.list(Guardrail);
  const all = stored.length > 0 ? await prepare(stored) : [];
  const applies = await Promise.all(all.map(({ match }) => match.appliesTo(subject).catch(() => true)));
  return all.filter((_, at) => applies[at]);
}

async function judgeRun(
  run: Run | string | undefined,
  options: GateOptions,
  cluster: Reader,
): Promise<Rule<Runnable>[]> {
  if (run === undefined) return [];
  if (typeof run === "string") {
    return [found(builtIn.finished, { field: "spec", message: `there is no finished plan: ${run}` })];
  }
  const { configuration, subject, job } = run;
  const guardrails = await matching(subject, cluster);
  const isAutomatic = configuration.spec?.enableAutoApproval === true;
  const severities = [...guardrails.map(({ mode }) => mode), ...options.own.map(({ severity }) => severity)];
  if (isAutomatic && severities.length === 0) return [];
  // Where nothing is approved, and the rules could only warn, so can the lack of a plan to judge.
  const onlyWarns = isAutomatic && severities.every((severity) => severity === "warn");
  const fix = `Plan again: ${planAgainCommand(subject.object)}`;
  const unreadable = (why: string, warning = onlyWarns): Rule<Runnable>[] => [
    found(builtIn.readable, { field: "spec", message: `the plan ${why}`, fix, warning }),
  ];
  const withPlanRules = guardrails.filter(({ planRules }) => planRules.length > 0);
  const planRulesOnlyWarn = withPlanRules.every(({ mode }) => mode === "warn");
  if (job && !job.planId) {
    const why = "is not stored by this Terranetes, so plan rules cannot judge it";
    const fault = { field: "spec", message: `the plan ${why}`, fix: "Upgrade Terranetes.", warning: planRulesOnlyWarn };
    return withPlanRules.length > 0 ? [found(builtIn.readable, fault)] : [];
  }
  try {
    const rules = await withStoredPlan(configuration, options.namespace, cluster, async (planned) => {
      if (job && job.planId !== planned.plan.id) return unreadable(`that is stored is not ${job.planId}`);
      return judgePlan(run, planned, { ...options, guardrails, onlyWarns }, cluster);
    });
    // Until its Job comes, an approval cannot tell a lost plan from a Terranetes that stores none.
    return rules ?? unreadable("is not stored", job ? onlyWarns : planRulesOnlyWarn && !approvedPlanId(run.approved));
  } catch (error) {
    if (error instanceof UnreadablePlan) return unreadable(error.message);
    throw error;
  }
}

async function judgePlan(
  { configuration, subject, approved, job }: Run,
  planned: PlannedRun,
  options: GateOptions & { guardrails: readonly PreparedGuardrail[]; onlyWarns: boolean },
  cluster: Reader,
): Promise<Rule<Runnable>[]> {
  const rules: Rule<Runnable>[] = [];
  const [{ id }, named] = [planned.plan, approvedPlanId(approved)];
  if (named && named !== id && !configuration.spec?.enableAutoApproval) {
    const field = `metadata.annotations[${annotations.apply}]`;
    const fix = `Read that plan, and approve it: ${approveCommand(subject.object, id)}`;
    rules.push(
      found(builtIn.approved, { field, message: `the approval is for plan ${named}, and the plan is now ${id}`, fix }),
    );
  }
  const given = givenVariables(configuration, planned.files ?? {}, job?.mounted);
  const changed = given && (await changedVariables(configuration, planned, given, { ...options, cluster }));
  if (changed?.length !== 0) {
    const message = changed
      ? `these variables have changed since the plan: ${nameList(changed)}`
      : "the files of variables hold more than plain values, so they cannot be compared with the plan";
    const fix = `Plan again: ${planAgainCommand(subject.object)}`;
    rules.push(found(builtIn.unchanged, { field: "spec", message, fix, warning: options.onlyWarns }));
  }
  const fromSecrets = secretVariablesOf(configuration);
  // A key of the spec.auth Secret can stand in for the files, so only what the spec itself says is then no secret.
  for (const [name, { value, default: fallback }] of planned.plan.variables) {
    const isOpen = configuration.spec?.auth
      ? sameJson(value, variable(configuration.spec.variables ?? {}, name))
      : given?.has(name);
    if (!isOpen && !sameJson(value, fallback ?? null)) fromSecrets.push(name);
  }
  return [...rules, ...(await teamRules({ planned, subject, fromSecrets }, options.guardrails, options.own, cluster))];
}

function secretVariablesOf({ spec }: Runnable): string[] {
  return spec?.valueFrom?.flatMap(({ secret, name, key }) => (secret ? name || key : [])) ?? [];
}
