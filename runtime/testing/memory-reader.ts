import { cloneJson } from "../base/json.ts";
import { Store } from "../cache/store.ts";
import { sameKind, type Kind } from "../kube/kind.ts";
import type { KubeObject, ObjectRef } from "../kube/object.ts";
import { addressOf, type Query, type Reader } from "../kube/reader.ts";
import { slim } from "../kube/slim.ts";

/** Answers from a set of objects, exactly as a cache of them would. */
export class MemoryReader implements Reader {
  readonly #objects: readonly KubeObject[];
  readonly #stores = new Map<Kind, Store<KubeObject>>();

  constructor(objects: readonly KubeObject[]) {
    this.#objects = objects;
  }

  async get<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef): Promise<T | undefined> {
    return this.#store(kind).get(addressOf(kind, ref));
  }

  list<T extends KubeObject>(kind: Kind<T>, query?: Query<T>): Promise<readonly T[]> {
    return Promise.resolve(this.#store(kind).list(query));
  }

  #store<T extends KubeObject>(kind: Kind<T>): Store<T> {
    let store = this.#stores.get(kind);
    if (!store) {
      this.#stores.set(kind, (store = new Store()));
      for (const object of this.#objects) {
        if (sameKind(object, kind)) store.put(object.metadata, cloneJson(slim(kind, object as T)));
      }
    }
    return store as unknown as Store<T>;
  }
}
