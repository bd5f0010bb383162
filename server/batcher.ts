import { nextTurn } from "../runtime/base/timing.ts";
import { FairQueue, sliceMs, type Lane, type Queued } from "./fair-queue.ts";

/** Work that must end in time, and where its outcome goes. Exactly one of `succeed`, `fail` and `shed` is called. */
export interface Job<T> extends Queued {
  /** Counted from `arrived`. */
  timeoutMs: number;
  run(): Promise<T>;
  /** Called when the time is up. The job then has the rest of that turn to end with a result of its own. */
  expire?(): void;
  succeed(result: T): void;
  fail(error: unknown): void;
  /** Called instead of `run` when the job has waited for over half its time. */
  shed(): void;
}

/**
 * Runs the jobs that arrive in one turn of the event loop together, in the order that `FairQueue` gives. Under load,
 * reading, deciding and writing then each run many times in a row, which the processor's caches reward; when idle, it
 * adds microseconds. Most jobs are over within the turn, so only the others are given a timer.
 */
export class Batcher<T> {
  readonly #queue = new FairQueue<Job<T>>();
  readonly #now: () => number;
  #isWorking = false;
  #restTimer: NodeJS.Timeout | undefined;

  constructor(now = (): number => performance.now()) {
    this.#now = now;
  }

  add(job: Job<T>): void {
    this.#queue.add(job);
    void this.#work();
  }

  async #work(): Promise<void> {
    if (this.#isWorking) return;
    this.#isWorking = true;
    clearTimeout(this.#restTimer);
    await nextTurn();
    let turnBegan = this.#now();
    let next = this.#queue.next(turnBegan);
    while (typeof next === "object") {
      await this.#runBatch(next);
      if (this.#now() - turnBegan > sliceMs) {
        await nextTurn();
        turnBegan = this.#now();
      }
      next = this.#queue.next(this.#now());
    }
    this.#isWorking = false;
    if (next !== undefined) this.#restTimer = setTimeout(() => void this.#work(), next);
  }

  async #runBatch(lane: Lane<Job<T>>): Promise<void> {
    const began = this.#now();
    const unfinished = new Map<Job<T>, NodeJS.Timeout | undefined>();
    const finish = (job: Job<T>): boolean => {
      clearTimeout(unfinished.get(job));
      return unfinished.delete(job);
    };
    for (const job of this.#queue.takeBatch(lane)) {
      if (began - job.arrived > job.timeoutMs / 2) {
        job.shed();
        continue;
      }
      unfinished.set(job, undefined);
      job.run().then(
        (result) => finish(job) && job.succeed(result),
        (error: unknown) => finish(job) && job.fail(error),
      );
    }
    const started = unfinished.size;
    await promisesSettled();
    const ended = this.#now();
    if (started > 0) this.#queue.charge(lane, started, began, ended);
    for (const job of unfinished.keys()) {
      const giveUp = (): unknown =>
        finish(job) && job.fail(new Error(`the rules did not finish within ${job.timeoutMs} ms`));
      const late = (): void => {
        job.expire?.();
        setImmediate(giveUp);
      };
      unfinished.set(job, setTimeout(late, job.arrived + job.timeoutMs - ended));
    }
  }
}

/**
 * Resolves when every job has ended or is waiting for I/O, so that the time until then is the batch's own. Node runs a
 * tick that is asked for in a promise's callback after all the other promise callbacks that are ready.
 */
function promisesSettled(): Promise<void> {
  return new Promise((resolve) => process.nextTick(resolve));
}
