import { kinds, manifestOf, type Controller, type KubeObject } from "kube-gatehouse";
import { AppConfig } from "../kinds/oam.ts";
import { HelidonWorkload, MetricsTrait } from "../kinds/verrazzano.ts";
import { oamLabels } from "../oam/labels.ts";
import { restartDeployments } from "../oam/restart.ts";
import { traitOf } from "../oam/traits.ts";
import { genericDefaults, metricsMarks } from "../prometheus/annotations.ts";
import { appController } from "../reconcile/controller.ts";
import type { Measure } from "../reconcile/exporter.ts";
import { relationTo } from "../reconcile/objects.ts";
import { edited, onNeighbours } from "../reconcile/triggers.ts";

/** The Deployment and, if there is anything to serve, the Service. */
export function helidonObjects(workload: HelidonWorkload, metrics?: MetricsTrait): KubeObject[] {
  const { namespace, uid = "", labels, annotations } = workload.metadata;
  const { metadata: template, podSpec, selector, strategy } = workload.spec.deploymentTemplate;
  const { metadata: serviceTemplate, serviceSpec } = workload.spec.serviceTemplate ?? {};
  if (!template.name) throw new Error("spec.deploymentTemplate.metadata.name is required");
  if ((serviceTemplate?.namespace || namespace) !== namespace) {
    throw new Error(`spec.serviceTemplate.metadata.namespace must be the workload's own, ${namespace}`);
  }
  const ownLabel = { "verrazzanohelidonworkloads.oam.verrazzano.io": uid };
  const matchLabels = { ...selector?.matchLabels, ...ownLabel };
  const marks = metricsMarks(metrics, genericDefaults);
  const podMetadata = { labels: { ...labels, ...marks.labels, ...matchLabels }, annotations: marks.annotations };
  const deployment = manifestOf(kinds.Deployment, {
    metadata: {
      namespace,
      name: template.name,
      labels: { ...labels, ...template.labels },
      annotations: { ...annotations, ...template.annotations },
    },
    spec: { selector: { ...selector, matchLabels }, strategy, template: { metadata: podMetadata, spec: podSpec } },
  });

  const containerPorts = (podSpec.containers ?? []).flatMap(({ name, ports = [] }) =>
    ports.map(({ containerPort: port, protocol = "TCP" }) => {
      return { name: `${name}-${port}`.toLowerCase(), port, targetPort: port, protocol };
    }),
  );
  const ports = serviceSpec?.ports?.length ? serviceSpec.ports : containerPorts;
  const spec = { type: "ClusterIP", selector: matchLabels, ...serviceSpec, ports };
  if (ports.length === 0 && spec.clusterIP !== "None" && spec.type !== "ExternalName") return [deployment];
  const metadata = {
    namespace,
    name: serviceTemplate?.name || template.name,
    labels: { ...serviceTemplate?.labels, ...ownLabel, ...oamLabels(deployment) },
    annotations: serviceTemplate?.annotations,
  };
  return [deployment, manifestOf(kinds.Service, { metadata, spec })];
}

export const helidonController = (measure: Measure): Controller =>
  appController(HelidonWorkload, {
    name: "helidonworkload",
    measure,
    filter: edited,
    owns: [kinds.Deployment, kinds.Service],
    triggers: onNeighbours(HelidonWorkload, [AppConfig, MetricsTrait], edited),
    async reconcile(workload, { cluster, setChildren, updateStatus }) {
      const children = helidonObjects(workload, await traitOf(cluster, workload, MetricsTrait));
      await setChildren(children);
      await updateStatus({ resources: children.map((child) => relationTo(child, child.kind)) });
      await restartDeployments(cluster, workload);
    },
  });
