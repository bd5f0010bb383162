import { kinds } from "../kube/builtin-kinds.ts";
import { sameKind } from "../kube/kind.ts";
import type { KubeObject } from "../kube/object.ts";
import { matchesSelector, type LabelSelector } from "../kube/selector.ts";
import type { Operation } from "./rule.ts";

export type Phase = "mutate" | "validate";

/** The requests that a handler gets. Its webhook entries, and the answer with no API server, both come from this. */
export interface Match {
  operations: Readonly<Record<Phase, readonly Operation[]>>;
  namespaceSelector: LabelSelector | undefined;
}

const nameLabel = "kubernetes.io/metadata.name";

export function excludingNamespaces(names: readonly string[]): LabelSelector | undefined {
  return names.length > 0
    ? { matchExpressions: [{ key: nameLabel, operator: "NotIn", values: [...names] }] }
    : undefined;
}

/** Whether the API server would send a request about this object to the handler. */
export function selects({ namespaceSelector }: Match, object: KubeObject): boolean {
  const namespace = sameKind(object, kinds.Namespace) ? object.metadata.name : object.metadata.namespace;
  return !namespaceSelector || !namespace || matchesSelector(namespaceSelector, { [nameLabel]: namespace });
}
