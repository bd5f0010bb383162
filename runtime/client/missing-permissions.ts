import { resourceName } from "../kube/kind.ts";
import type { Permission } from "../kube/permissions.ts";
import type { Client } from "./client.ts";

/** Describes each permission that the client's identity lacks. */
export async function missingPermissions(client: Client, needed: readonly Permission[]): Promise<string[]> {
  const missing = needed.map(async ({ kind, verbs, subresource, namespace, name }) => {
    const lacking: string[] = [];
    for (const verb of verbs) {
      const resourceAttributes = { verb, group: kind.group, resource: kind.plural, subresource, namespace, name };
      const { status } = await client.call<{ status: { allowed: boolean } }>({
        action: "check permissions",
        method: "POST",
        path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
        body: { spec: { resourceAttributes } },
      });
      if (!status.allowed) lacking.push(verb);
    }
    const what = [resourceName(kind), subresource ?? name].filter(Boolean).join("/");
    return lacking.length > 0 ? [`${lacking.join("/")} ${what}${namespace ? ` in ${namespace}` : ""}`] : [];
  });
  return [...new Set((await Promise.all(missing)).flat())];
}
