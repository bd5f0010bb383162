import {
  defineTrigger,
  kinds,
  type Cluster,
  type Controller,
  type KubeObject,
  type ObjectOf,
  type ReconcileContext,
} from "kube-gatehouse";
import { AppConfig } from "../../kinds/oam.ts";
import { ServiceMonitor } from "../../kinds/third-party.ts";
import { MetricsTrait, type Relation } from "../../kinds/verrazzano.ts";
import { componentLabel, inIstioNamespace, oamLabels } from "../../oam/labels.ts";
import { onSameWorkload } from "../../oam/traits.ts";
import { childrenOf, isKind, kindOf, verrazzanoWorkloads, workloadKinds, workloadOf } from "../../oam/workloads.ts";
import { isEnabled } from "../../prometheus/annotations.ts";
import { storeJobs, type Job } from "../../prometheus/config.ts";
import { scrapeJob, serviceMonitor } from "../../prometheus/endpoints.ts";
import { appController, inAboutAMinute, reportSynced, tryEach } from "../../reconcile/controller.ts";
import { edit, except, isOwnedBy, mustGet, overlap, relationTo } from "../../reconcile/objects.ts";
import { expectOldest } from "../../reconcile/rivals.ts";
import { allOf, edited, onIstioLabel, onNeighbours } from "../../reconcile/triggers.ts";
import { defaultsFor, endpointsOf, monitorName, podPatch } from "./desired.ts";

/** Stands for the Prometheus Operator, which is configured with ServiceMonitors. */
export const platformScraper = "verrazzano-system/vmi-system-prometheus-0";

type Deployment = ObjectOf<typeof kinds.Deployment>;
type Status = NonNullable<MetricsTrait["status"]>;

/** What a trait asks for. */
interface Plan {
  workload?: KubeObject;
  sources: KubeObject[];
  monitors: KubeObject[];
  scraper?: Deployment;
  jobs: Job[];
}

const nothing: Plan = { sources: [], monitors: [], jobs: [] };

export function metricsTraitController(defaultScraper: string, clusterName: string): Controller {
  async function planFor(cluster: Cluster, trait: MetricsTrait, workload: KubeObject): Promise<Plan> {
    const { namespace } = trait.metadata;
    const children = await childrenOf(cluster, workload);
    // The workload controllers put the annotations into their templates.
    const isTemplated = [workload, ...(workload.metadata.ownerReferences ?? [])].some((one) =>
      isKind(one, ...verrazzanoWorkloads),
    );
    const sources = children.filter(
      (child) => !isTemplated && isKind(child, kinds.Deployment, kinds.StatefulSet, kinds.Pod),
    );
    // Another trait can reach the same Pods through their Deployment's owner.
    const relations = sources.map((source) => relationTo(source, "source"));
    await expectOldest(cluster, MetricsTrait, trait, "workload", ({ status }) => overlap(status?.resources, relations));
    const endpoints = endpointsOf(trait, workload, await inIstioNamespace(cluster, trait), clusterName);
    const secretName = endpoints[0]?.secret;
    const secret = secretName ? await mustGet(cluster, kinds.Secret, { namespace, name: secretName }) : undefined;
    const scraperName = trait.spec.scraper || defaultScraper;
    if (scraperName === platformScraper) {
      return {
        workload,
        sources,
        monitors: [serviceMonitor({ namespace, name: monitorName(trait) }, endpoints)],
        jobs: [],
      };
    }
    const [scraperNamespace, name, ...more] = scraperName.split("/");
    if (!scraperNamespace || !name || more.length > 0)
      throw new Error(`the scraper "${scraperName}" is not namespace/name`);
    const scraper = await mustGet(cluster, kinds.Deployment, { namespace: scraperNamespace, name });
    const hasSameJob = ({ status }: MetricsTrait): boolean =>
      overlap(status?.resources, [relationTo(scraper, "scraper")]) &&
      endpoints.some(({ job }) => status?.scrapeJobs?.includes(job));
    // In every namespace, since a long job name loses its namespace when it is cut.
    await expectOldest(cluster, MetricsTrait, trait, "scrape job", hasSameJob, {});
    const decoded = (key: string): string => Buffer.from(secret?.data?.[key] ?? "", "base64").toString();
    const basicAuth = secret && { username: decoded("username"), password: decoded("password") };
    const jobs = endpoints.map((endpoint) => scrapeJob({ namespace, name: endpoint.job }, endpoint, basicAuth));
    return { workload, sources, monitors: [], scraper, jobs };
  }

  return appController(MetricsTrait, {
    name: "metricstrait",
    filter: edited,
    owns: [ServiceMonitor],
    triggers: [
      ...onNeighbours(MetricsTrait, [...workloadKinds, kinds.ReplicaSet, kinds.Pod], edited),
      ...onNeighbours(MetricsTrait, [kinds.Secret]),
      onIstioLabel(MetricsTrait),
      defineTrigger(kinds.ConfigMap, { filter: holdsPrometheusConfig, affects: allOf(MetricsTrait) }),
    ],
    permissions: [
      { kind: MetricsTrait, verbs: ["delete"] },
      ...[kinds.Pod, kinds.ConfigMap, AppConfig].map((kind) => ({ kind, verbs: ["get", "patch"] as const })),
    ],
    finalizer: {
      name: "metricstrait.finalizers.verrazzano.io",
      async cleanUp(trait, context) {
        await carryOut(nothing, trait, { ...trait.status }, context);
        await undeclare(context.cluster, trait);
      },
    },
    async reconcile(trait, context) {
      const { cluster } = context;
      let isUnsupported = false;
      await reportSynced(trait, context.updateStatus, async (status) => {
        oamLabels(trait);
        if (!isEnabled(trait)) return carryOut(nothing, trait, status, context);
        const workload = await workloadOf(cluster, trait.metadata.namespace, trait.spec.workloadRef);
        isUnsupported = !defaultsFor(workload);
        if (isUnsupported) return;
        await expectOldest(
          cluster,
          MetricsTrait,
          trait,
          "workload",
          (other) => isEnabled(other) && onSameWorkload(trait, other),
        );
        await carryOut(await planFor(cluster, trait, workload), trait, status, context);
      });
      if (!isUnsupported) return inAboutAMinute();
      const { namespace, name, uid } = trait.metadata;
      await cluster.delete(MetricsTrait, { namespace, name, uid });
    },
  });
}

