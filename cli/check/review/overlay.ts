import { remembered } from "../../../runtime/base/remembered.ts";
import { sameJson } from "../../../runtime/base/json.ts";
import type { Store } from "../../../runtime/cache/store.ts";
import type { Kind } from "../../../runtime/kube/kind.ts";
import { keyOf, type KubeObject } from "../../../runtime/kube/object.ts";
import { slim } from "../../../runtime/kube/slim.ts";
import { kindId, storeOf, type ExistingObjects } from "./existing-objects.ts";

/** What the files say of one object. */
export interface FileEntry {
  /** Its place among all the manifests. */
  order: number;
  /** As it would be stored, or nothing if it would be refused. */
  object: KubeObject | undefined;
}

/** The files' objects of one kind, over the cluster's. It never changes, so its lists keep their identity. */
export interface Layer {
  entries: ReadonlyMap<string, FileEntry>;
  files: Store<KubeObject>;
  /** A store that holds at least the objects of that namespace. With no namespace, it holds the whole kind. */
  store(namespace: string | undefined): Promise<Store<KubeObject>>;
}

function layerOf(kind: Kind, entries: Layer["entries"], existing: ExistingObjects): Layer {
  const files = storeOf([...entries.values()].flatMap(({ object }) => (object ? slim(kind, object) : [])));
  const merged = new Map<string | undefined, Promise<Store<KubeObject>>>();
  const store: Layer["store"] = (namespace) =>
    remembered(merged, namespace, async () => {
      const stored = await existing.store(kind, namespace);
      if (files.size === 0) return stored;
      return stored.size === 0 ? files : storeOf([...stored.list(), ...files.list({ namespace })]);
    });
  return { entries, files, store };
}

/** The cluster as it would be once the files are applied. */
export class Overlay {
  readonly existing: ExistingObjects;
  /** Gives the files' objects of a kind that a rule reads without its handler having said so. */
  readonly undeclared: (kind: Kind) => readonly KubeObject[];
  /** A copy of a kind, such as `{ ...kinds.Secret, trim }`, sees other forms of the same objects. */
  readonly #kinds = new Map<string, { entries: Layer["entries"]; byTrim: Map<Kind["trim"], Layer> }>();

  constructor(existing: ExistingObjects, undeclared: Overlay["undeclared"] = () => []) {
    this.existing = existing;
    this.undeclared = undeclared;
  }

  layer(kind: Kind): Layer {
    const { entries, byTrim } = remembered(this.#kinds, kindId(kind), () => ({
      entries: new Map(this.undeclared(kind).map((object, order) => [keyOf(object.metadata), { order, object }])),
      byTrim: new Map(),
    }));
    // oxlint-disable-next-line typescript/unbound-method -- The function is only a key.
    return remembered(byTrim, kind.trim, () => layerOf(kind, entries, this.existing));
  }

  /** Replaces the files' objects of a kind. Returns false if that changed nothing. */
  replace(kind: Kind, entries: Layer["entries"]): boolean {
    const old = this.#kinds.get(kindId(kind))?.entries;
    if (old && [...entries].every(([key, { object }]) => sameJson(object, old.get(key)?.object))) return false;
    this.#kinds.set(kindId(kind), { entries, byTrim: new Map() });
    return true;
  }
}
