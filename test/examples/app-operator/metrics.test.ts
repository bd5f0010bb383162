import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { kinds, mergePatch } from "kube-gatehouse";
import {
  defaultMonitor,
  isDefault,
  jobNameOf,
} from "../../../examples/app-operator/controllers/metrics-binding/desired.ts";
import {
  defaultsFor,
  endpointsOf,
  jobName,
  monitorName,
  podPatch,
} from "../../../examples/app-operator/controllers/metrics-trait/desired.ts";
import { Coherence, DomainV9 } from "../../../examples/app-operator/kinds/third-party.ts";
import { HelidonWorkload, MetricsBinding, MetricsTrait } from "../../../examples/app-operator/kinds/verrazzano.ts";
import { withJobs } from "../../../examples/app-operator/prometheus/config.ts";
import { scrapeJob, serviceMonitor } from "../../../examples/app-operator/prometheus/endpoints.ts";
import { oam, object } from "./objects.ts";

const ssl = { port: 1, ssl: { enabled: true, secrets: "tls" } };
const labelled = (app: string, component: string) =>
  object(MetricsTrait, {}, { labels: { "app.oam.dev/name": app, "app.oam.dev/component": component } });
const marks = (suffix: string, port: string, path: string) => ({
  [`verrazzano.io/metricsEnabled${suffix}`]: "true",
  [`verrazzano.io/metricsPort${suffix}`]: port,
  [`verrazzano.io/metricsPath${suffix}`]: path,
});

test.each([
  [
    DomainV9,
    { webLogicCredentialsSecret: { name: "login" } },
    { port: 7001, path: "/wls-exporter/metrics", secret: "login" },
  ],
  [Coherence, { coherence: { metrics: ssl } }, { port: 1, path: "/metrics", secret: "tls" }],
  [Coherence, { coherence: { metrics: { ...ssl, enabled: false } } }, { port: 9612, path: "/metrics" }],
  [HelidonWorkload, {}, { port: 8080, path: "/metrics" }],
  [kinds.StatefulSet, {}, undefined],
])("the defaults of a $kind", (kind, spec, defaults) => expect(defaultsFor(object(kind, spec))).toEqual(defaults));

const conventional = { "prometheus.io/port": "5", "prometheus.io/path": "/p" };
test.each([
  [{}, {}, marks("", "8080", "/metrics")],
  [{}, conventional, { ...conventional, ...marks("", "5", "/p") }],
  [{ ports: [{ port: 1, path: "/a" }], port: 2 }, {}, { ...marks("", "1", "/a"), ...marks("1", "2", "/metrics") }],
  [{ ports: [{ port: 1 }], path: "/unused" }, marks("1", "2", "/b"), marks("", "1", "/metrics")],
  [{ enabled: false }, { a: "b", ...marks("", "1", "/") }, { a: "b" }],
])("the trait %j annotates a Pod", (spec, annotations, expected) => {
  const pod = object(kinds.Pod, {}, { annotations });
  expect((mergePatch(pod, podPatch(pod, object(MetricsTrait, spec))) as any).metadata.annotations).toEqual(expected);
});

test.each([
  ["shop", "web", "", "shop_ns_web"],
  ["shop", "web", "2", "shop_ns_web_2"],
  ["shop", "c".repeat(60), "1", "shop_ns_1"],
  ["a".repeat(63), "web", "", "a".repeat(63)],
  ["a".repeat(63), "web", "1", `${"a".repeat(61)}_1`],
])("job name %#", (app, component, suffix, name) => expect(jobName(labelled(app, component), suffix)).toBe(name));

test.each([
  ["Shop", "shop-ns-web"],
  ["a".repeat(62), "a".repeat(62)],
])("the monitor of %s has a valid name", (app, name) => expect(monitorName(labelled(app, "web"))).toBe(name));

test.each([
  [kinds.Deployment, false, { scheme: "http" }, "verrazzano_io_metricsEnabled1"],
  [
    kinds.Deployment,
    true,
    { scheme: "https", enableHttp2: false, tlsConfig: { insecureSkipVerify: true } },
    "verrazzano_io_metricsEnabled1",
  ],
  [Coherence, true, { scheme: "http" }, "verrazzano_io_metricsEnabled1"],
  [DomainV9, false, { scheme: "http" }, "prometheus_io_scrape"],
])("the second endpoint of a $kind: %#", (kind, istio, expected, annotation) => {
  const trait = object(
    MetricsTrait,
    { ports: [{}, {}], secret: "login" },
    { labels: { ...oam, "app.oam.dev/name": "a.b" } },
  );
  const { spec }: any = serviceMonitor(trait.metadata, endpointsOf(trait, object(kind), istio, "$east"));
  expect(spec.endpoints[1]).toMatchObject({
    ...expected,
    path: "/metrics",
    basicAuth: { password: { name: "login", key: "password" } },
  });
  const [cluster, keep, ...others] = spec.endpoints[1].relabelings;
  expect([cluster.replacement, keep.regex, others.length]).toEqual(["$$east", "true;a\\.b;web", 8]);
  expect(keep.sourceLabels).toEqual(
    [`annotation_${annotation}`, "label_app_oam_dev_name", "label_app_oam_dev_component"].map(
      (name) => `__meta_kubernetes_pod_${name}`,
    ),
  );
});

