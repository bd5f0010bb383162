// From a workload to its application and its traits.
import type { Kind, KubeObject, ObjectOf, Reader } from "kube-gatehouse";
import { AppConfig, type TypedRef } from "../kinds/oam.ts";
import { mustGet } from "../reconcile/objects.ts";
import { oldestFirst } from "../reconcile/rivals.ts";
import { appLabel, componentLabel, requiredLabel } from "./labels.ts";

type Trait = KubeObject & { spec: { workloadRef: TypedRef } };

export async function appConfigOf(cluster: Reader, object: KubeObject): Promise<ObjectOf<typeof AppConfig>> {
  return mustGet(cluster, AppConfig, { namespace: object.metadata.namespace, name: requiredLabel(object, appLabel) });
}

/** The workload's trait of this kind, if its application declares one. */
export async function traitOf<T extends Trait>(
  cluster: Reader,
  workload: KubeObject,
  kind: Kind<T>,
): Promise<T | undefined> {
  const app = await appConfigOf(cluster, workload);
  const name = requiredLabel(workload, componentLabel);
  const component = app.spec?.components?.find(({ componentName }) => componentName === name);
  if (!component) throw new Error(`${app.kind} ${app.metadata.name} has no component ${name}`);
  if (!component.traits?.some(({ trait }) => trait?.kind === kind.kind)) return undefined;
  const owners = new Set(workload.metadata.ownerReferences?.map(({ uid }) => uid));
  const [trait] = oldestFirst(await cluster.list(kind, { namespace: workload.metadata.namespace })).filter(
    ({ metadata, spec }) =>
      spec.workloadRef.name === workload.metadata.name && metadata.ownerReferences?.some(({ uid }) => owners.has(uid)),
  );
  if (!trait) throw new Error(`component ${name} declares a ${kind.kind}, which does not exist yet`);
  return trait;
}

export function onSameWorkload({ spec: { workloadRef: a } }: Trait, { spec: { workloadRef: b } }: Trait): boolean {
  return a.kind === b.kind && a.name === b.name;
}
