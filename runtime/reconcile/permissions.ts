import { permissionOn, readVerbs, type Permission } from "../kube/permissions.ts";
import { Event } from "../kube/system-kinds.ts";
import type { Controller } from "./controller.ts";

/** The access that a controller's declaration implies. */
export function controllerPermissions({ kind, spec }: Controller): Permission[] {
  const own = { kind, ...spec.scope };
  const { triggers = [], reads = [], owns = [] } = spec;
  const patchesItself =
    spec.finalizer !== undefined || (!kind.hasStatus && kind.definition?.schema.properties?.["status"]);
  // Events about cluster-scoped objects go in the default namespace.
  const eventsIn = kind.scope === "Cluster" ? "default" : spec.scope?.namespace;
  return [
    permissionOn(own, patchesItself ? [...readVerbs, "patch"] : readVerbs),
    ...(kind.hasStatus ? [{ ...permissionOn(own, ["patch"]), subresource: "status" as const }] : []),
    // Clusters that enforce owner references require this of whoever sets blockOwnerDeletion on a child.
    ...(owns.length > 0 ? [{ ...permissionOn(own, ["update"]), subresource: "finalizers" as const }] : []),
    ...triggers.map((trigger) => permissionOn({ ...trigger.spec, kind: trigger.kind }, readVerbs)),
    ...reads.map((source) => permissionOn(source, readVerbs)),
    ...owns.map((source) => permissionOn(source, [...readVerbs, "create", "patch", "delete"])),
    { kind: Event, namespace: eventsIn, verbs: ["create", "patch"] },
    ...(spec.permissions ?? []),
  ];
}
