import { sameJson } from "../base/json.ts";
import type { Change } from "../cache/cache.ts";
import { isNewer, keyOf, type KubeObject, type ObjectRef } from "../kube/object.ts";
import type { AdmissionRequest, Operation } from "./rule.ts";

/** The API server gives up on a write after 34 s. */
export const writeLifetimeMs = 60_000;
const maxTracked = 1000;

interface Write {
  operation: Operation;
  uid: string | undefined;
  /** The resourceVersion that the write replaces. */
  after: string | undefined;
  expires: number;
}

/** The writes to one kind that this replica has admitted and its cache has not yet shown. */
export class PendingWrites {
  readonly #writes = new Map<string, Write>();
  #untrackedUntil = 0;

  admit({ operation, object, oldObject, specUnchanged }: AdmissionRequest): void {
    // The API server stores nothing for these, so no event would ever come. GitOps tools send them all day.
    if (specUnchanged && oldObject && sameMetadata(object, oldObject)) return;
    const key = keyOf(object.metadata);
    const { uid, resourceVersion } = (oldObject ?? object).metadata;
    const earlier = this.#writes.get(key);
    const after = earlier?.uid === uid && isNewer(earlier?.after, resourceVersion) ? earlier?.after : resourceVersion;
    const expires = performance.now() + writeLifetimeMs;
    // Deleting first keeps the map in order of expiry.
    if (earlier) this.#writes.delete(key);
    this.#writes.set(key, { operation, uid, after, expires });
    if (this.#writes.size > maxTracked) this.#expire();
    if (this.#writes.size > maxTracked) {
      this.#writes.clear();
      this.#untrackedUntil = expires;
    }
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
    if (this.#writes.size === 0 && this.#untrackedUntil === 0) return false;
    if (performance.now() < this.#untrackedUntil) return true;
    this.#untrackedUntil = 0;
    this.#expire();
    return ref ? this.#writes.has(keyOf(ref)) : this.#writes.size > 0;
  }

  #expire(): void {
    const now = performance.now();
    for (const [key, { expires }] of this.#writes) {
      if (expires > now) return;
      this.#writes.delete(key);
    }
  }
}

function sameMetadata(a: KubeObject, b: KubeObject): boolean {
  return sameJson({ ...a.metadata, managedFields: undefined }, { ...b.metadata, managedFields: undefined });
}
