import { backoffDelay, longestTimerMs, nextTurn, type Backoff } from "../base/timing.ts";

/** What the queue tells its owner, for metrics. */
export interface QueueObserver {
  added(): void;
  started(waitedMs: number): void;
}

/**
 * A queue of keys. A key waits at most once, however often it is added, and is never with two workers: one added while
 * it is being worked on runs again afterwards.
 */
export class WorkQueue {
  readonly #work: (key: string) => Promise<void>;
  readonly #workers: number;
  readonly #backoff: Backoff;
  readonly #observer: QueueObserver | undefined;
  /** The waiting keys in order of arrival, each with the time at which it arrived. */
  readonly #waiting = new Map<string, number>();
  readonly #running = new Map<string, { since: number; done: Promise<void> }>();
  readonly #delayed = new Map<string, { due: number; timer: NodeJS.Timeout; isRetry: boolean }>();
  readonly #failures = new Map<string, number>();
  #stopped = false;

  /** `work` must not reject. */
  constructor(work: (key: string) => Promise<void>, workers: number, backoff: Backoff, observer?: QueueObserver) {
    this.#work = work;
    this.#workers = workers;
    this.#backoff = backoff;
    this.#observer = observer;
  }

  get depth(): number {
    return this.#waiting.size;
  }

  /** How long each running key has been running, in milliseconds. */
  get runningFor(): number[] {
    return [...this.#running.values()].map(({ since }) => performance.now() - since);
  }

  add(key: string): void {
    if (this.#stopped || this.#waiting.has(key)) return;
    this.#observer?.added();
    this.#waiting.set(key, performance.now());
    this.#dispatch();
  }

  /** Of several delays for one key, the earliest wins. */
  addAfter(key: string, delayMs: number, isRetry = false): void {
    const due = performance.now() + delayMs;
    const earlier = this.#delayed.get(key);
    if (this.#stopped || (earlier && earlier.due <= due)) return;
    clearTimeout(earlier?.timer);
    const fire = (): void => {
      this.#delayed.delete(key);
      this.add(key);
    };
    this.#delayed.set(key, { due, timer: setTimeout(fire, Math.min(delayMs, longestTimerMs)), isRetry });
  }

  /** Adds the key after a delay that grows until `forget` is called. */
  retry(key: string): void {
    const failures = this.failuresOf(key) + 1;
    this.#failures.set(key, failures);
    this.addAfter(key, backoffDelay(failures, this.#backoff), true);
  }

  failuresOf(key: string): number {
    return this.#failures.get(key) ?? 0;
  }

  forget(key: string): void {
    this.#failures.delete(key);
  }

  /** Drops what is waiting, and resolves when what is running has finished. */
  async stop(): Promise<void> {
    this.#stopped = true;
    this.#waiting.clear();
    for (const { timer } of this.#delayed.values()) clearTimeout(timer);
    await Promise.all([...this.#running.values()].map(({ done }) => done));
  }

  #dispatch(): void {
    for (const [key, since] of this.#waiting) {
      if (this.#running.size >= this.#workers) return;
      if (this.#running.has(key)) continue;
      this.#waiting.delete(key);
      this.#observer?.started(performance.now() - since);
      // Each pass starts on a later turn of the event loop, so that passes with no I/O cannot block the process.
      const done = nextTurn().then(() => this.#run(key));
      this.#running.set(key, { since: performance.now(), done });
    }
  }

  async #run(key: string): Promise<void> {
    // The pass has not read its object yet, so a change that came after the dispatch needs no second pass.
    this.#waiting.delete(key);
    // This pass is the retry. If the timer fired during it, a failure would be tried again with no delay.
    const delayed = this.#delayed.get(key);
    if (delayed?.isRetry) {
      clearTimeout(delayed.timer);
      this.#delayed.delete(key);
    }
    if (!this.#stopped) await this.#work(key);
    this.#running.delete(key);
    this.#dispatch();
  }
}
