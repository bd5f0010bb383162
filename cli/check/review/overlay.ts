import { sameJson } from "../../../runtime/base/json.ts";
import type { Store } from "../../../runtime/cache/store.ts";
import type { Kind } from "../../../runtime/kube/kind.ts";
import { keyOf, type KubeObject } from "../../../runtime/kube/object.ts";
import { slim } from "../../../runtime/kube/slim.ts";
import { kindId, remembered, storeOf, type ExistingObjects } from "./existing-objects.ts";

/** What the files say of one object. */
export interface FileEntry {
  /** Its place among all the manifests. */
  order: number;
  /** As it would be stored, or nothing if it would be refused. */
  object: KubeObject | undefined;
}

/** The files' objects of one kind, over the cluster's. It never changes, so its lists keep their identity. */
export class Layer {
  readonly entries: ReadonlyMap<string, FileEntry>;
  readonly files: Store<KubeObject>;
  readonly #kind: Kind;
  readonly #existing: ExistingObjects;
  readonly #merged = new Map<string | undefined, Promise<Store<KubeObject>>>();
  readonly #byTrim = new Map<Kind["trim"], Layer>();

  constructor(kind: Kind, entries: ReadonlyMap<string, FileEntry>, existing: ExistingObjects) {
    this.entries = entries;
    this.files = storeOf([...entries.values()].flatMap(({ object }) => (object ? slim(kind, object) : [])));
    this.#kind = kind;
    this.#existing = existing;
  }

  /** The same objects for a copy of the kind, such as `{ ...kinds.Secret, trim }`, that may trim them differently. */
  trimmedAs(kind: Kind): Layer {
    if (kind.trim === this.#kind.trim) return this;
    // oxlint-disable-next-line typescript/unbound-method -- The function is only a key.
    return remembered(this.#byTrim, kind.trim, () => new Layer(kind, this.entries, this.#existing));
  }

  /** A store that holds at least the objects of that namespace. With no namespace, it holds the whole kind. */
  store(namespace: string | undefined): Promise<Store<KubeObject>> {
    return remembered(this.#merged, namespace, async () => {
      const stored = await this.#existing.store(this.#kind, namespace);
      if (this.files.size === 0) return stored;
      return stored.size === 0 ? this.files : storeOf([...stored.list(), ...this.files.list({ namespace })]);
    });
  }

  hasSameObjects(entries: ReadonlyMap<string, FileEntry>): boolean {
    return [...entries].every(([key, { object }]) => sameJson(object, this.entries.get(key)?.object));
  }
}

/** The cluster as it would be once the files are applied. */
export class Overlay {
  readonly existing: ExistingObjects;
  readonly #layers = new Map<string, Layer>();
  readonly #undeclared: (kind: Kind) => readonly KubeObject[];

  /** `undeclared` gives the files' objects of a kind that a rule reads without its handler having said so. */
  constructor(existing: ExistingObjects, undeclared: (kind: Kind) => readonly KubeObject[] = () => []) {
    this.existing = existing;
    this.#undeclared = undeclared;
  }

  /** The overlay as it was before any objects were replaced. */
  withoutSubmissions(): Overlay {
    return new Overlay(this.existing, this.#undeclared);
  }

  layer(kind: Kind): Layer {
    return remembered(this.#layers, kindId(kind), () => {
      const entries = this.#undeclared(kind).map(
        (object, order) => [keyOf(object.metadata), { order, object }] as const,
      );
      return new Layer(kind, new Map(entries), this.existing);
    }).trimmedAs(kind);
  }

  /** Replaces the files' objects of a kind. Returns false if that changed nothing. */
  replace(kind: Kind, entries: ReadonlyMap<string, FileEntry>): boolean {
    if (this.#layers.get(kindId(kind))?.hasSameObjects(entries)) return false;
    this.#layers.set(kindId(kind), new Layer(kind, entries, this.existing));
    return true;
  }
}
