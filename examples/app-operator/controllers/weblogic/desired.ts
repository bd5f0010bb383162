import { manifestOf, mergePatch, type Kind, type KubeObject } from "kube-gatehouse";
import { withNamed, type Container, type Mount } from "../../kinds/pod.ts";
import { Domain, DomainV9, WebLogicCluster, type DomainSpec, type ServerSpec } from "../../kinds/third-party.ts";
import type { LoggingTrait, WebLogicWorkload } from "../../kinds/verrazzano.ts";
import { fromPodLabel, logConfigMount, logConfigName, logSidecar } from "../../logging/log-sidecar.ts";
import { traitSidecar } from "../../logging/trait-sidecar.ts";
import { oamLabels } from "../../oam/labels.ts";
import { defaultExporter } from "./exporter-queries.ts";
import { isV8, spelled, type Overrides } from "./lifecycle.ts";

export interface Images {
  fluentd: string;
  exporter: string;
}

interface Surroundings {
  images: Images;
  istio: boolean;
  overrides: Overrides;
  logging?: LoggingTrait;
}

/** The model ConfigMap's name, whether the user chose it, and the patch that names it in the Domain's `configuration`. */
export function modelConfig({ configuration, domainHomeSourceType, domainUID }: DomainSpec): {
  name: string;
  isUsers: boolean;
  patch: object;
} {
  const onVolume = domainHomeSourceType === "PersistentVolume" && configuration?.initializeDomainOnPV;
  const chosen = onVolume ? onVolume.domain?.domainCreationConfigMap : configuration?.model?.configMap;
  if (!chosen && !domainUID)
    throw new Error("spec.template.spec.domainUID is required when no model ConfigMap is named");
  const name = chosen || `${domainUID}-wdt-config-map`;
  const patch = onVolume
    ? { initializeDomainOnPV: { domain: { domainCreationConfigMap: name } } }
    : { model: { configMap: name } };
  return { name, isUsers: Boolean(chosen), patch };
}

/** The LoggingTrait's ConfigMap if there is one, the Clusters, then the Domain. */
export function webLogicObjects(
  workload: WebLogicWorkload,
  { images, istio, overrides, logging }: Surroundings,
): KubeObject[] {
  const { template, clusters = [] } = workload.spec;
  const head = headOf(template, "spec.template", [Domain, DomainV9]);
  const { name } = head.metadata;
  const labels = { ...oamLabels(workload), "verrazzano.io/workload-type": "weblogic" };
  const labelled = <S extends ServerSpec>(spec: S): S =>
    mergePatch(spec, { serverPod: { labels }, serverService: { labels } }) as S;

  const given = labelled(template.spec);
  const logHome = given.logHome || `/scratch/logs/${name}`;
  let { containers, volumes, volumeMounts = [] } = given.serverPod ?? {};
  let logMount = volumeMounts.find(({ mountPath }) => `${logHome}/`.startsWith(mountPath.replace(/\/?$/, "/")));
  if (!logMount) {
    logMount = { name: "weblogic-domain-storage-volume", mountPath: "/scratch" };
    volumes = withNamed(volumes, { name: logMount.name, emptyDir: {} });
    volumeMounts = withNamed(volumeMounts, logMount);
  }
  const configVolume = {
    name: "fluentd-config-volume",
    configMap: { name: logConfigName("weblogic"), defaultMode: 0o644 },
  };
  const mounts = [{ ...logMount, readOnly: true }, logConfigMount(configVolume.name)];
  volumes = withNamed(volumes, configVolume);
  containers = withNamed(containers, domainLogSidecar(images.fluentd, workload.metadata.namespace, logHome, mounts));
  const trait = logging && traitSidecar(logging, { kind: Domain.kind, name }, images.fluentd);
  if (trait) {
    volumes = withNamed(volumes, trait.volume);
    containers = withNamed(containers, { ...trait.container, volumeMounts: [...volumeMounts, trait.mount] });
  }

  const { stoppedFrom } = overrides;
  const spec = mergePatch(given, {
    logHome,
    logHomeEnabled: given.logHomeEnabled ?? true,
    logHomeLayout: isV8(workload) ? undefined : "Flat",
    configuration: { ...modelConfig(given).patch, istio: isV8(workload) ? { enabled: istio } : undefined },
    serverPod: { containers, volumes, volumeMounts },
    monitoringExporter: given.monitoringExporter ? undefined : defaultExporter(images.exporter),
    serverStartPolicy: stoppedFrom ? spelled(workload, "Never") : overrides.serverStartPolicy?.value,
    restartVersion: overrides.restartVersion?.value,
  });
  const annotations = {
    ...head.metadata.annotations,
    ...(stoppedFrom && { "verrazzano-io/last-server-start-policy": stoppedFrom }),
  };
  const domain = { ...head, metadata: { ...head.metadata, annotations }, spec };
  return [
    ...(trait ? [trait.configMap] : []),
    ...clusters.map((cluster, index) => {
      return { ...headOf(cluster, `spec.clusters[${index}]`, [WebLogicCluster]), spec: labelled(cluster.spec) };
    }),
    domain,
  ];
}

function headOf(
  { apiVersion, metadata: { name, labels, annotations } = {} }: Omit<WebLogicWorkload["spec"]["template"], "spec">,
  field: string,
  versions: Kind[],
): KubeObject {
  const kind = versions.find((version) => !apiVersion || version.apiVersion === apiVersion);
  if (!kind) throw new Error(`${field}.apiVersion must be ${versions.map((one) => one.apiVersion).join(" or ")}`);
  if (!name) throw new Error(`${field}.metadata.name is required`);
  return manifestOf(kind, { metadata: { name, labels, annotations } });
}

function domainLogSidecar(
  image: string,
  namespace: string | undefined,
  logHome: string,
  volumeMounts: Mount[],
): Container {
  const files = Object.entries({
    SERVER_LOG_PATH: "$(SERVER_NAME).log",
    ACCESS_LOG_PATH: "$(SERVER_NAME)_access.log",
    NODEMANAGER_LOG_PATH: "$(SERVER_NAME)_nodemanager.log",
    DOMAIN_LOG_PATH: "$(DOMAIN_UID).log",
  }).map(([name, file]) => ({ name, value: `${logHome}/${file}` }));
  const env = [
    fromPodLabel("DOMAIN_UID", "weblogic.domainUID"),
    fromPodLabel("SERVER_NAME", "weblogic.serverName"),
    ...files,
  ];
  return { ...logSidecar(image, namespace, files.map(({ value }) => value).join(","), env), volumeMounts };
}
