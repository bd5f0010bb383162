import { charge, fail } from "../cost.ts";
import { known, lengthOf, typeOf, type Value } from "../values.ts";
import { conversions, operators, optionals } from "./core.ts";
import { formatting, namedFormats } from "./formats.ts";
import type { Library } from "./library.ts";
import { lists } from "./lists.ts";
import { addresses, urls } from "./network.ts";
import { patterns } from "./patterns.ts";
import { quantities } from "./quantity.ts";
import { versions } from "./semver.ts";
import { searches, strings } from "./strings.ts";
import { times } from "./time.ts";

interface Overload {
  signature: string;
  /** Of the receiver, if it has one, and the arguments. Undefined is any. */
  types: (string | undefined)[];
  cost: Library["cost"];
  run: (...args: (Value | undefined)[]) => Value;
}

const standard = [operators, conversions, optionals, times, searches, strings, formatting, patterns, lists];
const ofKubernetes = [addresses, urls, quantities, versions, namedFormats];

/** By name. A method's starts with a dot. */
export const overloads = new Map<string, Overload[]>();
for (const { cost, functions } of [...standard, ...ofKubernetes]) {
  for (const [signature, run] of Object.entries(functions)) {
    const [, receiver = "", name = "", parameters = ""] = /^(\w+(?=\.))?(.+)\((.*)\)/.exec(signature) ?? [];
    const types = [receiver, ...parameters.split(", ")]
      .filter(Boolean)
      .map((type) => (type === "dyn" ? undefined : type));
    overloads.set(name, [...(overloads.get(name) ?? []), { signature, types, cost, run: run as Overload["run"] }]);
  }
}

/** Calls whichever overload takes the arguments, of which there are `count`. */
export function dispatcher(name: string, count: number): (a?: Value, b?: Value, c?: Value, d?: Value) => Value {
  const candidates = overloads.get(name)?.filter(({ types }) => types.length === count) ?? [];
  return (a, b, c, d) => {
    for (const { types, cost, run } of candidates) {
      if (!fits(a, types[0]) || !fits(b, types[1]) || !fits(c, types[2]) || !fits(d, types[3])) continue;
      charge(cost.call + cost.character * (lengthOf(a) + lengthOf(b) + lengthOf(c)));
      return known(run(a, b, c, d));
    }
    const given = [a, b, c, d].slice(0, count) as Value[];
    return fail(`no such overload: ${name.replace(/^\.|_$/, "").replace("_", ".")}(${given.map(typeOf).join(", ")})`);
  };
}

function fits(value: Value | undefined, type: string | undefined): boolean {
  return type === undefined || type === typeOf(value as Value);
}
