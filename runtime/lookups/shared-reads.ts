import { nextTurn, pause } from "../base/timing.ts";

interface Read {
  /** The moment at which it was sent. It is infinite while the read waits its turn. */
  began: number;
  waiters: number;
  cancel: AbortController;
  result: Promise<unknown>;
}

export interface ReadOptions {
  /** Aborts when this caller stops waiting. A read is cancelled once all its callers have. */
  signal?: AbortSignal;
  /** Makes the read wait for the one before it however long that takes, so that two lists of one key never overlap. */
  isList?: boolean;
}

// Long enough to gather a burst behind a quick read, and short enough that a hung one holds nobody up.
const gatherMs = 100;

/** Lets concurrent requests share a live read, but only one that began after they arrived. */
export class SharedReads {
  readonly #running = new Map<string, Read>();
  readonly #waiting = new Map<string, Read>();
  #clock = 0;

  /** Marks a request's arrival. */
  now(): number {
    return ++this.#clock;
  }

  read<T>(
    key: string,
    arrived: number,
    fetch: (signal: AbortSignal) => Promise<T>,
    { signal, isList = false }: ReadOptions = {},
  ): Promise<T> {
    const running = this.#running.get(key);
    const isFresh = running && running.began > arrived && !running.cancel.signal.aborted;
    const read = isFresh ? running : (this.#waiting.get(key) ?? this.#queue(key, fetch, isList));
    read.waiters++;
    signal?.addEventListener("abort", () => {
      if (--read.waiters > 0) return;
      if (this.#waiting.get(key) === read) this.#waiting.delete(key);
      read.cancel.abort();
    });
    return read.result as Promise<T>;
  }

  #queue(key: string, fetch: (signal: AbortSignal) => Promise<unknown>, isList: boolean): Read {
    const previous = this.#running.get(key)?.result.catch(() => {});
    // Even with no read before it, a read waits for the other reviews of this turn, so that they can share it.
    const turn = previous && !isList ? Promise.race([previous, pause(gatherMs)]) : (previous ?? nextTurn());
    const cancel = new AbortController();
    const result = turn
      .then(() => {
        cancel.signal.throwIfAborted();
        this.#waiting.delete(key);
        this.#running.set(key, read);
        read.began = this.now();
        return fetch(cancel.signal);
      })
      .finally(() => {
        if (this.#running.get(key) === read) this.#running.delete(key);
      });
    const read: Read = { began: Infinity, waiters: 0, cancel, result };
    this.#waiting.set(key, read);
    return read;
  }
}
