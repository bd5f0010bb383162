import type { ReviewContext } from "../admission/context.ts";
import { deepFreeze } from "../base/json.ts";
import { messageOf, printable } from "../base/text.ts";
import { pause, rateLimit } from "../base/timing.ts";
import type { Cache } from "../cache/cache.ts";
import type { Caches } from "../cache/caches.ts";
import { cachedReader } from "../cache/cluster.ts";
import { ApiError } from "../client/api-error.ts";
import type { Client } from "../client/client.ts";
import { liveReader } from "../client/live-reader.ts";
import { resourceName, sameKind, type Kind } from "../kube/kind.ts";
import { namesOnly } from "../kube/object.ts";
import type { Reader } from "../kube/reader.ts";
import { auditReads, type AuditedKind } from "../operator/background-audit.ts";
import type { Assembly } from "../operator/operator.ts";
import type { Logger } from "../telemetry/logger.ts";
import type { MetricsRegistry } from "../telemetry/metrics.ts";
import { auditMetrics } from "./audit-metrics.ts";
import { KindAudit } from "./kind-audit.ts";
import { publisherOf } from "./publisher.ts";
import { authorOf } from "./schedule.ts";

interface BackgroundAuditParts {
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

const tickMs = 1000;
const readsPerSecond = 200;
const retryMs = 10_000;
const warnEveryMs = 60_000;

/**
 * Gives the function that audits what is stored until its signal aborts. A replica calls it for each term as leader. It
 * begins by reading what is already published, so that a change of leader rewrites nothing.
 */
export function backgroundAudit(parts: BackgroundAuditParts): (until: AbortSignal) => Promise<void> {
  const { assembly, audited, intervalMs, caches, settings, log } = parts;
  let leading: KindAudit[] = [];
  const { passes, writes } = auditMetrics(parts.metrics, () => leading.flatMap((audit) => audit.violations()));
  const countWrite = (kind: Kind): void => writes.inc({ resource: resourceName(kind) });
  let warnedAt = -Infinity;

  return async (signal) => {
    // One cause often fails thousands of objects, so only one failure a minute is a warning.
    function warn(error: unknown, about: object = {}): void {
      if (signal.aborted) return;
      const isDue = performance.now() - warnedAt >= warnEveryMs;
      if (isDue) warnedAt = performance.now();
      const entry = { ...about, error: printable(messageOf(error), 1000) };
      log[isDue ? "warn" : "debug"](entry, "the background audit failed, and will try again");
    }

    const [client, readTurn] = [parts.client.until(signal), rateLimit(readsPerSecond)];
    const declared = [...new Set(auditReads(audited).map((source) => caches.open(source)))];
    // A miss needs no confirming: if the cache is behind, the object's arrival causes another audit.
    const cluster = cachedReader(limitedReader(client, declared, readTurn), caches);
    const sources = { cluster, modeOf: settings.modeOf };
    const publisher = publisherOf(assembly.name, client, countWrite);
    const term = { operator: assembly.name, intervalMs, client, sources, publisher, readTurn, signal, warn };
    const audits = audited.map((one) => new KindAudit(one, watchOf(one.kind, declared, caches), term));
    leading = audits;
    await Promise.all([...declared, ...audits.map(({ watch }) => watch)].map(({ settled }) => settled));
    while (!signal.aborted && !(await publisher.readEvents(audits).then(() => true, warn)))
      await pause(retryMs, signal);

    // Reports are listed once an interval, and more often while that fails or their CRD is missing.
    const reportsDueAt = new Map(audits.map(({ reportKind }) => [reportKind, 0]));
    async function readDueReports(): Promise<void> {
      for (const [kind, dueAt] of reportsDueAt) {
        if (performance.now() < dueAt) continue;
        const wasMissing = publisher.missingKinds.has(kind);
        const isInstalled = await publisher.readReports(kind, audits).catch(warn);
        reportsDueAt.set(kind, performance.now() + Math.min(intervalMs, isInstalled ? Infinity : retryMs));
        if (wasMissing && isInstalled) for (const { schedule } of audits) schedule.request("platform");
      }
    }
    await readDueReports();

    const subscriptions = [
      ...audits.map((audit) => audit.watch.subscribe((change) => audit.noteOwnChange(change))),
      ...declared.map((cache) =>
        cache.subscribe((change) => {
          const author = authorOf(change, assembly.namespace);
          if (author) for (const audit of audits) audit.noteReadChange(cache.kind, change, author);
        }),
      ),
    ];
    for (let applied = settings.current; !signal.aborted; await pause(tickMs, signal)) {
      if (applied !== settings.current) for (const { schedule } of audits) schedule.request("platform");
      applied = settings.current;
      await readDueReports();
      // Passes run one at a time, so that only one page of objects is in memory.
      for (const audit of audits) {
        const began = performance.now();
        if (!audit.schedule.isDue(began)) continue;
        const end = audit.schedule.begin(began);
        const isComplete = await audit.pass();
        if (signal.aborted) break;
        end(performance.now(), isComplete);
        const resource = resourceName(audit.kind);
        passes.inc({ resource, result: isComplete ? "success" : "error" });
        log.debug({ resource, isComplete, ms: Math.round(performance.now() - began) }, "audit pass ended");
      }
    }
    leading = [];
    for (const unsubscribe of subscriptions) unsubscribe();
    await Promise.all(audits.map(({ queue }) => queue.stop()));
  };
}

/** A cache that shows every change to a kind: one that the rules have anyway, or else one that keeps little. */
function watchOf(kind: Kind, declared: readonly Cache[], caches: Caches): Cache {
  const isWhole = ({ scope }: Cache): boolean => !scope.namespace && !scope.name && !scope.labels;
  const existing = declared.find((cache) => sameKind(cache.kind, kind) && isWhole(cache));
  return existing ?? caches.open({ ...kind, trim: namesOnly });
}

function limitedReader(client: Client, declared: readonly Cache[], turn: () => Promise<void>): Reader {
  const live = liveReader(client);
  async function mayRead(kind: Kind): Promise<void> {
    // Reading live for every stored object would add load just when the API server is in trouble.
    if (declared.every((cache) => cache.current || !sameKind(cache.kind, kind))) return turn();
    throw new ApiError(`the watch of ${resourceName(kind)} is interrupted`, { status: 0, reason: "Unreachable" });
  }
  return {
    get: (kind, ref) => mayRead(kind).then(() => live.get(kind, ref).then(deepFreeze)),
    list: (kind, query) => mayRead(kind).then(() => live.list(kind, query).then(deepFreeze)),
  };
}
