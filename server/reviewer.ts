import { jsonPatch } from "../runtime/base/json-patch.ts";
import { keyOf } from "../runtime/kube/object.ts";
import type { Logger } from "../runtime/telemetry/logger.ts";
import type { Metrics } from "../runtime/telemetry/metrics.ts";
import type { Mode, ReviewContext } from "../runtime/admission/context.ts";
import { isDenial, type Finding } from "../runtime/admission/finding.ts";
import type { Handler } from "../runtime/admission/handler.ts";
import type { KeyReservations } from "../runtime/uniqueness/key-reservations.ts";
import { LookupError, ReviewLookups, type Lookups } from "../runtime/lookups/lookups.ts";
import { runPipeline } from "../runtime/admission/pipeline.ts";
import type { Phase } from "../runtime/admission/match.ts";
import { receiptFor } from "../runtime/admission/receipt.ts";
import { replyTo } from "../runtime/admission/reply.ts";
import { isWellTyped, requestFor } from "../runtime/admission/request.ts";
import type { Authorizer } from "../runtime/admission/requester.ts";
import { expectShape, parseReview, type Review } from "../runtime/admission/review.ts";
import type { RuleInfo } from "../runtime/admission/rule.ts";
import { routeOf } from "../runtime/operator/webhook-configurations.ts";
import type { InFlightReview } from "./overload.ts";

export interface ReviewerParts {
  operator: string;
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

  /** Takes a parsed body, and gives the reply's. */
  async answer(handler: Handler, phase: Phase, body: unknown, inFlight: InFlightReview): Promise<string> {
    const { kind } = handler;
    const review = parseReview(body, kind);
    const request = requestFor(review.request.object, review.request);
    // The API server checks types before it asks for validation, so a wrong type means that the caller is not an API
    // server. An object that is already stored with one must stay deletable.
    if (phase === "validate" && request.operation !== "delete" && !request.specUnchanged) {
      expectShape(isWellTyped(kind, request.object), "request.object has a field of the wrong type");
    }
    const context = this.#context(review, inFlight);
    const { object, findings } = await runPipeline([handler], request, context, { only: phase, isMatched: true });
    if (phase === "validate" && !request.dryRun && !findings.some(isDenial))
      this.#parts.lookups.noteAdmitted(kind, request);
    this.#record(review, findings);
    return replyTo(review, phase, findings, {
      patch: phase === "mutate" ? jsonPatch(request.object, object) : [],
      receipt: review.wantsReceipt ? receiptFor(this.#parts.operator, routeOf(phase, handler)) : undefined,
    });
  }

  #context({ uid }: Review, inFlight: InFlightReview): ReviewContext {
    const lookups = new ReviewLookups(this.#parts.lookups, inFlight);
    return {
      reader: (purpose) => lookups.reader(purpose),
      modeOf: this.#parts.modeOf,
      authorize: this.#parts.authorize,
      claim: (kind, keys, request) => this.#parts.keys.reserve(kind, keys, request, lookups),
      ticket: inFlight,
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
