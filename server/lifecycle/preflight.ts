import { permissionsOf } from "../../runtime/operator/rbac.ts";
import { messageOf, nameList } from "../../runtime/base/text.ts";
import { ApiError, hasReason, tolerate } from "../../runtime/client/api-error.ts";
import type { Client } from "../../runtime/client/client.ts";
import { missingPermissions } from "../../runtime/client/access-review.ts";
import { kinds } from "../../runtime/kube/builtin-kinds.ts";
import { resourceName } from "../../runtime/kube/kind.ts";
import { Event, Lease } from "../../runtime/kube/system-kinds.ts";
import type { OperatorContext } from "./operator-context.ts";

/**
 * Checks access to the cluster at the start, so that the user gets one error with a fix and not many failures later.
 */
export async function preflight({ assembly, options, clients, log }: OperatorContext): Promise<void> {
  const { name, namespace } = assembly;
  const needed = permissionsOf(assembly, options);
  const missing = await missingPermissions(clients.housekeeping, needed).catch((cause: unknown) => {
    if (!(cause instanceof ApiError)) throw cause;
    throw new Error(`${diagnosis(cause)}: ${cause.message}; check --kubeconfig or KUBECONFIG`, { cause });
  });
  const advice = `grant them with the output of "${name} manifests rbac", given the same flags`;
  // A webhook that does not start blocks every write that it reviews, so the rights that we can work without get a warning.
  const withoutIt = (permission: string): string | undefined => {
    if (permission.split(" ")[1] === Event.plural) return "events cannot be recorded";
    if (permission === "list pods") return "a tenant's Pod cannot be told from the API server, and gets verdicts";
    const watchesClaims = permission === `watch ${resourceName(Lease)} in ${namespace}`;
    return watchesClaims ? "each new unique key will cost a list of its kind" : undefined;
  };
  const fatal = missing.filter((permission) => !withoutIt(permission));
  if (fatal.length > 0) throw new Error(`missing RBAC permissions (${nameList(fatal, 8)}): ${advice}`);
  for (const effect of new Set(missing.map(withoutIt))) {
    log.warn({ missing: missing.filter((permission) => withoutIt(permission) === effect) }, `${effect}: ${advice}`);
  }

  if (needed.some((permission) => permission.namespace === namespace && permission.verbs.includes("create")))
    await ensureNamespace(clients.housekeeping, namespace);
}

function diagnosis({ status }: ApiError): string {
  if (status === 401 || status === 403) return "the cluster refused our credentials";
  return status === 0 || status >= 429 ? "cannot reach the cluster" : "the server is not a Kubernetes API server";
}

// In a Pod our namespace always exists. When the operator runs outside the cluster, the namespace may have to be
// created.
async function ensureNamespace(client: Client, name: string): Promise<void> {
  const exists = await client.get(kinds.Namespace, { name }).catch((error: unknown) => {
    return hasReason(error, "Forbidden") || Promise.reject(error as Error);
  });
  if (exists) return;
  const creation = client.create(kinds.Namespace, { metadata: { name } }).catch(tolerate("AlreadyExists"));
  await creation.catch((cause: unknown) => {
    const fix = "create it, or choose another with --namespace";
    throw new Error(`namespace ${name} does not exist (${messageOf(cause)}): ${fix}`, { cause });
  });
}
