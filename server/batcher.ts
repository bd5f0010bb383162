/** Work that must end in time, and where its outcome goes. Exactly one of `succeed` and `fail` is called. */
export interface Job<T> {
  timeoutMs: number;
  run: () => Promise<T>;
  /** Called when the time is up. The job then has the rest of that turn to end with a result of its own. */
  expire?: () => void;
  succeed: (result: T) => void;
  fail: (error: unknown) => void;
}

/**
 * Runs the jobs that arrive in one turn of the event loop together. Under load, reading, deciding and writing then each
 * run many times in a row, which the processor's caches reward; when idle, it adds microseconds. Most jobs are over
 * within the turn, so only the others are given a timer.
 */
export class Batcher<T> {
  #waiting: Job<T>[] = [];

  add(job: Job<T>): void {
    if (this.#waiting.push(job) === 1) void this.#runBatch();
  }

  async #runBatch(): Promise<void> {
    await nextTurn();
    const unfinished = new Map<Job<T>, NodeJS.Timeout | undefined>();
    const finish = (job: Job<T>): boolean => {
      clearTimeout(unfinished.get(job));
      return unfinished.delete(job);
    };
    const began = performance.now();
    for (const job of this.#waiting.splice(0)) {
      unfinished.set(job, undefined);
      job.run().then(
        (result) => finish(job) && job.succeed(result),
        (error: unknown) => finish(job) && job.fail(error),
      );
    }
    await nextTurn();
    for (const job of unfinished.keys()) {
      const giveUp = (): unknown =>
        finish(job) && job.fail(new Error(`the rules did not finish within ${job.timeoutMs} ms`));
      const late = (): void => {
        job.expire?.();
        setImmediate(giveUp);
      };
      unfinished.set(job, setTimeout(late, began + job.timeoutMs - performance.now()));
    }
  }
}

function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}
