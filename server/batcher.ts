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
  /** The outcomes of the running slice, which are delivered together at its end. */
  #outcomes: (() => void)[] | undefined;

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
      await this.#runSlice(next);
      if (this.#now() - turnBegan > sliceMs) {
        await nextTurn();
        turnBegan = this.#now();
      }
      next = this.#queue.next(this.#now());
    }
    this.#isWorking = false;
    if (next !== undefined) this.#restTimer = setTimeout(() => void this.#work(), next);
  }

  async #runSlice(lane: Lane<Job<T>>): Promise<void> {
    const outcomes: (() => void)[] = (this.#outcomes = []);
    let now = this.#now();
    for (const end = now + sliceMs; now <= end && lane.jobs.length > 0;) {
      const job = lane.jobs.shift() as Job<T>;
      const began = now;
      if (now - job.arrived > job.timeoutMs / 2) {
        outcomes.push(() => job.shed());
        continue;
      }
      await this.#start(job);
      now = this.#now();
      this.#queue.charge(lane, began, now);
    }
    this.#outcomes = undefined;
    for (const deliver of outcomes) deliver();
  }

  /** Resolves when the job has ended or is waiting for I/O, so that the time until then is the job's own. */
  #start(job: Job<T>): Promise<void> {
    let isOver = false;
    let timer: NodeJS.Timeout | undefined;
    const end = (deliver: () => void): void => {
      if (isOver) return;
      isOver = true;
      clearTimeout(timer);
      if (this.#outcomes) this.#outcomes.push(deliver);
      else deliver();
    };
    const fail = (error: unknown): void => end(() => job.fail(error));
    job.run().then((result) => end(() => job.succeed(result)), fail);
    const late = (): void => {
      job.expire?.();
      setImmediate(fail, new Error(`the rules did not finish within ${job.timeoutMs} ms`));
    };
    // A tick that is asked for in a promise's callback comes after every other callback that is ready to run.
    return new Promise((resolve) =>
      process.nextTick(() => {
        if (!isOver) timer = setTimeout(late, job.arrived + job.timeoutMs - this.#now());
        resolve();
      }),
    );
  }
}
