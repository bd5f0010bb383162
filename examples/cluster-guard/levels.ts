import type { LabelSelector } from "kube-gatehouse";

type Level = "baseline" | "restricted";

export function namespacesAt(...levels: Level[]): LabelSelector {
  return { matchExpressions: [{ key: "guard.example/level", operator: "In", values: levels }] };
}

/** Every handler has a namespace selector, so the API server never calls the guard about any other Namespace. */
export const guardedNamespaces = namespacesAt("baseline", "restricted");
