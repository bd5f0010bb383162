// The OAM runtime makes this workload's Deployment and Service. This labels the Service, and passes restarts on.
import { kinds, type ObjectOf } from "kube-gatehouse";
import { ContainerizedWorkload } from "../kinds/oam.ts";
import { oamLabels } from "../oam/labels.ts";
import { restartDeployments } from "../oam/restart.ts";
import { isKind } from "../oam/workloads.ts";
import { appController } from "../reconcile/controller.ts";
import { edit, mustGet } from "../reconcile/objects.ts";
import { changed, onNeighbours } from "../reconcile/triggers.ts";

const touched = [kinds.Service, kinds.Deployment];

export function serviceNameOf({ status }: ObjectOf<typeof ContainerizedWorkload>): string | undefined {
  return status?.resources?.findLast((resource) => isKind(resource, kinds.Service))?.name;
}

export const containerizedController = appController(ContainerizedWorkload, {
  name: "containerizedworkload",
  triggers: onNeighbours(
    ContainerizedWorkload,
    touched,
    changed(({ metadata }) => metadata.labels),
  ),
  permissions: touched.map((kind) => ({ kind, verbs: ["patch"] })),
  async reconcile(workload, { cluster }) {
    const name = serviceNameOf(workload);
    if (name) {
      const service = await mustGet(cluster, kinds.Service, { namespace: workload.metadata.namespace, name });
      await edit(cluster, kinds.Service, service, { metadata: { labels: oamLabels(workload) } });
    }
    await restartDeployments(cluster, workload);
  },
});
