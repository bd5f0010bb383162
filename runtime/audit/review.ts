import type { ReviewContext } from "../admission/context.ts";
import { Unanswerable, type Finding } from "../admission/finding.ts";
import type { Handler } from "../admission/handler.ts";
import { requesterUnknown } from "../admission/requester.ts";
import { deepFreeze } from "../base/json.ts";
import { within } from "../base/timing.ts";
import type { Caches } from "../cache/caches.ts";
import { unabridged } from "../cache/unabridged.ts";
import { isAbridged } from "../kube/abridged.ts";
import { sameKind, type Kind } from "../kube/kind.ts";
import type { KubeObject, ObjectRef } from "../kube/object.ts";
import { addressOf, type Query, type Reader } from "../kube/reader.ts";
import type { Lookup } from "./dependents.ts";
import { reviewStored, ruleFailure } from "./stored-object.ts";

export interface AuditSources {
  caches: Pick<Caches, "covering">;
  /** Answers what no cache holds. */
  live: Reader;
  modeOf: ReviewContext["modeOf"];
}

/** The longest that an API server would wait for a webhook. */
const timeoutMs = 30_000;

/**
 * Audits one object, in a cluster that lacks it, as before its creation. `changesAt` is when the first of its waivers
 * ends, or Infinity. Throws if a lookup failed or a rule hung, since the findings are then unknown.
 */
export async function review(
  handlers: readonly Handler[],
  object: KubeObject,
  { caches, live, modeOf }: AuditSources,
  onLookup: (kind: Kind, lookup: Lookup) => void,
): Promise<{ findings: Finding[]; changesAt: number }> {
  const isAudited = ({ name, namespace }: ObjectRef): boolean =>
    name === object.metadata.name && namespace === object.metadata.namespace;
  // A rule may swallow the error of a lookup, but its findings can then not be trusted.
  const failures: unknown[] = [];
  const watched = <T>(read: Promise<T>): Promise<T> =>
    read.then(deepFreeze, (error: unknown) => {
      failures.push(error);
      throw error;
    });
  const reader: Reader = {
    async get(kind, given) {
      const ref = addressOf(kind, given);
      if (sameKind(kind, object) && isAudited(ref)) return undefined;
      onLookup(kind, { ref });
      // A miss needs no confirming: if the cache is behind, the object's arrival causes another audit.
      const cache = caches.covering(kind, ref);
      const cached = cache?.store.get(ref);
      return cache && !(cached && isAbridged(cached)) ? cached : watched(live.get(kind, ref));
    },
    async list(kind, query = {}) {
      onLookup(kind, { query: query as Query<KubeObject> });
      const cache = caches.covering(kind, query);
      const found = cache
        ? await unabridged(kind, cache.store.list(query), query, (ref) => watched(live.get(kind, ref)))
        : await watched(live.list(kind, query));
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
