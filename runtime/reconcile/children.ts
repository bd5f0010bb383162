import { createHash } from "node:crypto";
import { isJsonObject, ownValue, stringifyJson } from "../base/json.ts";
import type { Cluster } from "../cache/cluster.ts";
import { tolerate } from "../client/api-error.ts";
import { sameKind, type Kind } from "../kube/kind.ts";
import { keyOf, type KubeObject, type OwnerReference } from "../kube/object.ts";
import { scoped } from "../kube/scope.ts";
import type { Controller } from "./controller.ts";

// Owner references cannot cross namespaces, so children also carry their parent's name.
const parentLabel = "kube-gatehouse/parent";
const parentAnnotation = "kube-gatehouse/parent-name";
const appliedAnnotation = "kube-gatehouse/applied";

/**
 * The API server does not always store a child as given: it drops a `false`, turns `0.5` into `500m`, and keeps other
 * managers' entries in a list. This remembers a digest of each such result, so that every pass does not apply it again.
 */
const normalizedChildren = new WeakMap<Controller, Map<string, string>>();
const maxNormalizedChildren = 10_000;

/** A controlling reference to `owner`, for a child's `metadata.ownerReferences`. */
export function ownerReference({ apiVersion, kind, metadata: { name, uid } }: KubeObject): OwnerReference {
  if (!uid) throw new Error(`${kind} ${name} cannot own anything: it has no uid, so it was not read from the cluster`);
  return { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true };
}

/** The key of the controller's object that this child belongs to, if any. */
export function parentKey({ name, kind }: Controller, { metadata }: KubeObject): string | undefined {
  const parent = metadata.annotations?.[parentAnnotation];
  if (parent?.startsWith(`${name} `)) return parent.slice(name.length + 1);
  const owner = metadata.ownerReferences?.find((reference) => {
    const group = reference.apiVersion.includes("/") ? reference.apiVersion.split("/")[0] : "";
    return reference.controller && reference.kind === kind.kind && group === kind.group;
  });
  return owner && keyOf({ name: owner.name, namespace: kind.scope === "Namespaced" ? metadata.namespace : undefined });
}

export interface ChildOptions {
  prune?: boolean;
  /** Lists the children live. No pass follows a clean-up, so a child that a cache had not shown would stay for ever. */
  isLastPass?: boolean;
}

export async function setChildren(
  cluster: Cluster,
  controller: Controller,
  parent: KubeObject,
  children: readonly KubeObject[],
  { prune = true, isLastPass = false }: ChildOptions = {},
): Promise<void> {
  const owned = (controller.spec.owns ?? []).map(scoped);
  const parentName = `${controller.name} ${keyOf(parent.metadata)}`;
  const wanted = new Map<string, { kind: Kind; child: KubeObject }>();
  for (const child of children) {
    const kind = owned.find((source) => sameKind(source.kind, child))?.kind;
    if (!kind) throw new Error(`add ${child.kind} to the "owns" of controller ${controller.name} to make it a child`);
    const marked = mark(kind, child, parent, parentName);
    const id = identity(kind, marked);
    if (wanted.has(id)) throw new Error(`${kind.kind} ${keyOf(marked.metadata)} is among the children twice`);
    wanted.set(id, { kind, child: marked });
  }

  async function deleteUnwanted({ kind, namespace, labels }: (typeof owned)[number]): Promise<void> {
    const where = { values: parentsOf, value: parentName };
    const found = isLastPass
      ? cluster.live.list(kind, { namespace, where, labels: { matchLabels: { [parentLabel]: digest(parentName) } } })
      : cluster.list(kind, { namespace, where, labels });
    for (const child of (await found.catch(tolerate("KindNotInstalled"))) ?? []) {
      const { name, namespace: childNamespace, uid, deletionTimestamp } = child.metadata;
      if (wanted.has(identity(kind, child)) || deletionTimestamp) continue;
      // The label must match too, because annotations get copied: a Deployment passes its own to its ReplicaSets.
      if (child.metadata.labels?.[parentLabel] !== digest(parentName)) continue;
      await cluster.delete(kind, { name, namespace: childNamespace, uid });
    }
  }

  const errors: unknown[] = [];
  const attempt = (work: Promise<unknown>): Promise<unknown> => work.catch((error: unknown) => errors.push(error));
  for (const { kind, child } of wanted.values()) {
    // A parent that is being deleted waits for the garbage collector to remove its children, so none is applied again.
    const isOwned = child.metadata.ownerReferences?.some(({ uid }) => uid === parent.metadata.uid);
    if (!(isOwned && parent.metadata.deletionTimestamp)) await attempt(applyChild(cluster, controller, kind, child));
  }
  for (const source of prune ? owned : []) await attempt(deleteUnwanted(source));
  if (errors.length > 0) throw errors[0];
}

