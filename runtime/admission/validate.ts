import { isStrict, modeOf, RuleError, type ReviewContext, type RuleReader } from "./context.ts";
import { asUnchecked, findingsOf, isDenial, notChecked, Unanswerable, type Finding } from "./finding.ts";
import { trackingUser, type TrackedRequest } from "./requester.ts";
import type { AdmissionRequest, Rule, RuleSet } from "./rule.ts";
import { isSliceOver, takeTurn, untilDeadline } from "./turns.ts";

type Severity = "deny" | "warn";
/** A rule's findings, or the failure of a rule that the verdict may depend on. */
type Outcome = readonly Finding[] | RuleError;

/**
 * Runs the rules side by side, and gives the findings in the order of the rules. Throws if the verdict is unknown.
 * `setReader` is the reader of the rule set that the rules were loaded from.
 */
export async function validate(
  rules: readonly (Rule | RuleSet)[],
  request: AdmissionRequest,
  context: ReviewContext,
  setReader?: RuleReader,
): Promise<Finding[]> {
  const outcomes: Outcome[] = [];
  const { ticket } = context;
  async function runAll(): Promise<void> {
    const running: Promise<unknown>[] = [];
    for (const [index, rule] of rules.entries()) {
      if (ticket && isSliceOver()) {
        await takeTurn(ticket);
        if (ticket.signal?.aborted) break;
      }
      const outcome = outcomeOf(rule, request, context, setReader);
      if (outcome instanceof Promise) running.push(outcome.then((settled) => (outcomes[index] ??= settled)));
      else outcomes[index] = outcome;
    }
    await Promise.all(running);
  }
  await untilDeadline(runAll(), setReader ? undefined : ticket);

  const findings: Finding[] = [];
  let failure: RuleError | undefined;
  for (const [index, rule] of rules.entries()) {
    const outcome = (outcomes[index] ??= outcomeOfFailure(rule, context.ticket?.signal?.reason, context));
    if (outcome instanceof RuleError) {
      failure ??= outcome;
      findings.push(notChecked(rule, "warn", outcome.cause));
    } else findings.push(...outcome);
  }
  // When another rule refuses the object, the verdict is known without the one that failed.
  if (failure && !findings.some(isDenial)) throw failure;
  // Two sets may judge one rule, at two moments.
  return findings.length > 1
    ? [...new Map(findings.map((finding) => [identity(finding), finding])).values()]
    : findings;
}

function identity({ rule, severity, field, message }: Finding): string {
  return `${rule} ${severity}\n${field}\n${message}`;
}

interface Run {
  request: AdmissionRequest;
  context: ReviewContext;
  severity: Severity;
  reader: RuleReader;
}

/** Most rules pass at once, and then cost no promise. */
function outcomeOf(
  rule: Rule | RuleSet,
  request: AdmissionRequest,
  context: ReviewContext,
  setReader: RuleReader | undefined,
): Outcome | Promise<Outcome> {
  const severity = modeOf(rule, context);
  if (severity === "off") return [];
  const reader = setReader ?? context.reader(severity === "warn" ? "warning" : "verdict");
  const run = { request, context, severity, reader };
  const failed = (error: unknown): Outcome => outcomeOfFailure(rule, error, context, reader);
  // A cache may be behind, so a denial that used one is decided again on live reads. A set does so for its rules.
  const confirmed = (found: Finding[]): Outcome | Promise<Outcome> =>
    !setReader && reader.usedCache && found.some(isDenial) ? confirm(rule, run, found).catch(failed) : found;
  try {
    return ("load" in rule ? runSet(rule, run) : runRule(rule, run))?.then(confirmed, failed) ?? [];
  } catch (error) {
    return failed(error);
  }
}

async function runSet(set: RuleSet, { request, context, reader }: Run): Promise<Finding[]> {
  const rules = await set.load(request, reader);
  return rules.length > 0 ? validate(rules, request, context, reader) : [];
}

async function confirm(rule: Rule | RuleSet, run: Run, found: readonly Finding[]): Promise<Finding[]> {
  const { request, context } = run;
  const reader = context.reader("confirmation");
  if (!("load" in rule)) return (await runRule(rule, { ...run, reader })) ?? [];
  // Only the rules that refused are run again, so that only what decided the denial is read.
  const refusing = new Set(found.filter(isDenial).map((finding) => finding.rule));
  const rules = (await rule.load(request, reader, refusing)).filter(({ id }) => refusing.has(id));
  const confirmed = await validate(rules, request, context, reader);
  // If none still refuses, the cache was behind, and the others may have been judged on old data too.
  if (!confirmed.some(isDenial)) return runSet(rule, { ...run, reader });
  const order = [...new Set(found.map((finding) => finding.rule))];
  return order.flatMap((id) => (refusing.has(id) ? confirmed : found).filter((finding) => finding.rule === id));
}

/**
 * On an update that changes only metadata, a fault that the stored object already has is "ratcheted" to a warning.
 * Otherwise a new rule would make finalizers impossible to remove, and violators impossible to delete.
 */
function runRule(rule: Rule, run: Run): Promise<Finding[]> | undefined {
  const isRatcheting = run.severity === "deny" && mayRatchet(rule, run.request);
  const authorize = rule.asksRbac ? run.context.authorize : undefined;
  const tracked = isRatcheting || authorize ? trackingUser(run.request, authorize) : undefined;
  const faults = rule.check(tracked?.request ?? run.request, run.reader);
  return faults ? ratcheted(rule, run, faults, isRatcheting ? tracked : undefined) : undefined;
}

/** `tracked` is the request that the rule was given, if its faults may be ratcheted. */
async function ratcheted(
  rule: Rule,
  { request, context, severity, reader }: Run,
  faults: ReturnType<Rule["check"]>,
  tracked: TrackedRequest | undefined,
): Promise<Finding[]> {
  const findings = findingsOf(rule, severity, await faults, isStrict(rule, context));
  // A denial that depends on who is asking is about this request, and not about the stored object.
  if (!tracked || tracked.readUser || !request.oldObject || !findings.some(isDenial)) return findings;
  const ofStored = findingsOf(
    rule,
    severity,
    await rule.check({ ...tracked.request, object: request.oldObject }, reader),
  );
  const old = new Set(ofStored.map(identity));
  return findings.map((finding) => (old.has(identity(finding)) ? { ...finding, severity: "warn" } : finding));
}

export function mayRatchet({ ratcheting = true }: Pick<Rule, "ratcheting">, request: AdmissionRequest): boolean {
  return request.specUnchanged && (typeof ratcheting === "function" ? ratcheting(request) : ratcheting);
}

function outcomeOfFailure(
  rule: Rule | RuleSet,
  cause: unknown,
  context: ReviewContext,
  reader = context.reader("verdict"),
): Outcome {
  const severity = modeOf(rule, context) === "deny" ? "deny" : "warn";
  if (cause instanceof Unanswerable) return [asUnchecked(notChecked(rule, severity, cause))];
  // One of a set's rules has failed, and has already been reported.
  if (cause instanceof RuleError) return cause;
  const error = new RuleError(rule, cause);
  const reported = context.reportFailure?.(error, severity, reader);
  if (reported) return [reported];
  return severity === "warn" ? [notChecked(rule, "warn", cause)] : error;
}
