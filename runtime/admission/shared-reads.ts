import { pause } from "../base/timing.ts";

interface Read {
  /** Absent while the read waits its turn. */
  began?: number;
  result: Promise<unknown>;
}

// Long enough to gather a burst behind a quick read, and short enough that a slow one holds nobody up.
const gatherMs = 100;

/** Lets concurrent requests share a live read, but only one that began after they arrived. */
export class SharedReads {
  readonly #latest = new Map<string, Read>();
  #clock = 0;

  /** Marks a request's arrival. */
  now(): number {
    return ++this.#clock;
  }

  read<T>(key: string, arrived: number, fetch: () => Promise<T>): Promise<T> {
    const previous = this.#latest.get(key);
    if (previous && (previous.began ?? Infinity) > arrived) return previous.result as Promise<T>;
    const turn = previous ? Promise.race([previous.result.catch(() => {}), pause(gatherMs)]) : Promise.resolve();
    const result = turn
      .then(() => {
        read.began = this.now();
        return fetch();
      })
      .finally(() => {
        if (this.#latest.get(key) === read) this.#latest.delete(key);
      });
    const read: Read = { result };
    this.#latest.set(key, read);
    return result;
  }
}
