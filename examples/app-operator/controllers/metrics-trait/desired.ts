import { kinds, type KubeObject } from "kube-gatehouse";
import { ContainerizedWorkload } from "../../kinds/oam.ts";
import { Coherence, Domain, type CoherenceSpec, type DomainSpec, type WithSpec } from "../../kinds/third-party.ts";
import { HelidonWorkload, type MetricsTrait } from "../../kinds/verrazzano.ts";
import { appLabel, componentLabel, oamLabels, requiredLabel } from "../../oam/labels.ts";
import { isKind } from "../../oam/workloads.ts";
import {
  coherenceDefaults,
  genericDefaults,
  metricsMarks,
  metricsPrefix,
  portsOf,
  type MetricsDefaults,
} from "../../prometheus/annotations.ts";
import type { Endpoint } from "../../prometheus/endpoints.ts";

/** Undefined for a kind of workload that has no metrics. */
export function defaultsFor(workload: WithSpec<DomainSpec & CoherenceSpec>): MetricsDefaults | undefined {
  if (isKind(workload, Coherence)) return coherenceDefaults(workload.spec);
  if (isKind(workload, HelidonWorkload, ContainerizedWorkload, kinds.Deployment)) return genericDefaults;
  if (!isKind(workload, Domain)) return undefined;
  return { port: 7001, path: "/wls-exporter/metrics", secret: workload.spec?.webLogicCredentialsSecret?.name };
}

export function jobName(trait: MetricsTrait, suffix = ""): string {
  const short = `${requiredLabel(trait, appLabel)}_${trait.metadata.namespace}`;
  const full = `${short}_${requiredLabel(trait, componentLabel)}`;
  const tail = suffix && `_${suffix}`;
  // The suffix is never cut, or two ports would share one job.
  return (full.length + tail.length <= 63 ? full : short.slice(0, 63 - tail.length)) + tail;
}

export function monitorName(trait: MetricsTrait): string {
  return jobName(trait)
    .replaceAll("_", "-")
    .toLowerCase()
    .replace(/[-.]+$/, "");
}

/** One endpoint for each of the trait's ports, with the name of its job. */
export function endpointsOf(
  trait: MetricsTrait,
  workload: KubeObject,
  istio: boolean,
  clusterName: string,
): (Endpoint & { job: string })[] {
  return portsOf(trait).map(({ suffix }) => ({
    job: jobName(trait, suffix),
    clusterName,
    podLabels: oamLabels(trait),
    suffix: isKind(workload, Domain) ? undefined : suffix,
    istio: istio && !isKind(workload, Coherence),
    path: trait.spec.path,
    secret: trait.spec.secret || defaultsFor(workload)?.secret,
  }));
}

/** The merge patch that leaves a Pod with exactly the trait's metrics annotations; without a trait, with none. */
export function podPatch(
  { metadata }: KubeObject,
  trait?: MetricsTrait,
  defaults = genericDefaults,
): { metadata: object } {
  const { labels, annotations } = metricsMarks(trait, defaults, metadata.annotations);
  const old = Object.keys(metadata.annotations ?? {}).filter((key) => key.startsWith(metricsPrefix));
  return {
    metadata: { labels, annotations: { ...Object.fromEntries(old.map((key) => [key, null])), ...annotations } },
  };
}
