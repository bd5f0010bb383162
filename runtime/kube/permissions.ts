import type { Kind } from "./kind.ts";
import { scoped, type Source } from "./scope.ts";

/** Access that an operator needs, from which its RBAC rules are made. */
export interface Permission {
  kind: Pick<Kind, "group" | "plural">;
  verbs: readonly ("get" | "list" | "watch" | "create" | "update" | "patch" | "delete")[];
  subresource?: "status" | "finalizers";
  /** By default, every namespace. */
  namespace?: string | undefined;
  /** By default, every object. */
  name?: string | undefined;
}

export const readVerbs = ["get", "list", "watch"] as const;

export function permissionOn(source: Source, verbs: Permission["verbs"]): Permission {
  const { kind, namespace, name } = scoped(source);
  return { kind, verbs, name, namespace: kind.scope === "Namespaced" ? namespace : undefined };
}

export interface PolicyRule {
  apiGroups: string[];
  resources: string[];
  resourceNames?: string[];
  verbs: string[];
}

export function resourceOf({ kind, subresource }: Permission): string {
  return subresource ? `${kind.plural}/${subresource}` : kind.plural;
}

/** The user who made a request, as the API server authenticated them. */
export interface UserInfo {
  username: string;
  groups: readonly string[];
  uid?: string | undefined;
  /** What the authenticator adds, such as the Pod that a service account token is bound to. */
  extra?: Readonly<Record<string, readonly string[]>> | undefined;
}

/** Something that a user may be allowed to do, as in `kubectl auth can-i`. The verb can be one of your own. */
export interface Access {
  verb: string;
  kind: Pick<Kind, "group" | "plural">;
  subresource?: string | undefined;
  /** Without one, the access must be granted in every namespace. */
  namespace?: string | undefined;
  /** Without one, the access must be granted on every object. */
  name?: string | undefined;
}
