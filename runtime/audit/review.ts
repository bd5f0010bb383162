import type { ReviewContext } from "../admission/context.ts";
import { Unanswerable, type Finding } from "../admission/finding.ts";
import type { Handler } from "../admission/handler.ts";
import { requesterUnknown } from "../admission/requester.ts";
import { within } from "../base/timing.ts";
import { ApiError } from "../client/api-error.ts";
import { sameKind, type Kind } from "../kube/kind.ts";
import type { KubeObject, ObjectRef } from "../kube/object.ts";
import { addressOf, type Query, type Reader } from "../kube/reader.ts";
import type { Lookup } from "./dependents.ts";
import { reviewStored, ruleFailure } from "./stored-object.ts";

export type AuditSources = { cluster: Reader; modeOf: ReviewContext["modeOf"] };

/** The longest that an API server would wait for a webhook. */
const timeoutMs = 30_000;

/**
 * Audits one object, in a cluster that lacks it, as before its creation. `changesAt` is when the first of its waivers
 * ends, or Infinity. Throws if a lookup failed or a rule hung, since the findings are then unknown.
 */
export async function review(
  handlers: readonly Handler[],
  object: KubeObject,
  { cluster, modeOf }: AuditSources,
  onLookup: (kind: Kind, lookup: Lookup) => void,
): Promise<{ findings: Finding[]; changesAt: number }> {
  const isAudited = ({ name, namespace }: ObjectRef): boolean =>
    name === object.metadata.name && namespace === object.metadata.namespace;
  // A rule may swallow the error of a failed call, but its findings can then not be trusted.
  const failures: unknown[] = [];
  const fail = (error: unknown): never => {
    if (error instanceof ApiError) failures.push(error);
    throw error;
  };
  const reader: Reader = {
    async get(kind, given) {
      const ref = addressOf(kind, given);
      if (sameKind(kind, object) && isAudited(ref)) return undefined;
      onLookup(kind, { ref });
      return cluster.get(kind, ref).catch(fail);
    },
    async list(kind, query = {}) {
      onLookup(kind, { query: query as Query<KubeObject> });
      const found = await cluster.list(kind, query).catch(fail);
      // Rules remember work by the identity of a list, so it is copied only if it must be.
      const at = sameKind(kind, object) ? found.findIndex(({ metadata }) => isAudited(metadata)) : -1;
      return at < 0 ? found : found.toSpliced(at, 1);
    },
  };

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
  if (failures.length > 0) throw failures[0];
  // What could not be checked is not known to be wrong, and the object's owner could do nothing about it.
  return { findings: [...faults, ...changes].filter(({ severity }) => severity !== "unchecked"), changesAt };
}
