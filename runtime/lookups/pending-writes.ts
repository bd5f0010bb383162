import { roughBytes, sameJson } from "../base/json.ts";
import type { Change } from "../cache/cache.ts";
import { isNewer, keyOf, type KubeObject, type ObjectRef } from "../kube/object.ts";
import { matchesQuery, type Query } from "../kube/reader.ts";
import type { AdmissionRequest, Operation } from "../admission/rule.ts";

/** The API server gives up on a write after 34 s. */
export const writeLifetimeMs = 60_000;
const maxTracked = 1000;
/** What is kept of each. */
const maxBytes = 16 * 1024;
/** A namespace that fills this much of a full table is dropped from it alone, which spares all the others. */
const crowdedAt = maxTracked / 10;
/** For this long after an overflow, further writes to that namespace would only fill the table again. */
const floodMs = 5000;
/** Stands for every namespace, and for the objects of a cluster-scoped kind. */
export const everywhere = "";

interface Write {
  ref: ObjectRef;
  operation: Operation;
  uid: string | undefined;
  /** The resourceVersion that the write replaces. */
  after: string | undefined;
  /** Absent when we do not know what would be stored, so that the write may change the answer to any query. */
  admitted: KubeObject | undefined;
  expires: number;
}

/** The pending writes that may change a cache's answer to one query. */
export interface UnseenWrites {
  names: ObjectRef[];
  /** The namespaces that had too many writes to track by name. It may hold `everywhere`. */
  namespaces: string[];
}

/** The writes to one kind that this replica has admitted and its cache has not yet shown. */
export class PendingWrites {
  readonly #writes = new Map<string, Write>();
  readonly #untracked = new Map<string, { since: number; until: number }>();
  readonly #asCached: (object: KubeObject) => KubeObject | undefined;

  /** `asCached` tells how the cache would hold an admitted object, if that can be known. */
  constructor(asCached: (object: KubeObject) => KubeObject | undefined = () => undefined) {
    this.#asCached = asCached;
  }

  /** How many writes are tracked by name. */
  get size(): number {
    return this.#writes.size;
  }

  admit({ operation, object, oldObject, specUnchanged }: AdmissionRequest): void {
    // The API server stores nothing for an update that changes nothing, so no event would ever come.
    if (specUnchanged && oldObject && sameMetadata(object, oldObject)) return;
    const ref = { name: object.metadata.name, namespace: object.metadata.namespace };
    const now = performance.now();
    const expires = now + writeLifetimeMs;
    const flood = this.#untracked.get(ref.namespace ?? everywhere) ?? this.#untracked.get(everywhere);
    if (flood && now < flood.since + floodMs) {
      flood.until = expires;
      return;
    }
    const key = keyOf(ref);
    const { uid, resourceVersion } = (oldObject ?? object).metadata;
    const earlier = this.#writes.get(key);
    const after = earlier?.uid === uid && isNewer(earlier?.after, resourceVersion) ? earlier?.after : resourceVersion;
    const cached = this.#asCached(operation === "delete" ? terminating(object) : object);
    // Either of two writes to one name may be the one that lands, so one object describes both only if they agree.
    const isKnown = !earlier || sameJson(withoutStamps(earlier.admitted), withoutStamps(cached));
    const admitted = isKnown && roughBytes(cached, maxBytes) <= maxBytes ? cached : undefined;
    // Deleting first keeps the map in order of expiry.
    if (earlier) this.#writes.delete(key);
    this.#writes.set(key, { ref, operation, uid, after, admitted, expires });
    if (this.#writes.size > maxTracked) this.#expire();
    if (this.#writes.size > maxTracked) this.#untrackBusiest(now);
  }

  observe({ old, object }: Change<KubeObject>): void {
    const { metadata } = (object ?? old) as KubeObject;
    const write = this.#writes.get(keyOf(metadata));
    if (!write || write.uid !== metadata.uid) return;
    const shown =
      !object ||
      write.operation === "create" ||
      (isNewer(metadata.resourceVersion, write.after) && (write.operation === "update" || metadata.deletionTimestamp));
    if (shown) this.#writes.delete(keyOf(metadata));
  }

  /** Whether the cache may be behind on that object or, given none, on any. */
  has(ref?: ObjectRef): boolean {
    if (this.#writes.size + this.#untracked.size === 0) return false;
    this.#expire();
    if (!ref) return this.#writes.size + this.#untracked.size > 0;
    return this.isUntracked(ref) || this.#writes.has(keyOf(ref));
  }

  /** Whether that namespace has had too many writes to track by name. Call `has` first, which forgets expired ones. */
  isUntracked({ namespace = everywhere }: { namespace?: string | undefined }): boolean {
    return this.#untracked.has(everywhere) || this.#untracked.has(namespace);
  }

  /** The writes that could add an object to the cache's answer, or change one that is in it. */
  affecting(query: Query<KubeObject>, isInAnswer: (ref: ObjectRef) => boolean): UnseenWrites | undefined {
    if (!this.has()) return undefined;
    const isAsked = (namespace = everywhere): boolean =>
      !query.namespace || namespace === everywhere || namespace === query.namespace;
    const namespaces = [...this.#untracked.keys()].filter(isAsked);
    const names: ObjectRef[] = [];
    for (const { ref, admitted } of this.#writes.values()) {
      if (isAsked(ref.namespace) && (!admitted || matchesQuery(admitted, query) || isInAnswer(ref))) names.push(ref);
    }
    return names.length + namespaces.length > 0 ? { names, namespaces } : undefined;
  }

  #untrackBusiest(now: number): void {
    const counts = new Map<string, number>();
    for (const { ref } of this.#writes.values()) {
      const namespace = ref.namespace ?? everywhere;
      counts.set(namespace, (counts.get(namespace) ?? 0) + 1);
    }
    const [busiest, count] = [...counts].reduce((most, entry) => (entry[1] > most[1] ? entry : most));
    const dropped = count >= crowdedAt ? busiest : everywhere;
    for (const [key, { ref }] of this.#writes) {
      if (dropped === everywhere || ref.namespace === dropped) this.#writes.delete(key);
    }
    this.#untracked.set(dropped, { since: now, until: now + writeLifetimeMs });
  }

  #expire(): void {
    const now = performance.now();
    for (const [namespace, { until }] of this.#untracked) if (until <= now) this.#untracked.delete(namespace);
    for (const [key, { expires }] of this.#writes) {
      if (expires > now) return;
      this.#writes.delete(key);
    }
  }
}

function sameMetadata(a: KubeObject, b: KubeObject): boolean {
  return sameJson({ ...a.metadata, managedFields: undefined }, { ...b.metadata, managedFields: undefined });
}

/** Leaves out what the API server sets anew for each attempt. */
function withoutStamps(object: KubeObject | undefined): object {
  return { ...object, metadata: { ...object?.metadata, uid: "", creationTimestamp: "", resourceVersion: "" } };
}

/** A delete leaves the object like this while a finalizer holds it. */
function terminating(object: KubeObject): KubeObject {
  return { ...object, metadata: { deletionTimestamp: new Date().toISOString(), ...object.metadata } };
}
