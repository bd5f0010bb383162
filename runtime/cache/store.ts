import { deepFreeze } from "../base/json.ts";
import { indexValues, isAbridged } from "../kube/abridged.ts";
import { byName, keyOf, type KubeObject, type ObjectRef } from "../kube/object.ts";
import { matchesQuery, type IndexFunction, type IndexMatch, type Query } from "../kube/reader.ts";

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
  /** No index holds these, so a query asks each of them. */
  readonly #abridged = new Bucket<T>();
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
    const filed = match ? this.#indexed(match) : this.#all.sorted;
    const needsFilter = filed.length > 0 && (labels || (where && namespace));
    const found = needsFilter ? filed.filter((object) => matchesQuery(object, query)) : filed;
    if (!match || this.#abridged.size === 0) return found;
    const possible = this.#abridged.sorted.filter((object) => matchesQuery(object, query));
    return possible.length > 0 ? [...found, ...possible].sort(byName) : found;
  }

  /** Adds, replaces or, given no object, removes. Returns what was there. */
  put(ref: ObjectRef, object: T | undefined): T | undefined {
    const key = keyOf(ref);
    const old = this.#all.get(key);
    this.#all.put(key, deepFreeze(object));
    if (object && isAbridged(object)) this.#abridged.put(key, object);
    else if (this.#abridged.has(key)) this.#abridged.put(key, undefined);
    for (const [values, buckets] of this.#indexes) {
      if (old) file(buckets, filedUnder(values, old), key, undefined);
      if (object) file(buckets, filedUnder(values, object), key, object);
    }
    return old;
  }

  #indexed({ values, value }: Pick<IndexMatch<T>, "value"> & { values: IndexFunction<T> }): readonly T[] {
    let buckets = this.#indexes.get(values);
    if (!buckets) {
      buckets = new Map();
      for (const [key, object] of this.#all) file(buckets, filedUnder(values, object), key, object);
      this.#indexes.set(values, buckets);
    }
    return buckets.get(value)?.sorted ?? nothing;
  }
}

function filedUnder<T extends KubeObject>(values: IndexFunction<T>, object: T): readonly (string | undefined)[] {
  return isAbridged(object) ? nothing : indexValues(values, object);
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
