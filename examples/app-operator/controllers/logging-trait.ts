// Adds a Fluentd sidecar to workloads that have no controller of their own to do it.
import { kinds, ownerReference, type Cluster, type Controller, type KubeObject } from "kube-gatehouse";
import { ContainerizedWorkload, type TypedRef } from "../kinds/oam.ts";
import { withNamed, type PodSpec } from "../kinds/pod.ts";
import type { WithSpec } from "../kinds/third-party.ts";
import { CoherenceWorkload, LoggingTrait, WebLogicWorkload } from "../kinds/verrazzano.ts";
import { traitConfigName, traitContainer, traitSidecar } from "../logging/trait-sidecar.ts";
import { onSameWorkload } from "../oam/traits.ts";
import { childrenOf, isKind, kindOf, podControllers, workloadKinds, workloadOf } from "../oam/workloads.ts";
import { appController, reportSynced, tryEach } from "../reconcile/controller.ts";
import { edit, except, overlap, refTo } from "../reconcile/objects.ts";
import { expectOldest } from "../reconcile/rivals.ts";
import { edited, onNeighbours } from "../reconcile/triggers.ts";

type Target = WithSpec<Partial<PodSpec> & { template?: { spec?: PodSpec } }>;

const supported = [...podControllers, kinds.Pod, ContainerizedWorkload];

/** The merge patch that gives a target the sidecar, and the ConfigMap that the sidecar mounts. */
export function withSidecar(
  trait: LoggingTrait,
  target: Target,
  defaultImage: string,
): { patch: object; configMap: KubeObject } {
  const { configMap, volume, mount, container } = traitSidecar(trait, refTo(target), defaultImage);
  const { containers = [], volumes } = podSpecOf(target);
  const mounts = containers.flatMap(({ name, volumeMounts = [] }) => (name === traitContainer ? [] : volumeMounts));
  // A container can mount only one thing at each path.
  const volumeMounts = [...new Map([...mounts, mount].map((one) => [one.mountPath, one])).values()];
  // The stored container's other fields are the API server's defaults.
  const sidecar = { ...containers.find(({ name }) => name === traitContainer), ...container, volumeMounts };
  const metadata = { ...configMap.metadata, labels: target.metadata.labels, ownerReferences: [ownerReference(target)] };
  return {
    patch: podSpecPatch(target, { containers: withNamed(containers, sidecar), volumes: withNamed(volumes, volume) }),
    configMap: { ...configMap, metadata },
  };
}

export function withoutSidecar(target: Target): object {
  const { containers, volumes } = podSpecOf(target);
  return podSpecPatch(target, {
    containers: containers?.filter(({ name }) => name !== traitContainer),
    volumes: volumes?.filter(({ name }) => name !== traitConfigName(refTo(target))),
  });
}

function podSpecOf(target: Target): Partial<PodSpec> {
  return (isKind(target, ...podControllers) ? target.spec?.template?.spec : target.spec) ?? {};
}

function podSpecPatch(target: Target, spec: Partial<PodSpec>): object {
  return isKind(target, ...podControllers) ? { spec: { template: { spec } } } : { spec };
}

async function targetsOf(cluster: Cluster, trait: LoggingTrait): Promise<KubeObject[]> {
  const { workloadRef } = trait.spec;
  if (isKind(workloadRef, CoherenceWorkload, WebLogicWorkload)) return [];
  await expectOldest(cluster, LoggingTrait, trait, "workload", (other) => onSameWorkload(trait, other));
  const workload = await workloadOf(cluster, trait.metadata.namespace, workloadRef);
  const children = await childrenOf(cluster, workload, []);
  const targets = (children.length > 0 ? children : [workload]).filter((target) => isKind(target, ...supported));
  if (targets.length === 0)
    throw new Error(`${workload.kind} ${workload.metadata.name} has nothing to add a sidecar to`);
  // Another trait can reach the same target through its owner.
  await expectOldest(cluster, LoggingTrait, trait, "workload", ({ status }) =>
    overlap(status?.resources, targets.map(refTo)),
  );
  return targets;
}

function removeSidecars(cluster: Cluster, { metadata }: LoggingTrait, refs: readonly TypedRef[] = []): Promise<void> {
  // A Pod's containers cannot change, and trying would keep the trait from ever being deleted.
  return tryEach(
    refs.filter((ref) => !isKind(ref, kinds.Pod)),
    async (ref) => {
      const kind = await kindOf(cluster, ref);
      const target = await cluster.get(kind, { namespace: metadata.namespace, name: ref.name });
      if (target) await edit(cluster, kind, target, withoutSidecar(target));
    },
  );
}

export const loggingTraitController = (defaultImage: string): Controller =>
  appController(LoggingTrait, {
    name: "loggingtrait",
    filter: edited,
    owns: [kinds.ConfigMap],
    triggers: onNeighbours(LoggingTrait, [...workloadKinds, kinds.Pod], edited),
    reads: [kinds.Service],
    permissions: supported.flatMap((kind) => [
      { kind, verbs: ["patch"] },
      { kind, subresource: "finalizers", verbs: ["update"] },
    ]),
    finalizer: {
      name: "loggingtrait.finalizers.verrazzano.io",
      async cleanUp(trait, { cluster, setChildren }) {
        await removeSidecars(cluster, trait, trait.status?.resources);
        await setChildren([]);
      },
    },
    reconcile: (trait, { cluster, setChildren, updateStatus }) =>
      reportSynced(trait, updateStatus, async (status) => {
        const targets = (await targetsOf(cluster, trait)).filter(({ metadata }) => !metadata.deletionTimestamp);
        const resources = targets.map(refTo);
        await removeSidecars(cluster, trait, except(status.resources, resources));
        // Recorded before they are edited, so that a clean-up after any failure still finds them.
        await updateStatus(Object.assign(status, { resources }));
        const configMaps: KubeObject[] = [];
        try {
          await tryEach(targets, async (target) => {
            const { patch, configMap } = withSidecar(trait, target, defaultImage);
            // The target comes first, so that one that refuses the sidecar is left with no ConfigMap.
            await edit(cluster, await kindOf(cluster, target), target, patch);
            configMaps.push(configMap);
          });
        } finally {
          await setChildren(configMaps, { prune: configMaps.length === targets.length });
        }
      }),
  });
