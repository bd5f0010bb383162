import type { UserInfo } from "../kube/permissions.ts";

/** The user that the API server makes of kubectl's `--as` and `--as-group`, with the groups that it adds. */
export function impersonated(username: string, given: readonly string[] = []): UserInfo {
  const [, namespace] = /^system:serviceaccount:([^:]+):[^:]+$/.exec(username) ?? [];
  const isAccount = namespace !== undefined && given.length === 0;
  const groups = isAccount ? ["system:serviceaccounts", `system:serviceaccounts:${namespace}`] : given;
  const isAnonymous = username === "system:anonymous" || groups.includes("system:unauthenticated");
  return { username, groups: [...new Set([...groups, `system:${isAnonymous ? "un" : ""}authenticated`])] };
}
