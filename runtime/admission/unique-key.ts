import { nameList } from "../base/text.ts";
import type { Kind } from "../kube/kind.ts";
import { keyOf, type KubeObject } from "../kube/object.ts";
import { defineIndex } from "../kube/reader.ts";
import type { Fault, Rule, UniqueKey } from "./rule.ts";

/** The half of uniqueness that stored objects can answer. Claims cover the writes that are still in flight. */
export function uniquenessRule(kind: Kind, unique: UniqueKey): Rule {
  const holding = defineIndex(kind, (object) => [unique.key(object)]);
  return {
    ...unique,
    check({ object }, cluster) {
      const key = unique.key(object);
      if (key === undefined) return;
      return cluster.list(kind, { where: holding(key), expect: "none" }).then((all) => clash(unique, object, key, all));
    },
  };
}

export function clash(unique: UniqueKey, object: KubeObject, key: string, holders: readonly KubeObject[]): Fault[] {
  const others = holders.map(({ metadata }) => keyOf(metadata)).filter((name) => name !== keyOf(object.metadata));
  if (others.length === 0) return [];
  return [{ field: unique.field, message: `${nameList(others)} ${others.length > 1 ? "are" : "is"} already ${key}` }];
}
