import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { checksAsText } from "../../../cli/doctor/format.ts";
import { ingressTo } from "../../../cli/doctor/checks/network-policy.ts";
import { failedCallIn, fixFor } from "../../../cli/doctor/probe/failed-call.ts";
import { labelsMatching, minimalValue } from "../../../cli/doctor/probe/sample-object.ts";
import { deployedArguments } from "../../../cli/doctor/workload.ts";
import { schemaFaults } from "../../../runtime/simulator/schema-validation.ts";
import { matchesSelector } from "../../../runtime/kube/selector.ts";

const seeded = { seed: 12, numRuns: 300 };

describe("a NetworkPolicy", () => {
  const pod = {
    metadata: { labels: { app: "a" } },
    spec: { containers: [{ name: "a", ports: [{ name: "webhooks", containerPort: 10081 }] }] },
  };
  const ports = (...listed: object[]) => ({ ingress: [{ ports: listed }] });
  const from = (...peers: object[]) => ({ ingress: [{ from: peers }] });

  test.each<[string, object[], string]>([
    ["that denies all", [{}], "problem"],
    ["that denies all, beside one that opens the port", [{}, ports({ port: 10081 })], "fine"],
    ["for other Pods", [{ podSelector: { matchLabels: { app: "b" } } }], "fine"],
    [
      "that opens the port only for other Pods",
      [{}, { podSelector: { matchLabels: { app: "b" } }, ingress: [{}] }],
      "problem",
    ],
    ["for egress only", [{ policyTypes: ["Egress"] }], "fine"],
    ["with an empty rule", [{ ingress: [{}] }], "fine"],
    ["that names the port", [ports({ port: "webhooks" })], "fine"],
    ["that names another port", [ports({ port: "metrics" })], "problem"],
    ["that opens the Service's port instead", [ports({ port: 443 })], "problem"],
    ["with a range around the port", [ports({ port: 10000, endPort: 10081 })], "fine"],
    ["with a range below the port", [ports({ port: 10000, endPort: 10080 })], "problem"],
    ["for UDP", [ports({ port: 10081, protocol: "UDP" })], "problem"],
    ["for all of TCP", [ports({ protocol: "TCP" })], "fine"],
    ["for every address", [from({ ipBlock: { cidr: "0.0.0.0/0" } })], "fine"],
    ["for some addresses", [from({ ipBlock: { cidr: "192.0.2.0/24" } })], "not-checked"],
    ["for Pods only", [from({ namespaceSelector: {} })], "warning"],
  ])("%s", (_what, specs, status) => {
    const policies: any[] = specs.map((spec) => ({
      metadata: { name: "p" },
      spec: { policyTypes: ["Ingress"], ...spec },
    }));
    for (const port of ["webhooks", 10081]) expect(ingressTo(pod, port, policies).status).toBe(status);
  });
});

test.each<[object, string[], string[]]>([
  [{ args: ["serve", "--a", "1"] }, ["--a", "1"], []],
  [{ command: ["node", "main.js", "serve"], args: ["--a"] }, ["--a"], []],
  [{}, [], []],
  [{ command: ["sh", "-c", "acme serve --a"] }, [], ["its arguments"]],
  [{ args: ["serve", "--keep=2"], env: [{ name: "KEEP", value: "1" }] }, ["--keep=1", "--keep=2"], []],
  [{ env: [{ name: "KEEP", value: "" }] }, [], []],
  [{ env: [{ name: "KEEP", valueFrom: { secretKeyRef: {} } }] }, [], ["KEEP"]],
  [{ envFrom: [{}] }, [], ["KEEP"]],
  [
    {
      args: ["serve", "--namespace=$(NS)"],
      env: [{ name: "NS", valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } } }],
    },
    ["--namespace=home"],
    [],
  ],
])("the container %j gives serve %j, and hides %j", (container, args, unreadable) => {
  const workload = { title: "", namespace: "home", template: { spec: { containers: [{ name: "a", ...container }] } } };
  const operator = { name: "acme", flags: { keep: { description: "", default: 0, env: "KEEP" } } };
  expect(deployedArguments(workload, operator)).toEqual({ args, unreadable });
});

