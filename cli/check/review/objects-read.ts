import type { Kind } from "../../../runtime/kube/kind.ts";
import { keyOf, type KubeObject } from "../../../runtime/kube/object.ts";
import { kindId, remembered } from "./existing-objects.ts";

/** The objects that rules have asked for by name, or have found in a list. */
export class ObjectsRead {
  readonly #keys = new Map<string, Set<string>>();
  /** Thousands of reviews get the very same array, which is gone through once. */
  readonly #lists = new WeakSet<readonly KubeObject[]>();

  add(kind: Kind, key: string): void {
    remembered(this.#keys, kindId(kind), () => new Set<string>()).add(key);
  }

  addList(kind: Kind, objects: readonly KubeObject[]): void {
    if (this.#lists.has(objects)) return;
    this.#lists.add(objects);
    for (const { metadata } of objects) this.add(kind, keyOf(metadata));
  }

  has(kind: Kind, key: string): boolean {
    return this.#keys.get(kindId(kind))?.has(key) ?? false;
  }
}
