/**
 * The time that one review may take. It sets no timer of its own: most reviews are over within one turn of the event
 * loop, so the server calls `expire` for the few that are not.
 */
export class Deadline {
  /** When the review arrived, on the `performance.now()` clock. */
  readonly began = performance.now();
  /** Lookups give up before the rules do, so that the reply can name the lookup that failed. */
  readonly budgetMs: number;
  /** The rules give up before the API server does, so that the reply can name the rule that hung. */
  readonly timeoutMs: number;
  #giveUp: ((error: Error) => void) | undefined;

  constructor(apiServerTimeoutMs: number) {
    this.budgetMs = apiServerTimeoutMs * 0.8;
    this.timeoutMs = apiServerTimeoutMs * 0.9;
  }

  /** A review waits for one thing at a time, so this replaces the callback before it. */
  onExpiry(giveUp: (error: Error) => void): void {
    this.#giveUp = giveUp;
  }

  /** Settles as `work` does, or rejects when the deadline expires. */
  race<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.onExpiry(reject);
      work.then(resolve, reject);
    });
  }

  expire(): void {
    this.#giveUp?.(new Error(`it did not finish within ${this.timeoutMs} ms`));
  }
}
