import { jsonPatch } from "../runtime/base/json-patch.ts";
import { keyOf } from "../runtime/kube/object.ts";
import type { Logger } from "../runtime/telemetry/logger.ts";
import type { Metrics } from "../runtime/telemetry/metrics.ts";
import type { Mode, ReviewContext } from "../runtime/admission/context.ts";
import type { Deadline } from "../runtime/admission/deadline.ts";
import { isDenial, type Finding } from "../runtime/admission/finding.ts";
import type { Handler } from "../runtime/admission/handler.ts";
import type { KeyReservations } from "../runtime/uniqueness/key-reservations.ts";
import { LookupError, ReviewLookups, type Lookups } from "../runtime/lookups/lookups.ts";
import { runPipeline } from "../runtime/admission/pipeline.ts";
import { replyTo } from "../runtime/admission/reply.ts";
import { isWellTyped, requestFor } from "../runtime/admission/request.ts";
import type { Authorizer } from "../runtime/admission/requester.ts";
import { expectShape, parseReview, type Review } from "../runtime/admission/review.ts";
import type { RuleInfo } from "../runtime/admission/rule.ts";

export interface ReviewerParts {
  lookups: Lookups;
  keys: KeyReservations;
  authorize: Authorizer;
  modeOf: (rule: RuleInfo) => Mode;
  log: Logger;
  metrics: Metrics;
}

// The ids of rules that come from stored objects are chosen by users, and a metric must stay bounded.
const maxRuleLabels = 500;

/** Answers the reviews that a live API server sends: the pipeline, with real lookups, claims and records. */
export class Reviewer {
  readonly #parts: ReviewerParts;
  readonly #countFinding: (finding: Finding) => void;

  constructor(parts: ReviewerParts) {
    this.#parts = parts;
    const findings = parts.metrics.counter({
      name: "gatehouse_findings_total",
      help: "Findings returned by the webhooks.",
      labelNames: ["rule", "severity"],
    });
    const labelled = new Set<string>();
    this.#countFinding = ({ rule, severity }) => {
      if (labelled.size < maxRuleLabels) labelled.add(rule);
      findings.inc({ rule: labelled.has(rule) ? rule : "other", severity });
    };
  }

  async mutate(handler: Handler, body: unknown, deadline: Deadline): Promise<string> {
    const review = parseReview(body, handler.kind);
    const context = this.#context(review, this.#lookups(deadline), deadline);
    const { object, findings } = await runPipeline([handler], review.request, context, {
      only: "mutate",
      isMatched: true,
    });
    this.#record(review, findings);
    return replyTo(review, "mutate", findings, jsonPatch(review.request.object, object));
  }

  async validate(handler: Handler, body: unknown, deadline: Deadline): Promise<string> {
    const review = parseReview(body, handler.kind);
    const request = requestFor(review.request.object, review.request);
    // The API server checks types before it calls us, so a wrong type means that the caller is not an API server.
    // An object that is already stored with one must stay deletable.
    if (request.operation !== "delete" && !request.specUnchanged) {
      expectShape(isWellTyped(handler.kind, request.object), "request.object has a field of the wrong type");
    }
    const lookups = this.#lookups(deadline);
    const context = this.#context(review, lookups, deadline);
    const { findings } = await runPipeline([handler], request, context, { only: "validate", isMatched: true });
    if (!request.subresource && !findings.some(isDenial)) {
      const moving = this.#parts.keys.move(handler, request, context, lookups);
      if (moving) findings.push(...(await moving));
    }
    if (!request.dryRun && !findings.some(isDenial)) this.#parts.lookups.noteAdmitted(handler.kind, request);
    this.#record(review, findings);
    return replyTo(review, "validate", findings);
  }

  #lookups({ began, budgetMs }: Deadline): ReviewLookups {
    return new ReviewLookups(this.#parts.lookups, began, budgetMs);
  }

  #context({ uid }: Review, lookups: ReviewLookups, deadline: Deadline): ReviewContext {
    return {
      reader: (purpose) => lookups.reader(purpose),
      modeOf: this.#parts.modeOf,
      authorize: this.#parts.authorize,
      deadline,
      // The review may still reach a verdict, and then this is the only record of why the rule was not checked.
      reportFailure: ({ rule, cause }) => {
        const why = cause instanceof LookupError ? { error: cause.message } : { err: cause };
        this.#parts.log.warn({ uid, rule, ...why }, "a rule failed");
        return undefined;
      },
    };
  }

  #record({ uid, request }: Review, findings: Finding[]): void {
    if (findings.length === 0) return;
    findings.forEach(this.#countFinding);
    const denials = findings.filter(isDenial);
    const { operation, subresource, dryRun, user, object } = request;
    const rules = [...new Set((denials.length > 0 ? denials : findings).map(({ rule }) => rule))];
    const entry = {
      uid,
      user: user.username,
      operation,
      subresource,
      dryRun,
      kind: object.kind,
      object: keyOf(object.metadata),
      rules,
    };
    this.#parts.log.info(entry, denials.length > 0 ? "denied" : "admitted with warnings");
  }
}
