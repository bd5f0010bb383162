// Only the models: the package's index needs types for ws, which it does not depend on.
import type * as k8s from "@kubernetes/client-node/dist/gen/models/all.js";
import { defineKind, type Kind, type KindNames } from "./kind.ts";
import type { KubeObject } from "./object.ts";

/** The client library's models describe times as dates; on the wire they are text. */
type Wire<T> = T extends Date ? string : T extends object ? { [Key in keyof T]: Wire<T[Key]> } : T;

/** An object of a built-in kind, as it is on the wire. */
export type Builtin<Model> = KubeObject & Wire<Omit<Model, "apiVersion" | "kind" | "metadata">>;

export function builtin<Model>(
  apiVersion: string,
  kind: string,
  plural: string,
  { scope = "Namespaced", hasStatus = true }: { scope?: KindNames["scope"]; hasStatus?: boolean } = {},
): Kind<Builtin<Model>> {
  const [version = "", group = ""] = apiVersion.split("/").reverse();
  return defineKind<Builtin<Model>>({ group, version, kind, plural, scope, hasStatus });
}

const noStatus = { hasStatus: false };

/** Common built-in kinds. Declare any other with `defineKind`, or find it with `cluster.discover`. */
export const kinds = {
  ConfigMap: builtin<k8s.V1ConfigMap>("v1", "ConfigMap", "configmaps", noStatus),
  DaemonSet: builtin<k8s.V1DaemonSet>("apps/v1", "DaemonSet", "daemonsets"),
  Deployment: builtin<k8s.V1Deployment>("apps/v1", "Deployment", "deployments"),
  Ingress: builtin<k8s.V1Ingress>("networking.k8s.io/v1", "Ingress", "ingresses"),
  Namespace: builtin<k8s.V1Namespace>("v1", "Namespace", "namespaces", { scope: "Cluster" }),
  Node: builtin<k8s.V1Node>("v1", "Node", "nodes", { scope: "Cluster" }),
  PersistentVolumeClaim: builtin<k8s.V1PersistentVolumeClaim>("v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
  Pod: builtin<k8s.V1Pod>("v1", "Pod", "pods"),
  ReplicaSet: builtin<k8s.V1ReplicaSet>("apps/v1", "ReplicaSet", "replicasets"),
  Secret: builtin<k8s.V1Secret>("v1", "Secret", "secrets", noStatus),
  Service: builtin<k8s.V1Service>("v1", "Service", "services"),
  ServiceAccount: builtin<k8s.V1ServiceAccount>("v1", "ServiceAccount", "serviceaccounts", noStatus),
  StatefulSet: builtin<k8s.V1StatefulSet>("apps/v1", "StatefulSet", "statefulsets"),
};
