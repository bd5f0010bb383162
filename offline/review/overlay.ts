import { sameJson } from "../../runtime/base/json.ts";
import type { Store } from "../../runtime/cache/store.ts";
import type { Kind } from "../../runtime/kube/kind.ts";
import { keyOf, type KubeObject } from "../../runtime/kube/object.ts";
import { slim } from "../../runtime/kube/reader.ts";
import { kindId, remembered, storeOf, type Backdrop } from "./backdrop.ts";

/** What the files say of one object. */
export interface Laid {
  /** Its place among all the manifests. */
  order: number;
  /** As it would be stored, or nothing if it would be refused. */
  object: KubeObject | undefined;
}

/** The files' objects of one kind, over the cluster's. It never changes, so its lists keep their identity. */
export class Layer {
  readonly laid: ReadonlyMap<string, Laid>;
  readonly files: Store<KubeObject>;
  readonly #kind: Kind;
  readonly #backdrop: Backdrop;
  readonly #merged = new Map<string | undefined, Promise<Store<KubeObject>>>();

  constructor(kind: Kind, laid: ReadonlyMap<string, Laid>, backdrop: Backdrop) {
    this.laid = laid;
    this.files = storeOf([...laid.values()].flatMap(({ object }) => (object ? slim(kind, object) : [])));
    this.#kind = kind;
    this.#backdrop = backdrop;
  }

  /** At least the objects of that namespace, or with none given, all of them. */
  store(namespace: string | undefined): Promise<Store<KubeObject>> {
    return remembered(this.#merged, namespace, async () => {
      const stored = await this.#backdrop.store(this.#kind, namespace);
      return stored.size === 0 ? this.files : storeOf([...stored.list(), ...this.files.list({ namespace })]);
    });
  }

  holds(laid: ReadonlyMap<string, Laid>): boolean {
    return [...laid].every(([key, { object }]) => sameJson(object, this.laid.get(key)?.object));
  }
}

/** The cluster as it would be once the files are applied. */
export class Overlay {
  readonly backdrop: Backdrop;
  readonly #layers = new Map<string, Layer>();
  readonly #undeclared: (kind: Kind) => readonly KubeObject[];

  /** `undeclared` gives the files' objects of a kind that a rule reads without its handler having said so. */
  constructor(backdrop: Backdrop, undeclared: (kind: Kind) => readonly KubeObject[] = () => []) {
    this.backdrop = backdrop;
    this.#undeclared = undeclared;
  }

  layer(kind: Kind): Layer {
    return remembered(this.#layers, kindId(kind), () => {
      const laid = this.#undeclared(kind).map((object, order) => [keyOf(object.metadata), { order, object }] as const);
      return new Layer(kind, new Map(laid), this.backdrop);
    });
  }

  /** Replaces the files' objects of a kind. False when they were already so. */
  lay(kind: Kind, laid: ReadonlyMap<string, Laid>): boolean {
    if (this.#layers.get(kindId(kind))?.holds(laid)) return false;
    this.#layers.set(kindId(kind), new Layer(kind, laid, this.backdrop));
    return true;
  }
}
