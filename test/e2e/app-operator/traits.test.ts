import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { defineController, kinds, ownerReference, start } from "kube-gatehouse";
import { AppConfig, ContainerizedWorkload, WorkloadDefinition } from "../../../examples/app-operator/kinds/oam.ts";
import {
  AuthorizationPolicy,
  Certificate,
  DestinationRule,
  Gateway,
  ServiceMonitor,
  VirtualService,
} from "../../../examples/app-operator/kinds/third-party.ts";
import {
  IngressTrait,
  LoggingTrait,
  MetricsBinding,
  MetricsTemplate,
  MetricsTrait,
} from "../../../examples/app-operator/kinds/verrazzano.ts";
import { eventually } from "../../support/eventually.ts";
import { recordedLog } from "../../support/recorded-log.ts";
import { containers, oam, podTemplate, refTo, startWorld, type World } from "./world.ts";

let world: World;
beforeAll(async () => void (world = await startWorld()));
afterAll(() => world.stop());

const jobNames = (jobs) => jobs.map((job) => job.job_name);

test("IngressTraits share a Gateway, follow the domain, prune what goes, and keep what is in error", async () => {
  const [ns, istio, platform] = [
    await world.namespace("edge"),
    world.inside("istio-system"),
    world.inside("verrazzano-system"),
  ];
  await platform.create(kinds.Ingress, "verrazzano-ingress", {
    metadata: {
      annotations: { "external-dns.alpha.kubernetes.io/target": "x", "verrazzano.io/dns.wildcard.domain": "wild.test" },
    },
    spec: { defaultBackend: { service: { name: "none", port: { number: 80 } } } },
  });
  await istio.create(kinds.Service, "istio-ingressgateway", { spec: { type: "LoadBalancer", ports: [{ port: 443 }] } });
  const setAddress = (ip: string) =>
    istio.patch(kinds.Service, "istio-ingressgateway", { status: { loadBalancer: { ingress: [{ ip }] } } });
  await setAddress("192.0.2.1");
  const metadata = await ns.application();
  const workloadRef = refTo(await ns.create(kinds.Service, "web", { spec: { ports: [{ port: 80 }] } }));
  const guarded = (rule: object) => ({
    hosts: ["admin.test"],
    paths: [{ path: "/Admin/*", authorizationPolicy: { rules: [rule] } }],
    destination: { httpCookie: { name: "id", ttl: 30 } },
  });
  const rules = [{}, guarded({ from: { requestPrincipals: ["*"] } })];
  await ns.create(IngressTrait, "front", { metadata, spec: { workloadRef, rules } });
  await ns.untilSynced(IngressTrait, "front");
  await ns.create(IngressTrait, "side", { metadata, spec: { workloadRef, rules: [{ hosts: ["side.test"] }] } });
  await ns.until(Gateway, "edge-shop-gw", { spec: { servers: [{ name: "front" }, { name: "side" }] } });
  await setAddress("192.0.2.2");
  await istio.until(Certificate, "edge-front-cert", {
    spec: { dnsNames: ["shop.edge.192.0.2.2.wild.test", "admin.test"] },
  });
  const [policy] = await istio.names(AuthorizationPolicy);
  await istio.expectComesBack(AuthorizationPolicy, policy);
  await istio.expectComesBack(Certificate, "edge-front-cert");
  await ns.expectComesBack(VirtualService, "front-rule-0-vs");
  await ns.expectComesBack(DestinationRule, "front-rule-1-dr");
  await ns.expectComesBack(Gateway, "edge-shop-gw");
  await ns.until(Gateway, "edge-shop-gw", { spec: { servers: [{}, {}] } });
  await world.expectSecondPassWritesNothing("ingresstrait");

  await ns.patch(IngressTrait, "front", { spec: { rules: [{}, guarded({})] } });
  await ns.untilFailing(
    IngressTrait,
    "front",
    'spec.rules[1]: every authorizationPolicy rule of paths[0] needs "from"',
  );
  expect(await istio.names(AuthorizationPolicy)).toEqual([policy]);

  await istio.create(kinds.Secret, "edge-front-cert-secret");
  await ns.patch(IngressTrait, "front", { spec: { tls: { secretName: "mine" }, rules: [{ hosts: ["front.test"] }] } });
  await ns.untilSynced(IngressTrait, "front");
  await ns.until(IngressTrait, "front", { status: { resources: [{ kind: "Gateway" }, { kind: "VirtualService" }] } });
  expect(await ns.names(VirtualService)).toEqual(["front-rule-0-vs", "side-rule-0-vs"]);
  expect(await istio.names(Certificate)).toEqual(["edge-side-cert"]);
  expect([
    await ns.names(DestinationRule),
    await istio.names(AuthorizationPolicy),
    await istio.names(kinds.Secret),
  ]).toEqual([[], [], []]);

  await ns.patch(IngressTrait, "front", { metadata: { labels: null } });
  await ns.remove(IngressTrait, "front");
  await ns.untilGone(IngressTrait, "front");
  await ns.until(Gateway, "edge-shop-gw", { spec: { servers: [{ name: "side" }] } });
  await ns.remove(IngressTrait, "side");
  await ns.untilGone(IngressTrait, "side");
  await ns.until(Gateway, "edge-shop-gw", { spec: { servers: [] } });
  expect(await istio.names(Certificate)).toEqual([]);
});

