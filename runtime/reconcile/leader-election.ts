import { setMaxListeners } from "node:events";
import { sameJson } from "../base/json.ts";
import { messageOf } from "../base/text.ts";
import { pause } from "../base/timing.ts";
import { hasReason, tolerate } from "../client/api-error.ts";
import type { Client } from "../client/client.ts";
import { microTime, type ObjectRef } from "../kube/object.ts";
import { Lease } from "../kube/system-kinds.ts";
import type { Logger } from "../telemetry/logger.ts";

/** A leader that cannot renew its Lease stops leading 5 s before another replica may take over. */
export const electionTiming = { leaseMs: 15_000, renewDeadlineMs: 10_000, retryMs: 2000 };
// A follower reads the Lease twice in each retry period. A takeover then needs no more than the Lease's duration plus
// one retry period, even counting the time that the calls take.
const followerPollMs = electionTiming.retryMs / 2;

export interface Candidate {
  /** Gives a client whose calls end when the signal aborts. */
  client: (signal: AbortSignal) => Pick<Client, "get" | "create" | "update">;
  lease: ObjectRef;
  identity: string;
  log: Logger;
  /** Does the leader's work, and resolves once it has stopped: because `lost` aborted, or because the process is stopping. */
  lead: (lost: AbortSignal) => Promise<void>;
}

/**
 * Leader election on a Lease. Expiry is timed on this process's own clock, from when it last saw the Lease change, so
 * clocks need not agree.
 */
export class Election {
  readonly #candidate: Candidate;
  #seen: { lease: Lease; at: number } | undefined;
  /** Set when a write is sent, since it may be stored even if no answer comes. Cleared when another holder is seen. */
  #mayHold = false;

  constructor(candidate: Candidate) {
    this.#candidate = candidate;
  }

  /** Leads whenever it can, until `stop` aborts. Then releases the Lease, once the leader's work has ended. */
  async run(stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      const began = performance.now();
      if (await this.#claim(stop)) await this.#hold(began);
      else await pause(Math.min(followerPollMs, this.#timeLeft()) || electionTiming.retryMs, stop);
    }
    await this.#release();
  }

  async #hold(since: number): Promise<void> {
    const { log, lease, lead } = this.#candidate;
    const [lost, ended] = [new AbortController(), new AbortController()];
    setMaxListeners(0, lost.signal);
    const lose = (): void => {
      log.warn({ lease: lease.name }, "lost leadership; the controllers stop and admission goes on");
      ended.abort();
      lost.abort();
    };
    // The deadline counts from before the renewal was sent, because other replicas may have seen it stored at once.
    const deadlineFrom = (sent: number): NodeJS.Timeout =>
      setTimeout(lose, sent + electionTiming.renewDeadlineMs - performance.now());
    let deadline = deadlineFrom(since);
    log.info({ lease: lease.name }, "leading");
    const work = lead(lost.signal).finally(() => ended.abort());
    for (;;) {
      await pause(electionTiming.retryMs, ended.signal);
      const sent = performance.now();
      const renewed = !ended.signal.aborted && (await this.#claim(ended.signal));
      if (ended.signal.aborted) break;
      if (renewed) {
        clearTimeout(deadline);
        deadline = deadlineFrom(sent);
      } else if (!this.#isOurs()) lose();
    }
    clearTimeout(deadline);
    await work;
  }

  /** Takes or renews the Lease. False if someone else has it, or if the API server could not be asked. */
  async #claim(cancel: AbortSignal): Promise<boolean> {
    const { lease: ref, identity, log } = this.#candidate;
    try {
      return await this.#withTimeLimit(cancel, async (client) => {
        const stored = await client.get(Lease, ref);
        // If the Lease was deleted, its holder may still be leading, so we wait until the Lease would have expired.
        if (stored && !sameJson(stored.spec, this.#seen?.lease.spec))
          this.#seen = { lease: stored, at: performance.now() };
        this.#mayHold = this.#isOurs() || this.#timeLeft() === 0;
        if (!this.#mayHold) return false;
        const now = microTime(Date.now());
        const takeover = { acquireTime: now, leaseTransitions: stored ? (stored.spec?.leaseTransitions ?? 0) + 1 : 0 };
        const spec = {
          ...(stored?.spec?.holderIdentity === identity ? stored.spec : takeover),
          holderIdentity: identity,
          renewTime: now,
          leaseDurationSeconds: electionTiming.leaseMs / 1000,
        };
        const write = stored
          ? client.update(Lease, { ...stored, spec })
          : client.create(Lease, { metadata: ref, spec });
        const lease = await write.catch(tolerate("Conflict", "AlreadyExists"));
        if (lease) this.#seen = { lease, at: performance.now() };
        return lease !== undefined;
      });
    } catch (error) {
      if (!cancel.aborted) log.warn({ error: messageOf(error) }, "could not read or renew the leader Lease");
      return false;
    }
  }

  async #release(): Promise<void> {
    const { lease: ref, identity, log } = this.#candidate;
    if (!this.#mayHold) return;
    await this.#withTimeLimit(undefined, async (client) => {
      const clear = async (): Promise<unknown> => {
        const stored = await client.get(Lease, ref);
        if (stored?.spec?.holderIdentity !== identity) return stored;
        return client.update(Lease, { ...stored, spec: { ...stored.spec, holderIdentity: "" } });
      };
      // A renewal that the stop cancelled may still be stored between our read and our write, causing a conflict.
      await clear().catch((error: unknown) =>
        hasReason(error, "Conflict") ? clear() : Promise.reject(error as Error),
      );
    }).catch((error: unknown) => log.warn({ error: messageOf(error) }, "could not release the leader Lease"));
  }

  // One stalled call must not use up the whole renew deadline.
  async #withTimeLimit<T>(
    cancel: AbortSignal | undefined,
    use: (client: ReturnType<Candidate["client"]>) => Promise<T>,
  ): Promise<T> {
    const limit = new AbortController();
    const abort = (): void => limit.abort();
    const timer = setTimeout(abort, electionTiming.renewDeadlineMs / 2);
    cancel?.addEventListener("abort", abort);
    try {
      return await use(this.#candidate.client(limit.signal));
    } finally {
      clearTimeout(timer);
      cancel?.removeEventListener("abort", abort);
    }
  }

  #isOurs(): boolean {
    return this.#seen?.lease.spec?.holderIdentity === this.#candidate.identity;
  }

  /** How much longer the holder that we last saw keeps the Lease. */
  #timeLeft(): number {
    if (!this.#seen?.lease.spec?.holderIdentity) return 0;
    const { lease, at } = this.#seen;
    return Math.max(0, at + (lease.spec?.leaseDurationSeconds ?? 0) * 1000 - performance.now());
  }
}
