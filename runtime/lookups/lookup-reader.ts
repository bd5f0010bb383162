import { roughBytes } from "../base/json.ts";
import type { Store } from "../cache/store.ts";
import { unabridged } from "../cache/unabridged.ts";
import { isAbridged } from "../kube/abridged.ts";
import { hasReason } from "../client/api-error.ts";
import { isOptional, type Kind } from "../kube/kind.ts";
import type { KubeObject, ObjectRef } from "../kube/object.ts";
import { addressOf, matchesQuery, type Query } from "../kube/reader.ts";
import type { Scope } from "../kube/scope.ts";
import { CachedList, maxReadByName, type LiveKind } from "./cached-list.ts";
import type { Purpose, RuleReader } from "../admission/context.ts";
import type { PendingWrites } from "./pending-writes.ts";

/** A cache that is up to date, but for the writes that this replica has admitted since. */
export interface CachedKind<T extends KubeObject> {
  store: Store<T>;
  pending: PendingWrites;
  /** The store has every write made before this time, on the `performance.now()` clock. */
  completeAsOf: number;
}

/** Where the readers of one review get their answers. */
export interface ReaderSources extends Pick<RuleReader, "ticket"> {
  cached<T extends KubeObject>(kind: Kind<T>, wanted: Scope): CachedKind<T> | undefined;
  live<T extends KubeObject>(kind: Kind<T>): LiveKind<T>;
  /** Throws while a cache of the kind is in the middle of a long list. */
  refuseDuringLongList(kind: Kind): void;
  countCached(kind: Kind): void;
}

/** Up to this size, reading an object again costs little more than asking for its version. */
const smallBytes = 8192;

/** Answers one run of one rule from the caches, and decides when a cache's answer has to be checked live. */
export class LookupReader implements RuleReader {
  usedCache = false;
  readonly ticket: RuleReader["ticket"];
  readonly #review: ReaderSources;
  readonly #purpose: Purpose;

  constructor(review: ReaderSources, purpose: Purpose) {
    this.ticket = review.ticket;
    this.#review = review;
    this.#purpose = purpose;
  }

  async get<T extends KubeObject>(kind: Kind<T>, given: ObjectRef): Promise<T | undefined> {
    const ref = addressOf(kind, given);
    const cached = this.#review.cached(kind, ref);
    const found = cached?.store.get(ref);
    if (!found || isAbridged(found)) return this.#review.live(kind).get(ref);
    if (this.#purpose !== "confirmation" && !cached?.pending.has(ref)) return this.#fromCache(kind, found);
    const live = this.#review.live(kind);
    const isLarge = roughBytes(found, smallBytes) > smallBytes;
    return isLarge && (await live.version(ref)) === found.metadata.resourceVersion ? found : live.get(ref);
  }

  list<T extends KubeObject>(kind: Kind<T>, query: Query<T> = {}): Promise<readonly T[]> {
    const listing = this.#list(kind, query);
    if (!kind.maxCachedBytes) return listing;
    return listing.then((found) => unabridged(kind, found, query, (ref) => this.#review.live(kind).get(ref)));
  }

  async #list<T extends KubeObject>(kind: Kind<T>, query: Query<T>): Promise<readonly T[]> {
    const cached = this.#review.cached(kind, query);
    if (!cached) return this.#listLive(kind, query);
    const found = cached.store.list(query);
    const isEnough = this.#purpose !== "confirmation" && !isMiss(query, found) && this.#trusts(cached.pending, query);
    return isEnough ? this.#fromCache(kind, found) : this.#listCorrected(kind, query, cached);
  }

  // In a flood of pending writes, finding those that matter takes a search of them all, and often a list. A warning is
  // not worth that.
  #trusts(pending: PendingWrites, query: Pick<Query<unknown>, "namespace" | "trustsCache">): boolean {
    if (!pending.has()) return true;
    const mayTrust = query.trustsCache ?? this.#purpose === "warning";
    return mayTrust && (pending.size > maxReadByName || pending.isUntracked(query));
  }

  async #listLive<T extends KubeObject>(kind: Kind<T>, query: Query<T>): Promise<readonly T[]> {
    // A warning's search for clashes is not worth a second long list for every review.
    if (this.#purpose === "warning" && query.expect === "none") this.#review.refuseDuringLongList(kind);
    try {
      const all = await this.#review.live(kind).list(query);
      return query.where ? all.filter((object) => matchesQuery(object, query)) : all;
    } catch (error) {
      if (isOptional(kind) && hasReason((error as Error).cause, "KindNotInstalled")) return [];
      throw error;
    }
  }

  async #listCorrected<T extends KubeObject>(
    kind: Kind<T>,
    query: Query<T>,
    { store, pending }: CachedKind<T>,
  ): Promise<readonly T[]> {
    const list = new CachedList(store, query, this.#review.live(kind));
    const isConfirming = this.#purpose === "confirmation";
    const mustCompare = isConfirming && query.expect !== "none";
    // A comparison of everything that the query covers finds the pending writes too.
    if (!mustCompare || query.where?.labels) await list.addPending(pending);
    if (mustCompare || isMiss(query, list.objects)) await list.compare();
    else if (isConfirming) await list.confirmFirst();
    else return this.#fromCache(kind, list.objects);
    return list.objects;
  }

  #fromCache<T>(kind: Kind, answer: T): T {
    this.usedCache = true;
    this.#review.countCached(kind);
    return answer;
  }
}

function isMiss({ expect }: Pick<Query<unknown>, "expect">, found: readonly unknown[]): boolean {
  return expect === "some" && found.length === 0;
}
