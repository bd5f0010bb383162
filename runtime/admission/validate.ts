import { messageOf } from "../base/text.ts";
import type { Reader } from "../kube/reader.ts";
import { findingsOf, isDenial, Unanswerable, type Finding } from "./finding.ts";
import type { Handler } from "./handler.ts";
import type { AdmissionRequest, Faults, Rule, RuleInfo } from "./rule.ts";

export type Mode = "deny" | "warn" | "off";

/** A reader for one run of one rule. */
export interface RuleReader extends Reader {
  /** Whether any answer so far came from a cache, which may be behind. */
  readonly usedCache?: boolean;
}

/**
 * Why a rule reads. A `warning` is not worth a long wait; a `confirmation` must not use a cache.
 */
export type Purpose = "verdict" | "warning" | "confirmation";

/** What the engine needs around it. The webhook, `check`, `audit` and the test kit each supply their own. */
export interface ReviewContext {
  reader(purpose: Purpose, rule: RuleInfo): RuleReader;
  /** By default every rule has its declared severity. */
  modeOf?(rule: RuleInfo): Mode;
}

export function modeOf(rule: RuleInfo, context: ReviewContext): Mode {
  const mode = rule.alwaysEnforced ? "deny" : (context.modeOf?.(rule) ?? "deny");
  return mode === "deny" ? (rule.severity ?? "deny") : mode;
}

/** A rule that could not finish. It stands in as a warning only where the verdict does not depend on it. */
class Failure {
  readonly error: unknown;
  readonly warning: Finding;

  constructor(rule: RuleInfo, error: unknown) {
    this.error = error;
    this.warning = notChecked(rule, "warn", error);
  }
}

type Outcome = Finding[] | Failure;

export function notChecked({ id }: RuleInfo, severity: "warn" | "unchecked", error: unknown): Finding {
  return { rule: id, severity, field: "", message: `not checked: ${messageOf(error)}` };
}

/** Runs every rule and returns the findings in the order of the rules. Throws if the verdict cannot be known. */
export async function validate(
  handler: Handler,
  request: AdmissionRequest,
  context: ReviewContext,
): Promise<Finding[]> {
  const started = handler.plan.rules[request.operation].map((rule) => start(rule, request, context));
  const outcomes: Outcome[] = [];
  // They are already running side by side, and none of them rejects.
  for (const outcome of started) outcomes.push(outcome instanceof Promise ? await outcome : outcome);
  const findings: Finding[] = [];
  let failure: Failure | undefined;
  for (const outcome of outcomes) {
    if (outcome instanceof Failure) failure ??= outcome;
    for (const finding of outcome instanceof Failure ? [outcome.warning] : outcome) findings.push(finding);
  }
  if (failure && !findings.some(isDenial)) throw failure.error;
  return findings;
}

// Stays synchronous for the many rules that read nothing and find nothing.
function start(rule: Rule, request: AdmissionRequest, context: ReviewContext): Outcome | Promise<Outcome> {
  const mode = modeOf(rule, context);
  if (mode === "off") return [];
  const reader = context.reader(mode === "warn" ? "warning" : "verdict", rule);
  const failed = (error: unknown): Outcome => {
    if (error instanceof Unanswerable) return [notChecked(rule, "unchecked", error)];
    return mode === "warn" ? [notChecked(rule, "warn", error)] : new Failure(rule, error);
  };
  const finish = (faults: Faults): Outcome | Promise<Outcome> => {
    try {
      const findings = findingsOf(rule, mode, faults);
      if (mode === "warn" || findings.length === 0) return findings;
      return confirm(rule, findings, reader, request, context).catch(failed);
    } catch (error) {
      return failed(error);
    }
  };
  try {
    const faults = rule.check(request, reader);
    return faults instanceof Promise ? faults.then(finish, failed) : finish(faults);
  } catch (error) {
    return failed(error);
  }
}

/** A denial stands only if it does not rest on a cache, and if this write is what brings the fault. */
async function confirm(
  rule: Rule,
  denials: Finding[],
  reader: RuleReader,
  request: AdmissionRequest,
  context: ReviewContext,
): Promise<Finding[]> {
  const run = async (asked: AdmissionRequest, cluster: Reader): Promise<Finding[]> =>
    findingsOf(rule, "deny", await rule.check(asked, cluster));
  const identity = ({ field, message }: Finding): string => `${field}\n${message}`;
  const sparingOldFaults = async (findings: Finding[], cluster: Reader): Promise<Finding[]> => {
    if (!request.specUnchanged || !request.oldObject || findings.length === 0) return findings;
    const old = new Set((await run({ ...request, object: request.oldObject }, cluster)).map(identity));
    return findings.map((found) => (old.has(identity(found)) ? { ...found, severity: "warn" } : found));
  };
  const first = await sparingOldFaults(denials, reader);
  if (!reader.usedCache || !first.some(isDenial)) return first;
  const live = context.reader("confirmation", rule);
  return sparingOldFaults(await run(request, live), live);
}
