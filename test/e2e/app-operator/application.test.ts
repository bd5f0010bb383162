import { afterAll, beforeAll, expect, test } from "vitest";
import { kinds } from "kube-gatehouse";
import { AppConfig } from "../../../examples/app-operator/kinds/oam.ts";
import {
  Certificate,
  Coherence,
  Gateway,
  ServiceMonitor,
  VirtualService,
} from "../../../examples/app-operator/kinds/third-party.ts";
import {
  CoherenceWorkload,
  HelidonWorkload,
  IngressTrait,
  MetricsTrait,
} from "../../../examples/app-operator/kinds/verrazzano.ts";
import { metricValue } from "../../support/service-process.ts";
import { containers, refTo, startWorld, type World } from "./world.ts";

let world: World;
beforeAll(async () => void (world = await startWorld({ thirdPartyKinds: false })));
afterAll(() => world.stop());

test("an application waits for missing kinds, gets all its objects, and takes them along when deleted", async ({
  skip,
}) => {
  expect(world.logs).toContainEqual(expect.objectContaining({ ingressNamespace: "verrazzano-ingress-nginx" }));
  await world.inside("verrazzano-system").create(kinds.Ingress, "verrazzano-ingress", {
    metadata: { annotations: { "external-dns.alpha.kubernetes.io/target": "verrazzano-ingress.example.test" } },
    spec: { defaultBackend: { service: { name: "none", port: { number: 80 } } } },
  });
  const [ns, grid, istio] = [
    await world.namespace("store"),
    await world.namespace("grid"),
    world.inside("istio-system"),
  ];
  const metadata = await ns.application("IngressTrait", "MetricsTrait");
  const deploymentTemplate = { metadata: { name: "web" }, podSpec: { containers } };
  const workloadRef = refTo(await ns.create(HelidonWorkload, "web", { metadata, spec: { deploymentTemplate } }));
  await ns.create(IngressTrait, "front", { metadata, spec: { workloadRef } });
  await ns.create(MetricsTrait, "stats", { metadata, spec: { workloadRef } });
  const template = { metadata: { name: "cache" }, spec: {} };
  await grid.create(CoherenceWorkload, "cache", { metadata: await grid.application(), spec: { template } });

  await ns.untilFailing(IngressTrait, "front", "not installed");
  await ns.untilFailing(MetricsTrait, "stats", "not installed");
  await grid.untilFailing(CoherenceWorkload, "cache", "not installed");
  await ns.create(IngressTrait, "brief", { spec: { workloadRef } });
  await ns.untilFailing(IngressTrait, "brief", "needs the label app.oam.dev/name");
  await ns.remove(IngressTrait, "brief");
  await ns.untilGone(IngressTrait, "brief");

  await world.installThirdPartyKinds();
  await ns.untilSynced(IngressTrait, "front");
  await ns.untilSynced(MetricsTrait, "stats");
  await grid.untilSynced(CoherenceWorkload, "cache");
  const hosts = ["shop.store.example.test"];
  await ns.until(kinds.Deployment, "web", {
    spec: { template: { metadata: { annotations: { "verrazzano.io/metricsPort": "8080" } } } },
  });
  await ns.until(kinds.Service, "web", { spec: { ports: [{ name: "web-8080", port: 8080 }] } });
  await ns.until(Gateway, "store-shop-gw", { spec: { servers: [{ name: "front", hosts }] } });
  await ns.until(VirtualService, "front-rule-0-vs", {
    spec: { hosts, http: [{ route: [{ destination: { host: "web", port: { number: 8080 } } }] }] },
  });
  await istio.until(Certificate, "store-front-cert", { spec: { dnsNames: hosts } });
  await ns.until(ServiceMonitor, "shop-store-web", { spec: { endpoints: [{ path: "/metrics" }] } });

  const exported = await world.metrics();
  for (const name of [
    "ingresstrait_error_reconcile_total",
    "ingresstrait_successful_reconcile_total",
    "cohworkload_error_reconcile_total",
    "helidonworkload_successful_reconcile_total",
    "helidon_reconcile_duration_count",
    "appconfig_reconcile_duration_count",
  ]) {
    expect(metricValue(exported, `vz_application_operator_${name}`), name).toBeGreaterThan(0);
  }
  await world.expectSecondPassWritesNothing("helidonworkload", "ingresstrait", "metricstrait");

  world.collectGarbage(skip);
  await istio.create(kinds.Secret, "store-front-cert-secret");
  await ns.remove(AppConfig, "shop");
  // In the foreground, which never ends if a controller keeps bringing its children back.
  await world.plane.kubectl([
    "delete",
    "applicationconfiguration/shop",
    "-n",
    "grid",
    "--cascade=foreground",
    "--wait=false",
  ]);
  await ns.untilGone(HelidonWorkload, "web");
  await ns.untilGone(IngressTrait, "front");
  await ns.untilGone(MetricsTrait, "stats");
  await ns.untilGone(kinds.Deployment, "web");
  await ns.untilGone(kinds.Service, "web");
  await ns.untilGone(Gateway, "store-shop-gw");
  await ns.untilGone(VirtualService, "front-rule-0-vs");
  await ns.untilGone(ServiceMonitor, "shop-store-web");
  await istio.untilGone(Certificate, "store-front-cert");
  await istio.untilGone(kinds.Secret, "store-front-cert-secret");
  await grid.untilGone(AppConfig, "shop");
  await grid.untilGone(Coherence, "cache");
});
