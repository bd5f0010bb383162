import { afterAll, beforeAll, expect, test } from "vitest";
import { kinds } from "kube-gatehouse";
import { AppConfig, ContainerizedWorkload } from "../../../examples/app-operator/kinds/oam.ts";
import {
  Coherence,
  DestinationRule,
  Domain,
  DomainV9,
  ServiceMonitor,
  WebLogicCluster,
} from "../../../examples/app-operator/kinds/third-party.ts";
import {
  CoherenceWorkload,
  HelidonWorkload,
  LoggingTrait,
  MetricsTrait,
  WebLogicWorkload,
} from "../../../examples/app-operator/kinds/verrazzano.ts";
import { eventually } from "../../support/eventually.ts";
import { metricValue } from "../../support/service-process.ts";
import { containers, oam, podTemplate, refTo, startWorld, type World } from "./world.ts";

let world: World;
beforeAll(async () => void (world = await startWorld()));
afterAll(() => world.stop());

const restart = (version: string) => ({ "verrazzano.io/restart-version": version });
const restarted = (version: string) => ({ spec: { template: { metadata: { annotations: restart(version) } } } });
// Deletions wait until the end, so that one second pass covers every workload.
const deletions: (() => Promise<unknown>)[] = [];

test("a Helidon workload follows its template and its trait, and repairs its children", async () => {
  const ns = await world.namespace("helidon");
  const metadata = await ns.application("MetricsTrait");
  const deploymentTemplate = { metadata: { name: "web" }, podSpec: { containers } };
  const workload = await ns.create(HelidonWorkload, "web", { metadata, spec: { deploymentTemplate } });
  await ns.create(MetricsTrait, "stats", { metadata, spec: { workloadRef: refTo(workload) } });
  await ns.until(HelidonWorkload, "web", { status: { resources: [{ role: "Deployment" }, { role: "Service" }] } });
  await ns.expectComesBack(kinds.Deployment, "web");
  await ns.expectComesBack(kinds.Service, "web");
  await ns.patch(kinds.Service, "web", { spec: { type: "NodePort" } });
  await ns.until(kinds.Service, "web", { spec: { type: "ClusterIP" } });

  await ns.patch(MetricsTrait, "stats", { spec: { port: 9000 } });
  await ns.until(kinds.Deployment, "web", {
    spec: { template: { metadata: { annotations: { "verrazzano.io/metricsPort": "9000" } } } },
  });
  await ns.patch(HelidonWorkload, "web", { spec: { deploymentTemplate: { metadata: { name: "site" } } } });
  await ns.untilGone(kinds.Deployment, "web");
  await ns.untilGone(kinds.Service, "web");
  await ns.annotate(HelidonWorkload, "web", restart("1"));
  await ns.until(kinds.Deployment, "site", restarted("1"));
  deletions.push(async () => {
    await ns.remove(HelidonWorkload, "web");
    await ns.untilGone(kinds.Deployment, "site");
    await ns.untilGone(kinds.Service, "site");
  });
});

test("a child that the API server rewrites, or that has another's sidecar, is not applied on every pass", async () => {
  const ns = await world.namespace("rewritten");
  const metadata = await ns.application();
  const podSpec = { hostNetwork: false, containers: [{ ...containers[0], resources: { limits: { cpu: "0.5" } } }] };
  const workload = await ns.create(HelidonWorkload, "web", {
    metadata,
    spec: { deploymentTemplate: { metadata: { name: "web" }, podSpec } },
  });
  await ns.create(LoggingTrait, "logs", { metadata, spec: { workloadRef: refTo(workload) } });
  const both = [{ resources: { limits: { cpu: "500m" } } }, { name: "logging-stdout" }];
  await ns.until(kinds.Deployment, "web", { spec: { template: { spec: { containers: both } } } });
  await ns.untilSynced(LoggingTrait, "logs");
  const passes = async () =>
    metricValue(await world.metrics(), "vz_application_operator_helidonworkload_successful_reconcile_total");
  async function passAgain(note: string) {
    const before = await passes();
    await ns.annotate(AppConfig, "shop", { note });
    await eventually(async () => expect(await passes()).toBeGreaterThan(before));
    await world.untilIdle();
  }
  await passAgain("settle");
  world.proxy.requests.length = 0;
  await passAgain("count");
  expect(world.proxy.writes().filter(({ url }) => url.includes("/rewritten/deployments"))).toEqual([]);

  const tampered = { spec: { template: { spec: { hostNetwork: true } } } };
  await ns.patch(kinds.Deployment, "web", tampered);
  await eventually(async () => expect(await ns.get(kinds.Deployment, "web")).not.toMatchObject(tampered));
  await ns.remove(LoggingTrait, "logs");
  await ns.untilGone(LoggingTrait, "logs");
  await ns.remove(HelidonWorkload, "web");
});

