import { sameJson } from "../base/json.ts";
import { indexValues } from "../cache/store.ts";
import type { KubeObject } from "../kube/object.ts";
import { matchesQuery, type IndexFunction, type Query } from "../kube/reader.ts";
import { withoutBulk } from "../kube/slim.ts";

/** A thousand of these are kept for a kind, so each must be small. */
const maxBytes = 16 * 1024;
const bytesPerValue = 16;

/** Gives an object as its cache would hold it. */
export type Trim = (object: KubeObject) => KubeObject;

/** What a pending write would store. It tells which queries the write can affect, and is never given to a rule. */
export class AdmittedObject {
  #object: KubeObject;
  /** Present until `#object` has been trimmed. Most writes reach the cache before any query asks about them. */
  #trim: Trim | undefined;
  #indexed: WeakMap<IndexFunction<KubeObject>, ReadonlySet<string | undefined>> | undefined;

  /** Gives nothing for an object that is too large to keep, even when trimmed. */
  static of(object: KubeObject, trim: Trim): AdmittedObject | undefined {
    const whole = withoutBulk(object);
    if (roomLeft(whole, maxBytes) >= 0) return new AdmittedObject(whole, trim);
    const trimmed = trim(whole);
    return roomLeft(trimmed, maxBytes) >= 0 ? new AdmittedObject(trimmed) : undefined;
  }

  private constructor(object: KubeObject, trim?: Trim) {
    this.#object = object;
    this.#trim = trim;
  }

  matches({ namespace, labels, where }: Query<KubeObject>): boolean {
    if (!matchesQuery(this.#asCached(), { namespace, labels })) return false;
    if (!where) return true;
    // oxlint-disable-next-line typescript/unbound-method -- an index is known by its function, which uses no `this`
    const index = where.values;
    let values = (this.#indexed ??= new WeakMap()).get(index);
    if (!values) this.#indexed.set(index, (values = new Set(indexValues(index, this.#object))));
    return values.has(where.value);
  }

  /** Whether the two differ only in what the API server sets anew for each attempt. */
  isRepeatedBy(retry: AdmittedObject): boolean {
    return sameJson(withoutStamps(this.#asCached()), withoutStamps(retry.#asCached()));
  }

  #asCached(): KubeObject {
    if (this.#trim) this.#object = this.#trim(this.#object);
    this.#trim = undefined;
    return this.#object;
  }
}

function withoutStamps(object: KubeObject): KubeObject {
  const stamps = { uid: undefined, creationTimestamp: undefined, resourceVersion: undefined };
  return { ...object, metadata: { ...object.metadata, ...stamps } };
}

/** Subtracts a rough size of the value, and stops early once nothing is left. */
function roomLeft(value: unknown, room: number): number {
  let left = room - bytesPerValue - (typeof value === "string" ? value.length : 0);
  if (typeof value !== "object" || value === null) return left;
  if (Array.isArray(value) && value.length * bytesPerValue > left) return -1;
  for (const key in value) {
    if (left < 0) break;
    left = roomLeft((value as Record<string, unknown>)[key], left - key.length);
  }
  return left;
}
