import { afterAll, beforeAll, expect, test } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { startApiProxy, type ApiProxy } from "../support/api-proxy.ts";
import { apiOf, type Api } from "../support/api.ts";
import { eventually } from "../support/eventually.ts";
import { allowing, cloudResource, configuration, context, provider, revision } from "../support/objects.ts";
import { metricValue, startService, type Service } from "../support/service-process.ts";

let plane: ControlPlane;
let proxy: ApiProxy;
let service: Service;
let api: Api;

const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));
const labels = Object.fromEntries(times(1900, (index) => [`label-${index}`, "v"]));
const guardrail = (name: string, expressions: string[], match = {}) => ({
  apiVersion: "kube-gatehouse.io/v1alpha1",
  kind: "Guardrail",
  metadata: { name },
  spec: { match, rules: expressions.map((expression, at) => ({ name: `rule-${at}`, expression, message: "no" })) },
});
const large = (index: number) =>
  configuration(
    `large-${index}`,
    { writeConnectionSecretToRef: { name: `out-${index}` }, providerRef: { name: index === 19 ? "rare" : "aws" } },
    { labels },
  );

/** The answer, and the reads of single objects of that resource that were made for it. */
async function reading<T>(plural: string, call: () => Promise<T>) {
  proxy.requests.length = 0;
  const answer = await call();
  const reads = proxy.requests.flatMap(({ method, url }) => (method === "GET" && url.split(`/${plural}/`)[1]) || []);
  return { answer, reads };
}

beforeAll(async () => {
  plane = await startControlPlane();
  proxy = await startApiProxy(plane);
  api = apiOf(plane);
  const first = await startService({ kubeconfig: plane.kubeconfig });
  await api.given(provider("aws"), provider("rare"), provider("unused"), ...times(20, large));
  await api.given(revision("queue-1"), ...times(7, (index) => cloudResource(`order-${index}`, {}, { labels })));
  await first.stop();
  // The run controller reads each large Configuration as it starts, which would be counted as a review's reads.
  service = await startService({ kubeconfig: proxy.kubeconfig, args: ["--controllers=provider,plan"] });
  const resource = "configurations.terraform.appvia.io";
  await eventually(async () =>
    expect(metricValue(await service.metrics(), "gatehouse_cache_objects", { resource })).toBe(20),
  );
});
afterAll(async () => {
  await service.stop();
  proxy.close();
  await plane.stop();
});

const dryDelete = (name: string) =>
  api.call("DELETE", `/apis/terraform.appvia.io/v1alpha1/providers/${name}?dryRun=All`);

test.for([
  { provider: "unused", message: /^$/, reads: 0 },
  { provider: "rare", message: /used by Configuration default\/large-19/, reads: 1 },
  { provider: "aws", message: /used by 19 Configurations/, reads: 5 },
])("objects too large to cache still count as users of $provider, for $reads reads", async (expected) => {
  const { answer, reads } = await reading("configurations", () => dryDelete(expected.provider));
  expect([answer.message, reads.length]).toEqual([expect.stringMatching(expected.message), expected.reads]);
});

test("they still hold their outputs Secrets, and a write that clashes with none reads none", async () => {
  const writing = (name: string) => () => api.dryRun(configuration("new", { writeConnectionSecretToRef: { name } }));
  expect(await reading("configurations", writing("out-17"))).toMatchObject({
    answer: { message: expect.stringContaining("also written by Configuration default/large-17") },
    reads: ["large-17"],
  });
  expect(await reading("configurations", writing("other"))).toMatchObject({ answer: { ok: true }, reads: [] });
});

test("they are counted in a Revision's status, and named in a Policy's warning", async () => {
  await eventually(async () => expect((await api.get(revision("queue-1"))).body.status?.inUse).toBe(7));
  expect((await api.dryRun(allowing("none", ["^nothing"]))).warnings.join()).toContain(
    "would refuse 20 Configurations",
  );
});

test("one that moves to another plan is no longer counted in the first", async () => {
  const [queue, topic] = [revision("queue-1"), revision("topic-1", "topic")];
  await api.given(topic);
  const counts = () => Promise.all([queue, topic].map(async (one) => (await api.get(one)).body.status?.inUse));
  for (const [name, expected] of [
    ["topic", [6, 1]],
    ["queue", [7, undefined]],
  ] as const) {
    expect((await api.patch(cloudResource("order-6"), { spec: { plan: { name } } })).message).toBe("");
    await eventually(async () => expect(await counts()).toEqual(expected));
  }
});

test("a Guardrail's look at stored objects reads only a few of them, and says so", async () => {
  const selecting = guardrail("tried", ["false"], { objectSelector: { matchLabels: { "label-7": "v" } } });
  const { answer, reads } = await reading("configurations", () => api.dryRun(selecting));
  expect(answer.warnings.join()).toMatch(/would refuse .*default\/order-0.*too many objects/);
  expect(reads.length).toBeLessThanOrEqual(13);
});

test("a denial that one of 64 large Contexts decides asks for that one's version, and fetches none", async () => {
  const variables = { v: { description: "Large", value: "x".repeat(20_000) } };
  await api.given(...times(64, (index) => context(`c${index}`, { variables })));
  const rules = times(40, (index) => `size(terraform.variables.?v${index}.orValue('')) ${index === 7 ? "<" : ">"} 100`);
  await api.given(guardrail("sizes", rules));
  const valueFrom = times(64, (index) => ({ context: `c${index}`, key: "v", name: `v${index}` }));
  const write = () => api.dryRun(configuration("reader", { variables: { a: 1 }, valueFrom }));
  await eventually(async () => {
    const { answer, reads } = await reading("contexts", write);
    expect([answer.message.match(/guardrail\/sizes\/[\w-]+/g), reads]).toEqual([
      ["guardrail/sizes/rule-7"],
      ["c7?includeObject=None"],
    ]);
  });

  proxy.silenceWatches();
  await api.patch(context("c7"), { spec: { variables: { v: { value: "short" } } } });
  expect((await write()).message).toBe("");
});
