import type { Kind } from "./kind.ts";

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

export interface PolicyRule {
  apiGroups: string[];
  resources: string[];
  resourceNames?: string[];
  verbs: string[];
}

export function resourceOf({ kind, subresource }: Permission): string {
  return subresource ? `${kind.plural}/${subresource}` : kind.plural;
}
