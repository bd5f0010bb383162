import { expect, test } from "vitest";
import { matchesSelector } from "kube-gatehouse";
import { gatewayAt, ingressOf, isMultiZone, selectors } from "../../examples/local-load-balancer/gateways.ts";
import { freePorts, specPatch } from "../../examples/local-load-balancer/node-ports.ts";

test.each([
  ["istio-ingressgateway", "ingressgateway", true],
  ["istio-ingressgateway", "ingressgateway--zone--0", true],
  ["istio-ingressgateway", "ingressgateway--zone--1", true],
  ["istio-ingressgateway", "ingressgateway--zone--2", true],
  ["istio-ingressgateway", "ingressgateway--zone--3", false],
  ["other", "ingressgateway", false],
])("app=%s, istio=%s is selected: %s", (app, istio, expected) => {
  expect(selectors.some((selector) => matchesSelector(selector, { app, istio }))).toBe(expected);
});

test.each([
  [[], false],
  [["a"], false],
  [["a", "a"], false],
  [[undefined, undefined], false],
  [[undefined, ""], false],
  [["a", "b"], true],
  [["a", undefined], true],
])("nodes in the zones %j are multi-zone: %s", (zones, expected) => {
  const nodes = zones.map((zone): any => ({
    metadata: zone === undefined ? {} : { labels: { "topology.kubernetes.io/zone": zone } },
  }));
  expect(isMultiZone(nodes)).toBe(expected);
});

test.each([
  ["istio-ingress", { nodePort: 30443 }],
  ["virtual-garden-istio-ingress", { nodePort: 31443 }],
  ["istio-ingress--0", { nodePort: 30444, zone: 0 }],
  ["istio-ingress--1", { nodePort: 30445, zone: 1 }],
  ["istio-ingress--2", { nodePort: 30446, zone: 2 }],
  ["constructor", undefined],
])("the gateway in %s", (namespace, expected) => {
  expect(gatewayAt({ namespace, name: "istio-ingressgateway" })).toEqual(expected);
  expect(gatewayAt({ namespace, name: "other" })).toBeUndefined();
});

const addresses = ["InternalIP 127.0.1.1", "ExternalIP 127.0.1.2", "InternalIP ::1"].map((text) => text.split(" "));
const node: any = { status: { addresses: addresses.map(([type, address]) => ({ type, address })) } };

test.each([
  [[node, {}], "127.0.0.1", ["127.0.1.1", "::1", "127.0.0.1"]],
  [[node], "", ["127.0.1.1", "::1"]],
  [[], "127.0.0.1", ["127.0.0.1"]],
  [[], undefined, []],
])("ingress %#: internal addresses, then the mapped one, and no empty entry", (nodes, mapped, ips) => {
  expect(ingressOf(nodes, mapped)).toEqual(ips.map((ip) => ({ ip })));
});

const tcp = (nodePort: number) => ({ name: "tcp", port: 443, nodePort });
const http = (nodePort: number) => ({ name: "http", port: 80, nodePort });
const turnedLocal = { externalTrafficPolicy: "Local", healthCheckNodePort: 32000 };

test.each([
  ["sets only the tcp port", { ports: [http(1), tcp(2)] }, false, { ports: [http(1), tcp(30443)] }],
  ["moves a sibling that has the port", { ports: [http(30443), tcp(2)] }, false, { ports: [http(32000), tcp(30443)] }],
  ["sets the policy when multi-zone", { ports: [tcp(30443)] }, true, { ports: [tcp(30443)], ...turnedLocal }],
  ["never sets the policy back", { ports: [tcp(30443)], ...turnedLocal }, false, undefined],
  ["is nothing when all is in place", { ports: [tcp(30443)], ...turnedLocal }, true, undefined],
  ["is nothing without a tcp port", { ports: [http(1)] }, true, undefined],
])("the patch %s", (_name, spec, local, expected) => {
  expect(specPatch(spec, 30443, local, () => 32000)).toEqual(expected);
});

test("free ports are each given once, and are never reserved or held", () => {
  const next = freePorts([{ spec: { ports: [tcp(30000)], healthCheckNodePort: 32766 } } as any]);
  const given = new Set(Array.from({ length: 2760 }, next));
  expect([given.size, Math.min(...given), Math.max(...given)]).toEqual([2760, 30001, 32765]);
  expect([30443, 30444, 30445, 30446, 31443].filter((port) => given.has(port))).toEqual([]);
  expect(next).toThrow("every node port from 30000 to 32766 is taken");
});