test("a plain job has nine rows, in Prometheus's own spelling", () => {
  const job: any = scrapeJob({ namespace: "ns", name: "job" }, { clusterName: "local", podLabels: oam, istio: true });
  expect(job).toMatchObject({
    job_name: "job",
    kubernetes_sd_configs: [{ role: "pod", namespaces: { names: ["ns"] } }],
    tls_config: { ca_file: "/etc/istio-certs/root-cert.pem" },
  });
  expect(job.relabel_configs).toHaveLength(9);
  expect(job.relabel_configs.at(-1)).toMatchObject({ source_labels: ["name"], target_label: "webapp" });
});

test.each([
  [
    "appends",
    "# c\nscrape_configs:\n  - job_name: b\n    x: yes\n",
    "config",
    [],
    "# c\nscrape_configs:\n  - job_name: b\n    x: yes\n  - job_name: a\n",
  ],
  ["starts a list", "global: {}\nscrape_configs:\n", "config", [], "global: {}\nscrape_configs:\n  - job_name: a\n"],
  ["starts a bare list", "", "list", [], "- job_name: a\n"],
  ["replaces in place", "- job_name: a\n  x: 1\n- job_name: b\n", "list", [], "- job_name: a\n- job_name: b\n"],
  ["drops", "- job_name: a\n- job_name: b\n", "list", ["a", "b"], "- job_name: a\n"],
  ["keeps the text when nothing changes", "[ {job_name:   a} ]", "list", ["b"], "[ {job_name:   a} ]"],
] as const)("editing jobs %s", (_name, text, layout, drop, expected) =>
  expect(withJobs(text, layout, [{ job_name: "a" }], drop)).toBe(expected),
);

test.each([
  ["password: [hunter2", /^is not YAML \(\w+ at line 1\)$/],
  ["password: hunter2", /^holds no list of scrape jobs$/],
])("%s is refused without being quoted", (text, error) => expect(() => withJobs(text, "list", [])).toThrow(error));

test("any text in a job stays that text, and writing the job again changes nothing", () => {
  const text = fc.oneof(
    fc.string({ unit: fc.constantFrom(..."a1 \n:#-'\"{&*_".split("")) }),
    fc.constantFrom("on", "1_0", "0o7", "~", "2020-01-01"),
  );
  fc.assert(
    fc.property(text, (password) => {
      const job = { job_name: "a", basic_auth: { password } };
      const written = withJobs("- job_name: b\n", "list", [job]);
      expect(parse(written, { version: "1.1" })).toEqual([{ job_name: "b" }, job]);
      expect(withJobs(written, "list", [job])).toBe(written);
    }),
    { seed: 8, numRuns: 200 },
  );
});

const platform = (name: string) => ({ namespace: "verrazzano-system", name });
const standard = {
  workload: { name: "web", typeMeta: { apiVersion: "apps/v1", kind: "Deployment" } },
  metricsTemplate: platform("standard-k8s-metrics-template"),
  prometheusConfigMap: platform("vmi-system-prometheus-config"),
};

test.each([
  [{}, true],
  [{ metricsTemplate: platform("other") }, false],
  [{ prometheusConfigMap: undefined }, false],
])("a binding with %j is the default one: %s", (spec, expected) =>
  expect(isDefault(object(MetricsBinding, { ...standard, ...spec }))).toBe(expected),
);

test("a binding's job and monitor are named for, and keep, its workload", () => {
  const binding = object(MetricsBinding, standard);
  const monitor = (labels: object): any =>
    defaultMonitor(binding, object(kinds.Deployment, {}, { labels }), false, "local");
  expect(jobNameOf(binding)).toBe("ns_web_apps_v1_Deployment");
  expect(monitor({ "app.verrazzano.io/workload": "w" }).spec.endpoints[0].relabelings[1]).toEqual({
    action: "keep",
    sourceLabels: [
      "__meta_kubernetes_pod_annotation_prometheus_io_scrape",
      "__meta_kubernetes_pod_label_app_verrazzano_io_workload",
    ],
    regex: "true;w",
  });
  expect(() => monitor({})).toThrow("needs the label app.verrazzano.io/workload");
});
