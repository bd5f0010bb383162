import { deepFreeze } from "../base/json.ts";
import { messageOf } from "../base/text.ts";
import { within } from "../base/timing.ts";
import type { Cache } from "../cache/cache.ts";
import type { Caches } from "../cache/caches.ts";
import { resourceName, type Kind } from "../kube/kind.ts";
import { keyOf, type KubeObject, type ObjectRef } from "../kube/object.ts";
import { matchesQuery, type Query, type Reader } from "../kube/reader.ts";
import type { Scope } from "../kube/scope.ts";
import { selectorQuery } from "../kube/selector.ts";
import type { MetricsRegistry } from "../telemetry/metrics.ts";
import { PendingWrites } from "./pending-writes.ts";
import type { AdmissionRequest } from "./rule.ts";
import { SharedReads } from "./shared-reads.ts";
import type { Purpose, RuleReader } from "./validate.ts";

/** A lookup that failed or ran out of time. It is never a finding, and never means "absent". */
export class LookupError extends Error {
  override readonly name = "LookupError";
}

type Outcome = "cached" | "live" | "failed";

const warningBudgetMs = 2000;
/** As many as a message names. */
const confirmedByName = 5;

/** Answers rules from the caches, except where a cache may be behind. */
export class Lookups {
  readonly live: Reader;
  readonly shared = new SharedReads();
  readonly #caches: Caches;
  readonly #pending = new Map<Cache, PendingWrites>();
  readonly #counts = new Map<Kind, Record<Outcome, number>>();
  readonly #numbers = new WeakMap<Kind, number>();
  #lastNumber = 0;

  constructor(live: Reader, caches: Caches, metrics: MetricsRegistry) {
    this.live = live;
    this.#caches = caches;
    const total = metrics.counter({
      name: "gatehouse_lookups_total",
      help: "Lookups made by rules: cached, live, or failed.",
      labelNames: ["resource", "source"],
    });
    metrics.onScrape(() => {
      for (const [kind, counts] of this.#counts) {
        for (const [source, count] of Object.entries(counts))
          total.inc({ resource: resourceName(kind), source }, count);
      }
      this.#counts.clear();
    });
  }

