import { describe, expect, test } from "vitest";
import { kinds } from "kube-gatehouse";
import { restartTargets } from "../../../examples/app-operator/controllers/app-config.ts";
import { coherenceObjects, meshRule } from "../../../examples/app-operator/controllers/coherence.ts";
import { serviceNameOf } from "../../../examples/app-operator/controllers/containerized.ts";
import { helidonObjects } from "../../../examples/app-operator/controllers/helidon.ts";
import { webLogicObjects } from "../../../examples/app-operator/controllers/weblogic/desired.ts";
import { nextOverrides } from "../../../examples/app-operator/controllers/weblogic/lifecycle.ts";
import { AppConfig, ContainerizedWorkload } from "../../../examples/app-operator/kinds/oam.ts";
import {
  CoherenceWorkload,
  HelidonWorkload,
  LoggingTrait,
  MetricsTrait,
  WebLogicWorkload,
} from "../../../examples/app-operator/kinds/verrazzano.ts";
import { restartPatch } from "../../../examples/app-operator/oam/restart.ts";
import { names, oam, object } from "./objects.ts";

const restart = "verrazzano.io/restart-version";
const logging = object(LoggingTrait, { loggingConfig: "mine" });

describe("Helidon", () => {
  const own = { "verrazzanohelidonworkloads.oam.verrazzano.io": "u1" };
  const podSpec = {
    containers: [{ name: "Web", ports: [{ containerPort: 80 }, { containerPort: 53, protocol: "UDP" }] }],
  };
  const made = (template?: object, serviceTemplate?: object, metrics?: any): any[] =>
    helidonObjects(
      object(
        HelidonWorkload,
        { deploymentTemplate: { metadata: { name: "web" }, podSpec, ...template }, serviceTemplate },
        { annotations: { a: "1", b: "1" } },
      ),
      metrics,
    );

  test("the template overrides the workload, and replicas are left alone", () => {
    const metadata = { name: "web", labels: { l: "2" }, annotations: { b: "2" } };
    const [deployment] = made({ metadata, selector: { matchLabels: { s: "1" } }, strategy: { type: "Recreate" } });
    expect(deployment.metadata).toEqual({
      namespace: "ns",
      name: "web",
      labels: { ...oam, l: "2" },
      annotations: { a: "1", b: "2" },
    });
    expect(deployment.spec).toEqual({
      selector: { matchLabels: { s: "1", ...own } },
      strategy: { type: "Recreate" },
      template: { metadata: { labels: { ...oam, s: "1", ...own } }, spec: podSpec },
    });
  });

  test.each([
    {
      template: undefined,
      name: "web",
      spec: {
        type: "ClusterIP",
        selector: own,
        ports: [
          { name: "web-80", port: 80, targetPort: 80, protocol: "TCP" },
          { name: "web-53", port: 53, targetPort: 53, protocol: "UDP" },
        ],
      },
    },
    {
      template: {
        metadata: { name: "own" },
        serviceSpec: { type: "NodePort", selector: { a: "b" }, ports: [{ port: 1 }] },
      },
      name: "own",
      spec: { type: "NodePort", selector: { a: "b" }, ports: [{ port: 1 }] },
    },
  ])("the Service $name", ({ template, name, spec }) => {
    expect(made({}, template)[1]).toEqual({
      apiVersion: "v1",
      kind: "Service",
      metadata: { namespace: "ns", name, labels: { ...oam, ...own } },
      spec,
    });
  });

  test.each([
    [{}, 1],
    [{ clusterIP: "None" }, 2],
  ])("without ports, %j gives %i objects", (serviceSpec, count) => {
    expect(made({ podSpec: { containers: [] } }, { serviceSpec })).toHaveLength(count);
  });

  test.each([
    [{}, "8080"],
    [{ enabled: false }, undefined],
  ])("the MetricsTrait %j sets the port %s", (spec, port) => {
    const { annotations } = made({}, {}, object(MetricsTrait, spec))[0].spec.template.metadata;
    expect(annotations?.["verrazzano.io/metricsPort"]).toBe(port);
  });

  test.each([
    [{ metadata: {} }, {}, "metadata.name is required"],
    [{}, { metadata: { namespace: "other" } }, "must be the workload's own"],
  ])("refuses %j %j", (template, service, error) => expect(() => made(template, service)).toThrow(error));
});

