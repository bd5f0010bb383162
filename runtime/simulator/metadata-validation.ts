import { sameJson } from "../base/json.ts";
import { printable } from "../base/text.ts";
import { isLabelKey, isLabelValue, isNamespaceName, isObjectName } from "../kube/names.ts";
import type { KubeObject, ObjectMeta, OwnerReference } from "../kube/object.ts";
import type { OpenApiSchema } from "../kube/schema.ts";

interface MetadataFault {
  field: string;
  message: string;
  fix?: string;
}

const text: OpenApiSchema = { type: "string" };
// Go reads a null in these places as the empty string.
const textOrNull: OpenApiSchema = { type: "string", default: "" };
const time: OpenApiSchema = { type: "string", format: "date-time" };
const flag: OpenApiSchema = { type: "boolean" };

/** The fields and types of every object's `metadata`. */
export const metadataSchema: OpenApiSchema = {
  type: "object",
  default: {},
  properties: {
    name: text,
    generateName: text,
    namespace: text,
    labels: { type: "object", additionalProperties: textOrNull },
    annotations: { type: "object", additionalProperties: textOrNull },
    finalizers: { type: "array", items: textOrNull },
    ownerReferences: {
      type: "array",
      items: {
        type: "object",
        properties: { apiVersion: text, kind: text, name: text, uid: text, controller: flag, blockOwnerDeletion: flag },
      },
    },
    uid: text,
    selfLink: text,
    resourceVersion: text,
    generation: { type: "integer" },
    creationTimestamp: time,
    deletionTimestamp: time,
    deletionGracePeriodSeconds: { type: "integer" },
    managedFields: { type: "array", items: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
  },
};

const maxAnnotationBytes = 256 * 1024;
const advice = {
  name: "Use at most 253 lowercase letters, digits, hyphens and dots, with a letter or digit at each end.",
  "namespace name": "Use at most 63 lowercase letters, digits and hyphens, with a letter or digit at each end.",
  key: "Use at most 63 letters, digits, hyphens, underscores and dots, after an optional prefix such as example.com/.",
  "label value": "Use at most 63 letters, digits, hyphens, underscores and dots, with a letter or digit at each end.",
};

function invalid(field: string, value: string, what: keyof typeof advice): MetadataFault {
  const message = `${printable(JSON.stringify(value), 80)} is not a valid ${what}`;
  return { field: `metadata.${field}`, message, fix: advice[what] };
}

/** What the API server refuses in the name of a custom resource. Built-in kinds each have rules of their own. */
export function* nameFaults({ name, generateName }: Partial<ObjectMeta>): Generator<MetadataFault> {
  // A prefix may end in a hyphen, since more will follow. The API server then overlooks the character before it too.
  const isPrefix = (prefix: string): boolean =>
    isObjectName(prefix.replace(/[^/%]-$/, "a")) && (Boolean(name) || isObjectName(`${prefix.slice(0, 58)}a`));
  if (generateName && !isPrefix(generateName)) yield invalid("generateName", generateName, "name");
  if (name && !isObjectName(name)) yield invalid("name", name, "name");
}

/** What the API server refuses in the metadata of any kind. The values must have the types of `metadataSchema`. */
export function* metadataFaults(metadata: Partial<ObjectMeta>): Generator<MetadataFault> {
  const { name, generateName, namespace, labels = {}, annotations = {}, finalizers = [] } = metadata;
  if (!name && !generateName) yield { field: "metadata.name", message: "is required" };
  if (namespace && !isNamespaceName(namespace)) yield invalid("namespace", namespace, "namespace name");
  for (const [key, value] of Object.entries(labels)) {
    if (!isLabelKey(key)) yield invalid(`labels[${key}]`, key, "key");
    if (!isLabelValue(value)) yield invalid(`labels[${key}]`, value, "label value");
  }
  let bytes = 0;
  for (const [key, value] of Object.entries(annotations)) {
    if (!isLabelKey(key.toLowerCase())) yield invalid(`annotations[${key}]`, key, "key");
    bytes += Buffer.byteLength(key) + Buffer.byteLength(value);
  }
  if (bytes > maxAnnotationBytes) {
    yield { field: "metadata.annotations", message: `hold ${bytes} bytes, and may hold ${maxAnnotationBytes}` };
  }
  for (const [index, finalizer] of finalizers.entries()) {
    if (!isLabelKey(finalizer)) yield invalid(`finalizers[${index}]`, finalizer, "key");
  }
  if (finalizers.includes("orphan") && finalizers.includes("foregroundDeletion")) {
    yield { field: "metadata.finalizers", message: "cannot hold both orphan and foregroundDeletion" };
  }
  yield* ownerFaults(metadata.ownerReferences ?? []);
}

/** What the API server refuses in an object that is embedded in another. Such an object needs no name. */
export function* embeddedFaults({ apiVersion, kind, metadata }: Partial<KubeObject>): Generator<MetadataFault> {
  yield* apiVersionFaults("apiVersion", apiVersion);
  if (!/^[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?$/i.test(kind ?? "")) {
    yield { field: "kind", message: "must be a letter, followed by letters, digits and hyphens" };
  }
  if (/^\.\.?$|[/%]/.test(metadata?.name ?? "")) {
    yield { field: "metadata.name", message: "cannot be . or .., or hold / or %" };
  }
  yield* metadataFaults({ ...metadata, name: "unnamed" });
}

function* apiVersionFaults(field: string, apiVersion = ""): Generator<MetadataFault> {
  if (/^(?:[^/]*\/)?[^/]+$/.test(apiVersion)) return;
  yield { field, message: "must be a version, or a group and a version such as apps/v1" };
}

function* ownerFaults(owners: readonly Partial<OwnerReference>[]): Generator<MetadataFault> {
  const controller = owners.find((owner) => owner.controller);
  for (const [index, owner] of owners.entries()) {
    const at = `metadata.ownerReferences[${index}]`;
    yield* apiVersionFaults(`${at}.apiVersion`, owner.apiVersion);
    for (const part of ["kind", "name", "uid"] as const) {
      if (!owner[part]) yield { field: `${at}.${part}`, message: "is required" };
    }
    if (owner.kind === "Event" && /^\/?v1$/.test(owner.apiVersion ?? "")) {
      yield { field: at, message: "an Event cannot be an owner" };
    }
    // The API server drops exact repeats before it validates.
    if (owner.controller && !sameJson(owner, controller)) {
      yield { field: `${at}.controller`, message: "only one owner can be the controller" };
    }
  }
}
