import { cloneJson } from "../base/json.ts";
import type { Client, Draft, PatchOptions } from "../client/client.ts";
import { liveReader } from "../client/live-reader.ts";
import { isAbridged } from "../kube/abridged.ts";
import type { Kind } from "../kube/kind.ts";
import { byName, type KubeObject, type ObjectRef } from "../kube/object.ts";
import { addressOf, type Reader } from "../kube/reader.ts";
import type { Scope } from "../kube/scope.ts";
import type { Caches } from "./caches.ts";
import { unabridged } from "./unabridged.ts";

/**
 * Reads and writes the cluster. Reads come from a cache when a declared watch covers them and is up to date, and from
 * the API server otherwise. What they return is your own copy. Failures throw `ApiError`.
 */
export interface Cluster extends Reader {
  /** Reads that never use a cache. */
  readonly live: Reader;
  /** Lists only `metadata`, uncached. */
  listMetadata(kind: Kind, scope?: Scope): Promise<readonly KubeObject[]>;
  /** Finds a kind that the API server serves. */
  discover(apiVersion: string, kind: string): Promise<Kind | undefined>;
  create<T extends KubeObject>(kind: Kind<T>, object: NoInfer<Draft<T>>): Promise<T>;
  /** Forced server-side apply: fields that the same manager set before, and now leaves out, are removed. */
  apply<T extends KubeObject>(kind: Kind<T>, object: NoInfer<Draft<T>>, fieldManager?: string): Promise<T>;
  /** A patch that holds `metadata.resourceVersion` fails with `Conflict` if the object has changed since. */
  patch<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef, patch: object, options?: PatchOptions): Promise<T>;
  /** False when it was already gone. A `uid` or `resourceVersion` in `ref` is a precondition. */
  delete(kind: Kind, ref: ObjectRef & { uid?: string; resourceVersion?: string }): Promise<boolean>;
}

/** Reads from a cache where one covers the query, and gives its frozen objects themselves. */
export function cachedReader(live: Reader, caches: Pick<Caches, "covering">): Reader {
  return {
    async get(kind, given) {
      const ref = addressOf(kind, given);
      const cache = caches.covering(kind, ref);
      const cached = cache?.store.get(ref);
      return cache && !(cached && isAbridged(cached)) ? cached : live.get(kind, ref);
    },
    async list(kind, query = {}) {
      const cache = caches.covering(kind, query);
      return cache
        ? unabridged(kind, cache.store.list(query), query, (ref) => live.get(kind, ref))
        : live.list(kind, query);
    },
  };
}

export function clusterOf(client: Client, caches: Caches): Cluster {
  const live = liveReader(client);
  const cached = cachedReader(live, caches);
  const discovered = new Map<string, Kind>();
  return {
    live,
    get: async (kind, ref) => cloneJson(await cached.get(kind, ref)),
    list: async (kind, query) =>
      (await cached.list(kind, query)).map((one) => (isAbridged(one) ? one : cloneJson(one))),
    listMetadata: async (kind, scope) => (await client.list(kind, scope, "metadata")).sort(byName),
    async discover(apiVersion, name) {
      const id = `${apiVersion} ${name}`;
      const kind = discovered.get(id) ?? (await client.discover(apiVersion, name));
      if (kind) discovered.set(id, kind);
      return kind;
    },
    create: (kind, object) => client.create(kind, object),
    apply: (kind, object, fieldManager) => client.apply(kind, object, fieldManager),
    patch: (kind, ref, patch, options) => client.patch(kind, ref, patch, options),
    delete: (kind, ref) => client.delete(kind, ref),
  };
}
