// What a MetricsTrait puts on Pods, whether through a workload's template or directly.
import type { Labels } from "../kinds/pod.ts";
import type { CoherenceSpec } from "../kinds/third-party.ts";
import type { MetricsTrait } from "../kinds/verrazzano.ts";
import { oamLabels } from "../oam/labels.ts";

export interface MetricsDefaults {
  port: number;
  path: string;
  secret?: string;
}

export const metricsPrefix = "verrazzano.io/metrics";
export const genericDefaults: MetricsDefaults = { port: 8080, path: "/metrics" };

export function coherenceDefaults(spec: CoherenceSpec | undefined): MetricsDefaults {
  const metrics = spec?.coherence?.metrics?.enabled === false ? undefined : spec?.coherence?.metrics;
  return {
    port: metrics?.port || 9612,
    path: "/metrics",
    secret: metrics?.ssl?.enabled ? metrics.ssl.secrets : undefined,
  };
}

export function isEnabled({ metadata, spec }: MetricsTrait): boolean {
  return spec.enabled !== false && !metadata.deletionTimestamp;
}

/** The trait's ports, each with the suffix that tells its annotations and its job from the others'. */
export function portsOf({
  spec: { ports = [], port, path },
}: MetricsTrait): { port?: number; path?: string; suffix: string }[] {
  const all = port || ports.length === 0 ? [...ports, { port, path }] : ports;
  return all.map((entry, index) => ({ ...entry, suffix: index === 0 ? "" : String(index) }));
}

/** The labels and annotations to add to a target that has the annotations `present`. None, if the trait is off. */
export function metricsMarks(
  trait: MetricsTrait | undefined,
  defaults: MetricsDefaults,
  present: Labels = {},
): { labels?: Labels; annotations?: Labels } {
  if (!trait || !isEnabled(trait)) return {};
  const annotations = portsOf(trait).flatMap(({ port, path, suffix }): [string, string][] => [
    [`${metricsPrefix}Enabled${suffix}`, "true"],
    [`${metricsPrefix}Port${suffix}`, String(port || present["prometheus.io/port"] || defaults.port)],
    [`${metricsPrefix}Path${suffix}`, path || present["prometheus.io/path"] || defaults.path],
  ]);
  return { labels: oamLabels(trait), annotations: Object.fromEntries(annotations) };
}
