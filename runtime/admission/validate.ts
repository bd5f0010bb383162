import { modeOf, RuleError, type ReviewContext, type RuleReader } from "./context.ts";
import { findingsOf, isDenial, notChecked, Unanswerable, type Finding } from "./finding.ts";
import type { Handler } from "./handler.ts";
import { mayRatchet, ratcheted } from "./ratcheting.ts";
import { trackingUser, type TrackedRequest } from "./requester.ts";
import type { AdmissionRequest, Faults, Rule } from "./rule.ts";

/** A rule's findings, or the failure of a rule that the verdict may depend on. */
type RuleResult = Finding[] | RuleError;

/** Runs the rules side by side, and returns the findings in the order of the rules. Throws if the verdict is unknown. */
export async function validate(
  handler: Handler,
  request: AdmissionRequest,
  context: ReviewContext,
): Promise<Finding[]> {
  const { rules, rulesBySubresource } = handler.plan;
  const runs = (rulesBySubresource.get(request.subresource) ?? rules[request.operation]).flatMap((rule) => {
    const mode = modeOf(rule, context);
    return mode === "off" ? [] : new RuleRun(rule, mode, request, context);
  });
  const running = runs.flatMap((run) => run.start() ?? []);
  if (running.length > 0) {
    const all = Promise.all(running);
    await (context.deadline?.race(all) ?? all).catch((late: unknown) => runs.forEach((run) => run.fail(late)));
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

/** One rule's part in one review. */
class RuleRun {
  readonly rule: Rule;
  /** Absent until the rule has finished or failed. */
  result: RuleResult | undefined;
  readonly #severity: "deny" | "warn";
  readonly #request: AdmissionRequest;
  readonly #context: ReviewContext;
  readonly #reader: RuleReader;
  #mayRatchet = false;
  /** Present when it matters whether the rule looks at who is asking. */
  #tracked: TrackedRequest | undefined;

  constructor(rule: Rule, severity: "deny" | "warn", request: AdmissionRequest, context: ReviewContext) {
    this.rule = rule;
    this.#severity = severity;
    this.#request = request;
    this.#context = context;
    this.#reader = context.reader(severity === "warn" ? "warning" : "verdict");
  }

  /** Never throws or rejects. It gives no promise for the many rules that read nothing and find nothing. */
  start(): Promise<void> | undefined {
    try {
      this.#mayRatchet = this.#severity === "deny" && mayRatchet(this.rule, this.#request);
      const authorize = this.rule.asksRbac ? this.#context.authorize : undefined;
      if (this.#mayRatchet || authorize) this.#tracked = trackingUser(this.#request, authorize);
      const faults = this.rule.check(this.#tracked?.request ?? this.#request, this.#reader);
      const rest = faults instanceof Promise ? faults.then((found) => this.#finish(found)) : this.#finish(faults);
      return rest?.catch((error: unknown) => this.fail(error));
    } catch (error) {
      this.fail(error);
      return undefined;
    }
  }

  /** Does nothing if the rule already has a result. */
  fail(cause: unknown): void {
    if (this.result) return;
    if (cause instanceof Unanswerable) {
      this.result = [notChecked(this.rule, "unchecked", cause)];
      return;
    }
    const error = new RuleError(this.rule, cause);
    const reported = this.#context.reportFailure?.(error, this.#severity, this.#reader);
    if (reported) this.result = [reported];
    else this.result = this.#severity === "warn" ? [notChecked(this.rule, "warn", cause)] : error;
  }

  #finish(faults: Faults): Promise<void> | undefined {
    const findings = findingsOf(this.rule, this.#severity, faults);
    if (findings.some(isDenial)) return this.#confirm(findings).then((final) => void (this.result ??= final));
    this.result ??= findings;
    return undefined;
  }

  /** A denial that used a cache is decided again on live reads. */
  async #confirm(findings: Finding[]): Promise<Finding[]> {
    const first = await this.#ratchet(findings, this.#reader);
    if (!this.#reader.usedCache || !first.some(isDenial)) return first;
    const live = this.#context.reader("confirmation");
    return this.#ratchet(await this.#check(this.#tracked?.request ?? this.#request, live), live);
  }

  async #ratchet(findings: Finding[], reader: RuleReader): Promise<Finding[]> {
    const { oldObject } = this.#request;
    const tracked = this.#mayRatchet ? this.#tracked : undefined;
    if (!tracked || tracked.readUser || !oldObject || !findings.some(isDenial)) return findings;
    return ratcheted(findings, await this.#check({ ...tracked.request, object: oldObject }, reader));
  }

  async #check(request: AdmissionRequest, reader: RuleReader): Promise<Finding[]> {
    return findingsOf(this.rule, "deny", await this.rule.check(request, reader));
  }
}
