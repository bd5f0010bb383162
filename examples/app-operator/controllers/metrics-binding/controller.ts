import {
  defineTrigger,
  kinds,
  ownerReference,
  sameJson,
  type Cluster,
  type Controller,
  type Kind,
} from "kube-gatehouse";
import { ServiceMonitor } from "../../kinds/third-party.ts";
import { MetricsBinding, MetricsTemplate } from "../../kinds/verrazzano.ts";
import { inIstioNamespace } from "../../oam/labels.ts";
import { podControllers, readWorkload } from "../../oam/workloads.ts";
import { storeJobs, type JobStore } from "../../prometheus/config.ts";
import { appController, inAboutAMinute } from "../../reconcile/controller.ts";
import { edit, mustGet } from "../../reconcile/objects.ts";
import { expectOldest } from "../../reconcile/rivals.ts";
import { allOf, edited, onNeighbours, type Trigger } from "../../reconcile/triggers.ts";
import { additionalJobs, defaultMonitor, isDefault, jobNameOf, namesOldConfigMap, storesOf } from "./desired.ts";
import { renderJob } from "./template.ts";

/** Where the job was written, as `job namespace name [key]`. A binding has no status to keep that in. */
const writtenAnnotation = "app.verrazzano.io/scrape-job";
const workloads = [...podControllers, kinds.ReplicaSet, kinds.Pod];

export function metricsBindingController(clusterName: string, sharedNamespaces: readonly string[]): Controller {
  const mayWrite = ({ metadata }: MetricsBinding, { namespace = "" }: JobStore): boolean =>
    namespace === metadata.namespace || sharedNamespaces.includes(namespace);

  async function removeRecordedJob(cluster: Cluster, binding: MetricsBinding): Promise<void> {
    const [job = "", namespace, name = "", key] = binding.metadata.annotations?.[writtenAnnotation]?.split(" ") ?? [];
    const store = { namespace, name, key };
    // Anyone who can edit the binding can edit the annotation, so it reaches no further than the spec could.
    if (job.startsWith(`${binding.metadata.namespace}_`) && mayWrite(binding, store))
      await storeJobs(cluster, store, [], [job]);
  }

  return appController(MetricsBinding, {
    name: "metricsbinding",
    triggers: [
      defineTrigger(MetricsTemplate, { affects: allOf(MetricsBinding) }),
      ...onNeighbours(MetricsBinding, [...workloads, kinds.Namespace], edited),
      ...[kinds.ConfigMap, kinds.Secret].map(onStore),
    ],
    permissions: [
      { kind: MetricsBinding, verbs: ["delete"] },
      { kind: ServiceMonitor, verbs: ["create", "patch"] },
      ...[kinds.ConfigMap, kinds.Secret].map((kind) => ({ kind, verbs: ["patch"] as const })),
      ...workloads.map((kind) => ({ kind, subresource: "finalizers" as const, verbs: ["update"] as const })),
    ],
    finalizer: {
      name: "metricsbinding.finalizers.verrazzano.io/finalizer",
      needed: (binding) => !isDefault(binding),
      async cleanUp(binding, { cluster }) {
        await removeRecordedJob(cluster, binding);
        for (const store of storesOf(binding)) {
          if (mayWrite(binding, store)) await storeJobs(cluster, store, [], [jobNameOf(binding)]);
        }
      },
    },
    async reconcile(given, { cluster }) {
      const { namespace = "", annotations } = given.metadata;
      const { name, typeMeta } = given.spec.workload;
      const workload = await readWorkload(cluster, namespace, { apiVersion: "", kind: "", ...typeMeta, name });
      if (isDefault(given)) {
        await cluster.apply(
          ServiceMonitor,
          defaultMonitor(given, workload, await inIstioNamespace(cluster, given), clusterName),
        );
        await cluster.delete(MetricsBinding, given.metadata);
        return;
      }
      const binding = await edit(cluster, MetricsBinding, given, {
        metadata: { ownerReferences: [ownerReference(workload)] },
        spec: namesOldConfigMap(given)
          ? { prometheusConfigMap: null, prometheusConfigSecret: additionalJobs }
          : undefined,
      });
      const [store] = storesOf(binding);
      if (store && !mayWrite(binding, store)) {
        throw new Error(
          `scrape jobs cannot be written to the namespace ${store.namespace}: see --scrape-config-namespaces`,
        );
      }
      const isRival = (other: MetricsBinding): boolean =>
        jobNameOf(other) === jobNameOf(binding) && sameJson(storesOf(other)[0], store);
      await expectOldest(cluster, MetricsBinding, binding, "scrape job", isRival);
      const template = await mustGet(cluster, MetricsTemplate, binding.spec.metricsTemplate);
      const inputs = { workload, namespace: await mustGet(cluster, kinds.Namespace, { name: namespace }) };
      const job = {
        ...renderJob(template.spec.prometheusConfig?.scrapeConfigTemplate ?? "", inputs),
        job_name: jobNameOf(binding),
      };
      const place = store && [job.job_name, store.namespace, store.name, store.key ?? []].flat().join(" ");
      if (annotations?.[writtenAnnotation] !== place) {
        await removeRecordedJob(cluster, binding);
        await edit(cluster, MetricsBinding, binding, {
          metadata: { annotations: { [writtenAnnotation]: place ?? null } },
        });
      }
      if (store) await storeJobs(cluster, store, [job]);
      return inAboutAMinute();
    },
  });
}

function onStore(kind: Kind): Trigger {
  return defineTrigger(kind, {
    async affects({ metadata }, cluster) {
      const isThis = ({ namespace, name }: JobStore): boolean =>
        namespace === metadata.namespace && name === metadata.name;
      const bindings = await cluster.list(MetricsBinding);
      return bindings.filter((binding) => storesOf(binding).some(isThis)).map((binding) => binding.metadata);
    },
  });
}
