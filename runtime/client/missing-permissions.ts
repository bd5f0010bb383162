import { resourceName } from "../kube/kind.ts";
import { resourceOf, type Permission, type PolicyRule } from "../kube/permissions.ts";
import type { Client } from "./client.ts";

// No namespace can have this name, so only cluster-wide grants apply in it.
const noNamespace = "no.namespace";

/** Describes each permission that the client's identity lacks. */
export async function missingPermissions(client: Client, needed: readonly Permission[]): Promise<string[]> {
  // Each namespace is asked about on its own, or a Role in one would pass for a grant in all of them.
  const missing = [...new Set([undefined, ...needed.map(({ namespace }) => namespace)])].map((namespace) => {
    const here = needed.filter((permission) => permission.namespace === namespace);
    return missingIn(client, here, namespace ?? noNamespace);
  });
  return (await Promise.all(missing)).flat();
}

async function missingIn(client: Client, needed: readonly Permission[], namespace: string): Promise<string[]> {
  const ask = <T>(kind: string, spec: object): Promise<{ status: T }> =>
    client.call({
      action: "check permissions",
      method: "POST",
      path: `/apis/authorization.k8s.io/v1/${kind.toLowerCase()}s`,
      body: { apiVersion: "authorization.k8s.io/v1", kind, spec },
    });
  // One call settles the usual case. It cannot see every authorizer, so whatever it does not show is asked directly.
  const { status } = await ask<{ resourceRules?: PolicyRule[] }>("SelfSubjectRulesReview", { namespace });
  const missing = await Promise.all(
    needed.map(async (permission) => {
      const { kind, subresource, name } = permission;
      const lacking: string[] = [];
      for (const verb of permission.verbs) {
        if (status.resourceRules?.some((rule) => grants(rule, permission, verb))) continue;
        const resourceAttributes = { ...permission, verb, group: kind.group, resource: kind.plural };
        const { kind: _kind, verbs: _verbs, ...attributes } = resourceAttributes;
        const answer = await ask<{ allowed: boolean }>("SelfSubjectAccessReview", { resourceAttributes: attributes });
        if (!answer.status.allowed) lacking.push(verb);
      }
      const what = [resourceName(kind), subresource ?? name].filter(Boolean).join("/");
      const where = permission.namespace ? ` in ${permission.namespace}` : "";
      return lacking.length > 0 ? [`${lacking.join("/")} ${what}${where}`] : [];
    }),
  );
  return [...new Set(missing.flat())];
}

function grants(rule: PolicyRule, permission: Permission, verb: string): boolean {
  const has = (values: string[] | undefined, value: string): boolean =>
    values !== undefined && (values.includes("*") || values.includes(value));
  return (
    has(rule.verbs, verb) &&
    has(rule.apiGroups, permission.kind.group) &&
    has(rule.resources, resourceOf(permission)) &&
    (!rule.resourceNames?.length || rule.resourceNames.includes(permission.name ?? ""))
  );
}
