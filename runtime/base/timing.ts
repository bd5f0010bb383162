/** Resolves after `ms`, or at once when `signal` aborts. It never rejects. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const done = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", done);
      resolve();
    };
    const timer = setTimeout(done, ms);
    signal?.addEventListener("abort", done);
  });
}

/** Resolves once the event loop has handled the I/O that is ready. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}

/** Settles as `work` does, or rejects with `late()` after `ms`. The work itself is not cancelled. */
export function within<T>(ms: number, work: Promise<T>, late: () => Error): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(late()), ms);
    void work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** A retry delay that doubles from `baseMs` up to `maxMs`. */
export interface Backoff {
  baseMs: number;
  maxMs: number;
}

/** The wait after the given number of failures. It is cut by up to a quarter at random, so that retries spread out. */
export function backoffDelay(failures: number, { baseMs, maxMs }: Backoff): number {
  return Math.min(maxMs, baseMs * 2 ** (failures - 1)) * (1 - Math.random() / 4);
}

/** Node's timers fire at once when given more than this. */
export const longestTimerMs = 2 ** 31 - 1;

/** Gives a function that resolves when its caller may make one call. Calls are spaced evenly, however many there are. */
export function rateLimit(perSecond: number): () => Promise<void> {
  // It may fall this far behind and catch up, which makes up for timers that fire late.
  const burstMs = 100;
  let next = -Infinity;
  return async () => {
    const now = performance.now();
    next = Math.max(next, now - burstMs) + 1000 / perSecond;
    if (next > now) await pause(next - now);
  };
}