test("an IngressTrait's clean-up finds its children uncached, and finishes when an empty Gateway is refused", async () => {
  const [ns, istio] = [await world.namespace("lagging"), world.inside("istio-system")];
  const metadata = await ns.application();
  const workloadRef = refTo(await ns.create(kinds.Service, "web", { spec: { ports: [{ port: 80 }] } }));
  await ns.create(IngressTrait, "front", { metadata, spec: { workloadRef, rules: [{ hosts: ["a.test"] }] } });
  await ns.untilSynced(IngressTrait, "front");
  world.proxy.intercept = ({ method, url }, response) => {
    if (method !== "PATCH" || !url.includes("/gateways/")) return false;
    response.writeHead(400).end(JSON.stringify({ reason: "BadRequest", message: "a gateway needs a server" }));
    return true;
  };
  world.proxy.requests.length = 0;
  await ns.remove(IngressTrait, "front");
  await ns.untilGone(IngressTrait, "front");
  world.proxy.intercept = undefined;
  expect([await ns.names(Gateway), await istio.names(Certificate)]).toEqual([[], []]);
  const liveList = expect.objectContaining({
    isWatch: false,
    url: expect.stringContaining("/certificates?labelSelector"),
  });
  expect(world.proxy.requests).toContainEqual(liveList);
});