describe("Coherence", () => {
  const made = (spec: object | undefined, around?: object): any[] =>
    coherenceObjects(
      object(
        CoherenceWorkload,
        { template: { metadata: { name: "grid" }, spec } },
        { annotations: { [restart]: "3" } },
      ),
      { image: "fluentd", ...around },
    );
  const mine = { name: "mine", volumeMounts: [{ name: "v", mountPath: "/v" }] };

  test.each([
    [
      "labels and annotations",
      { labels: { a: "b" }, ports: [{ name: "p" }] },
      {},
      {
        labels: { a: "b", ...oam },
        ports: [{ name: "p", service: { labels: oam } }],
        annotations: { "sidecar.istio.io/inject": "false", [restart]: "3" },
      },
    ],
    [
      "JVM arguments",
      { jvm: { args: ["-X"] } },
      {},
      { jvm: { args: ["-X", "-Dcoherence.log=jdk", expect.any(String), expect.any(String)] } },
    ],
    [
      "the log volume",
      {},
      {},
      {
        volumes: [{ name: "logs", emptyDir: {} }],
        volumeMounts: [{ name: "logs", mountPath: "/logs" }],
        configMapVolumes: [{ name: "fluentd-config-coherence" }],
      },
    ],
    [
      "no second log volume",
      { volumes: [{ name: "logs", nfs: {} }], volumeMounts: [{ name: "x", mountPath: "/logs" }] },
      {},
      { volumes: [{ nfs: {} }], volumeMounts: [{ name: "x" }] },
    ],
    [
      "its sidecar, leaving the user's whole",
      { sideCars: [mine, { name: "fluentd-stdout-sidecar" }] },
      {},
      { sideCars: [mine, { image: "fluentd" }] },
    ],
    [
      "metrics",
      { coherence: { metrics: { port: 1 } } },
      { metrics: object(MetricsTrait) },
      { annotations: { "verrazzano.io/metricsPort": "1" } },
    ],
    [
      "a LoggingTrait",
      {},
      { logging },
      { sideCars: [{}, { name: "logging-stdout" }], configMapVolumes: [{}, { name: "logging-stdout-grid-coherence" }] },
    ],
  ])("adds %s", (_name, spec, around, expected) => expect(made(spec, around).at(-1).spec).toMatchObject(expected));

  test.each([
    [undefined, {}, "needs metadata.name and spec"],
    [{}, { image: "" }, "DEFAULT_FLUENTD_IMAGE"],
  ])("refuses %j %j", (spec, around, error) => expect(() => made(spec, around)).toThrow(error));

  test("the mesh rule is the application's", () => {
    expect(meshRule(object(AppConfig))).toMatchObject({
      metadata: { name: "it", ownerReferences: [{ uid: "u1" }] },
      spec: { host: "*.ns.svc.cluster.local", trafficPolicy: { portLevelSettings: [{ port: { number: 9000 } }] } },
    });
  });
});

