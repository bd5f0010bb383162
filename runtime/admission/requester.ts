import type { Access, UserInfo } from "../kube/permissions.ts";
import { Unanswerable } from "./finding.ts";
import type { AdmissionRequest } from "./rule.ts";

/** Answers whether a user has an access. */
export type Authorizer = (user: UserInfo, access: Access) => Promise<boolean>;

/** The request to give one rule, and whether the rule has since looked at who is asking. */
export interface TrackedRequest {
  request: AdmissionRequest;
  readUser: boolean;
}

const userFields = ["username", "groups", "uid", "extra"] as const;
// Keyed by the user that a rule was given, so that a rule can ask about that user and about nobody else.
const askers = new WeakMap<UserInfo, (access: Access) => Promise<boolean>>();

export const requesterUnknown = "it depends on who is asking, which --as can say";

/** Stands for a requester that nobody named. A rule that looks at it is unchecked. */
export const unknownUser = userReading(userFields, () => {
  throw new Unanswerable(requesterUnknown);
});

function userReading(fields: readonly string[], read: (field: keyof UserInfo) => unknown): UserInfo {
  const getters = fields.map((field) => [field, { enumerable: true, get: () => read(field as keyof UserInfo) }]);
  return Object.defineProperties({}, Object.fromEntries(getters) as PropertyDescriptorMap) as UserInfo;
}

/** Notes whether a rule looks at who is asking. Given an authorizer, the rule may also call `requesterCan`. */
export function trackingUser(request: AdmissionRequest, authorize?: Authorizer): TrackedRequest {
  const user = userReading(Object.keys(request.user), (field) => {
    tracked.readUser = true;
    return request.user[field];
  });
  const tracked = { request: { ...request, user }, readUser: false };
  if (authorize) askers.set(user, (access) => authorize({ ...user }, access));
  return tracked;
}

/**
 * Asks RBAC whether the user who made this request has an access. The rule must set `asksRbac`, from which the
 * operator's own permission to ask is derived. A call that fails throws: it is never taken for a no.
 * @example await requesterCan(request, { verb: "overscale", kind: kinds.Deployment, namespace, name })
 */
export async function requesterCan({ user }: Pick<AdmissionRequest, "user">, access: Access): Promise<boolean> {
  const ask = askers.get(user);
  if (!ask) throw new Error("requesterCan needs asksRbac: true on the rule, and the request that the rule was given");
  const { verb, kind, subresource, namespace, name } = access;
  return ask({ verb, kind, subresource, namespace, name });
}
