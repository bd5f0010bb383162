import fc from "fast-check";
import { expect, test } from "vitest";
import { isLabelValue, isObjectName, kinds } from "kube-gatehouse";
import { gatewayServer, ingressObjects } from "../../../examples/app-operator/controllers/ingress-trait/desired.ts";
import { destinationOf } from "../../../examples/app-operator/controllers/ingress-trait/destination.ts";
import { defaultHost, domainOf } from "../../../examples/app-operator/controllers/ingress-trait/hosts.ts";
import { IngressTrait } from "../../../examples/app-operator/kinds/verrazzano.ts";
import { names, object } from "./objects.ts";

const service = (name: string, ports: Record<string, number>, spec: object = {}) =>
  object(
    kinds.Service,
    { clusterIP: "10.0.0.1", ports: Object.entries(ports).map(([name, port]) => ({ name, port })), ...spec },
    { name },
  );
const trait = (spec: object, metadata?: object) =>
  object(IngressTrait, { workloadRef: { kind: "Deployment" }, ...spec }, metadata);
const around = { defaultHost: "default.test", services: [service("web", { http: 80 })], istio: false };
const made = (kind: string, given: any, more?: object): any[] =>
  ingressObjects(given, { ...around, ...more }).children.filter((child) => child.kind === kind);
const policy = { rules: [{ from: { requestPrincipals: ["*"] }, when: [{ key: "k", values: ["v"] }] }] };
const headless = { clusterIP: "None" };

test.each([
  { rules: undefined, hosts: ["default.test"] },
  { rules: [{ hosts: [" A.test ", "a.test", "", "*.test"] }], hosts: ["a.test"] },
  {
    rules: [{ hosts: ["b.test"] }, { hosts: ["*"] }, { hosts: ["b.test", "a.test"] }],
    hosts: ["b.test", "default.test", "a.test"],
  },
])("the Certificate and the server cover $hosts", ({ rules, hosts }) => {
  expect(made("Certificate", trait({ rules }))).toMatchObject([
    {
      metadata: { namespace: "istio-system", name: "ns-it-cert", ownerReferences: [] },
      spec: { dnsNames: hosts, secretName: "ns-it-cert-secret", issuerRef: { name: "verrazzano-cluster-issuer" } },
    },
  ]);
  expect(gatewayServer(trait({ rules }), "default.test")).toEqual({
    name: "it",
    hosts,
    port: { name: "https-it", number: 443, protocol: "HTTPS" },
    tls: { mode: "SIMPLE", credentialName: "ns-it-cert-secret" },
  });
});

test("a Secret of the user's replaces the Certificate, and needs hosts", async () => {
  const own = trait({ tls: { secretName: "mine" } });
  expect(made("Certificate", own)).toEqual([]);
  expect(gatewayServer(own)).toMatchObject({ tls: { credentialName: "mine" } });
  await expect(defaultHost({} as never, own)).rejects.toThrow("every rule must list a host");
});

test.each([
  [undefined, { prefix: "/" }],
  [{ path: " " }, { prefix: "/" }],
  [{ path: "/a" }, { exact: "/a" }],
  [{ path: "/a", pathType: "Prefix" }, { prefix: "/a" }],
  [{ path: "/a.*", pathType: "REGEX" }, { regex: "/a.*" }],
  [{ path: "/", pathType: "other" }, { exact: "/" }],
])("the path %j matches %j", (path, uri) => {
  expect(made("VirtualService", trait({ rules: [{ paths: path && [path] }] }))[0].spec).toEqual({
    gateways: ["ns-shop-gw"],
    hosts: ["default.test"],
    http: [{ match: [{ uri }], route: [{ destination: { host: "web", port: { number: 80 } } }] }],
  });
});

test("WebLogic is told that TLS has ended", () => {
  const [{ spec }] = made("VirtualService", trait({ workloadRef: { kind: "VerrazzanoWebLogicWorkload" } }));
  expect(spec.http[0].headers).toEqual({ request: { add: { "WL-Proxy-SSL": "true" } } });
});

test.each([
  [true, "ISTIO_MUTUAL"],
  [false, "DISABLE"],
])("a cookie, with Istio %s, gives a rule in mode %s", (istio, mode) => {
  const rules = [{ destination: { httpCookie: { name: "id", path: "/", ttl: 30 } } }];
  const loadBalancer = { consistentHash: { httpCookie: { name: "id", path: "/", ttl: "30s" } } };
  expect(made("DestinationRule", trait({ rules }), { istio })[0].spec).toEqual({
    host: "web",
    trafficPolicy: { tls: { mode }, loadBalancer },
  });
});

