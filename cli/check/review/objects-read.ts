import type { Kind } from "../../../runtime/kube/kind.ts";
import { keyOf, type KubeObject, type ObjectRef } from "../../../runtime/kube/object.ts";
import { addressOf, type Query } from "../../../runtime/kube/reader.ts";
import { kindId, remembered } from "./existing-objects.ts";
import { View } from "./view.ts";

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

/** A view that notes what its rule reads. */
export class NotingView extends View {
  readonly #read: ObjectsRead | undefined;

  constructor(read: ObjectsRead | undefined, ...view: ConstructorParameters<typeof View>) {
    super(...view);
    this.#read = read;
  }

  override async get<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef): Promise<T | undefined> {
    this.#read?.add(kind, keyOf(addressOf(kind, ref)));
    return super.get(kind, ref);
  }

  override async list<T extends KubeObject>(kind: Kind<T>, query?: Query<T>): Promise<readonly T[]> {
    const found = await super.list(kind, query);
    this.#read?.addList(kind, found);
    return found;
  }
}
