import { readFile, writeFile } from "node:fs/promises";
import { rbacManifests } from "../../runtime/operator/manifests.ts";
import type { Assembly } from "../../runtime/operator/operator.ts";
import type { Options } from "../../runtime/operator/options.ts";
import { permissionsOf } from "../../runtime/operator/rbac.ts";
import { webhookConfigurations } from "../../runtime/operator/webhook-configurations.ts";
import { pause } from "../../runtime/base/timing.ts";
import { tolerate } from "../../runtime/client/api-error.ts";
import { collectionPath, type Client } from "../../runtime/client/client.ts";
import { missingPermissions } from "../../runtime/client/access-review.ts";
import { kinds } from "../../runtime/kube/builtin-kinds.ts";
import type { Kind } from "../../runtime/kube/kind.ts";
import { keyOf, operatorLabel, type KubeObject } from "../../runtime/kube/object.ts";
import { MutatingWebhooks, ValidatingWebhooks } from "../../runtime/kube/system-kinds.ts";
import { withCluster } from "../cluster.ts";

const { ServiceAccount, ClusterRole, ClusterRoleBinding, Role, RoleBinding } = kinds;
const accessKinds: Kind[] = [ServiceAccount, ClusterRole, ClusterRoleBinding, Role, RoleBinding];
const dev = { name: "gatehouse-dev" };
const tokenSeconds = 365 * 24 * 3600;
const grantWaitMs = 10_000;

/**
 * Gives the operator the account and roles that `manifests rbac` prints, on the local control plane whose
 * administrator has this kubeconfig. Resolves to the path of a kubeconfig for that account.
 */
export async function prepareAccount(adminKubeconfig: string, assembly: Assembly, options: Options): Promise<string> {
  const { name, namespace } = assembly;
  const access = rbacManifests(assembly, options) as KubeObject[];
  const webhooks = webhookConfigurations(assembly, options).map(({ object }) => object);
  const token = await withCluster(dev, { kubeconfig: adminKubeconfig }, async (admin) => {
    await deleteUndeclared(admin, name, [...access, ...webhooks]);
    await applyAccess(admin, name, access);
    const { status } = await admin.call<{ status: { token: string } }>({
      action: `request a token for ${name}`,
      method: "POST",
      path: `${collectionPath(ServiceAccount, namespace)}/${name}/token`,
      body: { spec: { expirationSeconds: tokenSeconds } },
    });
    return status.token;
  });

  const config = JSON.parse(await readFile(adminKubeconfig, "utf8")) as { users: object[] };
  const path = `${adminKubeconfig}-operator`;
  const users = config.users.map((entry) => ({ ...entry, user: { token } }));
  await writeFile(path, JSON.stringify({ ...config, users }), { mode: 0o600 });

  // The authorizer learns of new roles through a watch. If it never does, the operator's start names what is missing.
  await withCluster(dev, { kubeconfig: path }, async (account) => {
    const [needed, deadline] = [permissionsOf(assembly, options), performance.now() + grantWaitMs];
    while ((await missingPermissions(account, needed)).length > 0 && performance.now() < deadline) await pause(50);
  });
  return path;
}

async function applyAccess(admin: Client, operator: string, objects: readonly KubeObject[]): Promise<void> {
  for (const name of new Set(objects.flatMap(({ metadata }) => metadata.namespace ?? []))) {
    await admin.create(kinds.Namespace, { metadata: { name } }).catch(tolerate("AlreadyExists"));
  }
  for (const kind of accessKinds) {
    for (const object of objects.filter((each) => each.kind === kind.kind)) {
      await admin.apply(kind, { ...object, metadata: { ...object.metadata, labels: { [operatorLabel]: operator } } });
    }
  }
}

// After a save, an earlier version's role would hide a missing declaration, and its webhook would refuse every write.
async function deleteUndeclared(admin: Client, operator: string, declared: readonly KubeObject[]): Promise<void> {
  const idOf = ({ kind, metadata }: KubeObject): string => `${kind} ${keyOf(metadata)}`;
  const kept = new Set(declared.map(idOf));
  for (const kind of [MutatingWebhooks, ValidatingWebhooks, ...accessKinds]) {
    for (const object of await admin.list(kind, { labels: { matchLabels: { [operatorLabel]: operator } } })) {
      if (!kept.has(idOf(object))) await admin.delete(kind, object.metadata);
    }
  }
}
