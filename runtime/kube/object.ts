/** Names one object. Cluster-scoped objects have no namespace. */
export interface ObjectRef {
  name: string;
  namespace?: string | undefined;
}

/** An entry of `metadata.ownerReferences`. */
export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

/** Object metadata as it is on the wire: times are RFC 3339 text. */
export interface ObjectMeta extends ObjectRef {
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  generateName?: string;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: unknown[];
}

/** What every Kubernetes object has. */
export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

/** `T` with every field optional, at any depth. */
export type DeepPartial<T> = T extends readonly (infer Item)[]
  ? DeepPartial<Item>[]
  : T extends object
    ? { [Key in keyof T]?: DeepPartial<T[Key]> }
    : T;

export const lastApplied = "kubectl.kubernetes.io/last-applied-configuration";

/** Marks what an operator created for its own use. The value is the operator's name. */
export const operatorLabel = "kube-gatehouse/operator";

export function keyOf({ namespace, name }: ObjectRef): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function refOf(key: string): ObjectRef {
  const slash = key.indexOf("/");
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

/** A `trim` for a cache that only has to show changes. */
export function namesOnly({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): KubeObject {
  return { apiVersion, kind, metadata: { name, namespace } };
}

/** Sorts by namespace and then name. It compares code units, so the order does not depend on the locale. */
export function byName({ metadata: a }: { metadata: ObjectRef }, { metadata: b }: { metadata: ObjectRef }): number {
  if (a.namespace !== b.namespace) return (a.namespace ?? "") < (b.namespace ?? "") ? -1 : 1;
  return a.name === b.name ? 0 : a.name < b.name ? -1 : 1;
}

/** Whether one resourceVersion of a resource is later than another. False when either is missing or not a number. */
export function isNewer(version: string | undefined, than: string | undefined): boolean {
  if (!version || !than || !/^\d+$/.test(version + than)) return false;
  return version.length === than.length ? version > than : version.length > than.length;
}

/** The time as Leases need it: with six fractional digits. */
export function microTime(time: number): string {
  return new Date(time).toISOString().replace("Z", "000Z");
}

/** The time as the API server stores it: in whole seconds. */
export function secondsTime(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+Z$/, "Z");
}