test("a Coherence workload follows its traits, its restarts and the mesh", async () => {
  const ns = await world.namespace("coherence", { "istio-injection": "enabled" });
  const metadata = await ns.application("LoggingTrait");
  const template = { metadata: { name: "cache" }, spec: { replicas: 1 } };
  const workload = await ns.create(CoherenceWorkload, "grid", { metadata, spec: { template } });
  await ns.untilFailing(CoherenceWorkload, "grid", "declares a LoggingTrait");
  await ns.create(LoggingTrait, "logs", { metadata, spec: { workloadRef: refTo(workload), loggingConfig: "one" } });
  await ns.until(Coherence, "cache", { spec: { sideCars: [{ image: "fluentd:1" }, { name: "logging-stdout" }] } });
  await ns.expectComesBack(Coherence, "cache");
  await ns.expectComesBack(kinds.ConfigMap, "fluentd-config-coherence");
  await ns.expectComesBack(DestinationRule, "shop");

  await ns.patch(LoggingTrait, "logs", { spec: { loggingConfig: "two" } });
  await ns.until(kinds.ConfigMap, "logging-stdout-cache-coherence", { data: { "custom.conf": "two" } });
  await ns.patch(CoherenceWorkload, "grid", {
    metadata: { annotations: restart("1") },
    spec: { template: { spec: { replicas: 3 } } },
  });
  await ns.until(Coherence, "cache", { spec: { replicas: 3, annotations: restart("1") } });
  await ns.until(CoherenceWorkload, "grid", { status: { lastGeneration: "2", lastRestartVersion: "1" } });
  await ns.untilSynced(LoggingTrait, "logs");

  const served = await world.plane.kubectl(["get", "--raw", "/apis/coherence.oracle.com/v1/coherence"]);
  expect(JSON.parse(served.stdout).items).toMatchObject([{ metadata: { name: "cache" } }]);
  await ns.create(MetricsTrait, "stats", { metadata, spec: { workloadRef: refTo(workload) } });
  await ns.until(ServiceMonitor, "shop-coherence-web", { spec: { endpoints: [{ scheme: "http" }] } });
  deletions.push(async () => {
    await world.inside().patch(kinds.Namespace, "coherence", { metadata: { labels: { "istio-injection": null } } });
    await ns.untilGone(DestinationRule, "shop");
    await ns.remove(CoherenceWorkload, "grid");
    await ns.untilGone(Coherence, "cache");
    await ns.untilGone(kinds.ConfigMap, "logging-stdout-cache-coherence");
  });
});

