import { giveWay } from "../admission/turns.ts";
import type { AuditedKind } from "../operator/background-audit.ts";
import type { ReviewContext } from "../admission/context.ts";
import type { Cache, Change } from "../cache/cache.ts";
import { hasReason, tolerate } from "../client/api-error.ts";
import type { Client } from "../client/client.ts";
import type { Kind } from "../kube/kind.ts";
import { keyOf, refOf, type KubeObject, type ObjectRef } from "../kube/object.ts";
import { WorkQueue } from "../reconcile/queue.ts";
import { AuditReader, type AuditSources } from "./audit-reader.ts";
import { Dependents, everyObject } from "./dependents.ts";
import { newEntry, renewalTime, type Entry, violationsOf } from "./ledger.ts";
import { noticesFor, subjectOf } from "./notices.ts";
import { type RateLimit } from "./pacing.ts";
import { pageObjects, type Ledger, type Publisher } from "./publisher.ts";
import { review, type AuditResult } from "./review.ts";
import { Schedule, type Author } from "./schedule.ts";

/** What the audits of all kinds share, for one term as leader. */
export interface SharedParts {
  operator: string;
  intervalMs: number;
  client: Client;
  sources: AuditSources;
  modeOf: ReviewContext["modeOf"];
  publisher: Publisher;
  /** Limits the reads of single objects. */
  reads: RateLimit;
  signal: AbortSignal;
  onFailure(kind: Kind, key: string | undefined, error: unknown): void;
}

/** A worker makes its calls one at a time, so it takes this many to reach the rate limit on a slow API server. */
const workers = 16;
const retry = { baseMs: 2000, maxMs: 5 * 60_000 };

/**
 * Audits the objects of one kind. A pass only finds out whose notices are outdated, and queues their keys. A worker
 * then reads and audits each again, so that no findings wait in memory and none are stale when they are written.
 */
export class KindAudit implements Ledger {
  readonly kind: Kind;
  readonly entries = new Map<string, Entry>();
  readonly schedule: Schedule;
  /** False until a pass has listed every object. Until then, the entries would count too few violators. */
  hasListedAll = false;
  readonly #handlers: AuditedKind["handlers"];
  readonly #watch: Pick<Cache, "store" | "current">;
  readonly #parts: SharedParts;
  readonly #queue = new WorkQueue((key) => this.#work(key), workers, retry);
  readonly #changed = new Set<string>();
  /** A pass records lookups afresh, which drops those of deleted objects. Until it ends, `earlier` counts too. */
  #dependents = { latest: new Dependents(), earlier: undefined as Dependents | undefined };

  constructor({ kind, handlers }: AuditedKind, watch: Pick<Cache, "store" | "current">, parts: SharedParts) {
    this.kind = kind;
    this.schedule = new Schedule(parts.intervalMs);
    this.#handlers = handlers;
    this.#watch = watch;
    this.#parts = parts;
  }

  stored(ref: ObjectRef): KubeObject | undefined {
    return this.#watch.store.get(ref);
  }

  /** Takes a change to an object of this kind. */
  noteOwnChange({ old, object }: Change<KubeObject>): void {
    const key = keyOf(((object ?? old) as KubeObject).metadata);
    if (object || this.entries.has(key)) this.#changed.add(key);
    else this.#changed.delete(key);
  }

