import { cloneJson, isJsonObject } from "../base/json.ts";
import type { Kind } from "./kind.ts";
import { lastApplied, type KubeObject, type ObjectMeta } from "./object.ts";

/** Watches, conditional writes, predicates, finalizers and owners all depend on these fields. */
const runtimeFields = [
  "name",
  "namespace",
  "uid",
  "resourceVersion",
  "generation",
  "deletionTimestamp",
  "finalizers",
  "ownerReferences",
] as const;
const runtimeAnnotationPrefix = "kube-gatehouse/";

/**
 * Gives an object as readers see it: without bulk that none of them needs, and cut down by the kind's `trim`.
 * If `trim` fails, the object is kept untrimmed, so that one odd object cannot break every list of its kind.
 */
export function slim<T extends KubeObject>(kind: Kind<T>, object: T, onTrimFailure?: (error: unknown) => void): T {
  const whole = withoutBulk(object);
  if (!kind.trim) return whole;
  try {
    const trimmed = kind.trim(cloneJson(whole));
    if (!isJsonObject(trimmed)) throw new TypeError("trim did not return an object");
    const metadata = withRuntimeMetadata(trimmed.metadata, whole.metadata);
    return { ...trimmed, apiVersion: whole.apiVersion, kind: whole.kind, metadata };
  } catch (error) {
    onTrimFailure?.(error);
    return whole;
  }
}

/** Leaves out `managedFields`, and kubectl's last-applied annotation, which can also hold a second copy of a Secret. */
export function withoutBulk<T extends KubeObject>(object: T): T {
  const { managedFields: _managedFields, ...metadata } = object.metadata;
  if (metadata.annotations && lastApplied in metadata.annotations) {
    const { [lastApplied]: _lastApplied, ...others } = metadata.annotations;
    if (Object.keys(others).length > 0) metadata.annotations = others;
    else delete metadata.annotations;
  }
  return { ...object, metadata };
}

function withRuntimeMetadata(trimmed: ObjectMeta | undefined, stored: ObjectMeta): ObjectMeta {
  const metadata: ObjectMeta = { ...trimmed, name: stored.name };
  for (const field of runtimeFields) {
    if (stored[field] !== metadata[field]) Object.assign(metadata, { [field]: stored[field] });
  }
  // Any label may be named by a selector, which must choose the same objects from a cache as the API server does.
  if (stored.labels) metadata.labels = { ...metadata.labels, ...stored.labels };
  const ours = Object.entries(stored.annotations ?? {}).filter(([key]) => key.startsWith(runtimeAnnotationPrefix));
  if (ours.length > 0) metadata.annotations = { ...metadata.annotations, ...Object.fromEntries(ours) };
  return metadata;
}
