import { limits } from "./limits.ts";
import { isMap, variable, type Variables } from "./variables.ts";

// An input's key is a path: `cidrs.0` is a list's element, `cidrs.-1` one more at its end, and `a\.b` is one key.

const index = /^(?:\d+|-1)$/;

export function pathOf(key: string): string[] {
  return key.split(/(?<!\\)\./).map((step) => step.replaceAll("\\.", "."));
}

/** The value at a path, and the path with `-1` replaced by the place of the last element. */
export function valueAt(variables: Variables, path: readonly string[]): { value: unknown; path: string[] } {
  let value: unknown = variables;
  const steps = path.map((given) => {
    const step = Array.isArray(value) && given === "-1" ? String(value.length - 1) : given;
    value = isMap(value) || (Array.isArray(value) && index.test(step)) ? variable(value as Variables, step) : undefined;
    return step;
  });
  return { value, path: steps };
}

/** Sets each value in turn, and makes the maps and lists on its way. No argument is changed. */
export function withValues(base: Variables, settings: readonly [path: string[], value: unknown][]): Variables {
  // Each map or list on a path is copied once. A map's copy has no prototype, since `__proto__` is a legal name.
  const copies = new Set<unknown>();
  const editable = (value: unknown, step: string): Variables => {
    const isList = !isMap(value) && index.test(step);
    if (copies.has(value) && isList === Array.isArray(value)) return value as Variables;
    const copy: unknown = isList
      ? [...(Array.isArray(value) ? value : [])]
      : Object.assign(Object.create(null), isMap(value) && value);
    copies.add(copy);
    return copy as Variables;
  };
  // A list is padded with nulls up to an index. More than this many are past the limit on variables anyway.
  let padding = limits.variables.values;
  const placeIn = (parent: unknown, step: string): string | number => {
    if (!Array.isArray(parent)) return step;
    for (; parent.length < Number(step) && padding > 0; padding--) parent.push(null);
    return step === "-1" ? parent.length : Math.min(Number(step), parent.length);
  };
  const variables = editable(base, "");
  for (const [path, value] of settings) {
    let parent = variables;
    for (const [depth, step] of path.entries()) {
      const [place, next] = [placeIn(parent, step), path[depth + 1]];
      if (next === undefined) parent[place] = value;
      else parent = parent[place] = editable(parent[place], next);
    }
  }
  return variables;
}
