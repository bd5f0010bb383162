import type { Handler } from "../admission/handler.ts";
import { excludingNamespaces } from "../admission/match.ts";
import { resourceName } from "../kube/kind.ts";
import { subresourceIn } from "../kube/subresources.ts";

/** What must be written in the operator's namespace before a replica can run, be reached, or be repaired. */
const neededToStart = new Set([
  "configmaps",
  "daemonsets.apps",
  "deployments.apps",
  "endpoints",
  "endpointslices.discovery.k8s.io",
  "leases.coordination.k8s.io",
  "namespaces",
  "networkpolicies.networking.k8s.io",
  "persistentvolumeclaims",
  "pods",
  "replicasets.apps",
  "rolebindings.rbac.authorization.k8s.io",
  "roles.rbac.authorization.k8s.io",
  "secrets",
  "serviceaccounts",
  "services",
  "statefulsets.apps",
]);

/** Whether a stopped operator could not come back if this handler guarded its namespace. */
export function skipsOwnNamespace({ kind, plan: { match } }: Handler): boolean {
  if (match.guardsOwnNamespace || match.failurePolicy === "Ignore") return false;
  if (subresourceIn(kind)?.operation === "CONNECT") return false;
  const resource = resourceName(kind);
  const operations = [...match.operations.mutate, ...match.operations.validate];
  // A rollout deletes Pods, but nothing needs to delete a Namespace.
  const isNeeded = operations.some((operation) => operation !== "delete" || resource !== "namespaces");
  return neededToStart.has(resource) && (isNeeded || match.covered.length > 0);
}

/** The handler as it is served by an operator that runs in `namespace`. */
export function servedFrom(namespace: string, handler: Handler): Handler {
  if (!skipsOwnNamespace(handler)) return handler;
  const { kind, plan } = handler;
  const namespaceRequirements = [...plan.match.namespaceRequirements, ...excludingNamespaces([namespace])];
  return { kind, plan: { ...plan, match: { ...plan.match, namespaceRequirements } } };
}
