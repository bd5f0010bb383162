import { auditReads, reportKindOf, type AuditedKind } from "../operator/background-audit.ts";
import type { Assembly } from "../operator/operator.ts";
import type { ReviewContext } from "../admission/context.ts";
import { messageOf, printable } from "../base/text.ts";
import { pause } from "../base/timing.ts";
import type { Caches } from "../cache/caches.ts";
import type { Client } from "../client/client.ts";
import { liveReader } from "../client/live-reader.ts";
import { resourceName, type Kind } from "../kube/kind.ts";
import type { Reader } from "../kube/reader.ts";
import type { Logger } from "../telemetry/logger.ts";
import type { MetricsRegistry } from "../telemetry/metrics.ts";
import { auditMetrics, type AuditMetrics } from "./audit-metrics.ts";
import { followReads, watchOf } from "./changes.ts";
import { KindAudit, type SharedParts } from "./kind-audit.ts";
import type { Violation } from "./ledger.ts";
import { RateLimit } from "./pacing.ts";
import { Publisher } from "./publisher.ts";

export interface BackgroundAuditParts {
  assembly: Assembly;
  audited: readonly AuditedKind[];
  intervalMs: number;
  client: Client;
  caches: Caches;
  /** The live settings. `current` is another object after each change. */
  settings: { readonly current: object; modeOf: ReviewContext["modeOf"] };
  log: Logger;
  metrics: MetricsRegistry;
}

/** Changes are gathered for this long, so that a burst of writes to one object costs one audit. */
const tickMs = 1000;
const readsPerSecond = 200;
const retryMs = 10_000;
const warnEveryMs = 60_000;

/** Gives the function that audits what is stored until its signal aborts. A replica calls it for each term as leader. */
export function backgroundAudit(parts: BackgroundAuditParts): (until: AbortSignal) => Promise<void> {
  let term: Term | undefined;
  const metrics = auditMetrics(parts.metrics, () => term?.violators() ?? []);
  return (until) => (term = new Term(parts, metrics, until)).run();
}

/** One term as leader. It begins by reading what is already published, so that a change of leader rewrites nothing. */
class Term {
  readonly #parts: BackgroundAuditParts;
  readonly #metrics: AuditMetrics;
  readonly #until: AbortSignal;
  readonly #publisher: Publisher;
  readonly #audits: KindAudit[] = [];
  /** When each kind of Report is next to be listed. */
  readonly #reportsDueAt = new Map<Kind, number>();
  #warnedAt = -Infinity;

  constructor(parts: BackgroundAuditParts, metrics: AuditMetrics, until: AbortSignal) {
    this.#parts = parts;
    this.#metrics = metrics;
    this.#until = until;
    this.#publisher = new Publisher(parts.assembly.name, parts.client.until(until), (kind) => metrics.countWrite(kind));
  }

  violators(): Violation[] {
    const counted = this.#until.aborted ? [] : this.#audits.filter(({ hasListedAll }) => hasListedAll);
    return counted.flatMap(({ entries }) => [...entries.values()]).flatMap(({ violations }) => violations);
  }

