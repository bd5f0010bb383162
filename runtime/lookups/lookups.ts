import { remembered } from "../base/remembered.ts";
import { deepFreeze } from "../base/json.ts";
import { messageOf } from "../base/text.ts";
import type { Cache } from "../cache/cache.ts";
import type { Caches } from "../cache/caches.ts";
import type { Client } from "../client/client.ts";
import { liveList, liveReader } from "../client/live-reader.ts";
import { VersionLists } from "../client/version-lists.ts";
import { abridgeIfLarge } from "../kube/abridged.ts";
import { resourceName, sameKind, type Kind } from "../kube/kind.ts";
import { keyOf, type KubeObject } from "../kube/object.ts";
import type { Scope } from "../kube/scope.ts";
import { selectorQuery } from "../kube/selector.ts";
import { slim } from "../kube/slim.ts";
import type { Metrics } from "../telemetry/metrics.ts";
import type { LiveKind } from "./cached-list.ts";
import type { Purpose, RuleReader } from "../admission/context.ts";
import { LookupReader, type CachedKind, type ReaderSources } from "./lookup-reader.ts";
import { PendingWrites } from "./pending-writes.ts";
import type { AdmissionRequest } from "../admission/rule.ts";
import { takeTurn, type Ticket } from "../admission/turns.ts";
import { SharedReads } from "./shared-reads.ts";

/** A lookup that failed or ran out of time. It is never a finding, and never means "absent". */
export class LookupError extends Error {
  override readonly name = "LookupError";
}

/** The `source` label of `gatehouse_lookups_total`. */
type LookupSource = "cached" | "live" | "failed";

/** Lists have connections of their own, so that slow ones never hold up single reads and claims. */
export interface LookupClients {
  admission: Client;
  lists: Client;
}

/** What the lookups of all reviews share: the caches, the pending writes and the reads in flight. */
export class Lookups {
  readonly clients: LookupClients;
  readonly shared = new SharedReads();
  readonly versionLists = new VersionLists();
  readonly #caches: Caches;
  readonly #pending = new Map<Cache, PendingWrites>();
  readonly count: (kind: Kind, source: LookupSource) => void;
  readonly #numbers = new WeakMap<Kind, number>();
  #lastNumber = 0;

  constructor(clients: LookupClients, caches: Caches, metrics: Metrics) {
    this.clients = clients;
    this.#caches = caches;
    const total = metrics.counter({
      name: "gatehouse_lookups_total",
      help: "Lookups made by rules: cached, live, or failed.",
      labelNames: ["resource", "source"],
    });
    this.count = (kind, source) => total.inc({ resource: resourceName(kind), source });
  }