test("one guarded path gives every path of its rule a policy", () => {
  const paths = [{ path: "/a", authorizationPolicy: policy }, { path: "/b" }, { authorizationPolicy: policy }, {}];
  const to = (path: string) => [{ operation: { hosts: ["default.test"], paths: [path] } }];
  const guard = { from: [{ source: { requestPrincipals: ["*"] } }], when: policy.rules[0]!.when };
  expect(
    made("AuthorizationPolicy", trait({ rules: [{ paths }, { paths: [{ path: "/c" }] }] })).map(
      ({ spec }) => spec.rules,
    ),
  ).toEqual([[{ ...guard, to: to("/a") }], [{ to: to("/b") }], [guard], [{ to: to("/") }]]);
});

test("policy names are valid and distinct, whatever the paths and however the names split", () => {
  fc.assert(
    fc.property(fc.array(fc.string(), { minLength: 1 }), fc.stringMatching(/^[a-z]{1,200}$/), (texts, tail) => {
      const rules = [{ paths: texts.map((path) => ({ path, authorizationPolicy: policy })) }];
      const all = [
        { namespace: "a-b", name: tail },
        { namespace: "a", name: `b-${tail}` },
      ].flatMap((metadata) => made("AuthorizationPolicy", trait({ rules }, metadata)));
      expect(new Set(names(all).filter(isObjectName)).size).toBe(texts.length * 2);
      expect(isLabelValue(all[0].metadata.labels["verrazzano.io/ingress-trait"])).toBe(true);
    }),
    { seed: 8 },
  );
});

test.each([
  {
    rules: [{ paths: [{ authorizationPolicy: { rules: [{}] } }] }, {}],
    services: around.services,
    left: ["it-rule-1-vs"],
    error: 'needs "from"',
  },
  { rules: [{ destination: { host: "given" } }], services: [], left: [], error: "no Service yet" },
])("$error leaves $left", ({ rules, services, left, error }) => {
  const { children, errors } = ingressObjects(trait({ rules }), { ...around, services });
  expect(names(children)).toEqual(["ns-it-cert", ...left]);
  expect(errors).toMatchObject([{ message: expect.stringContaining(error) }]);
});

test.each([
  ["a given host", { host: "given", port: 1 }, [service("a", { x: 2 })], "given", 1],
  ["the Service with the given port", { port: 2 }, [service("a", { x: 1 }), service("b", { x: 2, http: 3 })], "b", 2],
  ["the one with an address", {}, [service("a", { http: 1 }, headless), service("b", { x: 2 })], "b", 2],
  [
    "the one with an address and a preferred port",
    {},
    [service("a", { x: 1 }), service("b", { x: 1, https: 2 }), service("c", { http: 3 }, headless)],
    "b",
    2,
  ],
  [
    "the one with a preferred port",
    {},
    [service("a", { x: 1 }, headless), service("b", { http: 2 }, headless)],
    "b",
    2,
  ],
  [
    "WebLogic's port",
    {},
    [service("a", { x: 1, "tcp-default": 2 }, { selector: { "weblogic.createdByOperator": "true" } })],
    "a",
    2,
  ],
  ["no port", {}, [service("a", {})], "a", undefined],
])("the destination is %s", (_name, destination, services, host, number) => {
  expect(destinationOf({ destination }, services)).toEqual({ host, port: number && { number } });
});

test.each([
  [{ port: 9 }, [service("a", { x: 1 })], "has the port 9"],
  [{}, [service("a", { http: 1 }), service("b", { http: 1 })], "set destination.host"],
  [
    {},
    [service("a", { x: 1, "tcp-default": 2 }, { selector: { "weblogic.createdByOperator": "false" } })],
    "set destination.port",
  ],
])("no destination can be chosen: %#", (destination, services, error) => {
  expect(() => destinationOf({ destination }, services)).toThrow(error);
});

const target = { "external-dns.alpha.kubernetes.io/target": "verrazzano-ingress.a.test" };
const wildcard = { ...target, "verrazzano.io/dns.wildcard.domain": "wild.test" };
const domain = (annotations: object, spec: object) =>
  domainOf(object(kinds.Ingress, {}, { annotations }), {
    ...object(kinds.Service, spec),
    status: { loadBalancer: { ingress: [{ ip: "192.0.2.2" }] } },
  });

test.each([
  [target, {}, "a.test"],
  [wildcard, { type: "NodePort", externalIPs: ["192.0.2.1"] }, "192.0.2.1.wild.test"],
  [wildcard, { type: "LoadBalancer" }, "192.0.2.2.wild.test"],
])("the domain %#", (annotations, spec, expected) => expect(domain(annotations, spec)).toBe(expected));

test.each([
  [{}, "needs the annotation"],
  [wildcard, "is not a LoadBalancer"],
])("no domain %#", (annotations, error) => expect(() => domain(annotations, { type: "ClusterIP" })).toThrow(error));
