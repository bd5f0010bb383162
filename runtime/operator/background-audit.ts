import type { Handler } from "../admission/handler.ts";
import { readsNamespaceLabels } from "../admission/match.ts";
import { kinds } from "../kube/builtin-kinds.ts";
import { defineKind, resourceName, type Kind } from "../kube/kind.ts";
import type { Permission } from "../kube/permissions.ts";
import type { Source } from "../kube/scope.ts";
import { subresourceIn } from "../kube/subresources.ts";
import { Event } from "../kube/system-kinds.ts";
import type { Assembly } from "./operator.ts";
import type { Options } from "./options.ts";

/** A kind whose stored objects are audited, with the handlers that would judge their creation. */
export interface AuditedKind {
  kind: Kind;
  handlers: readonly Handler[];
}

const openReports = { group: "openreports.io", version: "v1alpha1" };
const reportKinds = {
  Namespaced: defineKind({ ...openReports, kind: "Report", plural: "reports", scope: "Namespaced" }),
  Cluster: defineKind({ ...openReports, kind: "ClusterReport", plural: "clusterreports", scope: "Cluster" }),
};

/** The OpenReports kind that holds the findings of an object of this kind. */
export function reportKindOf({ scope }: Kind): Kind {
  return reportKinds[scope];
}

/** What the background audit covers. It is empty while the audit is off. */
export function auditedKinds({ handlers }: Assembly, { auditIntervalMs }: Options): AuditedKind[] {
  const byResource = new Map<string, AuditedKind>();
  for (const handler of auditIntervalMs > 0 ? handlers.filter(judgesCreates) : []) {
    const { kind } = handler;
    const earlier = byResource.get(resourceName(kind)) ?? { kind, handlers: [] };
    // Rules are written for one version of a kind, and an object has one Report, so the first version declared is used.
    if (earlier.kind.version !== kind.version) continue;
    byResource.set(resourceName(kind), { kind: earlier.kind, handlers: [...earlier.handlers, handler] });
  }
  return [...byResource.values()];
}

/** Whether the handler has anything to say of a stored object, which audits review as a create. */
export function judgesCreates({ kind, plan }: Handler): boolean {
  return (
    plan.isAudited &&
    !subresourceIn(kind) &&
    (plan.rules.create.length > 0 || plan.match.operations.mutate.includes("create"))
  );
}

/** What the audit looks up: what the rules read, and the Namespaces that the API server would test selectors on. */
export function auditReads(audited: readonly AuditedKind[]): Source[] {
  const plans = audited.flatMap(({ handlers }) => handlers.map(({ plan }) => plan));
  return plans.flatMap(({ reads, match }) => (readsNamespaceLabels(match) ? [...reads, kinds.Namespace] : reads));
}

/** What the audit needs beyond what the handlers' `reads` already give. */
export function auditPermissions(audited: readonly AuditedKind[]): Permission[] {
  const [read, publish] = [["get", "list", "watch"] as const, ["get", "list", "create", "update", "delete"] as const];
  return audited.flatMap(({ kind, handlers }) => [
    { kind, verbs: read },
    ...(handlers.some(({ plan }) => readsNamespaceLabels(plan.match)) ? [{ kind: kinds.Namespace, verbs: read }] : []),
    { kind: reportKindOf(kind), verbs: publish },
    // Events about cluster-scoped objects go in the default namespace.
    { kind: Event, namespace: kind.scope === "Cluster" ? "default" : undefined, verbs: publish },
  ]);
}
