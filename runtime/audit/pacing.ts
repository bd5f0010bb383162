import { pause } from "../base/timing.ts";

/** A limiter may fall this far behind and catch up, which makes up for timers that fire late. */
const burstMs = 100;

/** Spaces calls out evenly, however many callers there are. */
export class RateLimit {
  readonly #gapMs: number;
  #next = -Infinity;

  constructor(perSecond: number) {
    this.#gapMs = 1000 / perSecond;
  }

  /** Resolves when the caller may make one call. */
  async turn(): Promise<void> {
    const now = performance.now();
    this.#next = Math.max(this.#next, now - burstMs) + this.#gapMs;
    if (this.#next > now) await pause(this.#next - now);
  }
}
