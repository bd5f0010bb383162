import { setTimeout as pause } from "node:timers/promises";

interface Job {
  /** On the `performance.now()` clock. */
  giveUpAt: number;
  start(): void;
  giveUp(): void;
}

/**
 * Runs work that blocks the event loop for long, one piece at a time. It rests after each for as long as that took, so
 * that other reviews keep half of the time, and its groups take turns, so that one group's flood delays mostly itself.
 */
export class SlowLane {
  readonly #maxWaitMs: number;
  readonly #waiting = new Map<string, Job[]>();
  #isRunning = false;

  constructor(maxWaitMs: number) {
    this.#maxWaitMs = maxWaitMs;
  }

  /** Gives nothing if the work's turn did not come in time. `work` must not throw. */
  run<T>(group: string, work: () => T): Promise<T | undefined> {
    return new Promise((resolve) => {
      const jobs = this.#waiting.get(group) ?? [];
      jobs.push({
        giveUpAt: performance.now() + this.#maxWaitMs,
        start: () => resolve(work()),
        giveUp: () => resolve(undefined),
      });
      this.#waiting.set(group, jobs);
      if (!this.#isRunning) void this.#drain();
    });
  }

  async #drain(): Promise<void> {
    this.#isRunning = true;
    // A Map's iterator also visits what is added meanwhile, so a group with more work goes to the back.
    for (const [group, jobs] of this.#waiting) {
      const began = performance.now();
      for (const others of this.#waiting.values())
        while (others[0] && others[0].giveUpAt < began) others.shift()?.giveUp();
      jobs.shift()?.start();
      await pause(performance.now() - began);
      this.#waiting.delete(group);
      if (jobs.length > 0) this.#waiting.set(group, jobs);
    }
    this.#isRunning = false;
  }
}
