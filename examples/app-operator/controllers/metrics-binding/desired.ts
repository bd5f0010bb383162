import type { KubeObject, ObjectRef } from "kube-gatehouse";
import type { MetricsBinding } from "../../kinds/verrazzano.ts";
import { requiredLabel } from "../../oam/labels.ts";
import type { JobStore } from "../../prometheus/config.ts";
import { serviceMonitor } from "../../prometheus/endpoints.ts";

const workloadLabel = "app.verrazzano.io/workload";

export const additionalJobs = { namespace: "verrazzano-monitoring", name: "additional-scrape-configs", key: "jobs" };

function isPlatforms(ref: ObjectRef | undefined, name: string): boolean {
  return ref?.namespace === "verrazzano-system" && ref.name === name;
}

export function namesOldConfigMap({ spec }: MetricsBinding): boolean {
  return isPlatforms(spec.prometheusConfigMap, "vmi-system-prometheus-config");
}

/** A default binding is replaced by a ServiceMonitor. */
export function isDefault(binding: MetricsBinding): boolean {
  return namesOldConfigMap(binding) && isPlatforms(binding.spec.metricsTemplate, "standard-k8s-metrics-template");
}

export function defaultMonitor(
  { metadata }: MetricsBinding,
  workload: KubeObject,
  istio: boolean,
  clusterName: string,
): KubeObject {
  const podLabels = { [workloadLabel]: requiredLabel(workload, workloadLabel) };
  return serviceMonitor(metadata, [{ clusterName, istio, podLabels }]);
}

export function jobNameOf({ metadata, spec: { workload } }: MetricsBinding): string {
  const { apiVersion = "", kind } = workload.typeMeta;
  return [metadata.namespace, workload.name, apiVersion.replaceAll("/", "_"), kind].join("_");
}

/** The places that the binding names. Its job goes in the first. */
export function storesOf({ spec }: MetricsBinding): JobStore[] {
  return [spec.prometheusConfigMap, spec.prometheusConfigSecret].flatMap((store) => (store?.name ? [store] : []));
}
