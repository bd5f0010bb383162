import { isStrict, modeOf, RuleError, type ReviewContext, type RuleReader } from "./context.ts";
import { findingsOf, isDenial, notChecked, Unanswerable, type Finding } from "./finding.ts";
import type { Handler } from "./handler.ts";
import { mayRatchet, ratcheted } from "./ratcheting.ts";
import { trackingUser, type TrackedRequest } from "./requester.ts";
import type { AdmissionRequest, Faults, Rule, RuleSet } from "./rule.ts";

// This is the hottest code of a review. Most rules read nothing and find nothing, and those cost no promise.

/** A rule's findings, or the failure of a rule that the verdict may depend on. */
type RuleResult = readonly Finding[] | RuleError;

/** What the rules that run side by side have in common. */
interface Round {
  request: AdmissionRequest;
  context: ReviewContext;
  /** The reader of the rule set that the rules were loaded from. The set confirms their denials, all at once. */
  setReader: RuleReader | undefined;
  /** How many rules have no result yet. */
  unfinished: number;
  onFinished: (() => void) | undefined;
}

/** The part of one rule, or one rule set, in one review. */
interface Run {
  round: Round;
  rule: Rule | RuleSet;
  severity: "deny" | "warn";
  reader: RuleReader;
  mayRatchet: boolean;
  /** Present when it matters whether the rule looks at who is asking. */
  tracked: TrackedRequest | undefined;
  /** Absent until the rule has finished or failed. */
  result: RuleResult | undefined;
}

const nothingFound: readonly Finding[] = [];

/** Runs the rules side by side, and returns the findings in the order of the rules. Throws if the verdict is unknown. */
export function validate(handler: Handler, request: AdmissionRequest, context: ReviewContext): Promise<Finding[]> {
  const { rules, rulesBySubresource } = handler.plan;
  return runRules(rulesBySubresource.get(request.subresource) ?? rules[request.operation], request, context);
}

async function runRules(
  rules: readonly (Rule | RuleSet)[],
  request: AdmissionRequest,
  context: ReviewContext,
  setReader?: RuleReader,
): Promise<Finding[]> {
  const round: Round = { request, context, setReader, unfinished: 0, onFinished: undefined };
  const runs = startAll(rules, round);
  if (round.unfinished > 0) {
    await new Promise<void>((resolve) => {
      round.onFinished = resolve;
      if (!setReader) context.deadline?.onExpiry((late) => runs.forEach((run) => fail(run, late)));
    });
  }
  return findingsIn(runs);
}

/** Gives the runs that have found something, or have not finished. */
function startAll(rules: readonly (Rule | RuleSet)[], round: Round): Run[] {
  const { context, setReader } = round;
  const runs: Run[] = [];
  for (const rule of rules) {
    const severity = modeOf(rule, context);
    if (severity === "off") continue;
    const reader = setReader ?? context.reader(severity === "warn" ? "warning" : "verdict");
    const run: Run = { round, rule, severity, reader, mayRatchet: false, tracked: undefined, result: undefined };
    round.unfinished++;
    try {
      if ("load" in rule) endWith(run, runSet(run, rule));
      else startRule(run, rule);
    } catch (error) {
      fail(run, error);
    }
    if (run.result !== nothingFound) runs.push(run);
  }
  return runs;
}

function findingsIn(runs: readonly Run[]): Finding[] {
  const findings: Finding[] = [];
  let failure: RuleError | undefined;
  for (const { rule, result = nothingFound } of runs) {
    if (result === nothingFound) continue;
    if (result instanceof RuleError) {
      failure ??= result;
      findings.push(notChecked(rule, "warn", result.cause));
    } else findings.push(...result);
  }
  // When another rule refuses the object, the verdict is known without the one that failed.
  if (failure && !findings.some(isDenial)) throw failure;
  return findings;
}

async function runSet({ round: { request, context }, reader }: Run, set: RuleSet): Promise<readonly Finding[]> {
  const rules = await set.load(request, reader);
  if (rules.length === 0) return nothingFound;
  const findings = await runRules(rules, request, context, reader);
  if (!reader.usedCache || !findings.some(isDenial)) return findings;
  const live = context.reader("confirmation");
  return runRules(await set.load(request, live), request, context, live);
}

function startRule(run: Run, rule: Rule): void {
  const { request, context } = run.round;
  run.mayRatchet = run.severity === "deny" && mayRatchet(rule, request);
  const authorize = rule.asksRbac ? context.authorize : undefined;
  if (run.mayRatchet || authorize) run.tracked = trackingUser(request, authorize);
  const faults = rule.check(run.tracked?.request ?? request, run.reader);
  if (!faults) end(run, nothingFound);
  else if (faults instanceof Promise) judgeLater(run, rule, faults);
  else judge(run, rule, faults);
}

function judgeLater(run: Run, rule: Rule, faults: Promise<Faults>): void {
  faults.then(
    (found) => judge(run, rule, found),
    (error: unknown) => fail(run, error),
  );
}

function judge(run: Run, rule: Rule, faults: Faults): void {
  try {
    const findings = findingsFor(run, faults);
    if (findings.some(isDenial)) endWith(run, confirm(run, rule, findings));
    else end(run, findings);
  } catch (error) {
    fail(run, error);
  }
}

/** A denial that used a cache is decided again on live reads. */
async function confirm(run: Run, rule: Rule, findings: readonly Finding[]): Promise<readonly Finding[]> {
  const { request, context, setReader } = run.round;
  const first = await ratchet(run, rule, findings, run.reader);
  if (setReader || !run.reader.usedCache || !first.some(isDenial)) return first;
  const live = context.reader("confirmation");
  return ratchet(run, rule, findingsFor(run, await rule.check(run.tracked?.request ?? request, live)), live);
}

async function ratchet(
  run: Run,
  rule: Rule,
  findings: readonly Finding[],
  reader: RuleReader,
): Promise<readonly Finding[]> {
  const { oldObject } = run.round.request;
  const tracked = run.mayRatchet ? run.tracked : undefined;
  if (!tracked || tracked.readUser || !oldObject || !findings.some(isDenial)) return findings;
  return ratcheted(findings, findingsFor(run, await rule.check({ ...tracked.request, object: oldObject }, reader)));
}

function findingsFor({ round, rule, severity }: Run, faults: Faults): readonly Finding[] {
  if (!faults || (Array.isArray(faults) && faults.length === 0)) return nothingFound;
  return findingsOf(rule, severity, faults, isStrict(rule, round.context));
}

/** Does nothing if the rule already has a result, as it does once the deadline has passed. */
function end(run: Run, result: RuleResult): void {
  if (run.result) return;
  run.result = result;
  if (--run.round.unfinished === 0) run.round.onFinished?.();
}

function endWith(run: Run, findings: Promise<readonly Finding[]>): void {
  findings.then(
    (found) => end(run, found),
    (error: unknown) => fail(run, error),
  );
}

function fail(run: Run, cause: unknown): void {
  if (!run.result) end(run, resultOfFailure(run, cause));
}

function resultOfFailure({ round, rule, severity, reader }: Run, cause: unknown): RuleResult {
  if (cause instanceof Unanswerable) return [notChecked(rule, "unchecked", cause)];
  // One of a set's rules has failed, and has already been reported.
  if (cause instanceof RuleError) return cause;
  const error = new RuleError(rule, cause);
  const reported = round.context.reportFailure?.(error, severity, reader);
  if (reported) return [reported];
  return severity === "warn" ? [notChecked(rule, "warn", cause)] : error;
}