test("a MetricsTrait annotates live Pods, moves between scrapers, and undoes it all", async () => {
  const ns = await world.namespace("stats");
  const metadata = await ns.application("MetricsTrait", "IngressTrait");
  const deployment = await ns.create(kinds.Deployment, "web", { spec: podTemplate });
  const ownedBy = (owner) => ({ ownerReferences: [ownerReference(owner)] });
  const replicaSet = await ns.create(kinds.ReplicaSet, "web-1", { metadata: ownedBy(deployment), spec: podTemplate });
  await ns.create(kinds.Secret, "login", { stringData: { username: "on", password: "a\nb: c" } });
  const spec = { workloadRef: refTo(deployment), ports: [{ port: 1 }, { port: 2 }], secret: "login" };
  await ns.create(MetricsTrait, "stats", { metadata, spec });
  await ns.untilSynced(MetricsTrait, "stats");
  await ns.create(kinds.Pod, "web-1-a", { metadata: ownedBy(replicaSet), spec: { containers } });
  await ns.until(kinds.Pod, "web-1-a", {
    metadata: { labels: oam, annotations: { "verrazzano.io/metricsPort1": "2" } },
  });
  await ns.expectComesBack(ServiceMonitor, "shop-stats-web");
  await world.expectSecondPassWritesNothing("metricstrait");

  await ns.create(MetricsTrait, "twin", { metadata, spec: { ...spec, ports: [] } });
  await ns.untilFailing(MetricsTrait, "twin", "MetricsTrait stats already has this workload");
  await ns.remove(MetricsTrait, "twin");
  await ns.untilGone(MetricsTrait, "twin");
  await ns.until(AppConfig, "shop", { spec: { components: [{ traits: [{}, {}] }] } });

  const original = "# Theirs.\nscrape_configs:\n  - job_name: theirs\n";
  await ns.create(kinds.ConfigMap, "config", { data: { "prometheus.yml": original } });
  const volumes = [{ name: "config-volume", configMap: { name: "config" } }];
  const template = { ...podTemplate.template, spec: { containers, volumes } };
  await ns.create(kinds.Deployment, "prometheus", { spec: { ...podTemplate, template } });
  const config = async () => (await ns.get(kinds.ConfigMap, "config")).data["prometheus.yml"];
  const untilJobs = (...names: string[]) =>
    eventually(async () => expect(jobNames(parse(await config()).scrape_configs)).toEqual(names));
  await ns.patch(MetricsTrait, "stats", { spec: { scraper: "stats/prometheus" } });
  await untilJobs("theirs", "shop_stats_web", "shop_stats_web_1");
  await ns.untilGone(ServiceMonitor, "shop-stats-web");
  expect(parse(await config(), { version: "1.1" }).scrape_configs[1].basic_auth).toEqual({
    username: "on",
    password: "a\nb: c",
  });
  await ns.patch(MetricsTrait, "stats", { spec: { ports: [{ port: 1 }] } });
  await untilJobs("theirs", "shop_stats_web");
  await ns.patch(kinds.ConfigMap, "config", { data: { "prometheus.yml": original } });
  await untilJobs("theirs", "shop_stats_web");
  expect(Object.keys((await ns.get(kinds.Pod, "web-1-a")).metadata.annotations)).toHaveLength(3);
  await world.expectSecondPassWritesNothing("metricstrait");

  await ns.remove(MetricsTrait, "stats");
  await ns.untilGone(MetricsTrait, "stats");
  expect(await config()).toBe(original);
  const pod = await ns.get(kinds.Pod, "web-1-a");
  expect([pod.metadata.labels, pod.metadata.annotations]).toEqual([oam, undefined]);
  await ns.until(AppConfig, "shop", { spec: { components: [{ traits: [{ trait: { kind: "IngressTrait" } }] }] } });

  await ns.create(MetricsTrait, "odd", { metadata, spec: { workloadRef: refTo(replicaSet) } });
  await ns.untilGone(MetricsTrait, "odd");
});

test("a LoggingTrait adds its sidecar, keeps it current, and removes it; kube-system is left alone", async () => {
  const [ns, system] = [await world.namespace("logs"), world.inside("kube-system")];
  const workloadRef = refTo(await ns.create(kinds.StatefulSet, "db", { spec: podTemplate }));
  await system.create(LoggingTrait, "logs", { spec: { workloadRef } });
  await ns.create(LoggingTrait, "logs", { spec: { workloadRef, loggingConfig: "one" } });
  const withSidecar = (image: string) => ({
    spec: { template: { spec: { containers: [{ name: "web" }, { image }] } } },
  });
  await ns.until(kinds.StatefulSet, "db", withSidecar("fluentd:1"));
  await ns.expectComesBack(kinds.ConfigMap, "logging-stdout-db-statefulset");
  await ns.patch(LoggingTrait, "logs", { spec: { loggingConfig: "two", loggingImage: "mine:2" } });
  await ns.until(kinds.StatefulSet, "db", withSidecar("mine:2"));
  await ns.until(kinds.ConfigMap, "logging-stdout-db-statefulset", {
    metadata: { ownerReferences: [{ name: "db" }] },
    data: { "custom.conf": "two" },
  });
  await world.expectSecondPassWritesNothing("loggingtrait");
  const ignored = await system.get(LoggingTrait, "logs");
  expect([ignored.metadata.finalizers, ignored.status]).toEqual([undefined, undefined]);

  const pod = await ns.create(kinds.Pod, "fixed", { spec: { containers } });
  await ns.create(LoggingTrait, "refused", { spec: { workloadRef: refTo(pod) } });
  await ns.untilFailing(LoggingTrait, "refused", "may not add or remove containers");
  expect(await ns.names(kinds.ConfigMap)).toEqual(["logging-stdout-db-statefulset"]);
  for (const name of ["refused", "logs"]) {
    await ns.remove(LoggingTrait, name);
    await ns.untilGone(LoggingTrait, name);
  }
  const { spec } = (await ns.get(kinds.StatefulSet, "db")).spec.template;
  expect([spec.containers.length, spec.volumes, await ns.names(kinds.ConfigMap)]).toEqual([1, undefined, []]);
});

