import { createHash } from "node:crypto";
import { tolerate } from "../kube/api-error.ts";
import { scoped } from "../kube/caches.ts";
import type { Cluster } from "../kube/cluster.ts";
import { isJsonObject, ownValue, stringifyJson } from "../kube/json.ts";
import { sameKind, type Kind } from "../kube/kind.ts";
import { keyOf, type KubeObject, type OwnerReference } from "../kube/object.ts";
import type { Controller } from "./controller.ts";

// Owner references cannot cross namespaces, so children also carry their parent's name.
const parentLabel = "kube-gatehouse/parent";
const parentAnnotation = "kube-gatehouse/parent-name";
const appliedAnnotation = "kube-gatehouse/applied";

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

export async function setChildren(
  cluster: Cluster,
  controller: Controller,
  parent: KubeObject,
  children: readonly KubeObject[],
): Promise<void> {
  const owned = (controller.spec.owns ?? []).map(scoped);
  const parentName = `${controller.name} ${keyOf(parent.metadata)}`;
  const errors: unknown[] = [];
  const attempt = (work: Promise<unknown>): Promise<unknown> => work.catch((error: unknown) => errors.push(error));
  const wanted = new Set<string>();
  for (const child of children) {
    const kind = owned.find((source) => sameKind(source.kind, child))?.kind;
    if (!kind) throw new Error(`add ${child.kind} to the "owns" of controller ${controller.name} to make it a child`);
    const marked = mark(kind, child, parent, parentName);
    wanted.add(identity(marked));
    await attempt(applyChild(cluster, kind, marked));
  }
  for (const { kind, namespace, labels } of owned) {
    const prune = async (): Promise<void> => {
      const query = { namespace, labels, where: { values: parentsOf, value: parentName } };
      for (const child of (await cluster.list(kind, query).catch(tolerate("KindNotInstalled"))) ?? []) {
        const { name, namespace: childNamespace, uid, deletionTimestamp } = child.metadata;
        if (wanted.has(identity(child)) || deletionTimestamp) continue;
        // The annotation alone could have been copied, as a Deployment's are onto its ReplicaSets.
        if (child.metadata.labels?.[parentLabel] !== digest(parentName)) continue;
        await cluster.delete(kind, { name, namespace: childNamespace, uid });
      }
    };
    await attempt(prune());
  }
  if (errors.length > 0) throw errors[0];
}

function parentsOf({ metadata }: KubeObject): (string | undefined)[] {
  return [metadata.annotations?.[parentAnnotation]];
}

function identity({ apiVersion, kind, metadata }: KubeObject): string {
  return `${apiVersion} ${kind} ${keyOf(metadata)}`;
}

function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 32);
}

function mark(kind: Kind, child: KubeObject, parent: KubeObject, parentName: string): KubeObject {
  const namespace = kind.scope === "Namespaced" ? (child.metadata.namespace ?? parent.metadata.namespace) : undefined;
  const canOwn = parent.metadata.namespace === undefined || parent.metadata.namespace === namespace;
  const metadata = {
    ...child.metadata,
    namespace,
    ownerReferences: child.metadata.ownerReferences ?? (canOwn ? [ownerReference(parent)] : undefined),
    labels: { ...child.metadata.labels, [parentLabel]: digest(parentName) },
    annotations: { ...child.metadata.annotations, [parentAnnotation]: parentName },
  };
  // A field that is no longer wanted leaves no other trace to compare.
  const applied = digest(stringifyJson({ ...child, metadata }));
  return {
    ...child,
    metadata: { ...metadata, annotations: { ...metadata.annotations, [appliedAnnotation]: applied } },
  };
}

async function applyChild(cluster: Cluster, kind: Kind, child: KubeObject): Promise<void> {
  const stored = await cluster.get(kind, child.metadata);
  if (stored && contains(stored, child)) return;
  const [theirs] = stored ? parentsOf(stored) : [];
  if (theirs !== undefined && theirs !== parentsOf(child)[0]) {
    throw new Error(`${kind.kind} ${keyOf(child.metadata)} already belongs to ${theirs}`);
  }
  await cluster.apply(kind, child);
}

/** Whether `stored` has everything in `wanted`. It may have more, such as defaults, and may drop what is empty. */
function contains(stored: unknown, wanted: unknown): boolean {
  if (wanted === undefined || wanted === null) return true;
  if (Array.isArray(wanted)) {
    const items: unknown = stored ?? [];
    return (
      Array.isArray(items) && items.length === wanted.length && wanted.every((item, at) => contains(items[at], item))
    );
  }
  if (!isJsonObject(wanted)) return stored === wanted;
  const fields: unknown = stored ?? {};
  return isJsonObject(fields) && Object.entries(wanted).every(([key, value]) => contains(ownValue(fields, key), value));
}
