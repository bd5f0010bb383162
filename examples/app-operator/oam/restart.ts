import { kinds, type Cluster, type Kind, type KubeObject } from "kube-gatehouse";
import type { WithSpec } from "../kinds/third-party.ts";
import { tryEach } from "../reconcile/controller.ts";
import { edit } from "../reconcile/objects.ts";
import { oamLabels } from "./labels.ts";
import { isKind, podControllers } from "./workloads.ts";

export const restartAnnotation = "verrazzano.io/restart-version";

export function restartVersionOf({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[restartAnnotation] || undefined;
}

/** The merge patch that passes a restart on: to the pod template if there is one, else to the workload itself. */
export function restartPatch(target: WithSpec<{ paused?: boolean }>, version: string): object {
  const patch = { metadata: { annotations: { [restartAnnotation]: version } } };
  if (!isKind(target, ...podControllers)) return patch;
  if (target.spec?.paused) throw new Error(`${target.kind} ${target.metadata.name} is paused, so it cannot restart`);
  return { spec: { template: patch } };
}

export async function restart(cluster: Cluster, kind: Kind, target: KubeObject, version: string): Promise<void> {
  await edit(cluster, kind, target, restartPatch(target, version));
}

/** Passes a workload's restart on to the Deployments that have its OAM labels. */
export async function restartDeployments(cluster: Cluster, workload: KubeObject): Promise<void> {
  const version = restartVersionOf(workload);
  if (!version) return;
  const { namespace, uid } = workload.metadata;
  const all = await cluster.list(kinds.Deployment, { namespace, labels: { matchLabels: oamLabels(workload) } });
  // Two workloads of one component, at different versions, would restart each other's Deployments without end.
  const ours = all.filter(
    ({ metadata }) => !metadata.ownerReferences?.some((owner) => owner.kind === workload.kind && owner.uid !== uid),
  );
  await tryEach(ours, (deployment) => restart(cluster, kinds.Deployment, deployment, version));
}
