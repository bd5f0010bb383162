import { declareIndex, indexValues, isAbridged, mayBeFiledUnder, type IndexFunction } from "./abridged.ts";
import type { Kind } from "./kind.ts";
import type { KubeObject, ObjectRef } from "./object.ts";
import { matchesSelector, type LabelSelector } from "./selector.ts";

export type { IndexFunction };

/** One value of an index, for the `where` of a query. */
export interface IndexMatch<T> {
  values(object: T): readonly (string | undefined)[];
  value: string;
  /** The labels that admission gives every object filed under this value. */
  labels?: Record<string, string>;
}

/**
 * Declares an index. A cache builds it on first use and keeps it current, so a query costs as much as its answer.
 * Declare it once, outside the code that queries.
 *
 * If a mutation labels every object that is filed under a value, say how in `labels`. A miss or a denial is then
 * confirmed by listing only the objects with those labels. Older objects that lack them are still found in the cache.
 * @example
 * const usingClaim = defineIndex(Backup, ({ spec }) => [spec.claim]);
 * await cluster.list(Backup, { where: usingClaim("data") });
 */
export function defineIndex<T extends KubeObject>(
  kind: Kind<T>,
  values: IndexFunction<NoInfer<T>>,
  { labels }: { labels?: (value: string) => Record<string, string> } = {},
): (value: string) => IndexMatch<T> {
  declareIndex(kind, values);
  return (value) => (labels ? { values, value, labels: labels(value) } : { values, value });
}

/** Narrows a list. Every part that is given must match. */
export interface Query<T> {
  namespace?: string | undefined;
  labels?: LabelSelector;
  where?: IndexMatch<T>;
  /**
   * What a rule hopes to find. With `some`, an empty answer from a cache is confirmed live, as a missing object is.
   * With `none`, a denial is confirmed by reading the first five objects found, with no list. Past those, an
   * object that is too large to cache may be abridged (`isAbridged`).
   */
  expect?: "some" | "none";
  /** In a flood of writes, the cache's answer is enough, as it is for a warning. For a rule that gets a second look. */
  trustsCache?: boolean;
}

/** Reads objects. They come without `managedFields` and kubectl's last-applied annotation. */
export interface Reader {
  /**
   * The object, or `undefined` when there is none. A read that fails throws, and so does one of a namespaced kind with
   * no namespace: neither is taken for absence.
   */
  get<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef): Promise<T | undefined>;
  /** The matching objects, by namespace and then name. */
  list<T extends KubeObject>(kind: Kind<T>, query?: Query<NoInfer<T>>): Promise<readonly T[]>;
}

/** For an abridged object, whether the object that it stands for may match. */
export function matchesQuery<T extends KubeObject>(object: T, { namespace, labels, where }: Query<T>): boolean {
  if (namespace && object.metadata.namespace !== namespace) return false;
  if (isAbridged(object)) return !where || mayBeFiledUnder(object, where);
  return (
    (!labels || matchesSelector(labels, object.metadata.labels)) &&
    (!where || indexValues((one: T) => where.values(one), object).includes(where.value))
  );
}

/**
 * The name and namespace under which an object of this kind is stored. A namespaced kind with no namespace is the
 * caller's mistake, and throws: answering "absent" would hide it.
 */
export function addressOf(kind: Kind, { name, namespace }: ObjectRef): ObjectRef {
  if (kind.scope === "Cluster") return { name, namespace: undefined };
  if (!namespace) throw new Error(`${kind.kind} ${JSON.stringify(name)} needs a namespace: its kind is namespaced`);
  return { name, namespace };
}
