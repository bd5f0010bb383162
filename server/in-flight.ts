export interface Load {
  reviews: number;
  bytes: number;
}

/**
 * Counts the reviews in flight, and decides which to refuse. A sender gets another place only while it holds no more
 * than would be left for everyone else. One flood therefore takes about half of each limit, two take a third each, and
 * a sender with nothing in flight needs only to fit.
 */
export class InFlight {
  readonly #free: Load;
  readonly #held = new Map<string, Load>();

  constructor(limits: Load) {
    this.#free = { ...limits };
  }

  /** Takes a place for one review, or returns false. */
  enter(sender: string, bytes: number): boolean {
    const held = this.#held.get(sender) ?? { reviews: 0, bytes: 0 };
    if (held.reviews > this.#free.reviews - 1 || held.bytes > this.#free.bytes - bytes) return false;
    this.#held.set(sender, held);
    this.#move(held, 1, bytes);
    return true;
  }

  leave(sender: string, bytes: number): void {
    const held = this.#held.get(sender) as Load;
    this.#move(held, -1, -bytes);
    if (held.reviews === 0) this.#held.delete(sender);
  }

  #move(held: Load, reviews: number, bytes: number): void {
    held.reviews += reviews;
    held.bytes += bytes;
    this.#free.reviews -= reviews;
    this.#free.bytes -= bytes;
  }
}