  /** Takes an object that rules may have looked up, as it was before or after a change. */
  noteReadChange(kind: Kind, object: KubeObject, author: Author): void {
    for (const dependents of [this.#dependents.latest, this.#dependents.earlier]) {
      const readers = dependents?.of(kind, object) ?? [];
      // A cluster-scoped object's rules may look at all tenants' objects, so one such audit can cost as much as a pass.
      const isCostly = author === "tenant" && this.kind.scope === "Cluster";
      if (readers === everyObject || (isCostly && readers.length > 0)) this.schedule.request(author);
      else for (const key of readers) this.#changed.add(key);
    }
  }

  /** Queues the objects that have changed since the last call, and those whose time has come. */
  queueDue(now: number): void {
    for (const [key, entry] of this.entries) {
      if (entry.wakeAt > now) continue;
      entry.wakeAt = Infinity;
      this.#changed.add(key);
    }
    for (const key of this.#changed) this.#queue.add(key);
    this.#changed.clear();
  }

  /** Audits every object. It gives false, and never throws, if some could not be listed or audited. */
  async pass(): Promise<boolean> {
    // After a pass that broke off, only the earlier record knows about the objects that it did not reach.
    if (!this.#dependents.earlier) this.#dependents = { latest: new Dependents(), earlier: this.#dependents.latest };
    const unseen = new Set(this.entries.keys());
    let isComplete = true;
    const fail = (key: string | undefined, error: unknown): void => {
      isComplete = false;
      this.#parts.onFailure(this.kind, key, error);
    };
    try {
      for await (const object of this.#everyObject()) {
        this.#parts.signal.throwIfAborted();
        const key = keyOf(object.metadata);
        unseen.delete(key);
        await this.#compare(key, object).catch((error: unknown) => fail(key, error));
        await giveWay();
      }
      for (const key of unseen) this.#changed.add(key);
      this.#dependents.earlier = undefined;
      this.hasListedAll = true;
    } catch (error) {
      fail(undefined, error);
    }
    return isComplete;
  }

  stop(): Promise<void> {
    return this.#queue.stop();
  }

  // The API server ends a paged list after about five minutes. A new one then skips what the last had reached.
  async *#everyObject(): AsyncGenerator<KubeObject> {
    for (let [resumeAfter, last] = ["", ""]; ; resumeAfter = last) {
      try {
        for await (const { items } of this.#parts.client.pages(this.kind, {}, undefined, { most: pageObjects })) {
          for (const object of items.filter(({ metadata }) => keyOf(metadata) > resumeAfter)) {
            last = keyOf(object.metadata);
            yield object;
          }
        }
        return;
      } catch (error) {
        if (hasReason(error, "KindNotInstalled")) return;
        if (!hasReason(error, "Expired") || last === resumeAfter) throw error;
      }
    }
  }

  async #compare(key: string, object: KubeObject): Promise<void> {
    const { operator, publisher } = this.#parts;
    const subject = subjectOf(object);
    const { findings, changesAt } = await this.#review(key, object);
    if (findings.length === 0 && !this.entries.has(key)) return;
    const entry = this.entries.get(key) ?? newEntry(subject.uid);
    this.entries.set(key, entry);
    entry.violations = violationsOf(findings);
    entry.wakeAt = Math.min(entry.wakeAt, changesAt, renewalTime(entry));
    const outdated = publisher.outdatedSlots(this.kind, entry, noticesFor(operator, subject, findings));
    // A page may be older than a change that a worker has already dealt with.
    const isStale = this.stored(subject)?.metadata.resourceVersion !== object.metadata.resourceVersion;
    if (outdated.length > 0 || findings.length === 0 || isStale) this.#queue.add(key);
  }

  async #work(key: string): Promise<void> {
    try {
      await this.#refresh(key);
      this.#queue.forget(key);
    } catch (error) {
      this.#parts.onFailure(this.kind, key, error);
      this.#queue.retry(key);
    }
  }

  async #refresh(key: string): Promise<void> {
    const { operator, client, reads, publisher } = this.#parts;
    const ref = refOf(key);
    if (!this.entries.has(key) && this.#watch.current && !this.stored(ref)) return;
    await reads.turn();
    const object = await client.get(this.kind, ref).catch(tolerate("KindNotInstalled"));
    const earlier = this.entries.get(key);
    if (earlier && earlier.uid !== object?.metadata.uid) {
      const { apiVersion, kind } = this.kind;
      earlier.violations = [];
      await publisher.publish(this.kind, { apiVersion, kind, ...ref, uid: earlier.uid }, earlier, []);
      this.entries.delete(key);
    }
    if (!object) return;
    const subject = subjectOf(object);
    const { findings, changesAt } = await this.#review(key, object);
    const entry = this.entries.get(key) ?? newEntry(subject.uid);
    this.entries.set(key, entry);
    entry.violations = violationsOf(findings);
    entry.wakeAt = changesAt;
    await publisher.publish(this.kind, subject, entry, noticesFor(operator, subject, findings));
    entry.wakeAt = Math.min(entry.wakeAt, changesAt, renewalTime(entry));
    if (findings.length === 0) this.entries.delete(key);
  }

  #review(key: string, object: KubeObject): Promise<AuditResult> {
    const { sources, modeOf } = this.#parts;
    const reader = new AuditReader(sources, object, (kind, lookup) => this.#dependents.latest.note(key, kind, lookup));
    return review(this.#handlers, object, reader, modeOf);
  }
}
