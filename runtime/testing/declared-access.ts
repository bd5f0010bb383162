import { resourceName } from "../kube/kind.ts";
import { permits, type Access, type Permission } from "../kube/permissions.ts";

/** Throws if RBAC rules made from `permissions` would refuse one of the calls. `who` names their maker. */
export function requireDeclared(who: string, calls: readonly Access[], permissions: readonly Permission[]): void {
  const refused = calls.filter((call) => !permissions.some((permission) => permits(permission, call)));
  if (refused.length > 0) throw new Error([...new Set(refused.map((call) => advice(who, call)))].join("\n"));
}

function advice(who: string, { verb, kind, subresource, namespace }: Access): string {
  const resource = subresource ? `${resourceName(kind)}/${subresource}` : resourceName(kind);
  const field = verb === "get" || verb === "list" ? "reads" : "permissions";
  return `${who} may not ${verb} ${resource}${namespace ? ` in ${namespace}` : ""}: declare that in its "${field}"`;
}
