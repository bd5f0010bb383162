import { kinds } from "../runtime/kube/builtin-kinds.ts";
import { needsConversion } from "../runtime/kube/crd.ts";
import { resourceName } from "../runtime/kube/kind.ts";
import { resourceOf, type Permission, type PolicyRule } from "../runtime/kube/permissions.ts";
import { scoped, type Source } from "../runtime/kube/scope.ts";
import { Crd, Event, Lease } from "../runtime/kube/system-kinds.ts";
import type { Controller } from "../runtime/reconcile/controller.ts";
import { hasWebhooks, type Assembly } from "./operator.ts";
import { objectNames, type Options } from "./options.ts";
import { webhookConfigurations } from "./webhook-configurations.ts";

const read = ["get", "list", "watch"] as const;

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
    needed.push(...plan.reads.map((source) => on(source, read)), ...plan.permissions);
    if (plan.unique.length > 0) needed.push({ kind: Lease, namespace, verbs: [...read, "create", "update", "delete"] });
  }
  for (const { kind, spec } of watchers)
    needed.push(on({ kind, name: spec.name, namespace: spec.namespace ?? namespace }, read));
  if (handlers.length > 0 && names.settings) {
    keep(kinds.ConfigMap, names.settings, read, namespace);
    needed.push({ kind: Event, namespace, verbs: ["create", "patch"] });
  }
  if (electsLeader(assembly, options)) keep(Lease, names.leaderLease, ["get", "create", "update"], namespace);
  for (const kind of assembly.kinds)
    keep(Crd, resourceName(kind), options.registerCrds ? ["get", "create", "update"] : ["get"]);
  if (!options.enableWebhooks || !hasWebhooks(assembly)) return needed;

  if (!options.tlsDir) keep(kinds.Secret, names.certificateSecret, [...read, "create", "update"], namespace);
  const publish = publishesBundle(options) ? (["update"] as const) : [];
  const register = options.enableWebhooksRegistration ? (["create"] as const) : [];
  for (const { kind } of webhookConfigurations(assembly, options))
    keep(kind, assembly.name, [...read, ...publish, ...register]);
  for (const kind of assembly.kinds.filter(needsConversion)) keep(Crd, resourceName(kind), [...read, ...publish]);
  return needed;
}

/** Whether we write each `caBundle`. With `tlsDir`, no `tlsCa` and registration off, another tool is expected to. */
export function publishesBundle({ tlsDir, tlsCa, enableWebhooksRegistration }: Options): boolean {
  return !tlsDir || Boolean(tlsCa) || enableWebhooksRegistration;
}

/** A leader runs the controllers and sweeps expired claims. */
export function hasLeaderWork({ controllers, handlers }: Assembly): boolean {
  return controllers.length > 0 || handlers.some(({ plan }) => plan.unique.length > 0);
}

function electsLeader(assembly: Assembly, options: Options): boolean {
  return options.leaderElect && hasLeaderWork(assembly);
}

function controllerPermissions({ kind, spec }: Controller): Permission[] {
  const own = { kind, ...spec.scope };
  const { triggers = [], reads = [], owns = [] } = spec;
  const patchesItself =
    spec.finalizer !== undefined || (!kind.hasStatus && kind.definition?.schema.properties?.["status"]);
  // Events about cluster-scoped objects go in the default namespace.
  const eventsIn = kind.scope === "Cluster" ? "default" : spec.scope?.namespace;
  return [
    on(own, patchesItself ? [...read, "patch"] : read),
    ...(kind.hasStatus ? [{ ...on(own, ["patch"]), subresource: "status" as const }] : []),
    // Clusters that enforce owner references require this of whoever sets blockOwnerDeletion on a child.
    ...(owns.length > 0 ? [{ ...on(own, ["update"]), subresource: "finalizers" as const }] : []),
    ...triggers.map((trigger) => on({ ...trigger.spec, kind: trigger.kind }, read)),
    ...reads.map((source) => on(source, read)),
    ...owns.map((source) => on(source, [...read, "create", "patch", "delete"])),
    { kind: Event, namespace: eventsIn, verbs: ["create", "patch"] },
    ...(spec.permissions ?? []),
  ];
}

function on(source: Source, verbs: Permission["verbs"]): Permission {
  const { kind, namespace, name } = scoped(source);
  return { kind, verbs, name, namespace: kind.scope === "Namespaced" ? namespace : undefined };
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
