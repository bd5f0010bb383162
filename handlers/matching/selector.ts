import type { Selector } from "../../apis/references.ts";
import { kinds, matchesSelector, selectorProblems, type Fault, type LabelSelector, type Reader } from "../../index.ts";

export type Labels = Record<string, string> | undefined;

const parts = ["namespace", "resource"] as const;

export function hasRequirements({ matchLabels = {}, matchExpressions = [] }: LabelSelector): boolean {
  return matchExpressions.length > 0 || Object.keys(matchLabels).length > 0;
}

/** Which of the two label selectors fails to match, if any. Unlike elsewhere in Kubernetes, `{}` matches nothing. */
export function unmatchedSelector(
  selector: Selector | undefined,
  namespace: Labels,
  resource: Labels,
): keyof Selector | undefined {
  const fails = (part: LabelSelector | undefined, labels: Labels): boolean =>
    part !== undefined && !(hasRequirements(part) && matchesSelector(part, labels));
  if (fails(selector?.namespace, namespace)) return "namespace";
  return fails(selector?.resource, resource) ? "resource" : undefined;
}

export function labelSelectorFaults(selector: LabelSelector | undefined, path: string): Fault[] {
  return selectorProblems(selector ?? {}).map(({ field, message }) => ({ field: `${path}.${field}`, message }));
}

export function selectorFaults(selector: Selector | undefined, path: string): Fault[] {
  return selector ? parts.flatMap((part) => labelSelectorFaults(selector[part], `${path}.${part}`)) : [];
}

export function emptySelectorFaults(selector: Selector | undefined, path: string): Fault[] {
  if (!selector) return [];
  return parts
    .filter((part) => selector[part] && !hasRequirements(selector[part]))
    .map((part) => ({ field: `${path}.${part}`, message: "an empty selector here matches nothing" }));
}

export async function namespaceLabels(name: string | undefined, cluster: Reader): Promise<Labels> {
  return (await cluster.get(kinds.Namespace, { name: name ?? "default" }))?.metadata.labels;
}
