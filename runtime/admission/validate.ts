import type { KubeObject } from "../kube/object.ts";
import { isStrict, modeOf, RuleError, type ReviewContext, type RuleReader } from "./context.ts";
import { asUnchecked, findingsOf, isDenial, notChecked, Unanswerable, type Finding } from "./finding.ts";
import { trackingUser } from "./requester.ts";
import type { AdmissionRequest, Faults, Rule, RuleSet } from "./rule.ts";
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
    for (let index = 0; index < rules.length; index++) {
      if (ticket && isSliceOver()) {
        await takeTurn(ticket);
        if (ticket.signal?.aborted) break;
      }
      const outcome = outcomeOf(rules[index] as Rule | RuleSet, request, context, setReader);
      if (outcome instanceof Promise) running.push(outcome.then((settled) => (outcomes[index] ??= settled)));
      else outcomes[index] = outcome;
    }
    await Promise.all(running);
  }
  await untilDeadline(runAll(), setReader ? undefined : ticket);

  const findings: Finding[] = [];
  let failure: RuleError | undefined;
  for (let index = 0; index < rules.length; index++) {
    const rule = rules[index] as Rule | RuleSet;
    const outcome = (outcomes[index] ??= outcomeOfFailure(rule, ticket?.signal?.reason, context));
    if (outcome instanceof RuleError) {
      failure ??= outcome;
      findings.push(notChecked(rule, "warn", outcome.cause));
    } else for (const finding of outcome) findings.push(finding);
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
    const found = "load" in rule ? runSet(rule, run) : runRule(rule, run);
    return found instanceof Promise ? found.then(confirmed, failed) : confirmed(found);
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
  if (!("load" in rule)) return runRule(rule, { ...run, reader });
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
function runRule(rule: Rule, { request, context, severity, reader }: Run): Finding[] | Promise<Finding[]> {
  const isRatcheting = request.specUnchanged && severity === "deny" && mayRatchet(rule, request);
  const authorize = rule.asksRbac ? context.authorize : undefined;
  const tracked = isRatcheting || authorize ? trackingUser(request, authorize) : undefined;
  const asked = tracked?.request ?? request;
  const faults = rule.check(asked, reader);
  if (!faults) return [];

  async function ratcheted(findings: Finding[], object: KubeObject): Promise<Finding[]> {
    const old = new Set(findingsOf(rule, severity, await rule.check({ ...asked, object }, reader)).map(identity));
    return findings.map((finding) => (old.has(identity(finding)) ? { ...finding, severity: "warn" } : finding));
  }
  function judged(found: Faults): Finding[] | Promise<Finding[]> {
    const findings = findingsOf(rule, severity, found, isStrict(rule, context));
    // A denial that depends on who is asking is about this request, and not about the stored object.
    const stored = isRatcheting && !tracked?.readUser && findings.some(isDenial) && request.oldObject;
    return stored ? ratcheted(findings, stored) : findings;
  }
  return faults instanceof Promise ? faults.then(judged) : judged(faults);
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
