// From a trait to its workload, and from a workload to its children.
import { kinds, type Cluster, type Kind, type KubeObject } from "kube-gatehouse";
import { ContainerizedWorkload, WorkloadDefinition, type TypedRef } from "../kinds/oam.ts";
import { Coherence, Domain, DomainV9, type WithSpec } from "../kinds/third-party.ts";
import { CoherenceWorkload, HelidonWorkload, WebLogicWorkload, type TemplateMetadata } from "../kinds/verrazzano.ts";
import { isOwnedBy, mustGet } from "../reconcile/objects.ts";

export const verrazzanoWorkloads: Kind[] = [HelidonWorkload, CoherenceWorkload, WebLogicWorkload];
export const podControllers: Kind[] = [kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet];
/** What finding a workload reads. Any other kind of workload works too, given RBAC, but is not watched. */
export const workloadKinds: Kind[] = [
  ...verrazzanoWorkloads,
  ...podControllers,
  ContainerizedWorkload,
  Coherence,
  Domain,
  DomainV9,
  WorkloadDefinition,
];

export function isKind(object: Omit<TypedRef, "name">, ...anyOf: readonly Kind[]): boolean {
  return anyOf.some(({ group, kind }) => kind === object.kind && group === object.apiVersion.replace(/\/?[^/]*$/, ""));
}

export async function kindOf(cluster: Cluster, { apiVersion, kind }: Omit<TypedRef, "name">): Promise<Kind> {
  const found = await cluster.discover(apiVersion, kind);
  if (!found) throw new Error(`${kind} (${apiVersion}) is not installed in the cluster`);
  return found;
}

export async function readWorkload(
  cluster: Cluster,
  namespace: string | undefined,
  ref: TypedRef,
): Promise<KubeObject> {
  const kind = await kindOf(cluster, ref);
  // A scrape template can print its workload, which is read with the operator's rights.
  if (kind.scope === "Cluster" || isKind(ref, kinds.Secret)) throw new Error(`a ${ref.kind} cannot be a workload`);
  return mustGet(cluster, kind, { namespace, name: ref.name });
}

/** A trait's workload. Coherence and WebLogic workloads resolve to the Coherence or Domain that they make. */
export async function workloadOf(cluster: Cluster, namespace: string | undefined, ref: TypedRef): Promise<KubeObject> {
  const workload: WithSpec<{ template?: { apiVersion?: string; metadata?: TemplateMetadata } }> = await readWorkload(
    cluster,
    namespace,
    ref,
  );
  if (!isKind(workload, CoherenceWorkload, WebLogicWorkload)) return workload;
  const { apiVersion, metadata } = workload.spec?.template ?? {};
  const made = isKind(workload, CoherenceWorkload)
    ? Coherence
    : { ...Domain, apiVersion: apiVersion || Domain.apiVersion };
  return readWorkload(cluster, namespace, { ...made, name: metadata?.name ?? "" });
}

/** The children that the workload's WorkloadDefinition describes. Without a definition: `fallback`, or an error. */
export async function childrenOf(
  cluster: Cluster,
  workload: KubeObject,
  fallback?: KubeObject[],
): Promise<KubeObject[]> {
  const { plural, group } = await kindOf(cluster, workload);
  // Verrazzano names this definition `coherences`, although the CRD's plural is `coherence`.
  const ref = { name: [isKind(workload, Coherence) ? "coherences" : plural, group].filter(Boolean).join(".") };
  if (fallback && !(await cluster.get(WorkloadDefinition, ref))) return fallback;
  const { spec } = await mustGet(cluster, WorkloadDefinition, ref);
  const { namespace, uid } = workload.metadata;
  const children: KubeObject[] = [];
  for (const childKind of spec?.childResourceKinds ?? []) {
    const labels = childKind.selector && { matchLabels: childKind.selector };
    const found = await cluster.list(await kindOf(cluster, childKind), { namespace, labels });
    children.push(...found.filter((child) => isOwnedBy(child, workload) || child.metadata.uid === uid));
  }
  return children;
}
