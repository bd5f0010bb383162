import { isJsonObject, ownValue, sameJson } from "./json.ts";

export interface PatchOperation {
  op: "add" | "remove" | "replace";
  path: string;
  value?: unknown;
}

/** The JSON patch (RFC 6902) from `before` to `after`. It never mentions a value that did not change. */
export function jsonPatch(before: unknown, after: unknown): PatchOperation[] {
  const patch: PatchOperation[] = [];
  diff(before, after, "", patch);
  return patch;
}

function diff(before: unknown, after: unknown, path: string, patch: PatchOperation[]): void {
  if (sameJson(before, after)) return;
  if (before === undefined) patch.push({ op: "add", path, value: after });
  else if (after === undefined) patch.push({ op: "remove", path });
  else if (isJsonObject(before) && isJsonObject(after)) {
    for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
      const escaped = key.replaceAll("~", "~0").replaceAll("/", "~1");
      diff(ownValue(before, key), ownValue(after, key), `${path}/${escaped}`, patch);
    }
  } else if (Array.isArray(before) && Array.isArray(after) && before.length <= after.length) {
    for (const [index, item] of after.entries()) diff(before[index], item, `${path}/${index}`, patch);
  } else patch.push({ op: "replace", path, value: after });
}