describe("WebLogic", () => {
  const v9 = "weblogic.oracle/v9";
  const workload = (spec: object, apiVersion?: string, annotations?: object) =>
    object(
      WebLogicWorkload,
      {
        template: { apiVersion, metadata: { name: "sales" }, spec: { domainUID: "uid", ...spec } },
        clusters: [{ metadata: { name: "one" }, spec: {} }],
      },
      { annotations },
    );
  const made = (given: any, around?: object): any[] =>
    webLogicObjects(given, { images: { fluentd: "fluentd", exporter: "" }, istio: true, overrides: {}, ...around });
  const labels = { ...oam, "verrazzano.io/workload-type": "weblogic" };
  const mounted = (mountPath: string) => ({
    logHome: "/data/logs",
    serverPod: { volumeMounts: [{ name: "data", mountPath }] },
  });
  const sidecarOn = (name: string) => ({
    serverPod: { containers: [{ volumeMounts: [{ name, readOnly: true }, { name: "fluentd-config-volume" }] }] },
  });

  test("Clusters come before the Domain", () => {
    const all = made(workload({}), { logging });
    expect(names(all)).toEqual(["logging-stdout-sales-domain", "one", "sales"]);
    expect(all[1]).toMatchObject({
      apiVersion: "weblogic.oracle/v1",
      spec: { serverPod: { labels }, serverService: { labels } },
    });
    expect(names(all[2].spec.serverPod.containers[1].volumeMounts)).toEqual([
      "weblogic-domain-storage-volume",
      "logging-stdout-sales-domain",
    ]);
  });

  test.each([
    [
      "defaults",
      {},
      undefined,
      {
        logHome: "/scratch/logs/sales",
        logHomeEnabled: true,
        configuration: { istio: { enabled: true }, model: { configMap: "uid-wdt-config-map" } },
      },
    ],
    ["v9's layout", { logHomeEnabled: false }, v9, { logHomeLayout: "Flat", logHomeEnabled: false }],
    [
      "the user's Service labels",
      { serverService: { labels: { a: "b" } } },
      v9,
      { serverService: { labels: { a: "b", ...labels } } },
    ],
    ["the user's log volume", mounted("/data/"), v9, sidecarOn("data")],
    ["a volume of its own beside /dat", mounted("/dat"), v9, sidecarOn("weblogic-domain-storage-volume")],
    [
      "a model on a volume",
      { domainHomeSourceType: "PersistentVolume", configuration: { initializeDomainOnPV: {} } },
      v9,
      { configuration: { initializeDomainOnPV: { domain: { domainCreationConfigMap: "uid-wdt-config-map" } } } },
    ],
    [
      "nine queries",
      {},
      v9,
      { monitoringExporter: { configuration: { queries: Array.from({ length: 9 }, () => ({})) } } },
    ],
  ])("the Domain has %s", (_name, spec, apiVersion, expected) =>
    expect(made(workload(spec, apiVersion)).at(-1).spec).toMatchObject(expected),
  );

  test("the user's exporter is kept, and variables precede their use", () => {
    const { spec } = made(workload({ monitoringExporter: { image: "mine" } })).at(-1);
    expect(spec.monitoringExporter).toEqual({ image: "mine" });
    const { env } = spec.serverPod.containers[0];
    expect(names(env).slice(0, 3)).toEqual(["DOMAIN_UID", "SERVER_NAME", "SERVER_LOG_PATH"]);
    expect(env[6]).toEqual({
      name: "LOG_PATH",
      value: env
        .slice(2, 6)
        .map(({ value }) => value)
        .join(),
    });
  });

  test.each([
    [{ domainUID: undefined }, v9, "domainUID is required"],
    [{}, "v1", "must be weblogic.oracle/v8 or"],
  ])("refuses %j %s", (spec, apiVersion, error) => expect(() => made(workload(spec, apiVersion))).toThrow(error));

  // The first step creates the Domain. Each later one changes the annotations or the template.
  test.each<[string, Record<string, string>[], object]>([
    ["nothing acts on a new Domain", [{ action: "stop", version: "1" }, {}], {}],
    [
      "a stop outlasts edits",
      [{}, { action: "STOP" }, { policy: "AdminOnly" }],
      { policy: "Never", saved: "IfNeeded" },
    ],
    [
      "a start brings the policy back",
      [{ policy: "AdminOnly" }, { action: "stop" }, { action: "start" }, {}],
      { policy: "AdminOnly" },
    ],
    ["what never ran is not stopped", [{ policy: "Never" }, { action: "stop" }], { policy: "Never" }],
    ["but can be started", [{ policy: "Never" }, { action: "start" }, {}], { policy: "IfNeeded" }],
    [
      "editing the policy overrules a start",
      [{}, { action: "start" }, { policy: "AdminOnly" }],
      { policy: "AdminOnly" },
    ],
    [
      "a restart outlasts edits",
      [{}, { version: "2" }, { policy: "AdminOnly" }],
      { policy: "AdminOnly", version: "2" },
    ],
    [
      "an action comes before a restart",
      [{}, { action: "stop", version: "2" }, {}],
      { policy: "Never", saved: "IfNeeded" },
    ],
  ])("%s", (_name, steps, expected) => {
    let [status, given, domain]: any[] = [{}, {}];
    for (const step of steps) {
      given = { ...given, ...step };
      const annotations = { "verrazzano.io/lifecycle-action": given.action, [restart]: given.version };
      const current = { ...workload({ serverStartPolicy: given.policy }, v9, annotations), status };
      const overrides = nextOverrides(current, domain !== undefined);
      domain = made(current, { overrides }).at(-1);
      status = { overrides, lastLifecycleAction: given.action, lastRestartVersion: given.version };
    }
    const saved = domain.metadata.annotations["verrazzano-io/last-server-start-policy"];
    expect({ policy: domain.spec.serverStartPolicy, version: domain.spec.restartVersion, saved }).toEqual(expected);
  });
});

describe("restarts", () => {
  const onMetadata = { metadata: { annotations: { [restart]: "1" } } };
  test.each([
    [HelidonWorkload, onMetadata],
    [ContainerizedWorkload, onMetadata],
    [kinds.Deployment, { spec: { template: onMetadata } }],
    [kinds.DaemonSet, { spec: { template: onMetadata } }],
  ])("the patch for $kind", (kind, patch) => expect(restartPatch(object(kind), "1")).toEqual(patch));

  test("a paused Deployment is an error", () => {
    expect(() => restartPatch(object(kinds.Deployment, { paused: true }), "1")).toThrow("is paused");
  });

  test.each([
    [{ apiVersion: "apps/v1", kind: "StatefulSet", name: "a" }, ["a"]],
    [{ apiVersion: WebLogicWorkload.apiVersion, kind: WebLogicWorkload.kind, name: "a" }, ["a"]],
    [{ apiVersion: "other.test/v1", kind: "Deployment", name: "a" }, []],
    [{ apiVersion: "v1", kind: "ConfigMap", name: "a" }, []],
    [undefined, []],
  ])("an application with %j restarts %j", (workloadRef, expected) => {
    expect(names(restartTargets({ ...object(AppConfig), status: { workloads: [{ workloadRef }] } }))).toEqual(expected);
  });
});

test.each([
  [[], undefined],
  [["v1 Service a", "v1 Service b", "other.test/v1 Service c", "apps/v1 Deployment d"], "b"],
])("a ContainerizedWorkload with %j labels the Service %s", (listed, name) => {
  const resources = listed
    .map((text) => text.split(" "))
    .map(([apiVersion, kind, name]) => ({ apiVersion, kind, name }));
  expect(serviceNameOf({ ...object(ContainerizedWorkload), status: { resources } })).toBe(name);
});
