import { decodeValue } from "../simulator/schema-decoding.ts";
import { cloneJson } from "../base/json.ts";
import { Store } from "../cache/store.ts";
import { ownSchemaOf, sameKind, type Kind } from "../kube/kind.ts";
import type { KubeObject, ObjectRef } from "../kube/object.ts";
import type { Access } from "../kube/permissions.ts";
import { addressOf, type Query, type Reader } from "../kube/reader.ts";
import { slim } from "../kube/slim.ts";

/** A copy of the object with the defaults of its kind's schema, which the API server fills in on every read and write. */
export function defaulted<T extends KubeObject>(kind: Kind<T>, object: T): T {
  const described = ownSchemaOf(kind);
  return described ? (decodeValue(described, object, { keepsAll: true }).value as T) : cloneJson(object);
}

/** Answers from a set of objects, exactly as a cache of them would. */
export class MemoryReader implements Reader {
  /** Every read so far, as RBAC would see it. */
  readonly calls: Access[] = [];
  readonly #objects: readonly KubeObject[];
  readonly #stores = new Map<Kind, Store<KubeObject>>();

  constructor(objects: readonly KubeObject[]) {
    this.#objects = objects;
  }

  async get<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef): Promise<T | undefined> {
    this.calls.push({ verb: "get", kind, ...addressOf(kind, ref) });
    return this.#store(kind).get(addressOf(kind, ref));
  }

  list<T extends KubeObject>(kind: Kind<T>, query?: Query<T>): Promise<readonly T[]> {
    this.calls.push({ verb: "list", kind, namespace: kind.scope === "Namespaced" ? query?.namespace : undefined });
    return Promise.resolve(this.#store(kind).list(query));
  }

  #store<T extends KubeObject>(kind: Kind<T>): Store<T> {
    let store = this.#stores.get(kind);
    if (!store) {
      this.#stores.set(kind, (store = new Store()));
      for (const object of this.#objects) {
        if (sameKind(object, kind)) store.put(object.metadata, slim(kind, defaulted(kind, object as T)));
      }
    }
    return store as unknown as Store<T>;
  }
}
