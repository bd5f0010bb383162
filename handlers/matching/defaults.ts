import { isMap, variable, type Variables } from "../../apis/variables.ts";
import { sameJson } from "../../index.ts";

/** The variables of one entry of a Policy's `defaults`. */
interface Entry {
  policy: string;
  variables: Variables;
}

/** Applies each entry in turn as a JSON merge patch. No argument is changed. */
export function withDefaults(own: Variables | undefined, entries: readonly Entry[]): Variables {
  // A Configuration with no variables of its own gets the first entry as it is, nulls included. A second pass must keep
  // those nulls.
  const alone = patched(entries[0]?.variables ?? {}, entries.slice(1));
  return own === undefined || sameJson(own, alone) ? structuredClone(alone) : patched(own, entries);
}

// Calling mergePatch for each entry would copy a large map once for every Policy. Here each map is copied once in all.
function patched(base: Variables, entries: readonly Entry[]): Variables {
  const copies = new Set<Variables>();
  const apply = (target: unknown, patch: Variables): Variables => {
    const result = isMap(target) ? (copies.has(target) ? target : { ...target }) : {};
    copies.add(result);
    for (const [name, given] of Object.entries(patch)) {
      if (given === null) delete result[name];
      else {
        const value = isMap(given) ? apply(variable(result, name), given) : cloned(given);
        // An assignment to `__proto__` would set the prototype instead.
        Object.defineProperty(result, name, { value, writable: true, enumerable: true, configurable: true });
      }
    }
    return result;
  };
  return entries.reduce((result, { variables }) => apply(result, variables), base);
}

// A Policy's values are frozen in the cache, and the result must be editable.
function cloned(value: unknown): unknown {
  return Array.isArray(value) ? structuredClone(value) : value;
}

/** One value that the defaults changed, and the last Policy that set it. */
export interface Change {
  field: string;
  policy: string;
  verb: "added" | "replaced" | "removed";
}

/** What differs between `own` and the `result` of the entries. It looks only at the names that they set. */
export function* changesBy(
  entries: readonly Entry[],
  own: Variables,
  result: Variables,
  path = "spec.variables",
): Generator<Change> {
  const settersOf = new Map<string, Entry[]>();
  for (const entry of entries) {
    for (const name of Object.keys(entry.variables)) {
      if (!settersOf.get(name)?.push(entry)) settersOf.set(name, [entry]);
    }
  }
  for (const [name, setters] of settersOf) {
    const [before, after, field] = [variable(own, name), variable(result, name), `${path}.${name}`];
    const nested = setters.flatMap(({ policy, variables: { [name]: variables } }) =>
      isMap(variables) ? [{ policy, variables }] : [],
    );
    if (isMap(before) && isMap(after) && nested.length === setters.length) {
      yield* changesBy(nested, before, after, field);
    } else if (!sameJson(before, after)) {
      const verb = before === undefined ? "added" : after === undefined ? "removed" : "replaced";
      yield { field, policy: setters.at(-1)?.policy ?? "", verb };
    }
  }
}