test.each([
  ['Post "https://a.b.svc:443/x?timeout=5s": context deadline exceeded', "firewall"],
  ['Post "https://a.b.svc:443/x?timeout=5s": no endpoints available for service "a"', "No replica"],
  ['Post "https://a.b.svc:443/x?timeout=5s": service "a" not found', "Service is gone"],
  ['Post "https://a.b.svc:443/x?timeout=5s": tls: failed to verify certificate: x509: unknown authority', "caBundle"],
  [
    'an error on the server ("lookup failed: list policies: timeout") has prevented the request from succeeding',
    "RBAC",
  ],
  ["the server has received too many requests and has asked us to try again later", "overloaded"],
])("the failed call %s has a fix about %s", (cause, fix) => {
  const message = `Internal error occurred: failed calling webhook "a.b.c": failed to call webhook: ${cause}`;
  const failed = failedCallIn({ status: 500, message })!;
  expect([failed.name, failed.url?.pathname]).toEqual(["a.b.c", cause.startsWith("Post") ? "/x" : undefined]);
  expect(fixFor(failed.cause)).toContain(fix);
  expect(failedCallIn({ status: 422, message }), "a denial that quotes the same words").toBeUndefined();
});

test("labels are found for every selector that some labels match", () => {
  const [key, value] = [fc.constantFrom("a", "b"), fc.constantFrom("x", "y", "sample0", "")];
  const expression = fc.oneof(
    fc.record({
      key,
      operator: fc.constantFrom("In", "NotIn"),
      values: fc.array(value, { minLength: 1, maxLength: 3 }),
    }),
    fc.record({ key, operator: fc.constantFrom("Exists", "DoesNotExist") }),
  );
  fc.assert(
    fc.property(fc.dictionary(key, value), fc.array(expression), fc.boolean(), (labels, expressions, exact) => {
      const matchExpressions = expressions.filter((each) => matchesSelector({ matchExpressions: [each] }, labels));
      const selector = { matchExpressions, matchLabels: exact ? labels : {} };
      expect(matchesSelector(selector, labelsMatching(selector))).toBe(true);
    }),
    seeded,
  );
});

test("a minimal value fits its schema", () => {
  const some = (fields: Record<string, fc.Arbitrary<unknown>>, type: string) =>
    fc.record(fields, { requiredKeys: [] }).map((chosen) => ({ type, ...chosen }));
  const { schema } = fc.letrec<{ schema: any }>((tie) => ({
    schema: fc.oneof(
      { maxDepth: 3 },
      some({ minLength: fc.nat(5), maxLength: fc.integer({ min: 5, max: 9 }) }, "string"),
      some(
        { format: fc.constantFrom("date-time", "date", "uri", "email", "ipv4", "cidr", "uuid", "duration", "byte") },
        "string",
      ),
      some({ enum: fc.constant(["x", "y"]) }, "string"),
      some({ minimum: fc.integer({ min: -9, max: 9 }) }, "integer"),
      some({ maximum: fc.integer({ min: -9, max: 9 }) }, "number"),
      fc.constant({ type: "boolean" }),
      fc.record({ type: fc.constant("array"), minItems: fc.nat(2), items: tie("schema") }),
      fc
        .dictionary(fc.constantFrom("a", "b", "c"), tie("schema"))
        .map((properties) => ({ type: "object", properties, required: Object.keys(properties) })),
    ),
  }));
  fc.assert(
    fc.property(schema, (each) => {
      expect(schemaFaults(each, minimalValue(each))).toEqual([]);
    }),
    seeded,
  );
});

test("the text shows a shared fix once, and keeps the cluster's words from driving the terminal", () => {
  const down = { check: "webhooks", status: "problem", fix: "Start it." } as const;
  const results = [
    { ...down, message: "a\u001b[2J\nfine" },
    { ...down, message: "b" },
    { check: "leader", status: "not-checked", message: "forbidden" } as const,
  ];
  expect(checksAsText(results, (_style, text) => text).split("\n")).toEqual([
    "problem      webhooks: a\\u001b[2J\\nfine",
    "problem      webhooks: b",
    "             Fix: Start it.",
    "not checked  leader: forbidden",
    "",
    "2 problems, 0 warnings, 1 not checked, 0 fine",
    "",
  ]);
});
