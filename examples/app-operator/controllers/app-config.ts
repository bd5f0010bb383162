// Fans an application's restart out to its workloads.
import type { Controller, Kind, ObjectOf } from "kube-gatehouse";
import { AppConfig, ContainerizedWorkload } from "../kinds/oam.ts";
import { restart, restartVersionOf } from "../oam/restart.ts";
import { isKind, podControllers, verrazzanoWorkloads } from "../oam/workloads.ts";
import { appController, tryEach } from "../reconcile/controller.ts";
import type { Measure } from "../reconcile/exporter.ts";
import { mustGet } from "../reconcile/objects.ts";
import { createdOrDeleted, onNeighbours } from "../reconcile/triggers.ts";

const restartable = [...verrazzanoWorkloads, ContainerizedWorkload, ...podControllers];
const finalizer = "appconfig.finalizers.verrazzano.io";

export function restartTargets({ status }: ObjectOf<typeof AppConfig>): { kind: Kind; name: string }[] {
  return (status?.workloads ?? []).flatMap(({ workloadRef: ref }) => {
    const kind = ref && restartable.find((candidate) => isKind(ref, candidate));
    return kind ? [{ kind, name: ref.name }] : [];
  });
}

export const appConfigController = (measure: Measure): Controller =>
  appController(AppConfig, {
    name: "appconfig",
    measure,
    // Not on edits, which would at once take back a restart of one workload alone.
    triggers: onNeighbours(AppConfig, restartable, createdOrDeleted),
    permissions: restartable.map((kind) => ({ kind, verbs: ["patch"] })),
    // Never added: only removed, on deletion, from objects that have it.
    finalizer: {
      name: finalizer,
      needed: ({ metadata }) => metadata.finalizers?.includes(finalizer) ?? false,
      cleanUp() {},
    },
    async reconcile(app, { cluster }) {
      const version = restartVersionOf(app);
      if (!version) return;
      await tryEach(restartTargets(app), async ({ kind, name }) => {
        await restart(
          cluster,
          kind,
          await mustGet(cluster, kind, { namespace: app.metadata.namespace, name }),
          version,
        );
      });
    },
  });
