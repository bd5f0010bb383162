import { jsonObjectIn, type JsonObject } from "../base/json.ts";
import { mergeDiff, mergePatch } from "../base/merge-patch.ts";
import { kinds } from "../kube/builtin-kinds.ts";
import { sameKind, type ObjectOf } from "../kube/kind.ts";
import { lastApplied, type KubeObject } from "../kube/object.ts";
import { leftByServerSideApply } from "./managed-fields.ts";

// How a manifest differs from the object that a cluster would hold for it.

const setByServer = [
  "uid",
  "selfLink",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "managedFields",
];

/** Takes the fields that only the API server sets from the stored object, and ignores those of a dump. */
export function withServerFields(object: KubeObject, stored: KubeObject | undefined): KubeObject {
  const fields = [
    ...Object.entries(object.metadata).filter(([name]) => !setByServer.includes(name)),
    ...Object.entries(stored?.metadata ?? {}).filter(([name]) => setByServer.includes(name)),
  ];
  return { ...object, metadata: Object.fromEntries(fields) as KubeObject["metadata"] };
}

/**
 * The update that `kubectl apply` would send: fields set by others stay, and those dropped since the last apply go.
 * With no record of an apply, what was dropped is unknown, and `unrecorded` says what becomes of the stored fields.
 * The finalizers always stay.
 */
export function appliedOver(stored: KubeObject, manifest: JsonObject, unrecorded: "keep" | "replace"): JsonObject {
  const previous = jsonObjectIn(stored.metadata.annotations?.[lastApplied]);
  if (!previous) {
    const left = leftByServerSideApply(stored, manifest) ?? (unrecorded === "keep" ? stored : undefined);
    if (left) return mergePatch(left, manifest) as JsonObject;
    const metadata = mergePatch({ finalizers: stored.metadata.finalizers }, manifest["metadata"]);
    return { ...manifest, metadata };
  }
  // kubectl always sends an annotation of its own, so it never removes the whole map.
  const sent = mergePatch(manifest, { metadata: { annotations: {} } });
  return mergePatch(mergePatch(stored, mergeDiff(previous, sent)), manifest) as JsonObject;
}

/** What the API server adds to the built-in kinds that rules commonly look up. */
export function asStored(object: KubeObject): KubeObject {
  const { metadata } = object;
  if (sameKind(object, kinds.Namespace)) {
    const labels = { ...metadata.labels, "kubernetes.io/metadata.name": metadata.name };
    const phase = metadata.deletionTimestamp ? "Terminating" : "Active";
    return { ...object, metadata: { ...metadata, labels }, status: { phase } } as KubeObject;
  }
  if (!sameKind(object, kinds.Secret) || !("stringData" in object)) return object;
  const { stringData = {}, ...secret } = object as ObjectOf<typeof kinds.Secret>;
  const encoded = Object.entries(stringData).map(([key, text]) => [key, Buffer.from(text).toString("base64")] as const);
  return { ...secret, data: { ...secret.data, ...Object.fromEntries(encoded) } } as KubeObject;
}
