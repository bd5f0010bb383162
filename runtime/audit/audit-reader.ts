import { deepFreeze } from "../base/json.ts";
import type { Cache } from "../cache/cache.ts";
import type { Caches } from "../cache/caches.ts";
import { unabridged } from "../cache/unabridged.ts";
import { isAbridged } from "../kube/abridged.ts";
import { resourceName, sameKind, type Kind } from "../kube/kind.ts";
import { keyOf, type KubeObject, type ObjectRef } from "../kube/object.ts";
import { addressOf, type Query, type Reader } from "../kube/reader.ts";
import type { Lookup } from "./dependents.ts";

/** Where the audit's lookups are answered. */
export interface AuditSources {
  caches: Pick<Caches, "covering">;
  /** The caches of what the rules declare that they read. */
  declared: readonly Pick<Cache, "kind" | "current">[];
  /** Answers what no cache is meant to hold. */
  live: Reader;
}

/** What the rules see while one stored object is audited: the cluster without that object, as before its creation. */
export class AuditReader implements Reader {
  /** The first lookup that failed. A rule may swallow the error, but its findings can then not be trusted. */
  failure: { cause: unknown } | undefined;
  readonly #sources: AuditSources;
  readonly #audited: KubeObject;
  readonly #onLookup: (kind: Kind, lookup: Lookup) => void;

  constructor(sources: AuditSources, audited: KubeObject, onLookup: (kind: Kind, lookup: Lookup) => void) {
    this.#sources = sources;
    this.#audited = audited;
    this.#onLookup = onLookup;
  }

  async get<T extends KubeObject>(kind: Kind<T>, given: ObjectRef): Promise<T | undefined> {
    const ref = addressOf(kind, given);
    if (sameKind(kind, this.#audited) && this.#isAudited(ref)) return undefined;
    this.#onLookup(kind, { ref });
    // A miss needs no confirming: if the cache is behind, the object's arrival causes another audit.
    const cache = this.#sources.caches.covering(kind, ref);
    const cached = cache?.store.get(ref);
    return cache && !(cached && isAbridged(cached)) ? cached : this.#uncached(kind, (live) => live.get(kind, ref));
  }

  async list<T extends KubeObject>(kind: Kind<T>, query: Query<T> = {}): Promise<readonly T[]> {
    this.#onLookup(kind, { query: query as Query<KubeObject> });
    const cache = this.#sources.caches.covering(kind, query);
    const getLive = (ref: ObjectRef): Promise<T | undefined> => this.#uncached(kind, (live) => live.get(kind, ref));
    const found = await (cache
      ? unabridged(kind, cache.store.list(query), query, getLive)
      : this.#uncached(kind, (live) => live.list(kind, query)));
    if (!sameKind(kind, this.#audited)) return found;
    // Rules remember work by the identity of a list, so it is copied only if it must be.
    const at = found.findIndex(({ metadata }) => this.#isAudited(metadata));
    return at < 0 ? found : found.toSpliced(at, 1);
  }

  #isAudited(ref: ObjectRef): boolean {
    return ref.name === this.#audited.metadata.name && keyOf(ref) === keyOf(this.#audited.metadata);
  }

  async #uncached<T>(kind: Kind, read: (live: Reader) => Promise<T>): Promise<T> {
    try {
      // Reading live for every stored object would add load just when the API server is in trouble.
      if (this.#sources.declared.some((cache) => !cache.current && sameKind(cache.kind, kind))) {
        throw new Error(`the watch of ${resourceName(kind)} is interrupted`);
      }
      return deepFreeze(await read(this.#sources.live));
    } catch (cause) {
      this.failure ??= { cause };
      throw cause;
    }
  }
}
