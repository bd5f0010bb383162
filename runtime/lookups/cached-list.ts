import { Store } from "../cache/store.ts";
import { namedInMessages } from "../cache/unabridged.ts";
import type { Versions } from "../client/version-lists.ts";
import { isLabelValue } from "../kube/names.ts";
import { byName, keyOf, refOf, type KubeObject, type ObjectRef } from "../kube/object.ts";
import { matchesQuery, type Query } from "../kube/reader.ts";
import type { Scope } from "../kube/scope.ts";
import { everywhere, type PendingWrites } from "./pending-writes.ts";

/** Past this many objects, one list costs less than reading each by name. */
export const maxReadByName = 32;
const maxComparedNamespaces = 8;

/** The live reads of one kind that one rule can make. Each begins after the review arrived. */
export interface LiveKind<T> {
  get(ref: ObjectRef): Promise<T | undefined>;
  /** The resourceVersion of one object, which costs the same however large the object is. */
  version(ref: ObjectRef): Promise<string | undefined>;
  /** Large objects come abridged, as from a cache. */
  list(scope: Scope): Promise<readonly T[]>;
  versions(scope: Scope): Promise<Versions>;
}

/** Objects as the API server has them, by key. One that is gone is `undefined`. */
type LiveObjects<T> = Map<string, T | undefined>;

/** The reviews that share one list of versions need to compare a cache's answer with it only once. */
const foundEqual = new WeakMap<Versions, readonly KubeObject[]>();

/** A cache's answer to one query, with the ways to correct it by live reads that cost no more than the answer. */
export class CachedList<T extends KubeObject> {
  /** This stays the cache's own array while nothing differs, since handlers remember derived work by that array. */
  objects: readonly T[];
  readonly #store: Store<T>;
  readonly #query: Query<T>;
  readonly #live: LiveKind<T>;

  constructor(store: Store<T>, query: Query<T>, live: LiveKind<T>) {
    this.objects = store.list(query);
    this.#store = store;
    this.#query = query;
    this.#live = live;
  }

  /** Reads the pending writes that could change the answer. It must be called before anything is awaited. */
  async addPending(pending: PendingWrites): Promise<void> {
    const unseen = pending.affecting(this.#query as Query<KubeObject>, (ref) => {
      const cached = this.#store.get(ref);
      return cached !== undefined && this.objects.includes(cached);
    });
    if (!unseen) return;
    const crowded = new Set(unseen.namespaces);
    const counts = new Map<string, number>();
    for (const { namespace = everywhere } of unseen.names) {
      const count = (counts.get(namespace) ?? 0) + 1;
      counts.set(namespace, count);
      if (count > maxReadByName) crowded.add(namespace);
    }
    const names = unseen.names.filter(({ namespace = everywhere }) => !crowded.has(namespace));
    if (crowded.has(everywhere) || crowded.size > maxComparedNamespaces || names.length > maxReadByName) {
      return this.compare();
    }
    await Promise.all([this.readByName(names), ...[...crowded].map((namespace) => this.compare(namespace))]);
  }

  async readByName(refs: readonly ObjectRef[]): Promise<void> {
    this.#correct(await this.#get(refs));
  }

  /**
   * Compares resourceVersions with the API server's, and reads the objects that differ. If the query's index names
   * labels, only objects that have them are compared, and the cache answers for the older objects that do not.
   */
  async compare(namespace = this.#query.namespace): Promise<void> {
    const narrowing = this.#query.labels ? undefined : this.#query.where?.labels;
    // No object can have such a label, and the API server would refuse the selector.
    if (narrowing && !Object.values(narrowing).every(isLabelValue)) return;
    const scope: Scope = { namespace, labels: narrowing ? { matchLabels: narrowing } : this.#query.labels };
    const versions = await this.#live.versions(scope);
    const before = this.objects;
    if (foundEqual.get(versions) === before) return;
    this.#correct(await this.#readScope(scope, versions), scope);
    // Different queries share one empty array, so it says nothing about any of them.
    if (this.objects === before && before.length > 0) foundEqual.set(versions, before);
  }

  /** Compares the whole kind once, for several lists of one cache. */
  static async compareAll<T extends KubeObject>(lists: readonly CachedList<T>[]): Promise<void> {
    const [first] = lists;
    if (!first) return;
    const live = new Store<T>();
    for (const [key, object] of await first.#readScope({}, await first.#live.versions({})))
      live.put(refOf(key), object);
    for (const list of lists) list.objects = live.list(list.#query);
  }

  /** A denial such as "in use" needs only the objects that it names, so reading the first few again confirms it. */
  async confirmFirst(): Promise<void> {
    const read = new Set<string>();
    while (read.size <= maxReadByName) {
      const first = this.objects.slice(0, namedInMessages).map(({ metadata }) => keyOf(metadata));
      const unread = first.filter((key) => !read.has(key));
      if (unread.length === 0) return;
      for (const key of unread) read.add(key);
      await this.readByName(unread.map(refOf));
    }
    return this.compare();
  }

  async #get(refs: readonly ObjectRef[]): Promise<LiveObjects<T>> {
    return new Map(await Promise.all(refs.map(async (ref) => [keyOf(ref), await this.#live.get(ref)] as const)));
  }

  /** Every object in the scope: from the cache where that has its resourceVersion, and otherwise read live. */
  async #readScope(scope: Scope, versions: Versions): Promise<LiveObjects<T>> {
    const stored: LiveObjects<T> = new Map();
    const differing: ObjectRef[] = [];
    for (const [key, version] of versions) {
      const cached = this.#store.get(refOf(key));
      if (cached?.metadata.resourceVersion === version) stored.set(key, cached);
      else differing.push(refOf(key));
    }
    if (differing.length > maxReadByName) {
      return new Map((await this.#live.list(scope)).map((object) => [keyOf(object.metadata), object]));
    }
    return new Map([...stored, ...(await this.#get(differing))]);
  }

  /** Lays live objects over the answer. If they are all that a scope holds, whatever else it had there is gone. */
  #correct(stored: LiveObjects<T>, wholeScope?: Scope): void {
    if (stored.size === 0 && !wholeScope) return;
    const answer = new Map<string, T>();
    for (const object of this.objects) {
      const key = keyOf(object.metadata);
      if (!wholeScope || stored.has(key) || !matchesQuery(object, wholeScope)) answer.set(key, object);
    }
    let differs = answer.size < this.objects.length;
    for (const [key, object] of stored) {
      const known = answer.get(key);
      if (known?.metadata.resourceVersion === object?.metadata.resourceVersion) continue;
      if (object && matchesQuery(object, this.#query)) answer.set(key, object);
      else if (!answer.delete(key)) continue;
      differs = true;
    }
    if (differs) this.objects = Object.freeze([...answer.values()].sort(byName));
  }
}
