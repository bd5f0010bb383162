import type { Cache } from "../cache/cache.ts";
import { isNewer } from "../kube/object.ts";
import type { Lease } from "../kube/system-kinds.ts";
import { holderOf } from "./claims.ts";
import { writeLifetimeMs } from "../lookups/pending-writes.ts";

/** After its write's lifetime, a claim is remembered for longer than two watches, by when a cache is known to have it. */
const rememberMs = writeLifetimeMs + 90_000;
const maxRemembered = 20_000;
/** A watch that takes longer than this to show a claim may have stalled. */
const patienceMs = 1000;

interface SeenClaim {
  name: string;
  holder: string;
  version: string | undefined;
  seenAt: number;
}

/**
 * Remembers which objects claimed each key lately, from a watch of the claims' Leases. Only those objects can hold a key
 * without a cache of their kind showing it, so reading them by name replaces a list of the kind.
 */
export class RecentClaims {
  readonly #inOrder = new Set<SeenClaim>();
  readonly #byName = new Map<string, SeenClaim[]>();
  readonly #waiting = new Set<() => void>();
  #cache: Pick<Cache<Lease>, "current"> | undefined;
  #newestVersion: string | undefined;
  #listedAt = Infinity;
  /** The write of a forgotten claim may have been stored as late as this. */
  #forgottenUntil = -Infinity;

  follow(cache: Pick<Cache<Lease>, "current" | "subscribe" | "onListed">): void {
    this.#cache = cache;
    cache.subscribe(({ object }) => object && this.#remember(object));
    cache.onListed(() => {
      // A list cannot show the claims that came and went before it, and after a restore resourceVersions start lower.
      this.#listedAt = performance.now();
      this.#newestVersion = undefined;
    });
  }

  /** Whether every claimed write that was stored after `time`, on the `performance.now()` clock, is remembered. */
  coversWritesAfter(time: number): boolean {
    return time >= Math.max(this.#listedAt, this.#forgottenUntil);
  }

  /** The keys of the objects that claimed the Lease of this name lately, leaving out the caller's own claim. */
  holdersOf(name: string, own?: Lease): string[] {
    const others = this.#byName.get(name)?.filter(({ version }) => version !== own?.metadata.resourceVersion);
    return others?.map(({ holder }) => holder) ?? [];
  }

  /** Waits until the watch shows this claim, and with it every earlier one. False if it is broken or late. */
  hasReached({ metadata: { resourceVersion } }: Lease): Promise<boolean> {
    const isReached = (): boolean =>
      this.#newestVersion === resourceVersion || isNewer(this.#newestVersion, resourceVersion);
    if (isReached() || !this.#cache?.current) return Promise.resolve(isReached());
    return new Promise((resolve) => {
      const finish = (): void => {
        clearTimeout(timer);
        this.#waiting.delete(check);
        resolve(isReached());
      };
      const check = (): void => {
        if (isReached()) finish();
      };
      const timer = setTimeout(finish, patienceMs);
      this.#waiting.add(check);
    });
  }

  #remember(lease: Lease): void {
    const { name, resourceVersion: version } = lease.metadata;
    const claim = { name, holder: holderOf(lease), version, seenAt: performance.now() };
    this.#inOrder.add(claim);
    const namesakes = this.#byName.get(name);
    if (namesakes) namesakes.push(claim);
    else this.#byName.set(name, [claim]);
    this.#forgetOld();
    if (!isNewer(this.#newestVersion, version)) this.#newestVersion = version;
    for (const check of this.#waiting) check();
  }

  #forgetOld(): void {
    for (const claim of this.#inOrder) {
      if (this.#inOrder.size <= maxRemembered && performance.now() - claim.seenAt < rememberMs) return;
      this.#inOrder.delete(claim);
      const namesakes = this.#byName.get(claim.name) ?? [];
      namesakes.shift();
      if (namesakes.length === 0) this.#byName.delete(claim.name);
      this.#forgottenUntil = claim.seenAt + writeLifetimeMs;
    }
  }
}
