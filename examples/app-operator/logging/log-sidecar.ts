// The Fluentd sidecar that copies Coherence's and WebLogic's log files to standard output.
import { kinds, manifestOf, type KubeObject } from "kube-gatehouse";
import type { Container, Mount } from "../kinds/pod.ts";
import { appLabel, componentLabel } from "../oam/labels.ts";

export type Env = NonNullable<Container["env"]>;
type Product = "coherence" | "weblogic";

const firstLines: Record<Product, string> = { coherence: "/^\\d{4}-\\d{2}-\\d{2} /", weblogic: "/^(####)?</" };
const paths: Record<Product, string> = { coherence: "/logs/coherence-*.log", weblogic: `"#{ENV['LOG_PATH']}"` };

export function logConfigName(product: Product): string {
  return `fluentd-config-${product}`;
}

export function logConfigMount(volume: string): Mount {
  return { name: volume, mountPath: "/fluentd/etc/fluentd.conf", subPath: "fluentd.conf", readOnly: true };
}

export function fromPodLabel(name: string, label: string): Env[number] {
  return { name, valueFrom: { fieldRef: { fieldPath: `metadata.labels['${label}']` } } };
}

/** `earlierEnv` comes first, since a variable can refer only to those before it. */
export function logSidecar(
  image: string,
  namespace: string | undefined,
  logPath: string,
  earlierEnv: Env = [],
): Container {
  if (!image) throw new Error("the log sidecar has no image: set --fluentd-image or DEFAULT_FLUENTD_IMAGE");
  return {
    name: "fluentd-stdout-sidecar",
    image,
    imagePullPolicy: "IfNotPresent",
    args: ["-c", "/etc/fluent.conf"],
    env: [
      ...earlierEnv,
      { name: "LOG_PATH", value: logPath },
      { name: "FLUENTD_CONF", value: "fluentd.conf" },
      { name: "NAMESPACE", value: namespace },
      fromPodLabel("APP_CONF_NAME", appLabel),
      fromPodLabel("COMPONENT_NAME", componentLabel),
    ],
  };
}

/** Shared by a namespace's workloads. It holds no user's text: names and paths arrive through the environment. */
export function logConfig(product: Product, namespace: string | undefined): KubeObject {
  const config = `<source>
  @type tail
  path ${paths[product]}
  pos_file /tmp/${product}.pos
  read_from_head true
  tag ${product}
  multiline_flush_interval 20s
  emit_unmatched_lines true
  <parse>
    @type multiline
    format_firstline ${firstLines[product]}
    format1 /^(?<log>.*)/
  </parse>
</source>
<filter ${product}>
  @type record_transformer
  <record>
    oam.applicationconfiguration.namespace "#{ENV['NAMESPACE']}"
    oam.applicationconfiguration.name "#{ENV['APP_CONF_NAME']}"
    oam.component.name "#{ENV['COMPONENT_NAME']}"
  </record>
</filter>
<match ${product}>
  @type stdout
</match>
`;
  return manifestOf(kinds.ConfigMap, {
    metadata: { namespace, name: logConfigName(product) },
    data: { "fluentd.conf": config },
  });
}
