import { kinds, manifestOf, ownerReference, when, type Controller, type KubeObject } from "kube-gatehouse";
import { AppConfig } from "../kinds/oam.ts";
import { withNamed, type Labels } from "../kinds/pod.ts";
import { Coherence, DestinationRule, type CoherenceSpec } from "../kinds/third-party.ts";
import { CoherenceWorkload, LoggingTrait, MetricsTrait } from "../kinds/verrazzano.ts";
import { logConfig, logConfigMount, logConfigName, logSidecar } from "../logging/log-sidecar.ts";
import { traitSidecar } from "../logging/trait-sidecar.ts";
import { inIstioNamespace, oamLabels } from "../oam/labels.ts";
import { restartAnnotation, restartVersionOf } from "../oam/restart.ts";
import { appConfigOf, traitOf } from "../oam/traits.ts";
import { coherenceDefaults, metricsMarks } from "../prometheus/annotations.ts";
import { appController, reportSynced } from "../reconcile/controller.ts";
import type { Measure } from "../reconcile/exporter.ts";
import { ensure, isOwnedBy, noneIfNotInstalled } from "../reconcile/objects.ts";
import { edited, onIstioLabel, onNeighbours } from "../reconcile/triggers.ts";

const loggingArgs = [
  "-Dcoherence.log=jdk",
  "-Dcoherence.log.logger=com.oracle.coherence",
  "-Djava.util.logging.config.file=/coherence-operator/utils/logging/logging.properties",
];

/** The Coherence, after the LoggingTrait's ConfigMap if there is one. */
export function coherenceObjects(
  workload: CoherenceWorkload,
  { image, metrics, logging }: { image: string; metrics?: MetricsTrait; logging?: LoggingTrait },
): KubeObject[] {
  const { metadata: { name, labels, annotations } = {}, spec: given } = workload.spec.template;
  if (!name || !given) throw new Error("spec.template needs metadata.name and spec");
  const labelled = (own?: Labels): Labels => ({ ...own, ...oamLabels(workload) });
  const marks = metricsMarks(metrics, coherenceDefaults(given), given.annotations);
  const version = restartVersionOf(workload);
  const { volumes = [], volumeMounts = [] } = given;
  const spec: CoherenceSpec = {
    ...given,
    labels: { ...labelled(given.labels), ...marks.labels },
    annotations: {
      ...given.annotations,
      "sidecar.istio.io/inject": "false",
      ...(version && { [restartAnnotation]: version }),
      ...marks.annotations,
    },
    ports: given.ports?.map((port) => ({
      ...port,
      service: { ...port.service, labels: labelled(port.service?.labels) },
    })),
    jvm: { ...given.jvm, args: [...(given.jvm?.args ?? []), ...loggingArgs] },
    // The Coherence operator gives every sidecar the mounts below.
    sideCars: withNamed(given.sideCars, logSidecar(image, workload.metadata.namespace, "/logs")),
    volumes: volumes.some((volume) => volume.name === "logs") ? volumes : [...volumes, { name: "logs", emptyDir: {} }],
    volumeMounts: volumeMounts.some(({ mountPath }) => mountPath === "/logs")
      ? volumeMounts
      : [...volumeMounts, { name: "logs", mountPath: "/logs" }],
    configMapVolumes: withNamed(given.configMapVolumes, logConfigMount(logConfigName("coherence"))),
  };
  const coherence = manifestOf(Coherence, { metadata: { name, labels, annotations }, spec });
  if (!logging) return [coherence];
  const { configMap, mount, container } = traitSidecar(logging, { kind: Coherence.kind, name }, image);
  spec.sideCars = withNamed(spec.sideCars, container);
  spec.configMapVolumes = withNamed(spec.configMapVolumes, mount);
  return [configMap, coherence];
}

/** Shared by an application's Coherence workloads, whose port 9000 is outside the mesh. */
export function meshRule(app: KubeObject): KubeObject {
  const { namespace, name } = app.metadata;
  const portLevelSettings = [{ port: { number: 9000 }, tls: { mode: "DISABLE" } }];
  return manifestOf(DestinationRule, {
    metadata: { namespace, name, ownerReferences: [ownerReference(app)] },
    spec: {
      host: `*.${namespace}.svc.cluster.local`,
      trafficPolicy: { tls: { mode: "ISTIO_MUTUAL" }, portLevelSettings },
    },
  });
}

export const coherenceController = (image: string, measure: Measure): Controller =>
  appController(CoherenceWorkload, {
    name: "coherenceworkload",
    measure,
    filter: edited,
    owns: [Coherence, kinds.ConfigMap],
    triggers: [
      ...onNeighbours(CoherenceWorkload, [AppConfig, MetricsTrait, LoggingTrait, DestinationRule], edited),
      ...onNeighbours(CoherenceWorkload, [kinds.ConfigMap], when.named(logConfigName("coherence"))),
      onIstioLabel(CoherenceWorkload),
    ],
    permissions: [
      { kind: DestinationRule, verbs: ["create", "patch", "delete"] },
      { kind: AppConfig, subresource: "finalizers", verbs: ["update"] },
    ],
    reconcile: (workload, { cluster, setChildren, updateStatus }) =>
      reportSynced(workload, updateStatus, async (status) => {
        const app = await appConfigOf(cluster, workload);
        if (app.metadata.deletionTimestamp) return;
        const metrics = await traitOf(cluster, workload, MetricsTrait);
        const logging = await traitOf(cluster, workload, LoggingTrait);
        const children = coherenceObjects(workload, { image, metrics, logging });
        await ensure(cluster, kinds.ConfigMap, logConfig("coherence", workload.metadata.namespace));
        await setChildren(children);
        if (await inIstioNamespace(cluster, workload)) await ensure(cluster, DestinationRule, meshRule(app));
        else {
          const rule = await cluster.get(DestinationRule, app.metadata).catch(noneIfNotInstalled);
          if (rule && isOwnedBy(rule, app)) await cluster.delete(DestinationRule, rule.metadata);
        }
        status.lastGeneration = String(workload.metadata.generation);
        status.lastRestartVersion = restartVersionOf(workload);
      }),
  });
