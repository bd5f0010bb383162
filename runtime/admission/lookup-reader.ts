import type { Store } from "../cache/store.ts";
import { hasReason } from "../client/api-error.ts";
import { isOptional, type Kind } from "../kube/kind.ts";
import type { KubeObject, ObjectRef } from "../kube/object.ts";
import { addressOf, matchesQuery, type Query } from "../kube/reader.ts";
import type { Scope } from "../kube/scope.ts";
import { CachedList, maxReadByName, type LiveKind } from "./cached-list.ts";
import type { Purpose, RuleReader } from "./context.ts";
import type { PendingWrites } from "./pending-writes.ts";

/** A cache that is up to date, but for the writes that this replica has admitted since. */
export interface CachedKind<T extends KubeObject> {
  store: Store<T>;
  pending: PendingWrites;
  /** The store has every write made before this time, on the `performance.now()` clock. */
  completeAsOf: number;
}

/** Where the readers of one review get their answers. */
export interface ReaderSources {
  cached<T extends KubeObject>(kind: Kind<T>, wanted: Scope): CachedKind<T> | undefined;
  live<T extends KubeObject>(kind: Kind<T>, purpose: Purpose): LiveKind<T>;
  countCached(kind: Kind): void;
}

/** Answers one run of one rule from the caches, and decides when a cache's answer has to be checked live. */
export class LookupReader implements RuleReader {
  usedCache = false;
  readonly #review: ReaderSources;
  readonly #purpose: Purpose;

  constructor(review: ReaderSources, purpose: Purpose) {
    this.#review = review;
    this.#purpose = purpose;
  }

  async get<T extends KubeObject>(kind: Kind<T>, given: ObjectRef): Promise<T | undefined> {
    const ref = addressOf(kind, given);
    const cached = this.#purpose === "confirmation" ? undefined : this.#review.cached(kind, ref);
    const found = cached && !cached.pending.has(ref) ? cached.store.get(ref) : undefined;
    return found ? this.#fromCache(kind, found) : this.#review.live(kind, this.#purpose).get(ref);
  }

  async list<T extends KubeObject>(kind: Kind<T>, query: Query<T> = {}): Promise<readonly T[]> {
    const cached = this.#review.cached(kind, query);
    if (!cached) {
      const all = await this.#review
        .live(kind, this.#purpose)
        .list(query)
        .catch((error: Error) => {
          if (isOptional(kind) && hasReason(error.cause, "KindNotInstalled")) return [];
          throw error;
        });
      return query.where ? all.filter((object) => matchesQuery(object, query)) : all;
    }
    const found = cached.store.list(query);
    const isConfirming = this.#purpose === "confirmation";
    const isMiss = (objects: readonly T[]): boolean => query.expect === "some" && objects.length === 0;
    // In a flood of pending writes, finding those that matter takes a search of them all, and often a list. A warning is
    // not worth that.
    const { pending } = cached;
    const trustsCache =
      !pending.has() || (this.#purpose === "warning" && (pending.size > maxReadByName || pending.isUntracked(query)));
    if (!isConfirming && !isMiss(found) && trustsCache) return this.#fromCache(kind, found);

    const list = new CachedList(cached.store, query, this.#review.live(kind, this.#purpose));
    const mustCompare = isConfirming && query.expect !== "none";
    // A comparison of everything that the query covers finds the pending writes too.
    if (!mustCompare || query.where?.labels) await list.addPending(cached.pending);
    if (mustCompare || isMiss(list.objects)) await list.compare();
    else if (isConfirming) await list.confirmFirst();
    else this.#fromCache(kind, found);
    return list.objects;
  }

  #fromCache<T>(kind: Kind, answer: T): T {
    this.usedCache = true;
    this.#review.countCached(kind);
    return answer;
  }
}