test("traits that reach one Deployment by different workloads do not undo each other", async () => {
  const ns = await world.namespace("rivals");
  await world.inside().create(WorkloadDefinition, "containerizedworkloads.core.oam.dev", {
    spec: { childResourceKinds: [{ apiVersion: "apps/v1", kind: "Deployment" }] },
  });
  const outer = await ns.create(ContainerizedWorkload, "web", { spec: {} });
  const inner = await ns.create(kinds.Deployment, "web", {
    metadata: { ownerReferences: [ownerReference(outer)] },
    spec: podTemplate,
  });
  const metadata = { labels: oam };
  for (const [kind, first, second] of [
    [LoggingTrait, { loggingImage: "first:1" }, { loggingImage: "second:1" }],
    [MetricsTrait, { port: 1 }, { port: 2 }],
  ] as const) {
    await ns.create(kind, "first", { metadata, spec: { workloadRef: refTo(outer), ...first } });
    await ns.untilSynced(kind, "first");
    await ns.create(kind, "second", { metadata, spec: { workloadRef: refTo(inner), ...second } });
    await ns.untilFailing(kind, "second", `${kind.kind} first already has this workload`);
    await ns.remove(kind, "second");
    await ns.untilGone(kind, "second");
  }
  const { metadata: stored, spec } = await ns.get(kinds.Deployment, "web");
  expect([stored.generation, spec.template.spec.containers[1].image]).toEqual([2, "first:1"]);
});

test("MetricsTraits in two namespaces whose job names are cut to the same do not undo each other", async () => {
  const monitoring = world.inside("verrazzano-monitoring");
  await monitoring.create(kinds.ConfigMap, "shared", { data: { "prometheus.yml": "global: {}\n" } });
  const volumes = [{ name: "config-volume", configMap: { name: "shared" } }];
  const template = { ...podTemplate.template, spec: { containers, volumes } };
  await monitoring.create(kinds.Deployment, "shared", { spec: { ...podTemplate, template } });
  async function scrape(namespace: string) {
    const ns = await world.namespace(namespace);
    const workloadRef = refTo(await ns.create(kinds.Deployment, "web", { spec: podTemplate }));
    await ns.create(MetricsTrait, "stats", {
      metadata: { labels: { ...oam, "app.oam.dev/name": "a".repeat(63) } },
      spec: { workloadRef, scraper: "verrazzano-monitoring/shared" },
    });
    return ns;
  }
  await (await scrape("long-a")).untilSynced(MetricsTrait, "stats");
  const second = await scrape("long-b");
  await second.untilFailing(MetricsTrait, "stats", "MetricsTrait long-a/stats already has this scrape job");
  await second.remove(MetricsTrait, "stats");
  await second.untilGone(MetricsTrait, "stats");
  const { scrape_configs } = parse((await monitoring.get(kinds.ConfigMap, "shared")).data["prometheus.yml"]);
  expect(scrape_configs).toMatchObject([{ kubernetes_sd_configs: [{ namespaces: { names: ["long-a"] } }] }]);
});