/** Undoes what `status` lists and the plan lacks, then does what the plan says. */
async function carryOut(
  plan: Plan,
  trait: MetricsTrait,
  status: Status,
  context: ReconcileContext<MetricsTrait>,
): Promise<void> {
  const { cluster } = context;
  const { workload, sources, monitors, scraper, jobs } = plan;
  const resources = [
    ...sources.map((source) => relationTo(source, "source")),
    ...(scraper ? [scraper] : monitors).map((object) => relationTo(object, "scraper")),
  ];
  const scrapeJobs = jobs.map(({ job_name }) => job_name);
  await tryEach(except(status.resources, resources), (relation) => undo(cluster, relation, status.scrapeJobs));
  if (scraper) await storeJobs(cluster, configOf(scraper), [], except(status.scrapeJobs, scrapeJobs));
  // Recorded before they are made, so that a clean-up after any failure still finds them.
  await context.updateStatus(Object.assign(status, { resources, scrapeJobs }));
  await tryEach(
    [
      ...sources.map(
        (source) => () => markPods(cluster, source, (pod) => podPatch(pod, trait, workload && defaultsFor(workload))),
      ),
      () => context.setChildren(monitors),
      async () => scraper && storeJobs(cluster, configOf(scraper), jobs),
    ],
    (step) => step(),
  );
}

async function undo(cluster: Cluster, relation: Relation, scrapeJobs: string[] | undefined): Promise<void> {
  if (relation.kind === ServiceMonitor.kind) return;
  const object = await cluster.get(await kindOf(cluster, { ...relation, apiVersion: relation.apiversion }), relation);
  if (object && relation.role === "source") await markPods(cluster, object, (pod) => podPatch(pod));
  else if (object && configMapName(object)) await storeJobs(cluster, configOf(object), [], scrapeJobs);
}

async function markPods(cluster: Cluster, source: KubeObject, patchOf: (pod: KubeObject) => object): Promise<void> {
  const { namespace, uid } = source.metadata;
  const replicaSets = await cluster.list(kinds.ReplicaSet, { namespace });
  const owners = [source, ...replicaSets.filter((replicaSet) => isOwnedBy(replicaSet, source))];
  const pods = (await cluster.list(kinds.Pod, { namespace })).filter(
    (pod) => pod.metadata.uid === uid || owners.some((owner) => isOwnedBy(pod, owner)),
  );
  await tryEach(pods, (pod) => edit(cluster, kinds.Pod, pod, patchOf(pod)));
}

function configMapName({ spec }: Deployment): string | undefined {
  return spec?.template.spec?.volumes?.find(({ name }) => name === "config-volume")?.configMap?.name;
}

function configOf(scraper: Deployment): { namespace?: string; name: string } {
  const name = configMapName(scraper);
  if (!name) throw new Error(`the scraper ${scraper.metadata.name} has no ConfigMap volume named config-volume`);
  return { namespace: scraper.metadata.namespace, name };
}

function holdsPrometheusConfig({
  old,
  object,
}: Record<"old" | "object", ObjectOf<typeof kinds.ConfigMap> | undefined>): boolean {
  return [old, object].some((configMap) => configMap?.data?.["prometheus.yml"] !== undefined);
}

/** Otherwise the OAM runtime would bring the trait back, and its workload would wait for it. */
async function undeclare(cluster: Cluster, trait: MetricsTrait): Promise<void> {
  const { namespace, ownerReferences, labels } = trait.metadata;
  const owner = ownerReferences?.find((reference) => isKind(reference, AppConfig));
  const app = owner && (await cluster.get(AppConfig, { namespace, name: owner.name }));
  if (!app || !isOwnedBy(trait, app)) return;
  const others = await cluster.list(MetricsTrait, { namespace });
  if (others.some((other) => !other.metadata.deletionTimestamp && onSameWorkload(trait, other))) return;
  const components = app.spec?.components?.map((component) =>
    component.componentName === labels?.[componentLabel]
      ? { ...component, traits: component.traits?.filter((entry) => entry.trait?.kind !== MetricsTrait.kind) }
      : component,
  );
  await edit(cluster, AppConfig, app, { spec: { components } });
}
