import { kinds } from "../kube/builtin-kinds.ts";
import { sameKind, type Kind } from "../kube/kind.ts";
import type { KubeObject } from "../kube/object.ts";
import type { Reader } from "../kube/reader.ts";
import { matchesSelector, declaredSelectorProblems, type LabelSelector } from "../kube/selector.ts";
import { subresourceIn } from "../kube/subresources.ts";
import { Unanswerable } from "./finding.ts";
import type { Write } from "./request.ts";
import type { Operation } from "./rule.ts";

export type Phase = "mutate" | "validate";
export type Requirement = NonNullable<LabelSelector["matchExpressions"]>[number];

/** Which requests the API server sends to a handler, and what it does when the handler fails. */
export interface MatchSpec {
  /** Namespaces whose objects are not sent for review. */
  skipNamespaces?: readonly string[];
  /** Only objects in Namespaces with these labels. Other cluster-scoped objects than Namespaces always match. */
  namespaceSelector?: LabelSelector;
  /** Only objects with these labels, before or after an update. Whoever can edit an object can evade this. */
  objectSelector?: LabelSelector;
  /** CEL expressions that must all be true. Only an API server evaluates them: elsewhere a fault is `unchecked`. */
  matchConditions?: readonly { name: string; expression: string }[];
  /** With `Ignore`, a write goes ahead when the operator is down or a rule throws. By default, `Fail`. */
  failurePolicy?: "Fail" | "Ignore";
  /** How long the API server waits for a verdict, from 1 to 30. By default, 5. */
  timeoutSeconds?: number;
  /**
   * A fail-closed handler of a kind that the operator needs in order to start, such as Pod or Secret, leaves out the
   * operator's own namespace: otherwise a stopped operator would block its own replacement. True guards it anyway.
   */
  guardsOwnNamespace?: boolean;
}

/** The requests that a handler gets. Its webhook entries, and the answer with no API server, both come from this. */
export interface Match extends Required<Pick<MatchSpec, "matchConditions" | "failurePolicy" | "timeoutSeconds">> {
  operations: Readonly<Record<Phase, readonly Operation[]>>;
  /** Subresources whose updates are validated as updates of the object itself. */
  covered: readonly string[];
  namespaceRequirements: readonly Requirement[];
  objectRequirements: readonly Requirement[];
  guardsOwnNamespace: boolean;
}

const nameLabel = "kubernetes.io/metadata.name";

export function excludingNamespaces(names: readonly string[]): Requirement[] {
  return names.length > 0 ? [{ key: nameLabel, operator: "NotIn", values: [...names] }] : [];
}

/** Throws on a declaration that the API server would refuse, or that would silently match nothing. */
export function matchOf(kind: Kind, spec: MatchSpec, requests: Pick<Match, "operations" | "covered">): Match {
  const { matchConditions = [], failurePolicy = "Fail", timeoutSeconds = 5, guardsOwnNamespace = false } = spec;
  const subresource = subresourceIn(kind);
  const refuse = (problem: string): never => {
    throw new Error(`cannot declare the handler of ${(subresource?.parent ?? kind).kind}: ${problem}`);
  };
  const requirementsOf = (field: "namespaceSelector" | "objectSelector"): Requirement[] => {
    const { matchLabels = {}, matchExpressions = [] } = spec[field] ?? {};
    for (const problem of declaredSelectorProblems(spec[field] ?? {}))
      refuse(`${field}.${problem.field}: ${problem.message}`);
    const exact = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: "In", values: [value] }));
    // The API server stores no empty list, and registration compares with what it stores.
    return [...exact, ...matchExpressions.map(({ values, ...rest }) => (values?.length ? { ...rest, values } : rest))];
  };
  const objectRequirements = requirementsOf("objectSelector");
  const coversScale = requests.covered.includes("scale");
  if (objectRequirements.length > 0 && (subresource?.sent || coversScale)) {
    const name = subresource?.name ?? "scale";
    refuse(`a request to ${name} carries no labels for objectSelector to test, so test them in the rule`);
  }
  if (matchConditions.length > 0 && coversScale) {
    refuse("matchConditions would be given a Scale instead of the object, so test that in the rule");
  }
  if (!Number.isInteger(timeoutSeconds) || timeoutSeconds < 1 || timeoutSeconds > 30) {
    refuse(`timeoutSeconds must be a whole number from 1 to 30, not ${timeoutSeconds}`);
  }
  if (!["Fail", "Ignore"].includes(failurePolicy)) refuse(`failurePolicy must be Fail or Ignore, not ${failurePolicy}`);
  const namespaceRequirements = [
    ...excludingNamespaces(spec.skipNamespaces ?? []),
    ...requirementsOf("namespaceSelector"),
  ];
  const policy = { failurePolicy, timeoutSeconds, guardsOwnNamespace };
  return { ...requests, namespaceRequirements, objectRequirements, matchConditions, ...policy };
}

/** Whether the API server would send the write to the handler, or else why that cannot be known here. */
export async function selects(match: Match, write: Write, cluster: Reader): Promise<boolean | Unanswerable> {
  const { object, oldObject = object } = write;
  const isLabelled = ({ metadata }: KubeObject): boolean => meets(match.objectRequirements, metadata.labels);
  if (!isLabelled(object) && !isLabelled(oldObject)) return false;
  try {
    if (!(await isInSelectedNamespace(match.namespaceRequirements, object, cluster))) return false;
  } catch (error) {
    if (error instanceof Unanswerable) return error;
    throw error;
  }
  return match.matchConditions.length === 0 || new Unanswerable("only an API server evaluates its matchConditions");
}

/** Whether `selects` has to look up a Namespace. */
export function readsNamespaceLabels({ namespaceRequirements }: Match): boolean {
  return namespaceRequirements.some(({ key }) => key !== nameLabel);
}

function meets(requirements: readonly Requirement[], labels: Record<string, string> | undefined): boolean {
  return matchesSelector({ matchExpressions: [...requirements] }, labels);
}

async function isInSelectedNamespace(
  requirements: readonly Requirement[],
  object: KubeObject,
  cluster: Reader,
): Promise<boolean> {
  const { metadata } = object;
  if (sameKind(object, kinds.Namespace)) return meets(requirements, { ...metadata.labels, [nameLabel]: metadata.name });
  const { namespace: name } = metadata;
  if (!name) return true;
  // A requirement on the name needs no lookup.
  const onName = requirements.filter(({ key }) => key === nameLabel);
  if (!meets(onName, { [nameLabel]: name })) return false;
  if (onName.length === requirements.length) return true;
  const namespace = await cluster.get(kinds.Namespace, { name });
  if (!namespace) throw new Unanswerable(`there is no Namespace ${name} to test its namespaceSelector on`);
  return meets(requirements, { ...namespace.metadata.labels, [nameLabel]: name });
}
