// How Prometheus finds and scrapes a workload's Pods, as a ServiceMonitor or as a plain job.
import { manifestOf, type KubeObject, type ObjectRef } from "kube-gatehouse";
import type { Labels } from "../kinds/pod.ts";
import { ServiceMonitor } from "../kinds/third-party.ts";
import type { Job } from "./config.ts";

export interface Endpoint {
  clusterName: string;
  /** The Pods to scrape have all of these labels. */
  podLabels: Labels;
  /** Which annotations they carry: ours with this suffix or, without one, Prometheus's conventional ones. */
  suffix?: string;
  istio: boolean;
  path?: string;
  secret?: string;
}

const meta = "__meta_kubernetes_";
const istioTls = {
  caFile: "/etc/istio-certs/root-cert.pem",
  certFile: "/etc/istio-certs/cert-chain.pem",
  keyFile: "/etc/istio-certs/key.pem",
  insecureSkipVerify: true,
};

function relabelings({ clusterName, podLabels, suffix }: Endpoint): object[] {
  const [enabled, port, path] = (
    suffix === undefined
      ? ["scrape", "port", "path"].map((name) => `prometheus_io_${name}`)
      : ["Enabled", "Port", "Path"].map((name) => `verrazzano_io_metrics${name}${suffix}`)
  ).map((name) => `${meta}pod_annotation_${name}`);
  const labels = Object.keys(podLabels).map((key) => `${meta}pod_label_${key.replace(/\W/g, "_")}`);
  // Of the characters that a label's value may hold, only the dot means something in a regular expression.
  const values = Object.values(podLabels).map((value) => value.replaceAll(".", "\\."));
  const action = "replace";
  return [
    { action, replacement: clusterName.split("$").join("$$"), targetLabel: "verrazzano_cluster" },
    { action: "keep", sourceLabels: [enabled, ...labels], regex: ["true", ...values].join(";") },
    { action, sourceLabels: [path], regex: "(.+)", targetLabel: "__metrics_path__" },
    {
      action,
      sourceLabels: ["__address__", port],
      regex: "([^:]+)(?::\\d+)?;(\\d+)",
      replacement: "$1:$2",
      targetLabel: "__address__",
    },
    { action, sourceLabels: [`${meta}namespace`], regex: "(.*)", replacement: "$1", targetLabel: "namespace" },
    { action: "labelmap", regex: `${meta}pod_label_(.+)` },
    { action, sourceLabels: [`${meta}pod_name`], targetLabel: "pod_name" },
    { action: "labeldrop", regex: "(controller_revision_hash)" },
    { action, sourceLabels: ["name"], regex: ".*/(.*)$", replacement: "$1", targetLabel: "webapp" },
    {
      action,
      sourceLabels: ["application", "app"],
      separator: ";",
      regex: ";(.*)",
      replacement: "$1",
      targetLabel: "application",
    },
  ];
}

export function serviceMonitor({ namespace, name }: ObjectRef, endpoints: readonly Endpoint[]): KubeObject {
  const spec = {
    namespaceSelector: { matchNames: [namespace] },
    selector: {},
    endpoints: endpoints.map((endpoint) => ({
      path: endpoint.path || "/metrics",
      ...(endpoint.istio ? { scheme: "https", enableHttp2: false, tlsConfig: istioTls } : { scheme: "http" }),
      ...(endpoint.secret && {
        basicAuth: {
          username: { name: endpoint.secret, key: "username" },
          password: { name: endpoint.secret, key: "password" },
        },
      }),
      relabelings: relabelings(endpoint),
    })),
  };
  const metadata = { namespace, name, labels: { release: "prometheus-operator" }, ownerReferences: [] };
  return manifestOf(ServiceMonitor, { metadata, spec });
}

export function scrapeJob({ namespace, name }: ObjectRef, endpoint: Endpoint, basicAuth?: object): Job {
  return {
    job_name: name,
    kubernetes_sd_configs: [{ role: "pod", namespaces: { names: [namespace] } }],
    ...(endpoint.istio
      ? { scheme: "https", enable_http2: false, tls_config: snakeCase(istioTls) }
      : { scheme: "http" }),
    ...(basicAuth && { basic_auth: basicAuth }),
    relabel_configs: relabelings(endpoint).slice(0, -1).map(snakeCase),
  };
}

function snakeCase(fields: object): object {
  return Object.fromEntries(
    Object.entries(fields).map(([key, value]) => [key.replace(/[A-Z]/g, "_$&").toLowerCase(), value]),
  );
}