test("a Namespace's log route is added, repaired and removed, and a failed restart is made up for", async () => {
  const [top, platform] = [world.inside(), world.inside("verrazzano-system")];
  const data = { "fluentd-standalone.conf": "a\n# Start namespace logging configs\nb\n" };
  await platform.create(kinds.ConfigMap, "fluentd-config", { data });
  await platform.create(kinds.DaemonSet, "fluentd", { spec: podTemplate });
  const routed = (id: string) => ({
    data: { "oci-logging-ns-audit.conf": expect.stringContaining(`log_object_id ${id}\n`) },
  });
  let refused = 0;
  world.proxy.intercept = ({ method, url }, response) => {
    if (method !== "PATCH" || !url.includes("/daemonsets/") || refused++ > 0) return false;
    response.writeHead(403).end("{}");
    return true;
  };
  await top.create(kinds.Namespace, "audit", { metadata: { annotations: { "verrazzano.io/oci-log-id": "ocid1.a" } } });
  const { metadata } = await platform.until(kinds.ConfigMap, "fluentd-config", routed("ocid1.a"));
  await platform.until(kinds.DaemonSet, "fluentd", {
    spec: { template: { metadata: { annotations: metadata.annotations } } },
  });
  expect(refused).toBeGreaterThan(1);
  world.proxy.intercept = undefined;

  await top.annotate(kinds.Namespace, "audit", { "verrazzano.io/oci-log-id": "ocid1.b" });
  await platform.until(kinds.ConfigMap, "fluentd-config", routed("ocid1.b"));
  await platform.patch(kinds.ConfigMap, "fluentd-config", { data: { "oci-logging-ns-audit.conf": null } });
  await platform.until(kinds.ConfigMap, "fluentd-config", routed("ocid1.b"));
  await world.expectSecondPassWritesNothing("namespace");

  for (const end of [
    () => top.annotate(kinds.Namespace, "audit", { "verrazzano.io/oci-log-id": null }),
    () => top.remove(kinds.Namespace, "audit"),
  ]) {
    await top.annotate(kinds.Namespace, "audit", { "verrazzano.io/oci-log-id": "ocid1.b" });
    await platform.until(kinds.ConfigMap, "fluentd-config", routed("ocid1.b"));
    await end();
    await eventually(async () => expect((await top.get(kinds.Namespace, "audit")).metadata.finalizers).toBeUndefined());
    expect((await platform.get(kinds.ConfigMap, "fluentd-config")).data).toEqual(data);
  }
});

