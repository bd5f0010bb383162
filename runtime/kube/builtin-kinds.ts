// Only the models are imported, because the package's index needs the types of ws, which it does not install.
import type * as k8s from "@kubernetes/client-node/dist/gen/models/all.js";
import { defineKind, type Kind, type ObjectOf } from "./kind.ts";
import type { DeepPartial, KubeObject } from "./object.ts";

/** The client library's models rename fields that are reserved words, or that hold hyphens. */
type WireKey<Key> = Key extends `_${infer Reserved}`
  ? Reserved
  : Key extends `x_kubernetes_${string}`
    ? Hyphenated<Key>
    : Key;
type Hyphenated<Key> = Key extends `${infer Head}_${infer Tail}` ? `${Head}-${Hyphenated<Tail>}` : Key;

/** The client library's models describe times as dates; on the wire they are text. */
type Wire<T> = T extends Date
  ? string
  : T extends readonly (infer Item)[]
    ? Wire<Item>[]
    : T extends object
      ? { [Key in keyof T as WireKey<Key>]: Wire<T[Key]> }
      : T;

/** An object of a built-in kind, as it is on the wire. */
export type Builtin<Model> = KubeObject & Wire<Omit<Model, "apiVersion" | "kind" | "metadata">>;

export function builtin<Model>(
  apiVersion: string,
  kind: string,
  given: Partial<Pick<Kind, "scope" | "hasStatus">> & { maxCachedBytes?: number } = {},
): Kind<Builtin<Model>> {
  const [version = "", group = ""] = apiVersion.split("/").reverse();
  const plural = `${kind.toLowerCase().replace(/y$/, "ie").replace(/s$/, "se")}s`;
  return defineKind<Builtin<Model>>({ group, version, kind, plural, scope: "Namespaced", hasStatus: true, ...given });
}

const clusterWide = { scope: "Cluster" } as const;
const noStatus = { hasStatus: false };
const rbac = "rbac.authorization.k8s.io/v1";

/** Common built-in kinds. Declare any other with `defineKind`, or find it with `cluster.discover`. */
export const kinds = {
  ClusterRole: builtin<k8s.V1ClusterRole>(rbac, "ClusterRole", { ...clusterWide, ...noStatus }),
  ClusterRoleBinding: builtin<k8s.V1ClusterRoleBinding>(rbac, "ClusterRoleBinding", { ...clusterWide, ...noStatus }),
  ConfigMap: builtin<k8s.V1ConfigMap>("v1", "ConfigMap", noStatus),
  CronJob: builtin<k8s.V1CronJob>("batch/v1", "CronJob"),
  DaemonSet: builtin<k8s.V1DaemonSet>("apps/v1", "DaemonSet"),
  Deployment: builtin<k8s.V1Deployment>("apps/v1", "Deployment"),
  EndpointSlice: builtin<k8s.V1EndpointSlice>("discovery.k8s.io/v1", "EndpointSlice", noStatus),
  HorizontalPodAutoscaler: builtin<k8s.V2HorizontalPodAutoscaler>("autoscaling/v2", "HorizontalPodAutoscaler"),
  Ingress: builtin<k8s.V1Ingress>("networking.k8s.io/v1", "Ingress"),
  Job: builtin<k8s.V1Job>("batch/v1", "Job"),
  LimitRange: builtin<k8s.V1LimitRange>("v1", "LimitRange", noStatus),
  Namespace: builtin<k8s.V1Namespace>("v1", "Namespace", { ...clusterWide, maxCachedBytes: 32_768 }),
  NetworkPolicy: builtin<k8s.V1NetworkPolicy>("networking.k8s.io/v1", "NetworkPolicy", noStatus),
  Node: builtin<k8s.V1Node>("v1", "Node", clusterWide),
  PersistentVolume: builtin<k8s.V1PersistentVolume>("v1", "PersistentVolume", clusterWide),
  PersistentVolumeClaim: builtin<k8s.V1PersistentVolumeClaim>("v1", "PersistentVolumeClaim"),
  Pod: builtin<k8s.V1Pod>("v1", "Pod"),
  PodDisruptionBudget: builtin<k8s.V1PodDisruptionBudget>("policy/v1", "PodDisruptionBudget"),
  PodTemplate: builtin<k8s.V1PodTemplate>("v1", "PodTemplate", noStatus),
  ReplicaSet: builtin<k8s.V1ReplicaSet>("apps/v1", "ReplicaSet"),
  ReplicationController: builtin<k8s.V1ReplicationController>("v1", "ReplicationController"),
  ResourceQuota: builtin<k8s.V1ResourceQuota>("v1", "ResourceQuota"),
  Role: builtin<k8s.V1Role>(rbac, "Role", noStatus),
  RoleBinding: builtin<k8s.V1RoleBinding>(rbac, "RoleBinding", noStatus),
  Secret: builtin<k8s.V1Secret>("v1", "Secret", noStatus),
  Service: builtin<k8s.V1Service>("v1", "Service"),
  ServiceAccount: builtin<k8s.V1ServiceAccount>("v1", "ServiceAccount", noStatus),
  StatefulSet: builtin<k8s.V1StatefulSet>("apps/v1", "StatefulSet"),
  StorageClass: builtin<k8s.V1StorageClass>("storage.k8s.io/v1", "StorageClass", { ...clusterWide, ...noStatus }),
};

type BuiltinKinds = typeof kinds;

/**
 * Any object. One that is written inline, and whose `kind` is among `kinds`, may have that kind's fields, and the
 * compiler checks them.
 */
export type InlineObject =
  | KubeObject
  | {
      [Name in keyof BuiltinKinds]: KubeObject & { kind: Name } & DeepPartial<ObjectOf<BuiltinKinds[Name]>>;
    }[keyof BuiltinKinds];
