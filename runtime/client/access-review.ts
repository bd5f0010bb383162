import type { Access, UserInfo } from "../kube/permissions.ts";
import type { Client } from "./client.ts";

/** Asks the API server's authorizers, RBAC among them, whether a user has this access. */
export async function isAllowed(client: Client, user: UserInfo, { kind, ...access }: Access): Promise<boolean> {
  const { username, groups, uid, extra } = user;
  const resourceAttributes = { ...access, group: kind.group, resource: kind.plural };
  const { status } = await client.call<{ status: { allowed: boolean; denied?: boolean; evaluationError?: string } }>({
    action: `ask whether the requester may ${access.verb} ${kind.plural}`,
    method: "POST",
    path: "/apis/authorization.k8s.io/v1/subjectaccessreviews",
    body: {
      apiVersion: "authorization.k8s.io/v1",
      kind: "SubjectAccessReview",
      spec: { user: username, groups, uid, extra, resourceAttributes },
    },
  });
  // An authorizer that failed might have said yes.
  const failure = !status.allowed && !status.denied && status.evaluationError;
  if (failure) throw new Error(`could not tell whether the requester may ${access.verb} ${kind.plural}: ${failure}`);
  return status.allowed;
}