  /** Lets rules be answered from this cache. */
  use(cache: Cache): void {
    if (this.#pending.has(cache)) return;
    const pending = new PendingWrites();
    this.#pending.set(cache, pending);
    cache.subscribe((change) => pending.observe(change));
  }

  noteAdmitted(kind: Kind, request: AdmissionRequest): void {
    for (const [{ kind: cached, scope }, pending] of this.#pending) {
      if (cached.kind !== kind.kind || cached.group !== kind.group) continue;
      if (!scope.namespace || scope.namespace === request.object.metadata.namespace) pending.admit(request);
    }
  }

  /** A cache that can answer for `wanted` and has shown every write admitted here. */
  trustedCache<T extends KubeObject>(kind: Kind<T>, wanted: Scope): Cache<T> | undefined {
    const cache = this.#caches.covering(kind, wanted);
    const pending = cache && this.#pending.get(cache as unknown as Cache);
    return pending && !pending.has(wanted.name === undefined ? undefined : (wanted as ObjectRef)) ? cache : undefined;
  }

  /** Tells apart declarations of one kind, which may trim its objects differently. */
  numberOf(kind: Kind): number {
    if (!this.#numbers.has(kind)) this.#numbers.set(kind, ++this.#lastNumber);
    return this.#numbers.get(kind) as number;
  }

  count(kind: Kind, outcome: Outcome): void {
    let counts = this.#counts.get(kind);
    if (!counts) this.#counts.set(kind, (counts = { cached: 0, live: 0, failed: 0 }));
    counts[outcome]++;
  }
}

/** The lookups of one review. Its rules share live reads, and one deadline. */
export class ReviewLookups {
  readonly lookups: Lookups;
  readonly #arrived: number;
  readonly #began: number;
  readonly #budgetMs: number;
  #reads: Map<string, Promise<unknown>> | undefined;

  constructor(lookups: Lookups, began: number, budgetMs: number) {
    this.lookups = lookups;
    this.#arrived = lookups.shared.now();
    this.#began = began;
    this.#budgetMs = budgetMs;
  }

  reader(purpose: Purpose): RuleReader {
    return new LookupReader(this, purpose);
  }

  /** `what` names the read in errors, and decides who may share it. */
  readLive<T>(kind: Kind, what: string, purpose: Purpose, fetch: (live: Reader) => Promise<T>): Promise<T> {
    const key = `${this.lookups.numberOf(kind)} ${what}`;
    let read = (this.#reads ??= new Map()).get(key) as Promise<T> | undefined;
    if (!read) {
      read = this.lookups.shared.read(key, this.#arrived, async () => deepFreeze(await fetch(this.lookups.live)));
      this.#reads.set(key, read);
      this.lookups.count(kind, "live");
    }
    return this.inTime(kind, what, purpose, read);
  }

  async inTime<T>(kind: Kind, what: string, purpose: Purpose, work: Promise<T>): Promise<T> {
    const budgetMs = purpose === "warning" ? Math.min(warningBudgetMs, this.#budgetMs / 2) : this.#budgetMs;
    const late = (): Error => new Error(`${what}: the API server did not answer within ${Math.round(budgetMs)} ms`);
    try {
      return await within(Math.max(0, this.#began + budgetMs - performance.now()), work, late);
    } catch (cause) {
      this.lookups.count(kind, "failed");
      throw new LookupError(`lookup failed: ${messageOf(cause)}`, { cause });
    }
  }
}

class LookupReader implements RuleReader {
  usedCache = false;
  readonly #review: ReviewLookups;
  readonly #purpose: Purpose;

  constructor(review: ReviewLookups, purpose: Purpose) {
    this.#review = review;
    this.#purpose = purpose;
  }

  get<T extends KubeObject>(kind: Kind<T>, { name, namespace }: ObjectRef): Promise<T | undefined> {
    const ref = { name, namespace: kind.scope === "Namespaced" ? namespace : undefined };
    const cache = this.#purpose === "confirmation" ? undefined : this.#review.lookups.trustedCache(kind, ref);
    const found = cache?.store.get(ref);
    if (found) return this.#cached(kind, found);
    return this.#review.readLive(kind, `get ${kind.kind} ${keyOf(ref)}`, this.#purpose, (live) => live.get(kind, ref));
  }

  list<T extends KubeObject>(kind: Kind<T>, query?: Query<T>): Promise<readonly T[]> {
    const found = this.#review.lookups.trustedCache(kind, query ?? {})?.store.list(query);
    if (!found || (query?.expect === "some" && found.length === 0)) return this.#listLive(kind, query);
    if (this.#purpose !== "confirmation") return this.#cached(kind, found);
    return query?.expect === "none" ? this.#confirmFound(kind, query, found) : this.#listLive(kind, query);
  }

  #cached<T>(kind: Kind, answer: T): Promise<T> {
    this.usedCache = true;
    this.#review.lookups.count(kind, "cached");
    return Promise.resolve(answer);
  }

  async #listLive<T extends KubeObject>(kind: Kind<T>, query: Query<T> = {}): Promise<readonly T[]> {
    const { namespace, labels } = query;
    const what = [
      "list",
      resourceName(kind),
      namespace && `in ${namespace}`,
      labels && `with ${selectorQuery(labels)}`,
    ];
    const fetch = (live: Reader): Promise<readonly T[]> => live.list(kind, { namespace, labels });
    const all = await this.#review.readLive(kind, what.filter(Boolean).join(" "), this.#purpose, fetch);
    return query.where ? all.filter((object) => matchesQuery(object, query)) : all;
  }

  // Such a denial rests on the objects it names. If they are still as cached, the rest of the kind cannot change it.
  async #confirmFound<T extends KubeObject>(
    kind: Kind<T>,
    query: Query<T>,
    found: readonly T[],
  ): Promise<readonly T[]> {
    const named = found.slice(0, confirmedByName);
    const stored = await Promise.all(named.map(({ metadata }) => this.get(kind, metadata)));
    if (!stored.every((object) => object && matchesQuery(object, query))) return this.#listLive(kind, query);
    return [...(stored as T[]), ...found.slice(confirmedByName)];
  }
}
