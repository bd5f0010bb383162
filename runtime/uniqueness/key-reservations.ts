import { messageOf } from "../base/text.ts";
import { unabridged } from "../cache/unabridged.ts";
import type { Kind } from "../kube/kind.ts";
import { keyOf, refOf, type KubeObject } from "../kube/object.ts";
import { Lease } from "../kube/system-kinds.ts";
import type { Logger } from "../telemetry/logger.ts";
import { CachedList, maxReadByName } from "../lookups/cached-list.ts";
import type { Claim, Claims } from "./claims.ts";
import { findingsOf, type Finding } from "../admission/finding.ts";
import type { ReviewLookups } from "../lookups/lookups.ts";
import type { RecentClaims } from "./recent-claims.ts";
import type { AdmissionRequest, UniqueKey } from "../admission/rule.ts";
import { clash, holding, keysOf, maxKeys, type HeldKey } from "../admission/unique-key.ts";

/** A key that a write takes or gives up. */
interface ChangedKey extends HeldKey {
  unique: UniqueKey;
  /** Set once this write has claimed the key. */
  claim?: Claim;
}

/** Claims the unique keys that a write newly takes, and frees those that it gives up. */
export class KeyReservations {
  readonly #claims: Claims;
  readonly #recent: RecentClaims;
  readonly #log: Logger;

  constructor(claims: Claims, recent: RecentClaims, log: Logger) {
    this.#claims = claims;
    this.#recent = recent;
    this.#log = log;
  }

  /** Resolves to the denials of a write that cannot have its keys. */
  async reserve(
    kind: Kind,
    { declared, enforced }: { declared: readonly UniqueKey[]; enforced: readonly UniqueKey[] },
    request: AdmissionRequest,
    lookups: ReviewLookups,
  ): Promise<Finding[]> {
    const { operation, object, oldObject, dryRun } = request;
    const [stored, next] = operation === "delete" ? [object, undefined] : [oldObject, object];
    const taken = enforced.flatMap((unique) => keysOnlyIn(next, stored, unique));
    const denials = taken.length > 0 ? await this.#takeAll(kind, taken, request, lookups) : [];
    if (stored && !dryRun && denials.length === 0) {
      const freed = declared.flatMap((unique) => keysOnlyIn(stored, next, unique));
      await this.#free(freed, stored, lookups);
    }
    return denials;
  }

  async #takeAll(
    kind: Kind,
    keys: ChangedKey[],
    request: AdmissionRequest,
    lookups: ReviewLookups,
  ): Promise<Finding[]> {
    let isAdmitted = false;
    try {
      // Every replica claims in the same order, so of several writes that share keys, one always gets all of its own.
      for (const changed of keys) {
        const { unique, key, field } = changed;
        const taking = this.#claims.take(kind, unique, key, request);
        const result = await lookups.inTime(Lease, `claim ${key}`, taking).catch((error: unknown) => {
          // The claim may yet be granted, to a write that has already failed.
          void taking.then((late) => (Array.isArray(late) ? undefined : this.#claims.withdraw(late))).catch(() => {});
          throw error;
        });
        if (!Array.isArray(result)) changed.claim = result;
        else if (result.length > 0) {
          const faults = result.map((fault) => ({ ...fault, field }));
          return findingsOf(unique, "deny", faults);
        }
      }
      const denials = await this.#clashes(kind, keys, request, lookups);
      isAdmitted = denials.length === 0;
      return denials;
    } finally {
      const claims = isAdmitted ? [] : keys.flatMap(({ claim }) => claim ?? []);
      const withdrawn = Promise.all(claims.map((claim) => this.#claims.withdraw(claim)));
      // The refusal waits for this, so that a corrected retry finds the keys free, but never past the deadline.
      if (claims.length > 0) await lookups.inTime(Lease, "withdraw claims", withdrawn).catch(() => {});
    }
  }

  /** Looks for a holder that was stored just before the keys were claimed. */
  async #clashes(
    kind: Kind,
    keys: ChangedKey[],
    request: AdmissionRequest,
    lookups: ReviewLookups,
  ): Promise<Finding[]> {
    const holders = await this.#holders(kind, keys, request.dryRun ? lookups : lookups.fromNow());
    const denials: Finding[] = [];
    for (const [index, changed] of keys.entries()) {
      const stored = holders[index] ?? [];
      const faults = clash(request.object, changed, stored);
      denials.push(...findingsOf(changed.unique, "deny", faults));
      // The object already holds the key, as when a create is repeated. No event would come to release this claim.
      if (changed.claim && stored.length > 0 && faults.length === 0) await this.#claims.release(changed.claim);
    }
    return denials;
  }

  /** The stored holders of each key. */
  async #holders(kind: Kind, keys: ChangedKey[], lookups: ReviewLookups): Promise<(readonly KubeObject[])[]> {
    // A dry run has no claim to wait for, and admits nothing, so what the watches have shown so far is enough for it.
    const last = keys.at(-1)?.claim?.lease;
    const hasEveryClaim = !last || (await this.#recent.hasReached(last));
    const cached = lookups.cached(kind, {});
    if (!cached) {
      const reader = lookups.reader("verdict");
      return Promise.all(keys.map(({ unique, key }) => reader.list(kind, holding(unique, key))));
    }
    const live = lookups.live(kind);
    const searches = keys.map(({ unique, key, claim }) => {
      const query = holding(unique, key);
      const list = new CachedList(cached.store, query, live);
      const recent = this.#recent.holdersOf(this.#claims.nameOf(unique, key), claim?.lease);
      return { query, list, names: [...new Set([...recent, ...list.objects.map(({ metadata }) => keyOf(metadata))])] };
    });
    const areNamesEnough =
      (!last || (hasEveryClaim && this.#recent.coversWritesAfter(cached.completeAsOf))) &&
      new Set(searches.flatMap(({ names }) => names)).size <= maxReadByName;
    if (areNamesEnough) await Promise.all(searches.map(({ list, names }) => list.readByName(names.map(refOf))));
    else await CachedList.compareAll(searches.map(({ list }) => list));
    return Promise.all(
      searches.map(({ query, list }) => unabridged(kind, list.objects, query, (ref) => live.get(ref))),
    );
  }

  async #free(keys: ChangedKey[], stored: KubeObject, lookups: ReviewLookups): Promise<void> {
    if (keys.length === 0) return;
    const freeing = Promise.all(keys.map(({ unique, key }) => this.#claims.giveUp(unique, key, stored)));
    await lookups
      .inTime(Lease, `release ${keys[0]?.key}`, freeing)
      .catch((error: unknown) => this.#log.warn({ error: messageOf(error) }, "a uniqueness claim is left to expire"));
  }
}

/** The keys of `object` that `other` lacks, sorted. */
function keysOnlyIn(object: KubeObject | undefined, other: KubeObject | undefined, unique: UniqueKey): ChangedKey[] {
  const keys = object && keysOf(unique, object);
  // An object past the limit is admitted only if it was stored so and keeps its spec, and its keys are never claimed.
  if (!keys?.size || keys.size > maxKeys) return [];
  const others = other && keysOf(unique, other);
  const changed = [...keys].flatMap(([key, field]) => (others?.has(key) ? [] : [{ unique, key, field }]));
  return changed.sort((a, b) => (a.key < b.key ? -1 : 1));
}
