export interface Queued {
  sender: string;
  bytes: number;
  /** When it arrived, in milliseconds. */
  arrived: number;
}

/** One sender's jobs, with the time that its earlier ones took. */
export interface Lane<J> {
  readonly jobs: J[];
  /** When the time that this sender has used will have been earned back. The lane with the earliest goes first. */
  paidUpAt: number;
  /** How long each job of its last batch held the event loop. */
  msPerJob: number;
}

/** How long a batch should hold the event loop. A job that takes longer than this by itself is costly. */
export const sliceMs = 4;
/** A batch cannot be stopped, so these bound the harm when a sender's jobs suddenly cost more than its last ones. */
const largestBatch = { jobs: 16, bytes: 64 * 1024 };
/** A millisecond of work is earned back in this many, so costly jobs get a quarter of the event loop. */
const price = 4;
/** An idle sender saves up this much, so that one pause for garbage collection does not make it rest. */
const savingsMs = 200;
const longestRestMs = 500;
/** Parsing and copying take about this long, which is all that is known of a job before it runs. */
const msPerByte = 10 / 2 ** 20;
/** A sender that has been quiet for this long is forgotten, and nobody rests for its sake. */
const quietMs = 10_000;

/**
 * Decides whose jobs run next: the sender that has used least of the event loop lately, and small jobs before large.
 * A job cannot be interrupted, so order alone would still make a newcomer wait for most of a costly job. After one,
 * its sender therefore rests, unless it is the only sender.
 */
export class FairQueue<J extends Queued> {
  /** In the order of each sender's last job. */
  readonly #lanes = new Map<string, Lane<J> & { lastArrival: number }>();
  readonly #waiting = new Set<Lane<J>>();
  #lastSender: string | undefined;

  add(job: J): void {
    const lane = this.#lanes.get(job.sender) ?? { jobs: [], paidUpAt: -Infinity, msPerJob: sliceMs, lastArrival: 0 };
    if (job.sender !== this.#lastSender) {
      this.#lanes.delete(job.sender);
      this.#lanes.set(job.sender, lane);
      this.#lastSender = job.sender;
    }
    lane.lastArrival = job.arrived;
    lane.jobs.push(job);
    this.#waiting.add(lane);
  }

  /** The lane to serve now. Failing that, how long until a resting one may go on, or `undefined` if none waits. */
  next(now: number): Lane<J> | number | undefined {
    this.#forgetQuiet(now);
    let best: Lane<J> | undefined;
    let [earliest, restMs] = [Infinity, Infinity];
    for (const lane of this.#waiting) {
      const [job] = lane.jobs;
      if (!job) this.#waiting.delete(lane);
      else if (lane.msPerJob > sliceMs && lane.paidUpAt > now && this.#lanes.size > 1)
        restMs = Math.min(restMs, lane.paidUpAt - now);
      else {
        // Counting from the job's arrival lets a large job move up as it waits.
        const rank = Math.max(lane.paidUpAt, job.arrived - savingsMs) + job.bytes * msPerByte * price;
        if (rank < earliest) [best, earliest] = [lane, rank];
      }
    }
    return best ?? (restMs < Infinity ? restMs : undefined);
  }

  /** Removes as many of the lane's jobs as are likely to fit in a slice, and at least one. */
  takeBatch({ jobs, msPerJob }: Lane<J>): J[] {
    const most = Math.min(largestBatch.jobs, sliceMs / msPerJob);
    let bytes = 0;
    const end = jobs.findIndex((job, index) => (bytes += job.bytes) > largestBatch.bytes || index + 1 > most);
    return jobs.splice(0, end < 0 ? jobs.length : Math.max(1, end));
  }

  /** Records that so many of the lane's jobs held the event loop between these times. */
  charge(lane: Lane<J>, jobs: number, began: number, ended: number): void {
    const paidUpAt = Math.max(lane.paidUpAt, began - savingsMs) + (ended - began) * price;
    lane.paidUpAt = Math.min(paidUpAt, ended + longestRestMs);
    lane.msPerJob = (ended - began) / jobs;
  }

  #forgetQuiet(now: number): void {
    for (const [sender, lane] of this.#lanes) {
      if (sender === this.#lastSender || lane.lastArrival > now - quietMs) return;
      this.#lanes.delete(sender);
    }
  }
}
