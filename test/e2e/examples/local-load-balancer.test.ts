import { afterAll, beforeAll, expect, test } from "vitest";
import { kinds } from "kube-gatehouse";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { reservedPorts } from "../../../examples/local-load-balancer/gateways.ts";
import { eventually } from "../../support/eventually.ts";
import { runExample, serveExample } from "../../support/example-process.ts";

let plane: ControlPlane;
beforeAll(async () => void (plane = await startControlPlane()));
afterAll(() => plane.stop());

const name = "istio-ingressgateway";
const flags = ["--service-host-ip=127.0.0.1", "--service-zone-0-ip=127.0.0.10", "--leader-elect=false"];
let nextPort = 30001;

// Every node port is chosen here: one that the API server picked could be a reserved one.
async function addService(namespace: string, istio: string, { type = "LoadBalancer", nodePort = nextPort++ } = {}) {
  await plane.cluster.apply(kinds.Namespace, { metadata: { name: namespace } });
  const metadata = { namespace, name, labels: { app: name, istio } };
  return plane.cluster.create(kinds.Service, {
    metadata,
    spec: { type, ports: [{ name: "tcp", port: 443, nodePort }] },
  });
}

function addNode(name: string, address: string, zone: string) {
  const metadata = { name, labels: { "topology.kubernetes.io/zone": zone } };
  return plane.cluster.create(kinds.Node, { metadata, status: { addresses: [{ type: "InternalIP", address }] } });
}

async function stateOf(namespace: string) {
  const { spec, status } = (await plane.cluster.get(kinds.Service, { namespace, name }))!;
  const ips = status?.loadBalancer?.ingress?.map(({ ip }) => ip) ?? [];
  return [spec?.ports?.[0]?.nodePort, spec?.externalTrafficPolicy, ...ips].join(" ");
}

const until = (states: Record<string, string>) =>
  eventually(async () => {
    for (const [namespace, state] of Object.entries(states)) expect(await stateOf(namespace), namespace).toBe(state);
  });

test("gateways get their ports and addresses, and the zones are looked at only on starting", async () => {
  await addNode("b", "127.0.1.2", "one");
  await addService("unselected", "other", { nodePort: 30080 });
  await addService("istio-ingress--2", "ingressgateway--zone--2", { type: "NodePort", nodePort: 30081 });
  await addService("squatter", "other", { type: "NodePort", nodePort: 30443 });
  await addService("bystander", "other", { type: "NodePort", nodePort: 30446 });
  await addService("istio-ingress--0", "ingressgateway--zone--0");
  const singleZone = await serveExample(plane, "local-load-balancer", flags);
  await addService("istio-ingress--1", "ingressgateway--zone--1");
  await addService("virtual-garden-istio-ingress", "ingressgateway");
  await addService("unmapped", "ingressgateway--zone--2", { nodePort: 30082 });
  await addService("istio-ingress", "ingressgateway");
  const untouched = { unselected: "30080 Cluster", "istio-ingress--2": "30081 Cluster", bystander: "30446 Cluster" };
  const gateways = (nodes: string, policy: string) => ({
    "istio-ingress": `30443 ${policy} ${nodes} 127.0.0.1`,
    "virtual-garden-istio-ingress": `31443 ${policy} ${nodes} 127.0.0.1`,
    "istio-ingress--0": `30444 Cluster ${nodes} 127.0.0.10`,
    "istio-ingress--1": `30445 Cluster ${nodes}`,
    unmapped: `30082 Cluster ${nodes}`,
    ...untouched,
  });
  await until(gateways("127.0.1.2", "Cluster"));
  expect(reservedPorts).not.toContain(parseInt(await stateOf("squatter")));
  expect(singleZone.logged({ nodePort: 30443 })).toMatchObject([{ holder: `squatter/${name}` }]);

  await addNode("a", "127.0.1.1", "two");
  await until(gateways("127.0.1.1 127.0.1.2", "Cluster"));
  expect(singleZone.logged({ level: "error" })).toEqual([]);
  expect(await singleZone.stop()).toBe(0);

  const statusWrites = async () => {
    const { stdout } = await plane.kubectl(["get", "--raw", "/metrics"]);
    return stdout.match(/^apiserver_request_total\{code="200".*resource="services".*subresource="status".*/gm);
  };
  const before = await statusWrites();
  const multiZone = await serveExample(plane, "local-load-balancer", flags);
  await until(gateways("127.0.1.1 127.0.1.2", "Local"));
  expect(await multiZone.stop()).toBe(0);
  expect(before).toHaveLength(1);
  expect(await statusWrites()).toEqual(before);
});

test.each([
  ["--service-zone-1-ip=nearby", '--service-zone-1-ip must be an IP address, not "nearby"'],
  ["--service-max-concurrent-reconciles=0", "must be at least 1"],
])("%s is refused", async (flag, message) => {
  await expect(runExample(["local-load-balancer", "serve", flag])).rejects.toThrow(message);
});