test("a WebLogic workload stays stopped through edits, and drops the clusters that it no longer lists", async () => {
  const ns = await world.namespace("weblogic");
  const spec = { domainUID: "sales", configuration: { model: { runtimeEncryptionSecret: "key" } } };
  await ns.create(WebLogicWorkload, "wl", {
    metadata: await ns.application(),
    spec: { template: { metadata: { name: "sales" }, spec }, clusters: [{ metadata: { name: "one" }, spec: {} }] },
  });
  await ns.untilSynced(WebLogicWorkload, "wl");
  const { data: secret } = await ns.until(kinds.Secret, "key", { metadata: { ownerReferences: [{ name: "shop" }] } });
  expect(atob(secret.password)).toMatch(/^[A-Za-z0-9]{128}$/);
  await ns.expectComesBack(kinds.ConfigMap, "sales-wdt-config-map");
  await ns.expectComesBack(WebLogicCluster, "one");

  await ns.annotate(WebLogicWorkload, "wl", { "verrazzano.io/lifecycle-action": "Stop" });
  await ns.until(WebLogicWorkload, "wl", { status: { lastLifecycleAction: "Stop" } });
  await ns.create(kinds.ConfigMap, "model", { data: { mine: "kept" } });
  await ns.patch(WebLogicWorkload, "wl", {
    spec: { clusters: [], template: { spec: { image: "wl:2", configuration: { model: { configMap: "model" } } } } },
  });
  await ns.until(Domain, "sales", { spec: { image: "wl:2", serverStartPolicy: "NEVER" } });
  await ns.until(kinds.ConfigMap, "model", {
    data: { mine: "kept", "WebLogicPlugin.yaml": expect.stringContaining("true") },
  });
  await ns.untilGone(WebLogicCluster, "one");
  const { before, after } = await ns.expectComesBack(Domain, "sales");
  expect(after).toEqual(before);

  await ns.annotate(WebLogicWorkload, "wl", { "verrazzano.io/lifecycle-action": "start" });
  await ns.until(WebLogicWorkload, "wl", { status: { lastLifecycleAction: "start" } });
  await ns.annotate(WebLogicWorkload, "wl", restart("7"));
  const { metadata } = await ns.until(Domain, "sales", {
    spec: { serverStartPolicy: "IF_NEEDED", restartVersion: "7" },
  });
  await ns.patch(WebLogicWorkload, "wl", { spec: { template: { apiVersion: DomainV9.apiVersion } } });
  await ns.until(WebLogicWorkload, "wl", { status: { lastGeneration: "3" } });
  await ns.until(DomainV9, "sales", {
    metadata: { uid: metadata.uid },
    spec: { logHomeLayout: "Flat", serverStartPolicy: "IfNeeded" },
  });
  expect((await ns.get(kinds.Secret, "key")).data).toEqual(secret);
  deletions.push(async () => {
    await ns.remove(WebLogicWorkload, "wl");
    await ns.untilGone(Domain, "sales");
  });
});

test("an application's restart reaches every workload, past a missing one, and a ContainerizedWorkload passes it on", async () => {
  const ns = await world.namespace("restarts");
  const workload = await ns.create(ContainerizedWorkload, "web", { metadata: await ns.application(), spec: {} });
  await ns.create(kinds.Deployment, "web", { metadata: { labels: oam }, spec: podTemplate });
  const service = await ns.create(kinds.Service, "web", { spec: { ports: [{ port: 80 }] } });
  await ns.patch(ContainerizedWorkload, "web", { status: { resources: [refTo(service)] } });
  await ns.until(kinds.Service, "web", { metadata: { labels: oam } });
  await ns.patch(kinds.Service, "web", { metadata: { labels: null } });
  await ns.until(kinds.Service, "web", { metadata: { labels: oam } });

  const late = { apiVersion: "apps/v1", kind: "DaemonSet", name: "late" };
  await ns.patch(AppConfig, "shop", {
    status: { workloads: [{ workloadRef: late }, { workloadRef: refTo(workload) }] },
  });
  await ns.patch(AppConfig, "shop", {
    metadata: { annotations: restart("1"), finalizers: ["appconfig.finalizers.verrazzano.io"] },
  });
  await ns.until(kinds.Deployment, "web", restarted("1"));
  await ns.create(kinds.DaemonSet, "late", { spec: podTemplate });
  await ns.annotate(AppConfig, "shop", restart("2"));
  await ns.until(kinds.DaemonSet, "late", restarted("2"));
  await ns.until(kinds.Deployment, "web", restarted("2"));
  deletions.push(async () => {
    await ns.remove(AppConfig, "shop");
    await ns.untilGone(AppConfig, "shop");
    await ns.untilGone(ContainerizedWorkload, "web");
  });
});

test("a second pass writes nothing", () =>
  world.expectSecondPassWritesNothing(
    "helidonworkload",
    "coherenceworkload",
    "weblogicworkload",
    "containerizedworkload",
    "appconfig",
  ));

test("deleting each of them takes its children along", async ({ skip }) => {
  world.collectGarbage(skip);
  expect(deletions).toHaveLength(4);
  await Promise.all(deletions.map((check) => check()));
});
