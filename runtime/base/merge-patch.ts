import { cloneJson, isJsonObject, ownValue, sameJson, setOwn, type JsonObject } from "./json.ts";

/**
 * Applies a JSON merge patch (RFC 7386) and returns the result: objects merge, `null` removes, anything else replaces.
 * Neither argument is changed.
 * @example mergePatch({ a: 1, b: 2 }, { b: null, c: 3 }) // { a: 1, c: 3 }
 */
export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isJsonObject(patch)) return cloneJson(patch);
  const merged: JsonObject = isJsonObject(target) ? { ...target } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete merged[key];
    else if (value !== undefined) setOwn(merged, key, mergePatch(ownValue(merged, key), value));
  }
  return merged;
}

/** The smallest merge patch that turns `before` into `after`. */
export function mergeDiff(before: unknown, after: unknown): unknown {
  if (!isJsonObject(before) || !isJsonObject(after)) return after;
  const patch: JsonObject = {};
  for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
    const [old, next] = [ownValue(before, key), ownValue(after, key)];
    if (!sameJson(old, next)) setOwn(patch, key, next === undefined ? null : mergeDiff(old, next));
  }
  return patch;
}
