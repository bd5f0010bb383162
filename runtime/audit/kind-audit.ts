import { giveWay } from "../admission/turns.ts";
import type { Cache, Change } from "../cache/cache.ts";
import { hasReason, tolerate } from "../client/api-error.ts";
import { inBackground, type Client } from "../client/client.ts";
import { resourceName, type Kind } from "../kube/kind.ts";
import { keyOf, refOf, type KubeObject } from "../kube/object.ts";
import { reportKindOf, type AuditedKind } from "../operator/background-audit.ts";
import { WorkQueue } from "../reconcile/queue.ts";
import { Dependents, everyObject } from "./dependents.ts";
import { entryIn, renewalTime, violationsOf, type Entry, type Ledger, type Violation } from "./ledger.ts";
import { noticesFor, subjectOf, type Notice } from "./notices.ts";
import type { Publisher } from "./publisher.ts";
import { review, type AuditSources } from "./review.ts";
import { Schedule, type Author } from "./schedule.ts";

/** What the audits of all kinds share, for one term as leader. */
interface Term {
  operator: string;
  intervalMs: number;
  client: Client;
  sources: AuditSources;
  publisher: Publisher;
  readTurn(): Promise<void>;
  signal: AbortSignal;
  warn(error: unknown, about: object): void;
}

/** A worker makes its calls one at a time, so it takes this many to reach the rate limit on a slow API server. */
const workers = 16;
const retry = { baseMs: 2000, maxMs: 5 * 60_000 };
/** Changes are gathered for this long, so that a burst of writes to one object costs one audit. */
const gatherMs = 1000;

/**
 * Audits the objects of one kind. A pass only finds out whose notices are outdated, and queues their keys. A worker
 * then reads and audits each again, so that no findings wait in memory and none are stale when they are written.
 */
export class KindAudit implements Ledger {
  readonly kind: Kind;
  readonly reportKind: Kind;
  readonly watch: Cache;
  readonly entries = new Map<string, Entry>();
  readonly schedule: Schedule;
  readonly queue = new WorkQueue((key) => this.#work(key), workers, retry);
  readonly #handlers: AuditedKind["handlers"];
  readonly #term: Term;
  #hasListedAll = false;
  /** A pass records lookups afresh, which drops those of deleted objects. Until it ends, `earlier` counts too. */
  #dependents = { latest: new Dependents(), earlier: undefined as Dependents | undefined };

  constructor({ kind, handlers }: AuditedKind, watch: Cache, term: Term) {
    this.kind = kind;
    this.reportKind = reportKindOf(kind);
    this.watch = watch;
    this.schedule = new Schedule(term.intervalMs);
    this.#handlers = handlers;
    this.#term = term;
  }

  /** Gives none until a pass has listed every object, since there would be too few. */
  violations(): Violation[] {
    return this.#hasListedAll ? [...this.entries.values()].flatMap(({ violations }) => violations) : [];
  }

  /** Takes a change to an object of this kind. */
  noteOwnChange({ old, object = old }: Change<KubeObject>): void {
    if (object) this.queue.addAfter(keyOf(object.metadata), gatherMs);
  }

  /** Takes a change to an object that rules may have looked up. */
  noteReadChange(kind: Kind, { old, object }: Change<KubeObject>, author: Author): void {
    // A cluster-scoped object's rules may look at all tenants' objects, so one such audit can cost as much as a pass.
    const isCostly = author === "tenant" && this.kind.scope === "Cluster";
    for (const dependents of Object.values(this.#dependents)) {
      for (const readers of [old, object].map((version) => (version && dependents?.of(kind, version)) ?? [])) {
        if (readers === everyObject || (isCostly && readers.length > 0)) this.schedule.request(author);
        else for (const key of readers) this.queue.addAfter(key, gatherMs);
      }
    }
  }

  /** Audits every object. It gives false, and never throws, if some could not be listed or audited. */
  async pass(): Promise<boolean> {
    // After a pass that broke off, only the earlier record knows about the objects that it did not reach.
    if (!this.#dependents.earlier) this.#dependents = { latest: new Dependents(), earlier: this.#dependents.latest };
    const unseen = new Set(this.entries.keys());
    let isComplete = true;
    const fail = (error: unknown, key?: string): void => {
      isComplete = false;
      this.#term.warn(error, { resource: resourceName(this.kind), key });
    };
    try {
      for await (const object of everyObjectOf(this.#term.client, this.kind)) {
        this.#term.signal.throwIfAborted();
        const key = keyOf(object.metadata);
        unseen.delete(key);
        await this.#compare(key, object).catch((error: unknown) => fail(error, key));
        await giveWay();
      }
      for (const key of unseen) this.queue.add(key);
      this.#dependents.earlier = undefined;
      this.#hasListedAll = true;
    } catch (error) {
      fail(error);
    }
    return isComplete;
  }

  async #compare(key: string, object: KubeObject): Promise<void> {
    const { entry, notices } = await this.#review(key, object);
    if (!entry) return;
    // A page may be older than a change that a worker has already dealt with.
    const isStale = this.watch.store.get(object.metadata)?.metadata.resourceVersion !== object.metadata.resourceVersion;
    const isOutdated = this.#term.publisher.outdatedSlots(this, entry, notices).length > 0;
    if (isOutdated || isStale || notices.length === 0) this.queue.add(key);
    else this.#auditAt(renewalTime(entry), key);
  }

  async #work(key: string): Promise<void> {
    try {
      await this.#refresh(key);
      this.queue.forget(key);
    } catch (error) {
      this.#term.warn(error, { resource: resourceName(this.kind), key });
      this.queue.retry(key);
    }
  }

  async #refresh(key: string): Promise<void> {
    const { client, publisher } = this.#term;
    const ref = refOf(key);
    if (!this.entries.has(key) && this.watch.current && !this.watch.store.get(ref)) return;
    await this.#term.readTurn();
    const object = await client.get(this.kind, ref).catch(tolerate("KindNotInstalled"));
    const earlier = this.entries.get(key);
    if (earlier && earlier.uid !== object?.metadata.uid) {
      earlier.violations = [];
      await publisher.publish(this, ref, earlier, []);
      this.entries.delete(key);
    }
    if (!object) return;
    const { entry, notices } = await this.#review(key, object);
    if (!entry) return;
    await publisher.publish(this, ref, entry, notices);
    if (notices.length === 0) this.entries.delete(key);
    else this.#auditAt(renewalTime(entry), key);
  }

  /** Gives the notices that the object should have. It has an entry only if it has findings, or had some. */
  async #review(key: string, object: KubeObject): Promise<{ entry: Entry | undefined; notices: Notice[] }> {
    const { findings, changesAt } = await review(this.#handlers, object, this.#term.sources, (kind, lookup) =>
      this.#dependents.latest.note(key, kind, lookup),
    );
    this.#auditAt(changesAt, key);
    const subject = subjectOf(object);
    const entry = findings.length > 0 ? entryIn(this, subject) : this.entries.get(key);
    if (entry) entry.violations = violationsOf(findings);
    return { entry, notices: noticesFor(this.#term.operator, subject, findings) };
  }

  #auditAt(time: number, key: string): void {
    if (time < Infinity) this.queue.addAfter(key, Math.max(gatherMs, time - Date.now()));
  }
}

// The API server ends a paged list after about five minutes. A new one then skips what the last had reached.
async function* everyObjectOf(client: Client, kind: Kind): AsyncGenerator<KubeObject> {
  for (let [resumeAfter, last] = ["", ""]; ; resumeAfter = last) {
    try {
      for await (const { items } of client.pages(kind, {}, undefined, inBackground)) {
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
