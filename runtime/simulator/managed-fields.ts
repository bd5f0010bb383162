import { isJsonObject, ownValue, type JsonObject } from "../base/json.ts";
import { mergePatch } from "../base/merge-patch.ts";
import type { KubeObject } from "../kube/object.ts";

/** What a server-side apply of the manifest leaves of the stored object. Nothing if it was never applied that way. */
export function leftByServerSideApply(stored: KubeObject, manifest: JsonObject): unknown {
  const entries = (stored.metadata.managedFields ?? []).filter(isJsonObject).filter((entry) => !entry["subresource"]);
  const ownedBy = (wanted: string): unknown =>
    entries
      .filter(({ operation }) => operation === wanted)
      .reduce<unknown>((all, { fieldsV1 = {} }) => mergePatch(all, fieldsV1), undefined);
  const applied = ownedBy("Apply");
  return applied && pruned(stored, manifest, applied, ownedBy("Update"));
}

/** `applied` and `updated` are trees of owned fields, in which a map's key is written `f:key`. */
function pruned(stored: unknown, sent: unknown, applied: unknown, updated: unknown): unknown {
  if (!isJsonObject(stored)) return stored;
  const kept = Object.entries(stored).flatMap(([key, value]) => {
    const [next, own, others] = [child(sent, key), child(applied, `f:${key}`), child(updated, `f:${key}`)];
    if (!own) return [[key, value]];
    // A map that is owned with none of its keys is atomic, so it is replaced whole.
    const goes = next === undefined || (!hasKeys(own) && hasKeys(next));
    return goes && !others ? [] : [[key, pruned(value, next, own, others)]];
  });
  return Object.fromEntries(kept);
}

function child(parent: unknown, key: string): unknown {
  return isJsonObject(parent) ? ownValue(parent, key) : undefined;
}

function hasKeys(value: unknown): boolean {
  return isJsonObject(value) && Object.keys(value).length > 0;
}
