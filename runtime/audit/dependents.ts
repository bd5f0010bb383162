import { crc32 } from "node:zlib";
import { indexValues, isAbridged } from "../kube/abridged.ts";
import { resourceName, type Kind } from "../kube/kind.ts";
import { keyOf, type KubeObject, type ObjectRef } from "../kube/object.ts";
import type { IndexFunction, Query } from "../kube/reader.ts";

/** A lookup by a rule: of one object, or of a list. */
export type Lookup = { ref: ObjectRef } | { query: Query<KubeObject> };

/** Stands for readers that are too many to name, so that only a pass over their kind reaches them. */
export const everyObject = Symbol("every object");

/** Past any of these, lookups are recorded less exactly. A change then causes needless audits, but misses none. */
const limits = { readersOfOneLookup: 100, lookups: 60_000, readers: 200_000, indexesOfOneKind: 32 };

/** Which objects of one audited kind have looked up what, so that a change reaches only those that it can affect. */
export class Dependents {
  readonly #readers = new Map<number, readonly string[] | typeof everyObject>();
  readonly #indexes = new Map<string, Set<IndexFunction<KubeObject>>>();
  #readerCount = 0;

  /** Records that the audit of the object with the key `reader` made this lookup. */
  note(reader: string, kind: Kind, lookup: Lookup): void {
    const resource = resourceName(kind);
    const id = idOf(resource, this.#partOf(resource, lookup));
    const known = this.#readers.get(id) ?? [];
    if (known === everyObject || known.includes(reader)) return;
    const isFull = this.#readerCount >= limits.readers || (known.length === 0 && this.#readers.size >= limits.lookups);
    if (isFull) this.#readers.set(idOf(resource, "all"), everyObject);
    else if (known.length < limits.readersOfOneLookup) {
      this.#readers.set(id, known.concat(reader));
      this.#readerCount++;
    } else {
      this.#readers.set(id, everyObject);
      this.#readerCount -= known.length;
    }
  }

  /** The keys of the objects whose lookups would find this object. */
  of(kind: Kind, object: KubeObject): readonly string[] | typeof everyObject {
    const resource = resourceName(kind);
    if (isAbridged(object) && this.#indexes.has(resource)) return everyObject;
    const values = [...(this.#indexes.get(resource) ?? [])].flatMap((index) => indexValues(index, object));
    const parts = ["all", `in ${object.metadata.namespace}`, `named ${keyOf(object.metadata)}`];
    const found = new Set<string>();
    for (const part of [...parts, ...values.map((value) => `under ${value}`)]) {
      const readers = this.#readers.get(idOf(resource, part)) ?? [];
      if (readers === everyObject) return everyObject;
      for (const reader of readers) found.add(reader);
    }
    return [...found];
  }

  #partOf(resource: string, lookup: Lookup): string {
    if ("ref" in lookup) return `named ${keyOf(lookup.ref)}`;
    const { where, namespace } = lookup.query;
    if (where) {
      const { values } = where as { values: IndexFunction<KubeObject> };
      const indexes = this.#indexes.get(resource) ?? new Set();
      if (indexes.size < limits.indexesOfOneKind) this.#indexes.set(resource, indexes.add(values));
      if (indexes.has(values)) return `under ${where.value}`;
    }
    return namespace ? `in ${namespace}` : "all";
  }
}

// Users choose the text, so only a 30-bit hash is kept, which V8 stores cheaply. A collision causes a needless audit.
function idOf(resource: string, part: string): number {
  return crc32(`${resource} ${part}`) >>> 2;
}
