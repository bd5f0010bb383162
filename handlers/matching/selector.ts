import type { Selector } from "../../apis/references.ts";
import { kinds, matchesSelector, selectorProblems, type Fault, type LabelSelector, type Reader } from "../../index.ts";

export type Labels = Record<string, string> | undefined;

const halves = ["namespace", "resource"] as const;

export function hasRequirements({ matchLabels = {}, matchExpressions = [] }: LabelSelector): boolean {
  return matchExpressions.length > 0 || Object.keys(matchLabels).length > 0;
}

/** The half that does not match, if any. Unlike elsewhere in Kubernetes, a half with no requirements matches nothing. */
export function missedHalf(
  selector: Selector | undefined,
  namespace: Labels,
  resource: Labels,
): keyof Selector | undefined {
  const misses = (half: LabelSelector | undefined, labels: Labels): boolean =>
    half !== undefined && !(hasRequirements(half) && matchesSelector(half, labels));
  return misses(selector?.namespace, namespace)
    ? "namespace"
    : misses(selector?.resource, resource)
      ? "resource"
      : undefined;
}

export function labelSelectorFaults(selector: LabelSelector | undefined, path: string): Fault[] {
  return selectorProblems(selector ?? {}).map(({ field, message }) => ({ field: `${path}.${field}`, message }));
}

export function selectorFaults(selector: Selector | undefined, path: string): Fault[] {
  return selector ? halves.flatMap((half) => labelSelectorFaults(selector[half], `${path}.${half}`)) : [];
}

export function emptyHalves(selector: Selector | undefined, path: string): Fault[] {
  if (!selector) return [];
  return halves
    .filter((half) => selector[half] && !hasRequirements(selector[half]))
    .map((half) => ({ field: `${path}.${half}`, message: "an empty selector here matches nothing" }));
}

export async function namespaceLabels(name: string | undefined, cluster: Reader): Promise<Labels> {
  return (await cluster.get(kinds.Namespace, { name: name ?? "default" }))?.metadata.labels;
}