function parentsOf({ metadata }: KubeObject): (string | undefined)[] {
  return [metadata.annotations?.[parentAnnotation]];
}

/** Identifies a child. The version is left out, since one object is served under every version of its kind. */
function identity({ group, kind }: Kind, { metadata }: KubeObject): string {
  return `${group} ${kind} ${keyOf(metadata)}`;
}

function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 32);
}

function mark(kind: Kind, child: KubeObject, parent: KubeObject, parentName: string): KubeObject {
  const namespace = kind.scope === "Namespaced" ? (child.metadata.namespace ?? parent.metadata.namespace) : undefined;
  const canOwn = parent.metadata.namespace === undefined || parent.metadata.namespace === namespace;
  const annotations: Record<string, string> = { ...child.metadata.annotations, [parentAnnotation]: parentName };
  const metadata = {
    ...child.metadata,
    namespace,
    ownerReferences: child.metadata.ownerReferences ?? (canOwn ? [ownerReference(parent)] : undefined),
    labels: { ...child.metadata.labels, [parentLabel]: digest(parentName) },
    annotations,
  };
  // The digest changes when a field is dropped from the child, which a comparison of the wanted fields would miss.
  annotations[appliedAnnotation] = digest(stringifyJson({ ...child, metadata }));
  return { ...child, metadata };
}

async function applyChild(cluster: Cluster, controller: Controller, kind: Kind, child: KubeObject): Promise<void> {
  const stored = await cluster.get(kind, child.metadata);
  if (stored && contains(stored, child)) return;
  const known = normalizedChildren.get(controller) ?? new Map<string, string>();
  const outcome = (object: KubeObject): string => digest(stringifyJson([child, fieldsSetBy(object, child)]));
  const id = identity(kind, child);
  if (stored && known.get(id) === outcome(stored)) return;
  const [theirs] = stored ? parentsOf(stored) : [];
  if (theirs !== undefined && theirs !== parentsOf(child)[0]) {
    throw new Error(`${kind.kind} ${keyOf(child.metadata)} already belongs to ${theirs}`);
  }
  const applied = await cluster.apply(kind, child);
  known.delete(id);
  if (!contains(applied, child)) normalizedChildren.set(controller, known.set(id, outcome(applied)));
  if (known.size > maxNormalizedChildren) known.delete(known.keys().next().value as string);
}

/** The values in `stored` of the fields that `wanted` sets. */
function fieldsSetBy(stored: unknown, wanted: unknown): unknown {
  if (wanted === undefined || wanted === null) return null;
  if (Array.isArray(stored) && Array.isArray(wanted)) {
    return stored.length === wanted.length ? stored.map((item, at) => fieldsSetBy(item, wanted[at])) : stored;
  }
  if (!isJsonObject(stored) || !isJsonObject(wanted)) return stored;
  return Object.entries(wanted).map(([key, value]) => fieldsSetBy(ownValue(stored, key), value));
}

/** Whether `stored` has everything in `wanted`. It may have more, such as defaults, and may drop what is empty. */
function contains(stored: unknown, wanted: unknown): boolean {
  if (wanted === undefined || wanted === null) return true;
  if (Array.isArray(wanted)) {
    const items: unknown = stored ?? [];
    if (!Array.isArray(items) || items.length !== wanted.length) return false;
    return wanted.every((item, at) => contains(items[at], item));
  }
  if (!isJsonObject(wanted)) return stored === wanted;
  const fields: unknown = stored ?? {};
  return isJsonObject(fields) && Object.entries(wanted).every(([key, value]) => contains(ownValue(fields, key), value));
}
