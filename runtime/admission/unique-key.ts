import { remembered } from "../base/remembered.ts";
import { nameList } from "../base/text.ts";
import { declareIndex } from "../kube/abridged.ts";
import type { Kind } from "../kube/kind.ts";
import { keyOf, type KubeObject } from "../kube/object.ts";
import type { IndexFunction, Query } from "../kube/reader.ts";
import type { Fault, Rule, UniqueKey } from "./rule.ts";

/** A write claims its new keys one after another, and all of them must fit in the time of one review. */
export const maxKeys = 100;

/** One key of an object, and the field that holds it. */
export interface HeldKey {
  key: string;
  field: string;
}

const indexes = new WeakMap<UniqueKey, IndexFunction<KubeObject>>();

/** The field of each key that the object holds. An object may repeat a key, which then counts once, where it is first. */
export function keysOf(unique: UniqueKey, object: KubeObject): Map<string, string> {
  const fields = new Map<string, string>();
  const given = unique.key(object);
  for (const entry of typeof given === "string" ? [given] : (given ?? [])) {
    if (entry === undefined) continue;
    const { key, field } = typeof entry === "string" ? { key: entry, field: unique.field } : entry;
    if (!fields.has(key)) fields.set(key, field);
  }
  return fields;
}

/** The query for the objects that hold a key. */
export function holding(unique: UniqueKey, key: string): Query<KubeObject> {
  return { where: { values: indexOf(unique), value: key }, expect: "none" };
}

function indexOf(unique: UniqueKey): IndexFunction<KubeObject> {
  return remembered(indexes, unique, () => (object) => [...keysOf(unique, object).keys()]);
}

/** The half of uniqueness that stored objects can answer. Claims cover the writes that are still in flight. */
export function uniquenessRule(kind: Kind, unique: UniqueKey): Rule {
  declareIndex(kind, indexOf(unique));
  return {
    check({ object }, cluster) {
      const keys = keysOf(unique, object);
      if (keys.size === 0) return;
      if (keys.size > maxKeys) {
        const message = `it has ${keys.size} values that must be unique, and one object may have at most ${maxKeys}`;
        return { field: unique.field, message, fix: "Split it into several objects." };
      }
      const clashes = [...keys].map(async ([key, field]) =>
        clash(object, { key, field }, await cluster.list(kind, holding(unique, key))),
      );
      return Promise.all(clashes).then((faults) => faults.flat());
    },
    ...unique,
  };
}

/** The fault of an object that wants a key which other objects hold. */
export function clash(object: KubeObject, { key, field }: HeldKey, holders: readonly KubeObject[]): Fault[] {
  const others = holders.map(({ metadata }) => keyOf(metadata)).filter((name) => name !== keyOf(object.metadata));
  if (others.length === 0) return [];
  return [{ field, message: `${nameList(others)} ${others.length > 1 ? "are" : "is"} already ${key}` }];
}
