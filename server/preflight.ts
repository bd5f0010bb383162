import { hasReason, tolerate } from "../runtime/kube/api-error.ts";
import { kinds } from "../runtime/kube/builtin-kinds.ts";
import { missingPermissions } from "../runtime/kube/permissions.ts";
import { Event } from "../runtime/kube/system-kinds.ts";
import { nameList } from "../runtime/telemetry/text.ts";
import type { ProcessParts } from "./process-parts.ts";
import { permissionsOf } from "./rbac.ts";

/** Turns what would be a stream of later failures into one error that says what to do. */
export async function preflight({ assembly, options, clients, log }: ProcessParts): Promise<void> {
  const { name, namespace } = assembly;
  const needed = permissionsOf(assembly, options);
  const missing = await missingPermissions(clients.upkeep, needed, namespace).catch((cause: unknown) => {
    if (!hasReason(cause, "Unreachable", "Unauthorized")) throw cause;
    const advice = cause.status === 401 ? "the cluster refused our credentials" : "cannot reach the cluster";
    throw new Error(`${advice}: ${cause.message}; check --kubeconfig or KUBECONFIG`, { cause });
  });
  const advice = `grant them with the output of "${name} manifests rbac", given the same flags`;
  // Going without events is no reason to leave a fail-closed webhook down.
  const fatal = missing.filter((permission) => permission.split(" ")[1] !== Event.plural);
  if (fatal.length > 0) throw new Error(`missing RBAC permissions (${nameList(fatal, 8)}): ${advice}`);
  if (missing.length > 0) log.warn({ missing }, `events cannot be recorded: ${advice}`);

  // In a cluster the namespace exists, since we run in it. From outside, it may not yet.
  if (!needed.some((permission) => permission.namespace === namespace && permission.verbs.includes("create"))) return;
  const exists = await clients.upkeep.get(kinds.Namespace, { name: namespace }).catch((error: unknown) => {
    return hasReason(error, "Forbidden") || Promise.reject(error as Error);
  });
  if (!exists)
    await clients.upkeep.create(kinds.Namespace, { metadata: { name: namespace } }).catch(tolerate("AlreadyExists"));
}
