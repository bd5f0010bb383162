import { pause } from "../base/timing.ts";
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
  /** Oldest first. */
  readonly #seen: SeenClaim[] = [];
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
    const others = this.#seen.filter((claim) => claim.name === name && claim.version !== own?.metadata.resourceVersion);
    return others.map(({ holder }) => holder);
  }

  /** Waits until the watch shows this claim, and with it every earlier one. False if it is broken or late. */
  async hasReached({ metadata: { resourceVersion } }: Lease): Promise<boolean> {
    for (const until = performance.now() + patienceMs; ; await pause(1)) {
      if (this.#newestVersion === resourceVersion || isNewer(this.#newestVersion, resourceVersion)) return true;
      if (!this.#cache?.current || performance.now() >= until) return false;
    }
  }

  #remember(lease: Lease): void {
    const [{ name, resourceVersion: version }, seenAt, seen] = [lease.metadata, performance.now(), this.#seen];
    seen.push({ name, holder: holderOf(lease), version, seenAt });
    while (seen[0] && (seen.length > maxRemembered || seenAt - seen[0].seenAt >= rememberMs)) {
      this.#forgottenUntil = (seen.shift() as SeenClaim).seenAt + writeLifetimeMs;
    }
    if (!isNewer(this.#newestVersion, version)) this.#newestVersion = version;
  }
}
