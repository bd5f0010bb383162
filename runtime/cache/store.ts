import { deepFreeze } from "../base/json.ts";
import { byName, keyOf, type KubeObject, type ObjectRef } from "../kube/object.ts";
import { indexValues, matchesQuery, type IndexFunction, type IndexMatch, type Query } from "../kube/reader.ts";

/** Objects by key, with their sorted list kept until one changes. */
class Bucket<T extends KubeObject> extends Map<string, T> {
  #sorted: readonly T[] | undefined;

  put(key: string, object: T | undefined): void {
    this.#sorted = undefined;
    if (object) this.set(key, object);
    else this.delete(key);
  }

  get sorted(): readonly T[] {
    return (this.#sorted ??= Object.freeze([...this.values()].sort(byName)));
  }
}

const byNamespace: IndexFunction<KubeObject> = ({ metadata }) => [metadata.namespace];
const nothing = Object.freeze([]);

/**
 * The objects of one kind in memory, frozen and indexed. A list stays the same array until its content changes, so
 * work derived from one can be remembered in a WeakMap.
 */
export class Store<T extends KubeObject> {
  readonly #all = new Bucket<T>();
  readonly #indexes = new Map<IndexFunction<T>, Map<string, Bucket<T>>>();

  get size(): number {
    return this.#all.size;
  }

  get(ref: ObjectRef): T | undefined {
    return this.#all.get(keyOf(ref));
  }

  list(query?: Query<T>): readonly T[] {
    if (!query) return this.#all.sorted;
    const { namespace, labels, where } = query;
    const match = where ?? (namespace ? { values: byNamespace, value: namespace } : undefined);
    const found = match ? this.#indexed(match) : this.#all.sorted;
    if (found.length === 0) return found;
    return labels || (where && namespace) ? found.filter((object) => matchesQuery(object, query)) : found;
  }

  /** Adds, replaces or, given no object, removes. Returns what was there. */
  put(ref: ObjectRef, object: T | undefined): T | undefined {
    const key = keyOf(ref);
    const old = this.#all.get(key);
    this.#all.put(key, deepFreeze(object));
    for (const [values, buckets] of this.#indexes) {
      if (old) file(buckets, indexValues(values, old), key, undefined);
      if (object) file(buckets, indexValues(values, object), key, object);
    }
    return old;
  }

  #indexed({ values, value }: Pick<IndexMatch<T>, "value"> & { values: IndexFunction<T> }): readonly T[] {
    let buckets = this.#indexes.get(values);
    if (!buckets) {
      buckets = new Map();
      for (const [key, object] of this.#all) file(buckets, indexValues(values, object), key, object);
      this.#indexes.set(values, buckets);
    }
    return buckets.get(value)?.sorted ?? nothing;
  }
}

function file<T extends KubeObject>(
  buckets: Map<string, Bucket<T>>,
  values: readonly (string | undefined)[],
  key: string,
  object: T | undefined,
): void {
  for (const value of values) {
    if (value === undefined) continue;
    const bucket = buckets.get(value) ?? new Bucket<T>();
    bucket.put(key, object);
    if (bucket.size > 0) buckets.set(value, bucket);
    else buckets.delete(value);
  }
}
