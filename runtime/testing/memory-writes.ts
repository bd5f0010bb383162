import { leftByServerSideApply } from "../simulator/managed-fields.ts";
import { isJsonObject, type JsonObject } from "../base/json.ts";
import { mergePatch } from "../base/merge-patch.ts";
import type { PatchOptions } from "../client/client.ts";
import type { KubeObject } from "../kube/object.ts";

/**
 * The object after a server-side apply. Fields that this manager applied before, and now leaves out, are removed. A
 * list is replaced whole, where the API server would merge some lists by key.
 */
export function applied(stored: KubeObject | undefined, sent: KubeObject, manager: string): KubeObject {
  const entries = (stored?.metadata.managedFields ?? []).filter(isJsonObject);
  const others = entries.filter((entry) => entry["manager"] !== manager);
  // A field that another manager owns must stay, just as one that an update owns does.
  const owners = entries.map((entry) => (others.includes(entry) ? { ...entry, operation: "Update" } : entry));
  const recorded = stored && { ...stored, metadata: { ...stored.metadata, managedFields: owners } };
  const left = (recorded && leftByServerSideApply(recorded, { ...sent })) ?? stored;
  const managedFields = [...others, { manager, operation: "Apply", fieldsV1: fieldsOf(sent) }];
  return mergePatch(mergePatch(left, sent), { metadata: { managedFields } }) as KubeObject;
}

/** The tree of fields that `managedFields` records for a value. */
function fieldsOf(value: unknown): JsonObject {
  const entries = isJsonObject(value) ? Object.entries(value) : [];
  return Object.fromEntries(entries.map(([key, item]) => [`f:${key}`, fieldsOf(item)]));
}

/** The object after a patch. A strategic patch is a merge patch, as long as it has no lists and no directives. */
export function patched(stored: KubeObject, patch: object, type: NonNullable<PatchOptions["type"]>): KubeObject {
  if (type === "merge" || (type === "strategic" && isPlainMerge(patch))) return mergePatch(stored, patch) as KubeObject;
  const what = type === "json" ? "a JSON patch" : "a strategic patch with a list or a directive";
  throw new Error(`the cluster in memory cannot apply ${what}: test this pass with startControlPlane`);
}

function isPlainMerge(patch: unknown): boolean {
  if (!isJsonObject(patch)) return !Array.isArray(patch);
  return Object.entries(patch).every(([key, value]) => !key.startsWith("$") && isPlainMerge(value));
}
