import { kinds } from "../kube/builtin-kinds.ts";
import { needsConversion } from "../kube/crd.ts";
import { resourceName } from "../kube/kind.ts";
import { permissionOn, readVerbs, resourceOf, type Permission, type PolicyRule } from "../kube/permissions.ts";
import { Crd, Event, Lease } from "../kube/system-kinds.ts";
import { controllerPermissions } from "../reconcile/permissions.ts";
import { auditedKinds, auditPermissions } from "./background-audit.ts";
import { hasWebhooks, type Assembly } from "./operator.ts";
import { objectNames, type Options } from "./options.ts";
import { webhookConfigurations } from "./webhook-configurations.ts";

/** Everything that the operator does to the cluster under these options, and nothing else. */
export function permissionsOf(assembly: Assembly, options: Options): Permission[] {
  const { namespace, handlers, controllers, watchers } = assembly;
  const names = objectNames(assembly, options);
  const needed: Permission[] = [...assembly.permissions, ...controllers.flatMap(controllerPermissions)];
  // RBAC cannot limit a create to a name.
  const keep = (kind: Permission["kind"], name: string, verbs: Permission["verbs"], inside?: string): void => {
    needed.push({ kind, name, namespace: inside, verbs: verbs.filter((verb) => verb !== "create") });
    if (verbs.includes("create")) needed.push({ kind, namespace: inside, verbs: ["create"] });
  };

  for (const { plan } of handlers) {
    needed.push(...plan.reads.map((source) => permissionOn(source, readVerbs)), ...plan.permissions);
    if (plan.unique.length > 0)
      needed.push({ kind: Lease, namespace, verbs: [...readVerbs, "create", "update", "delete"] });
  }
  for (const { kind, spec } of watchers)
    needed.push(permissionOn({ kind, name: spec.name, namespace: spec.namespace ?? namespace }, readVerbs));
  if (handlers.length > 0 && names.settings) {
    keep(kinds.ConfigMap, names.settings, readVerbs, namespace);
    needed.push({ kind: Event, namespace, verbs: ["create", "patch"] });
  }
  needed.push(...auditPermissions(auditedKinds(assembly, options)));
  if (electsLeader(assembly, options)) keep(Lease, names.leaderLease, ["get", "create", "update"], namespace);
  for (const kind of assembly.kinds)
    keep(Crd, resourceName(kind), options.registerCrds ? ["get", "create", "update"] : ["get"]);
  if (!options.enableWebhooks || !hasWebhooks(assembly)) return needed;

  if (looksUpCallers(options)) needed.push({ kind: kinds.Pod, verbs: ["list"] });
  if (!options.tlsDir) keep(kinds.Secret, names.certificateSecret, [...readVerbs, "create", "update"], namespace);
  const publish = publishesBundle(options) ? (["update"] as const) : [];
  const register = options.enableWebhooksRegistration ? (["create"] as const) : [];
  for (const { kind } of webhookConfigurations(assembly, options))
    keep(kind, assembly.name, [...readVerbs, ...publish, ...register]);
  for (const kind of assembly.kinds.filter(needsConversion)) keep(Crd, resourceName(kind), [...readVerbs, ...publish]);
  return needed;
}

/** Whether the webhooks look for a tenant's Pod behind each connection. */
export function looksUpCallers({ clientCa, trustedNamespaces }: Options): boolean {
  return !clientCa && !trustedNamespaces?.includes("*");
}

/** Whether we write each `caBundle`. With `tlsDir`, no `tlsCa` and registration off, another tool is expected to. */
export function publishesBundle({ tlsDir, tlsCa, enableWebhooksRegistration }: Options): boolean {
  return !tlsDir || Boolean(tlsCa) || enableWebhooksRegistration;
}

/** A leader runs the controllers and the background audit, and sweeps expired claims. */
export function hasLeaderWork(assembly: Assembly, options: Options): boolean {
  const hasClaims = assembly.handlers.some(({ plan }) => plan.unique.length > 0);
  return assembly.controllers.length > 0 || hasClaims || auditedKinds(assembly, options).length > 0;
}

function electsLeader(assembly: Assembly, options: Options): boolean {
  return options.leaderElect && hasLeaderWork(assembly, options);
}

/** The rules for one namespace or, given none, for the whole cluster: merged, and in a stable order. */
export function policyRules(permissions: readonly Permission[], namespace: string | undefined): PolicyRule[] {
  const here = permissions.filter((permission) => permission.namespace === namespace);
  const rules = new Map<string, PolicyRule>();
  for (const permission of here) {
    const { kind, name } = permission;
    const verbsFor = (wanted: string | undefined): string[] =>
      here
        .filter((other) => other.kind.group === kind.group && resourceOf(other) === resourceOf(permission))
        .flatMap((other) => (other.name === wanted ? other.verbs : []));
    const verbs = [...new Set(verbsFor(name))].filter((verb) => !name || !verbsFor(undefined).includes(verb)).sort();
    if (verbs.length === 0) continue;
    const key = `${kind.group} ${resourceOf(permission)} ${name ? `named ${verbs.join()}` : ""}`;
    const resourceNames = name ? [...new Set([...(rules.get(key)?.resourceNames ?? []), name])].sort() : undefined;
    rules.set(key, { apiGroups: [kind.group], resources: [resourceOf(permission)], resourceNames, verbs });
  }
  return [...rules.keys()].sort().map((key) => rules.get(key) as PolicyRule);
}
