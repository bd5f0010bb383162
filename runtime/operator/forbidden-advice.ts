import { kinds } from "../kube/builtin-kinds.ts";
import { resourceName } from "../kube/kind.ts";
import { permits } from "../kube/permissions.ts";
import type { Assembly } from "./operator.ts";
import type { Options } from "./options.ts";
import { permissionsOf } from "./rbac.ts";

/** Whose code made a call: a rule or mutation, a controller or `setup`, or this library. */
export type Caller = "handler" | "controller" | "runtime";

// The API server words a refusal in this way whichever authorizer made it. A webhook's own 403 does not match.
const refusal =
  /(?: "(?<name>[^"]*)")? is forbidden: User "[^"]*" cannot (?<verb>\w+) resource "(?<resource>[^"]+)" in API group "(?<group>[^"]*)"(?: in the namespace "(?<namespace>[^"]+)")?/;

/** How to fix a call that the API server forbade: the declaration to add or, if it is there, the roles to apply. */
export function forbiddenAdvice(
  message: string,
  caller: Caller,
  assembly: Assembly,
  options: Options,
): string | undefined {
  const { name, verb, resource, group = "", namespace } = refusal.exec(message)?.groups ?? {};
  if (!verb || !resource) return undefined;
  const [plural = "", subresource] = resource.split("/");
  const access = { verb, kind: { group, plural }, subresource, namespace, name };
  const isDeclared = permissionsOf(assembly, options).some((permission) => permits(permission, access));
  if (isDeclared) return `apply the output of "${assembly.name} manifests rbac", given the same flags`;
  if (caller === "runtime") return undefined;

  const kind = nameInCode(assembly, group, plural);
  const isRead = verb === "get" || verb === "list";
  if (caller === "handler") return isRead ? `add ${kind} to the handler's "reads"` : undefined;
  const permission = `{ kind: ${kind}, verbs: ["${verb}"]${subresource ? `, subresource: "${subresource}"` : ""} }`;
  if (isRead) return `add ${kind} to the controller's "reads", or ${permission} to "permissions"`;
  return `add ${permission} to "permissions"${subresource ? "" : `, or ${kind} to "owns" if the object is a child`}`;
}

function nameInCode(assembly: Assembly, group: string, plural: string): string {
  const isIt = (kind: { group: string; plural: string }): boolean => kind.group === group && kind.plural === plural;
  const builtIn = Object.values(kinds).find(isIt);
  if (builtIn) return `kinds.${builtIn.kind}`;
  return assembly.kinds.find(isIt)?.kind ?? `the kind of ${resourceName({ group, plural })}`;
}
