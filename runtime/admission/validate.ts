import { isStrict, modeOf, RuleError, type ReviewContext, type RuleReader } from "./context.ts";
import { findingsOf, isDenial, notChecked, Unanswerable, type Finding } from "./finding.ts";
import type { Handler } from "./handler.ts";
import { mayRatchet, ratcheted } from "./ratcheting.ts";
import { trackingUser, type TrackedRequest } from "./requester.ts";
import type { AdmissionRequest, Faults, Rule, RuleSet } from "./rule.ts";

/** A rule's findings, or the failure of a rule that the verdict may depend on. */
type RuleResult = Finding[] | RuleError;

/** Runs the rules side by side, and returns the findings in the order of the rules. Throws if the verdict is unknown. */
export function validate(handler: Handler, request: AdmissionRequest, context: ReviewContext): Promise<Finding[]> {
  const { rules, rulesBySubresource } = handler.plan;
  return runRules(rulesBySubresource.get(request.subresource) ?? rules[request.operation], request, context);
}

/** `shared` is the reader of the rule set that the rules were loaded from. */
async function runRules(
  rules: readonly (Rule | RuleSet)[],
  request: AdmissionRequest,
  context: ReviewContext,
  shared?: RuleReader,
): Promise<Finding[]> {
  const runs: RuleRun[] = [];
  const running: Promise<void>[] = [];
  for (const rule of rules) {
    const mode = modeOf(rule, context);
    if (mode === "off") continue;
    const run = new RuleRun(rule, mode, request, context, shared);
    runs.push(run);
    const rest = run.start();
    if (rest) running.push(rest);
  }
  if (running.length > 0) {
    const all = Promise.all(running);
    await ((shared ? undefined : context.deadline?.race(all)) ?? all).catch((late: unknown) =>
      runs.forEach((run) => run.fail(late)),
    );
  }
  const findings: Finding[] = [];
  let failure: RuleError | undefined;
  for (const { rule, result = [] } of runs) {
    if (Array.isArray(result)) findings.push(...result);
    else {
      failure ??= result;
      findings.push(notChecked(rule, "warn", result.cause));
    }
  }
  // When another rule refuses the object, the verdict is known without the one that failed.
  if (failure && !findings.some(isDenial)) throw failure;
  return findings;
}

/** The part of one rule, or one rule set, in one review. */
class RuleRun {
  readonly rule: Rule | RuleSet;
  /** Absent until the rule has finished or failed. */
  result: RuleResult | undefined;
  readonly #severity: "deny" | "warn";
  readonly #request: AdmissionRequest;
  readonly #context: ReviewContext;
  readonly #reader: RuleReader;
  /** A rule set confirms its rules' denials, all at once. */
  readonly #isInSet: boolean;
  #mayRatchet = false;
  /** Present when it matters whether the rule looks at who is asking. */
  #tracked: TrackedRequest | undefined;

  constructor(
    rule: Rule | RuleSet,
    severity: "deny" | "warn",
    request: AdmissionRequest,
    context: ReviewContext,
    shared?: RuleReader,
  ) {
    this.rule = rule;
    this.#severity = severity;
    this.#request = request;
    this.#context = context;
    this.#reader = shared ?? context.reader(severity === "warn" ? "warning" : "verdict");
    this.#isInSet = shared !== undefined;
  }

  /** Never throws or rejects. It gives no promise for the many rules that read nothing and find nothing. */
  start(): Promise<void> | undefined {
    try {
      const rest = "load" in this.rule ? this.#runSet(this.rule) : this.#runRule(this.rule);
      return rest?.catch((error: unknown) => this.fail(error));
    } catch (error) {
      this.fail(error);
      return undefined;
    }
  }

  /** Does nothing if the rule already has a result. */
  fail(cause: unknown): void {
    if (this.result) return;
    if (cause instanceof Unanswerable) this.result = [notChecked(this.rule, "unchecked", cause)];
    // One of a set's rules has failed, and has already been reported.
    else if (cause instanceof RuleError) this.result = cause;
    else {
      const error = new RuleError(this.rule, cause);
      const reported = this.#context.reportFailure?.(error, this.#severity, this.#reader);
      if (reported) this.result = [reported];
      else this.result = this.#severity === "warn" ? [notChecked(this.rule, "warn", cause)] : error;
    }
  }

  async #runSet(set: RuleSet): Promise<void> {
    const run = async (reader: RuleReader): Promise<Finding[]> => {
      const rules = await set.load(this.#request, reader);
      return rules.length > 0 ? runRules(rules, this.#request, this.#context, reader) : [];
    };
    const first = await run(this.#reader);
    const final =
      this.#reader.usedCache && first.some(isDenial) ? await run(this.#context.reader("confirmation")) : first;
    this.result ??= final;
  }

  #runRule(rule: Rule): Promise<void> | undefined {
    this.#mayRatchet = this.#severity === "deny" && mayRatchet(rule, this.#request);
    const authorize = rule.asksRbac ? this.#context.authorize : undefined;
    if (this.#mayRatchet || authorize) this.#tracked = trackingUser(this.#request, authorize);
    const faults = rule.check(this.#tracked?.request ?? this.#request, this.#reader);
    return faults instanceof Promise ? faults.then((found) => this.#finish(rule, found)) : this.#finish(rule, faults);
  }

  #finish(rule: Rule, faults: Faults): Promise<void> | undefined {
    const findings = this.#findingsOf(faults);
    if (findings.some(isDenial)) return this.#confirm(rule, findings).then((final) => void (this.result ??= final));
    this.result ??= findings;
    return undefined;
  }

  /** A denial that used a cache is decided again on live reads. */
  async #confirm(rule: Rule, findings: Finding[]): Promise<Finding[]> {
    const first = await this.#ratchet(rule, findings, this.#reader);
    if (this.#isInSet || !this.#reader.usedCache || !first.some(isDenial)) return first;
    const live = this.#context.reader("confirmation");
    return this.#ratchet(rule, this.#findingsOf(await rule.check(this.#tracked?.request ?? this.#request, live)), live);
  }

  async #ratchet(rule: Rule, findings: Finding[], reader: RuleReader): Promise<Finding[]> {
    const { oldObject } = this.#request;
    const tracked = this.#mayRatchet ? this.#tracked : undefined;
    if (!tracked || tracked.readUser || !oldObject || !findings.some(isDenial)) return findings;
    return ratcheted(findings, this.#findingsOf(await rule.check({ ...tracked.request, object: oldObject }, reader)));
  }

  #findingsOf(faults: Faults): Finding[] {
    return faults ? findingsOf(this.rule, this.#severity, faults, isStrict(this.rule, this.#context)) : [];
  }
}