  async run(): Promise<void> {
    const { assembly, audited, caches } = this.#parts;
    const declared = [...new Set(auditReads(audited).map((source) => caches.open(source)))];
    const shared = this.#sharedParts(declared);
    const watched = audited.map((one) => {
      const watch = watchOf(one.kind, declared, caches);
      return { watch, audit: new KindAudit(one, watch, shared) };
    });
    this.#audits.push(...watched.map(({ audit }) => audit));
    await Promise.all([...declared, ...watched.map(({ watch }) => watch)].map(({ settled }) => settled));
    while (!this.#until.aborted && !(await this.#attempt(() => this.#publisher.readEvents(this.#audits)))) {
      await pause(retryMs, this.#until);
    }
    await this.#readDueReports();
    const subscriptions = [
      ...watched.map(({ watch, audit }) => watch.subscribe((change) => audit.noteOwnChange(change))),
      ...declared.map((cache) => followReads(cache, this.#audits, assembly.namespace)),
    ];
    await Promise.all([this.#runPasses(), this.#followChanges()]);
    for (const unsubscribe of subscriptions) unsubscribe();
    await Promise.all(this.#audits.splice(0).map((audit) => audit.stop()));
  }

  #sharedParts(declared: SharedParts["sources"]["declared"]): SharedParts {
    const { assembly, intervalMs, caches, settings } = this.#parts;
    const client = this.#parts.client.until(this.#until);
    const [reads, unlimited] = [new RateLimit(readsPerSecond), liveReader(client)];
    const live: Reader = {
      get: (kind, ref) => reads.turn().then(() => unlimited.get(kind, ref)),
      list: (kind, query) => reads.turn().then(() => unlimited.list(kind, query)),
    };
    return {
      operator: assembly.name,
      intervalMs,
      client,
      sources: { caches, declared, live },
      modeOf: settings.modeOf,
      publisher: this.#publisher,
      reads,
      signal: this.#until,
      onFailure: (kind, key, error) => this.#warn(error, { resource: resourceName(kind), key }),
    };
  }

  async #followChanges(): Promise<void> {
    const { settings } = this.#parts;
    for (let applied = settings.current; !this.#until.aborted; await pause(tickMs, this.#until)) {
      if (applied !== settings.current) for (const { schedule } of this.#audits) schedule.request("platform");
      applied = settings.current;
      for (const audit of this.#audits) audit.queueDue(Date.now());
    }
  }

  // Passes run one at a time, so that only one page of objects is in memory.
  async #runPasses(): Promise<void> {
    for (; !this.#until.aborted; await pause(tickMs, this.#until)) {
      await this.#readDueReports();
      for (const audit of this.#audits) {
        const began = performance.now();
        if (!audit.schedule.isDue(began)) continue;
        const end = audit.schedule.begin(began);
        const isComplete = await audit.pass();
        if (this.#until.aborted) return;
        end(performance.now(), isComplete);
        this.#metrics.countPass(audit.kind, isComplete);
        const ms = Math.round(performance.now() - began);
        this.#parts.log.debug({ resource: resourceName(audit.kind), isComplete, ms }, "audit pass ended");
      }
    }
  }

  /** Lists the Reports once an interval, and more often while that fails or their CRD is missing. */
  async #readDueReports(): Promise<void> {
    const { missingKinds } = this.#publisher;
    for (const reportKind of new Set(this.#audits.map(({ kind }) => reportKindOf(kind)))) {
      if (performance.now() < (this.#reportsDueAt.get(reportKind) ?? 0)) continue;
      const wasMissing = missingKinds.has(reportKind);
      const isRead = await this.#attempt(() => this.#publisher.readReports(reportKind, this.#audits));
      const isInstalled = isRead && !missingKinds.has(reportKind);
      const { intervalMs } = this.#parts;
      this.#reportsDueAt.set(reportKind, performance.now() + Math.min(intervalMs, isInstalled ? Infinity : retryMs));
      if (wasMissing && isInstalled) for (const { schedule } of this.#audits) schedule.request("platform");
    }
  }

  async #attempt(work: () => Promise<void>): Promise<boolean> {
    try {
      await work();
      return true;
    } catch (error) {
      this.#warn(error, {});
      return false;
    }
  }

  // One cause often fails thousands of objects, so only one failure a minute is a warning.
  #warn(error: unknown, about: object): void {
    if (this.#until.aborted) return;
    const isDue = performance.now() - this.#warnedAt >= warnEveryMs;
    if (isDue) this.#warnedAt = performance.now();
    const entry = { ...about, error: printable(messageOf(error), 1000) };
    this.#parts.log[isDue ? "warn" : "debug"](entry, "the background audit failed, and will try again");
  }
}
