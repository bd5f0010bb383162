import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { auditedKinds } from "../../runtime/operator/background-audit.ts";
import { objectNames } from "../../runtime/operator/options.ts";
import { messageOf } from "../../runtime/base/text.ts";
import { pause } from "../../runtime/base/timing.ts";
import { runElection } from "../../runtime/reconcile/leader-election.ts";
import { ControllerRunner } from "../../runtime/reconcile/runner.ts";
import type { OperatorContext } from "./operator-context.ts";
import type { Webhooks } from "./webhooks.ts";

const sweepEveryMs = 30_000;
/** How long running passes get to finish when the process stops, and then to notice that they were cancelled. */
const graceMs = { finish: 5000, cancel: 2000 };

/**
 * Runs the controllers, the background audit and the sweep of claims while this replica leads. Resolves after `stop`,
 * once the Lease is released.
 */
export async function runLeaderWork(
  parts: OperatorContext,
  webhooks: Webhooks | undefined,
  stop: AbortSignal,
): Promise<void> {
  const { assembly, options, clients, caches, events, log, metrics } = parts;
  const claims = webhooks?.claims;
  const runnerParts = {
    client: clients.controllers,
    caches,
    events,
    log,
    metrics,
    resyncPeriodMs: options.resyncPeriodMs,
    modeOf: webhooks?.settings.modeOf,
  };
  const runners = assembly.controllers.map((controller) => new ControllerRunner(controller, runnerParts));
  const lease = { namespace: assembly.namespace, name: objectNames(assembly, options).leaderLease };
  const leading = metrics
    .gauge({ name: "leader_election_master_status", help: "1 on the replica that leads.", labelNames: ["name"] })
    .labels({ name: lease.name });

  async function sweep(until: AbortSignal): Promise<void> {
    while (claims && assembly.handlers.some(({ plan }) => plan.unique.length > 0) && !until.aborted) {
      await claims.sweep().catch((error: unknown) => {
        if (!until.aborted) log.warn({ error: messageOf(error) }, "could not sweep expired claims");
      });
      await pause(sweepEveryMs, until);
    }
  }

  async function lead(lost: AbortSignal): Promise<void> {
    const [finish, cancel, done] = [new AbortController(), new AbortController(), new AbortController()];
    setMaxListeners(0, finish.signal, cancel.signal);
    const ended = new Promise<void>((resolve) => {
      for (const signal of [stop, lost]) signal.addEventListener("abort", () => resolve(), { signal: done.signal });
      if (stop.aborted) resolve();
    });
    leading.set(1);
    void sweep(finish.signal);
    const running = runners.map((runner) => runner.run(finish.signal, cancel.signal));
    const idle = Promise.all([...running, audit?.(finish.signal)]);
    await ended;
    finish.abort();
    leading.set(0);
    lost.addEventListener("abort", () => cancel.abort(), { signal: done.signal });
    if (!lost.aborted) await Promise.race([idle, pause(graceMs.finish, done.signal)]);
    cancel.abort();
    // A cancelled pass can no longer call the cluster, so we need not wait for one that ignores its signal.
    await Promise.race([idle, pause(graceMs.cancel, done.signal)]);
    done.abort();
  }

  leading.set(0);
  const audit = webhooks && (await loadAudit(parts, webhooks));
  if (!options.leaderElect) return lead(new AbortController().signal);
  const identity = `${hostname()}_${randomUUID()}`;
  return runElection({ client: (signal) => clients.housekeeping.until(signal), lease, identity, log, lead }, stop);
}

async function loadAudit(
  { assembly, options, clients, caches, log, metrics }: OperatorContext,
  { settings }: Webhooks,
): Promise<((until: AbortSignal) => Promise<void>) | undefined> {
  const audited = auditedKinds(assembly, options);
  if (audited.length === 0) return undefined;
  const { backgroundAudit } = await import("../../runtime/audit/background-audit.ts");
  const [intervalMs, client] = [options.auditIntervalMs, clients.controllers];
  return backgroundAudit({ assembly, audited, intervalMs, client, caches, settings, log, metrics });
}
