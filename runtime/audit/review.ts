import type { ReviewContext } from "../admission/context.ts";
import { Unanswerable, type Finding } from "../admission/finding.ts";
import type { Handler } from "../admission/handler.ts";
import { requesterUnknown } from "../admission/requester.ts";
import { reviewStored, ruleFailure } from "./stored-object.ts";
import { within } from "../base/timing.ts";
import type { KubeObject } from "../kube/object.ts";
import type { AuditReader } from "./audit-reader.ts";

/** What the audit of one object found. */
export interface AuditResult {
  findings: Finding[];
  /** When the first of its waivers ends, or Infinity. */
  changesAt: number;
}

/** The longest that an API server would wait for a webhook. */
const timeoutMs = 30_000;

/** Audits one object. It throws if a lookup failed or a rule hung, since the findings are then unknown. */
export async function review(
  handlers: readonly Handler[],
  object: KubeObject,
  reader: AuditReader,
  modeOf: ReviewContext["modeOf"],
): Promise<AuditResult> {
  let changesAt = Infinity;
  const context: ReviewContext = {
    reader: () => reader,
    modeOf,
    authorize: () => Promise.reject(new Unanswerable(requesterUnknown)),
    reportFailure: ruleFailure,
    onWaivedUntil(until) {
      if (until.getTime() < changesAt) changesAt = until.getTime();
    },
  };
  const late = (): Error => new Error(`its rules did not finish within ${timeoutMs} ms`);
  const { faults = [], changes = [] } = (await within(timeoutMs, reviewStored(handlers, object, context), late)) ?? {};
  if (reader.failure) throw reader.failure.cause;
  // What could not be checked is not known to be wrong, and the object's owner could do nothing about it.
  return { findings: [...faults, ...changes].filter(({ severity }) => severity !== "unchecked"), changesAt };
}
