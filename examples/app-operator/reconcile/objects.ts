// Reading and editing objects that are shared or someone else's, and so cannot be children.
import { createHash } from "node:crypto";
import { ApiError, sameJson } from "kube-gatehouse";
import type { Cluster, Kind, KubeObject, ObjectRef, Reader } from "kube-gatehouse";
import type { TypedRef } from "../kinds/oam.ts";
import type { Relation } from "../kinds/verrazzano.ts";

export async function mustGet<T extends KubeObject>(cluster: Reader, kind: Kind<T>, ref: ObjectRef): Promise<T> {
  const found = await cluster.get(kind, ref);
  if (!found) throw new Error(`${kind.kind} ${ref.namespace ? `${ref.namespace}/` : ""}${ref.name} does not exist`);
  return found;
}

/** For `.catch` on a read: a kind that is not installed has no objects. */
export function noneIfNotInstalled(error: unknown): undefined {
  if (error instanceof ApiError && error.reason === "KindNotInstalled") return undefined;
  throw error;
}

/** Sends a merge patch, unless it would change nothing. It fails if the object has changed since it was read. */
export async function edit<T extends KubeObject>(
  cluster: Cluster,
  kind: Kind<T>,
  object: T,
  patch: { metadata?: object; spec?: object; data?: object },
): Promise<T> {
  if (alreadyHas(object, patch)) return object;
  const { resourceVersion } = object.metadata;
  return cluster.patch(kind, object.metadata, { ...patch, metadata: { ...patch.metadata, resourceVersion } });
}

/** Creates the object, or gives the stored one its fields. */
export async function ensure(cluster: Cluster, kind: Kind, wanted: KubeObject): Promise<void> {
  const stored = await cluster.get(kind, wanted.metadata);
  await (stored ? edit(cluster, kind, stored, wanted) : cluster.create(kind, wanted));
}

export function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function alreadyHas(value: unknown, patch: unknown): boolean {
  if (!isMap(patch)) return patch === undefined || sameJson(value ?? null, patch);
  return Object.entries(patch).every(([key, part]) => alreadyHas(isMap(value) ? value[key] : undefined, part));
}

export function isOwnedBy({ metadata }: KubeObject, owner: KubeObject): boolean {
  return metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid) ?? false;
}

export function refTo({ apiVersion, kind, metadata }: KubeObject): TypedRef {
  return { apiVersion, kind, name: metadata.name };
}

export function relationTo({ apiVersion, kind, metadata }: KubeObject, role: string): Relation {
  return { apiversion: apiVersion, kind, name: metadata.name, namespace: metadata.namespace ?? "", role };
}

/** The entries of `list` that `other` lacks. */
export function except<T>(list: readonly T[] = [], other: readonly T[]): T[] {
  return list.filter((entry) => !other.some((kept) => sameJson(kept, entry)));
}

export function overlap<T>(list: readonly T[] = [], other: readonly T[]): boolean {
  return except(list, other).length < list.length;
}

export function shortHash(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 8);
}

/** The name itself if it fits; otherwise its beginning and a hash, so that it stays distinct. */
export function fitName(name: string, limit: number): string {
  return name.length <= limit ? name : `${name.slice(0, limit - 9).replace(/[-.]+$/, "")}-${shortHash(name)}`;
}
