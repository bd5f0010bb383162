import { compare, equal, includes, some } from "../compare.ts";
import { charge, fail } from "../cost.ts";
import { Tagged, typeOf, type CelMap, type Value } from "../values.ts";
import { int, uint } from "./core.ts";
import type { Library } from "./library.ts";

function sum(list: Value[]): Value {
  charge(8 * list.length);
  const type = typeOf(list[0] ?? 0n);
  if (list.some((item) => typeOf(item) !== type)) fail("the list's items must be of one type");
  if (type === "double") return (list as number[]).reduce((a, b) => a + b);
  if (type === "int") return (list as bigint[]).reduce((a, b) => int(a + b), 0n);
  if (type !== "uint" && type !== "duration") fail("only numbers or durations can be summed");
  const total = (list as Tagged<bigint>[]).reduce((a, b) => a + b.value, 0n);
  return type === "uint" ? uint(total) : new Tagged(type, int(total));
}

function extreme(list: Value[], direction: number): Value {
  if (list.length === 0) fail("the list is empty");
  return list.reduce((best, item) => (compare(item, best) === direction ? item : best), list[0] as Value);
}

function containsAll(list: Value[], items: Value[]): boolean {
  return !some(items, (item) => !includes(list, item));
}

export const lists: Library = {
  cost: { call: 4, character: 0 },
  functions: {
    "size(list): int": (list: Value[]) => BigInt(list.length),
    "list.size(): int": (list: Value[]) => BigInt(list.length),
    "size(map): int": (map: CelMap) => BigInt(map.keys().length),
    "map.size(): int": (map: CelMap) => BigInt(map.keys().length),
    "list.sum(): dyn": sum,
    "list.min(): dyn": (list: Value[]) => extreme(list, -1),
    "list.max(): dyn": (list: Value[]) => extreme(list, 1),
    "list.isSorted(): bool": (list: Value[]) => list.every((item, at) => compare(list[at - 1] ?? item, item) <= 0),
    "list.indexOf(dyn): int": (list: Value[], item: Value) => BigInt(list.findIndex((other) => equal(other, item))),
    "list.lastIndexOf(dyn): int": (list: Value[], item: Value) =>
      BigInt(list.findLastIndex((other) => equal(other, item))),
    "sets_contains(list, list): bool": containsAll,
    "sets_equivalent(list, list): bool": (a: Value[], b: Value[]) => containsAll(a, b) && containsAll(b, a),
    "sets_intersects(list, list): bool": (a: Value[], b: Value[]) => some(b, (item) => includes(a, item)),
  },
};
