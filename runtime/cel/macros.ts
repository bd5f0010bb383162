import { some } from "./compare.ts";
import { fail } from "./cost.ts";
import { asBool, BuiltMap, CelMap, Optional, type Value } from "./values.ts";

/** Evaluates a macro's body for one item. It gives nothing if the macro has a filter that leaves the item out. */
type Body = (item: Value, index: number) => Value | undefined;

export interface Macro {
  /** How many variables it names. */
  names: number;
  /** Whether it ranges over the items of a list or the keys of a map, and not over one value. */
  isLoop: boolean;
  /** Its type, unless the CEL library has this macro and can tell. */
  gives: string | undefined;
  fold(items: Value[], body: Body, range: Value): Value;
}
type Fold = Macro["fold"];

const exists: Fold = (items, body) => some(items, (item, at) => asBool(body(item, at)));
const all: Fold = (items, body) => !some(items, (item, at) => !asBool(body(item, at)));
const filter = (items: Value[], body: Body): Value[] => items.filter((item, at) => asBool(body(item, at)));
const existsOne: Fold = (items, body) => filter(items, body).length === 1;
const map = (items: Value[], body: Body): Value[] => items.map(body).filter((result) => result !== undefined);

const transformMap: Fold = (items, body, range) => {
  const built = new BuiltMap();
  for (const [at, result] of items.map(body).entries()) {
    if (result !== undefined) built.add(range instanceof CelMap ? (items[at] as Value) : BigInt(at), result);
  }
  return built;
};

const transformMapEntry: Fold = (items, body) => {
  const built = new BuiltMap();
  for (const entries of map(items, body)) {
    if (!(entries instanceof CelMap)) fail("transformMapEntry takes a map for each item");
    for (const key of entries.keys()) built.add(key, entries.get(key) as Value);
  }
  return built;
};

export function asOptional(value: Value | undefined): Optional {
  return value instanceof Optional ? value : fail("a value that must be optional is not");
}

const optMap: Fold = (_, body, range) => {
  const { value } = asOptional(range);
  return new Optional(value === undefined ? undefined : body(value, 0));
};
const optFlatMap: Fold = (...args) => asOptional(asOptional(optMap(...args)).value ?? new Optional());

function overloaded(name: string, counts: number[], names: number, fold: Fold, gives?: string): [string, Macro][] {
  const isLoop = name !== "bind" && gives !== "optional";
  return counts.map((count) => [`${name}/${count}`, { names, isLoop, gives, fold }]);
}

/** By name and number of arguments. */
export const macros = new Map([
  ...overloaded("all", [2], 1, all),
  ...overloaded("all", [3], 2, all, "bool"),
  ...overloaded("exists", [2], 1, exists),
  ...overloaded("exists", [3], 2, exists, "bool"),
  ...overloaded("exists_one", [2], 1, existsOne),
  ...overloaded("exists_one", [3], 2, existsOne, "bool"),
  ...overloaded("existsOne", [3], 2, existsOne, "bool"),
  ...overloaded("filter", [2], 1, filter),
  ...overloaded("map", [2, 3], 1, map),
  ...overloaded("transformList", [3, 4], 2, map, "list"),
  ...overloaded("transformMap", [3, 4], 2, transformMap, "map"),
  ...overloaded("transformMapEntry", [3, 4], 2, transformMapEntry, "map"),
  ...overloaded("optMap", [2], 1, optMap, "optional"),
  ...overloaded("optFlatMap", [2], 1, optFlatMap, "optional"),
  ...overloaded("bind", [2], 1, (_, body, value) => body(value, 0) as Value),
]);
