import { remembered } from "../base/remembered.ts";
import { resourceName } from "../kube/kind.ts";
import type { Access, Permission, UserInfo } from "../kube/permissions.ts";
import type { Client } from "./client.ts";

type Answer = { status: { allowed: boolean; denied?: boolean; evaluationError?: string } };

/** Asks the API server's authorizers, RBAC among them, about a user or else about the client's own identity. */
function review(client: Client, { kind, ...access }: Access, user?: UserInfo): Promise<Answer> {
  const { username, groups, uid, extra } = user ?? {};
  const resourceAttributes = { ...access, group: kind.group, resource: kind.plural };
  return client.call({
    action: user ? `ask whether the requester may ${access.verb} ${kind.plural}` : "check permissions",
    method: "POST",
    path: `/apis/authorization.k8s.io/v1/${user ? "" : "self"}subjectaccessreviews`,
    body: { spec: { user: username, groups, uid, extra, resourceAttributes } },
  });
}

export async function isAllowed(client: Client, user: UserInfo, access: Access): Promise<boolean> {
  const { allowed, denied, evaluationError } = (await review(client, access, user)).status;
  // An authorizer that failed might have said yes.
  if (allowed || denied || !evaluationError) return allowed;
  throw new Error(`could not tell whether the requester may ${access.verb} ${access.kind.plural}: ${evaluationError}`);
}

/** Describes each permission that the client's identity lacks. */
export async function missingPermissions(client: Client, needed: readonly Permission[]): Promise<string[]> {
  // Most permissions are needed by several handlers, and each question delays the start.
  const answers = new Map<string, Promise<Answer>>();
  const missing = needed.map(async ({ kind, verbs, subresource, namespace, name }) => {
    const lacking: string[] = [];
    for (const verb of verbs) {
      const key = [verb, resourceName(kind), subresource, namespace, name].join(" ");
      const answer = remembered(answers, key, () => review(client, { verb, kind, subresource, namespace, name }));
      if (!(await answer).status.allowed) lacking.push(verb);
    }
    const what = [resourceName(kind), subresource ?? name].filter(Boolean).join("/");
    return lacking.length > 0 ? [`${lacking.join("/")} ${what}${namespace ? ` in ${namespace}` : ""}`] : [];
  });
  return [...new Set((await Promise.all(missing)).flat())];
}