  /** Lets rules be answered from this cache. */
  use(cache: Cache): void {
    if (this.#pending.has(cache)) return;
    const { kind } = cache;
    // A write in another version of the kind is converted before the cache sees it.
    const pending = new PendingWrites((object) => (sameKind(object, kind) ? slim(kind, object) : undefined));
    this.#pending.set(cache, pending);
    cache.subscribe((change) => pending.observe(change));
  }

  noteAdmitted(kind: Kind, request: AdmissionRequest): void {
    for (const [{ kind: cached, scope }, pending] of this.#pending) {
      const isInScope = !scope.namespace || scope.namespace === request.object.metadata.namespace;
      if (cached.kind === kind.kind && cached.group === kind.group && isInScope) pending.admit(request);
    }
  }

  /** The cache that can answer for `wanted`, if there is one. */
  cached<T extends KubeObject>(kind: Kind<T>, wanted: Scope): CachedKind<T> | undefined {
    const cache = this.#caches.covering(kind, wanted);
    const pending = cache && this.#pending.get(cache as unknown as Cache);
    return pending && { store: cache.store, pending, completeAsOf: cache.completeAsOf };
  }

  isInLongList(kind: Kind): boolean {
    return [...this.#pending.keys()].some((cache) => cache.isInLongList && sameKind(cache.kind, kind));
  }

  /** Tells apart declarations of one kind, which may trim its objects differently. */
  numberOf(kind: Kind): number {
    return remembered(this.#numbers, kind, () => ++this.#lastNumber);
  }
}

/** The lookups of one review. Its rules share live reads, and one deadline. */
export class ReviewLookups implements ReaderSources {
  readonly ticket: Required<Ticket>;
  readonly #lookups: Lookups;
  readonly #arrived: number;
  #reads: Map<string, Promise<unknown>> | undefined;

  constructor(lookups: Lookups, ticket: Required<Ticket>) {
    this.ticket = ticket;
    this.#lookups = lookups;
    this.#arrived = lookups.shared.now();
  }

  reader(purpose: Purpose): RuleReader {
    return new LookupReader(this, purpose);
  }

  /** Lookups under the same deadline, whose live reads all begin after this call. */
  fromNow(): ReviewLookups {
    return new ReviewLookups(this.#lookups, this.ticket);
  }

  cached<T extends KubeObject>(kind: Kind<T>, wanted: Scope): CachedKind<T> | undefined {
    return this.#lookups.cached(kind, wanted);
  }

  refuseDuringLongList(kind: Kind): void {
    if (!this.#lookups.isInLongList(kind)) return;
    this.#lookups.count(kind, "failed");
    throw new LookupError(`the cache of ${kind.plural} is still filling`);
  }

  countCached(kind: Kind): void {
    this.#lookups.count(kind, "cached");
  }

  live<T extends KubeObject>(kind: Kind<T>): LiveKind<T> {
    const { admission, lists } = this.#lookups.clients;
    return {
      get: (ref) =>
        this.#read(kind, "object", `get ${kind.kind} ${keyOf(ref)}`, (signal) =>
          liveReader(admission.until(signal)).get(kind, ref),
        ),
      version: (ref) =>
        this.#read(kind, "version", `get ${kind.kind} ${keyOf(ref)}`, (signal) =>
          admission.until(signal).getVersion(kind, ref),
        ),
      list: ({ namespace, labels }) =>
        this.#read(kind, "list", listAction(kind, { namespace, labels }), (signal) =>
          liveList(lists.until(signal), kind, { namespace, labels }, (object) => abridgeIfLarge(kind, object)),
        ),
      versions: (scope) =>
        this.#read(kind, "versions", listAction(kind, scope), (signal) =>
          this.#lookups.versionLists.read(listAction(kind, scope), lists.until(signal), kind, scope),
        ),
    };
  }

  /** Waits for a call to the API server until the review's deadline. `what` names it in the error. */
  async inTime<T>(kind: Kind, what: string, call: Promise<T>): Promise<T> {
    try {
      return await new Promise<T>((resolve, reject) => {
        const giveUp = (): void => reject(new Error(`${what}: the API server did not answer in time`));
        if (this.ticket.signal.aborted) giveUp();
        this.ticket.signal.addEventListener("abort", giveUp);
        call.then(resolve, reject);
      });
    } catch (cause) {
      this.#lookups.count(kind, "failed");
      throw new LookupError(`lookup failed: ${messageOf(cause)}`, { cause });
    }
  }

  /** Makes each read once in a review, and shares it with concurrent reviews. */
  #read<T>(
    kind: Kind,
    form: "object" | "version" | "list" | "versions",
    what: string,
    fetch: (signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    const key = `${this.#lookups.numberOf(kind)} ${form} ${what}`;
    const read = async (): Promise<T> => {
      this.#lookups.count(kind, "live");
      const options = { signal: this.ticket.signal, isList: form === "list" || form === "versions" };
      const call = this.#lookups.shared.read(key, this.#arrived, (signal) => fetch(signal).then(deepFreeze), options);
      const answer = await this.inTime(kind, what, call);
      // What the rule does with the answer counts against the user, as the work before it did.
      await takeTurn(this.ticket);
      return answer;
    };
    return remembered((this.#reads ??= new Map()), key, read) as Promise<T>;
  }
}

function listAction(kind: Kind, { namespace, labels }: Scope): string {
  const parts = ["list", resourceName(kind), namespace && `in ${namespace}`, labels && `with ${selectorQuery(labels)}`];
  return parts.filter(Boolean).join(" ");
}