test("a MetricsBinding keeps one rendered job wherever it points, and a default one becomes a ServiceMonitor", async () => {
  const [ns, monitoring] = [await world.namespace("bound"), world.inside("verrazzano-monitoring")];
  await ns.create(kinds.Deployment, "web", {
    metadata: { labels: { "app.verrazzano.io/workload": "w1" } },
    spec: podTemplate,
  });
  await monitoring.create(kinds.Secret, "additional-scrape-configs", { stringData: { jobs: "- job_name: theirs\n" } });
  const jobs = async () => parse(atob((await monitoring.get(kinds.Secret, "additional-scrape-configs")).data.jobs));
  const prometheusConfig = { scrapeConfigTemplate: "metrics_path: /{{.workload.metadata.name}}", targetConfigMap: {} };
  await ns.create(MetricsTemplate, "custom", { spec: { prometheusConfig } });
  const spec = {
    workload: { name: "web", typeMeta: { apiVersion: "apps/v1", kind: "Deployment" } },
    metricsTemplate: { namespace: "bound", name: "custom" },
    prometheusConfigMap: { namespace: "verrazzano-system", name: "vmi-system-prometheus-config" },
  };
  const untilJob = (metrics_path: string) =>
    eventually(async () =>
      expect(await jobs()).toEqual([
        { job_name: "theirs" },
        { job_name: "bound_web_apps_v1_Deployment", metrics_path },
      ]),
    );
  await ns.create(MetricsBinding, "web", { spec });
  await untilJob("/web");
  await ns.until(MetricsBinding, "web", { metadata: { ownerReferences: [{ name: "web", controller: true }] } });
  const setTemplate = (scrapeConfigTemplate: string) =>
    ns.patch(MetricsTemplate, "custom", { spec: { prometheusConfig: { scrapeConfigTemplate } } });
  await setTemplate("metrics_path: /{{.namespace.metadata.name}}");
  await untilJob("/bound");
  await monitoring.patch(kinds.Secret, "additional-scrape-configs", { stringData: { jobs: "- job_name: theirs\n" } });
  await untilJob("/bound");
  await world.expectSecondPassWritesNothing("metricsbinding");

  await ns.create(kinds.ConfigMap, "config", { data: { "prometheus.yml": "global: {}\n" } });
  await ns.patch(MetricsBinding, "web", { spec: { prometheusConfigMap: { namespace: "bound", name: "config" } } });
  await ns.until(kinds.ConfigMap, "config", {
    data: { "prometheus.yml": expect.stringContaining("job_name: bound_web") },
  });
  expect(jobNames(await jobs())).toEqual(["theirs"]);

  await setTemplate('a: b\npassword: {{ secret "kube-system" "x" "y" }}');
  await world.untilWarning("bound", "template line 2, column 14");
  await ns.patch(MetricsBinding, "web", { spec: { prometheusConfigMap: { namespace: "default" } } });
  await world.untilWarning("bound", "cannot be written to the namespace default");
  await ns.create(kinds.Secret, "web");
  await ns.patch(MetricsBinding, "web", { spec: { workload: { typeMeta: { apiVersion: "v1", kind: "Secret" } } } });
  await world.untilWarning("bound", "a Secret cannot be a workload");
  await monitoring.remove(kinds.Secret, "additional-scrape-configs");
  await ns.remove(MetricsBinding, "web");
  await ns.untilGone(MetricsBinding, "web");
  expect(parse((await ns.get(kinds.ConfigMap, "config")).data["prometheus.yml"]).scrape_configs).toEqual([]);

  const metricsTemplate = { namespace: "verrazzano-system", name: "standard-k8s-metrics-template" };
  await ns.create(MetricsBinding, "standard", { spec: { ...spec, metricsTemplate } });
  await ns.untilGone(MetricsBinding, "standard");
  expect((await ns.get(ServiceMonitor, "standard")).spec.endpoints[0].relabelings[1].regex).toBe("true;w1");
});

test("setChildren refuses a child given twice, and gives a parent that is being deleted none", async () => {
  const ns = await world.namespace("parents");
  await ns.create(kinds.ServiceAccount, "twice");
  await ns.create(kinds.ServiceAccount, "living");
  await ns.create(kinds.ServiceAccount, "leaving", { metadata: { finalizers: ["example.test/held"] } });
  await ns.remove(kinds.ServiceAccount, "leaving");
  const outcomes = {};
  const controller = defineController(kinds.ServiceAccount, {
    name: "parent",
    scope: { namespace: "parents" },
    owns: [kinds.ConfigMap],
    async reconcile({ metadata: { name } }, { setChildren }) {
      const child = { apiVersion: "v1", kind: "ConfigMap", metadata: { name } };
      outcomes[name] = await setChildren(name === "twice" ? [child, child] : [child]).then(
        () => "done",
        (error) => error.message,
      );
    },
  });
  const options = { ...(await world.plane.startOptions()), log: recordedLog().log };
  const running = await start({ name: "parents", controllers: [controller] }, options);
  onTestFinished(() => running.stop());
  await eventually(() =>
    expect(outcomes).toEqual({
      living: "done",
      leaving: "done",
      twice: "ConfigMap parents/twice is among the children twice",
    }),
  );
  expect(await ns.names(kinds.ConfigMap)).toEqual(["living"]);
});

test("the ingress namespace is ingress-nginx once the platform has labelled it", async () => {
  await world.namespace("ingress-nginx", { "verrazzano.io/namespace": "ingress-nginx" });
  await world.expectSecondPassWritesNothing();
  expect(world.logs.findLast((entry) => entry["ingressNamespace"])).toMatchObject({
    ingressNamespace: "ingress-nginx",
  });
});
