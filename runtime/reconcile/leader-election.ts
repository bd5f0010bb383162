import { setMaxListeners } from "node:events";
import { sameJson } from "../base/json.ts";
import { messageOf } from "../base/text.ts";
import { pause } from "../base/timing.ts";
import { tolerate } from "../client/api-error.ts";
import type { Client } from "../client/client.ts";
import { microTime, type ObjectRef } from "../kube/object.ts";
import { Lease } from "../kube/system-kinds.ts";
import type { Logger } from "../telemetry/logger.ts";

/** A leader that cannot renew its Lease stops leading 5 s before another replica may take over. */
export const electionTiming = { leaseMs: 15_000, renewDeadlineMs: 10_000, retryMs: 2000 };
// A follower reads the Lease twice in each retry period. A takeover then needs no more than the Lease's duration plus
// one retry period, even counting the time that the calls take.
const followerPollMs = electionTiming.retryMs / 2;

type LeaseClient = Pick<Client, "get" | "create" | "update">;

interface Candidate {
  /** Gives a client whose calls end when the signal aborts. */
  client: (signal: AbortSignal) => LeaseClient;
  lease: ObjectRef;
  identity: string;
  log: Logger;
  /** Does the leader's work, and resolves once it has stopped: because `lost` aborted, or because the process is stopping. */
  lead: (lost: AbortSignal) => Promise<void>;
}

/**
 * Leads whenever it can, until `stop` aborts, and releases the Lease once the leader's work has ended. Expiry is timed
 * on this process's own clock, from when it last saw the Lease change, so clocks need not agree.
 */
export async function runElection(candidate: Candidate, stop: AbortSignal): Promise<void> {
  const { lease: ref, identity, log } = candidate;
  let seen: { spec: Lease["spec"]; at: number } | undefined;
  /** Set when a write is sent, since it may be stored even if no answer comes. Cleared when another holder is seen. */
  let mayHold = false;
  const isOurs = (): boolean => seen?.spec?.holderIdentity === identity;

  /** How much longer the holder that we last saw keeps the Lease. */
  function timeLeft(): number {
    if (!seen?.spec?.holderIdentity) return 0;
    return Math.max(0, seen.at + (seen.spec.leaseDurationSeconds ?? 0) * 1000 - performance.now());
  }

  /** Takes or renews the Lease. False if someone else has it. */
  async function claim(client: LeaseClient): Promise<boolean> {
    const stored = await client.get(Lease, ref);
    // If the Lease was deleted, its holder may still be leading, so we wait until the Lease would have expired.
    if (stored && !sameJson(stored.spec, seen?.spec)) seen = { spec: stored.spec, at: performance.now() };
    mayHold = isOurs() || timeLeft() === 0;
    if (!mayHold) return false;
    const now = microTime(Date.now());
    const takeover = { acquireTime: now, leaseTransitions: stored ? (stored.spec?.leaseTransitions ?? 0) + 1 : 0 };
    const spec = {
      ...(stored?.spec?.holderIdentity === identity ? stored.spec : takeover),
      holderIdentity: identity,
      renewTime: now,
      leaseDurationSeconds: electionTiming.leaseMs / 1000,
    };
    const write = stored ? client.update(Lease, { ...stored, spec }) : client.create(Lease, { metadata: ref, spec });
    const written = await write.catch(tolerate("Conflict", "AlreadyExists"));
    if (written) seen = { spec: written.spec, at: performance.now() };
    return written !== undefined;
  }

  async function release(client: LeaseClient): Promise<unknown> {
    const stored = await client.get(Lease, ref);
    if (stored?.spec?.holderIdentity !== identity) return true;
    return client.update(Lease, { ...stored, spec: { ...stored.spec, holderIdentity: "" } });
  }

  // One stalled call must not use up the whole renew deadline.
  async function attempt(what: string, work: typeof release, cancel?: AbortSignal): Promise<unknown> {
    const limit = new AbortController();
    const abort = (): void => limit.abort();
    const timer = setTimeout(abort, electionTiming.renewDeadlineMs / 2);
    cancel?.addEventListener("abort", abort);
    const outcome = await work(candidate.client(limit.signal)).catch((error: unknown) => {
      if (!cancel?.aborted) log.warn({ error: messageOf(error) }, `could not ${what} the leader Lease`);
    });
    clearTimeout(timer);
    cancel?.removeEventListener("abort", abort);
    return outcome;
  }

  async function hold(since: number): Promise<void> {
    const [lost, ended] = [new AbortController(), new AbortController()];
    setMaxListeners(0, lost.signal);
    const lose = (): void => {
      log.warn({ lease: ref.name }, "lost leadership; the controllers stop and admission goes on");
      ended.abort();
      lost.abort();
    };
    // The deadline counts from before the renewal was sent, because other replicas may have seen it stored at once.
    const deadlineFrom = (sent: number): NodeJS.Timeout =>
      setTimeout(lose, sent + electionTiming.renewDeadlineMs - performance.now());
    let deadline = deadlineFrom(since);
    log.info({ lease: ref.name }, "leading");
    const work = candidate.lead(lost.signal).finally(() => ended.abort());
    for (;;) {
      await pause(electionTiming.retryMs, ended.signal);
      const sent = performance.now();
      const renewed = !ended.signal.aborted && (await attempt("read or renew", claim, ended.signal));
      if (ended.signal.aborted) break;
      if (renewed) {
        clearTimeout(deadline);
        deadline = deadlineFrom(sent);
      } else if (!isOurs()) lose();
    }
    clearTimeout(deadline);
    await work;
  }

  while (!stop.aborted) {
    const began = performance.now();
    if (await attempt("read or renew", claim, stop)) await hold(began);
    else await pause(Math.min(followerPollMs, timeLeft()) || electionTiming.retryMs, stop);
  }
  if (!mayHold) return;
  // A renewal that the stop cancelled may still be stored between our read and our write, causing a conflict.
  await attempt("release", async (client) => (await release(client).catch(tolerate("Conflict"))) ?? release(client));
}
