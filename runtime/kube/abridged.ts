import { roughBytes } from "../base/json.ts";
import type { Kind } from "./kind.ts";
import type { KubeObject } from "./object.ts";

// In place of an object that is past its kind's `maxCachedBytes`, a cache keeps an abridged one: its name and version,
// and hashes of the values that indexes file it under. Readers fetch the object itself when a query may match it.

const maxMetadataBytes = 16 * 1024;
/** An object with more index values than this may match any. */
const maxHashes = 1000;

/** Gives the values under which an object is filed. */
export type IndexFunction<T> = (object: T) => readonly (string | undefined)[];

interface Abridgement {
  bytes: number;
  /** The indexes that were declared when it was made. It may match any value of a later one. */
  indexes: readonly IndexFunction<KubeObject>[];
  hashes: Uint32Array;
}

const abridgements = new WeakMap<KubeObject, Abridgement>();
const indexesByKind = new Map<string, Abridgement["indexes"]>();

export function declareIndex<T extends KubeObject>({ kind, maxCachedBytes }: Kind<T>, values: IndexFunction<T>): void {
  if (maxCachedBytes)
    indexesByKind.set(kind, [...(indexesByKind.get(kind) ?? []), values as IndexFunction<KubeObject>]);
}

/** An object that makes the index function throw is filed nowhere, so that it cannot break lookups of the others. */
export function indexValues<T>(values: IndexFunction<T>, object: T): readonly (string | undefined)[] {
  try {
    return values(object);
  } catch {
    return [];
  }
}

/** Gives the object itself if a cache may keep it. */
export function abridgeIfLarge<T extends KubeObject>({ maxCachedBytes }: Kind<T>, object: T): T {
  if (!maxCachedBytes) return object;
  const bytes = roughBytes(object);
  if (bytes <= maxCachedBytes && roughBytes(object.metadata) <= maxMetadataBytes) return object;
  const indexes = indexesByKind.get(object.kind) ?? [];
  const hashes = new Set(indexes.flatMap((index, at) => indexValues(index, object).map((value) => hashOf(at, value))));
  const { name, namespace, uid, resourceVersion, generation, deletionTimestamp } = object.metadata;
  const metadata = { name, namespace, uid, resourceVersion, generation, deletionTimestamp };
  const abridged = { apiVersion: object.apiVersion, kind: object.kind, metadata } as T;
  const fits = hashes.size <= maxHashes;
  abridgements.set(abridged, { bytes, indexes: fits ? indexes : [], hashes: Uint32Array.from(fits ? hashes : []) });
  return abridged;
}

/** Whether this is only the name and version of a large object, as a list with `expect: "none"` can hold. */
export function isAbridged(object: KubeObject): boolean {
  return abridgements.has(object);
}

/** The size of the object that an abridged one stands for. */
export function bytesBehind(object: KubeObject): number | undefined {
  return abridgements.get(object)?.bytes;
}

export function mayBeFiledUnder<T extends KubeObject>(
  abridged: T,
  where: { values: IndexFunction<T>; value: string },
): boolean {
  const { indexes, hashes } = abridgements.get(abridged) as Abridgement;
  const at = indexes.findIndex((index) => index === where.values);
  return at < 0 || hashes.includes(hashOf(at, where.value));
}

/** FNV-1a. A collision costs a needless read, as naming the value itself would. */
function hashOf(index: number, value = ""): number {
  let hash = 0x811c9dc5 ^ index;
  for (let at = 0; at < value.length; at++) hash = Math.imul(hash ^ value.charCodeAt(at), 0x01000193);
  return hash >>> 0;
}
