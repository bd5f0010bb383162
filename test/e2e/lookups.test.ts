import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { startApiProxy, type ApiProxy } from "../support/api-proxy.ts";
import { apiOf, type Api } from "../support/api.ts";
import { eventually } from "../support/eventually.ts";
import {
  allowing,
  asDefault,
  cloudResource,
  configuration,
  context,
  defaulting,
  namespace,
  provider,
  revision,
} from "../support/objects.ts";
import { metricValue, startService, type Service } from "../support/service-process.ts";

let plane: ControlPlane;
let proxy: ApiProxy;
let service: Service;
let api: Api;

beforeAll(async () => {
  plane = await startControlPlane();
  proxy = await startApiProxy(plane);
  service = await startService({ kubeconfig: proxy.kubeconfig });
  api = apiOf(plane);
});
afterEach(async () => {
  proxy.intercept = undefined;
  await api.clear();
});
afterAll(async () => {
  await service.stop();
  proxy.close();
  await plane.stop();
});

const lookups = async (source: string) => metricValue(await service.metrics(), "gatehouse_lookups_total", { source });
const untilCached = (object: any) =>
  eventually(async () => {
    const before = await lookups("live");
    await api.dryRun(object);
    expect(await lookups("live")).toBe(before);
  });

async function namespacesBackToBack(prefix: string) {
  await api.given(provider("aws", { selector: { namespace: { matchLabels: { tier: "gold" } } } }));
  for (let index = 0; index < 200; index++) {
    const name = `${prefix}-${index}`;
    await api.given(namespace(name, { tier: index % 2 ? "gold" : "tin" }));
    const { ok, message } = await api.dryRun(configuration("c", {}, { namespace: name }));
    expect([ok, message.includes("[configuration/provider-selector]")]).toEqual(
      index % 2 ? [true, false] : [false, true],
    );
  }
}

test("an allowed write is answered from the caches", async () => {
  await api.given(provider("aws"), allowing("fence", ["^https://git"]));
  await untilCached(configuration("c"));
});

test("a Namespace and an object in it, back to back, get the right verdict 200 times", () =>
  namespacesBackToBack("prompt"));

test("after a Policy is tightened, a violator's spec is still checked, and it can still be deleted", async () => {
  const violator = configuration("violator", {}, { finalizers: ["example.test/hold"] });
  await api.given(violator);
  const strict = { ...allowing("fence", ["^registry\\."]).spec, ...defaulting("", { site: "north" }).spec };
  const dryRun = await api.dryRun({ ...allowing("fence", []), spec: strict });
  expect(dryRun.warnings.join()).toContain("this would refuse Configuration default/violator");
  await api.given({ ...allowing("fence", []), spec: strict });
  await api.delete(violator);

  expect((await api.patch(violator, { spec: { variables: { a: 1 } } })).message).toContain(
    "[configuration/module-allowed]",
  );
  const released = await api.patch(violator, { metadata: { finalizers: null } });

  expect(released.warnings.join()).toContain("[configuration/module-allowed]");
  expect(released.body.spec).toEqual(violator.spec);
  expect((await api.get(violator)).status).toBe(404);
});

test("9007199254740993 survives, untouched or merged, and changing it by one is a change", async () => {
  await api.given(defaulting("house", { merged: 9007199254740993n, "a/b~c": { ["__proto__"]: 1 } }));
  const created = await api.create(
    configuration("big", { variables: { own: 9007199254740993n, list: [-9007199254740993n] } }),
  );
  expect(created.body.spec.variables).toMatchObject({
    own: 9007199254740993n,
    list: [-9007199254740993n],
    merged: 9007199254740993n,
  });
  expect(Object.entries(created.body.spec.variables["a/b~c"])).toEqual([["__proto__", 1]]);

  await api.given(allowing("fence", ["^nothing"]));
  expect((await api.patch(configuration("big"), { spec: { variables: { own: 9007199254740992n } } })).status).toBe(422);
  expect((await api.patch(configuration("big"), { metadata: { labels: { a: "b" } } })).ok).toBe(true);
});

test("a status of the wrong type, which the API server discards, does not turn the mutations off", async () => {
  await api.given(defaulting("house", { encrypted: true }));
  const evasion = { spec: { variables: { encrypted: false } }, status: { conditions: [null] } };
  const created = await api.create({ ...configuration("c", evasion.spec), status: evasion.status });
  const updated = await api.patch(configuration("c"), evasion);
  expect([created, updated].map(({ body }) => body.spec.variables)).toEqual([{ encrypted: true }, { encrypted: true }]);
  for (const object of [revision("r"), cloudResource("order")]) {
    const { body } = await api.create({ ...object, status: evasion.status });
    expect(body.metadata.labels).toMatchObject({ "terraform.appvia.io/plan": "queue" });
  }
});

test("a Plan that cannot be written shows on its Revisions, until it can", async () => {
  const ready = (expected: object) =>
    eventually(async () => expect((await api.get(revision("r"))).body.status?.conditions).toMatchObject([expected]));
  proxy.intercept = ({ method, url }, response) =>
    method === "POST" && url.includes("/plans") && Boolean(response.writeHead(403).end('{"message":"no quota"}'));
  await api.given(revision("r", "unwritable"));
  await ready({ status: "False", reason: "Error", detail: "create Plan unwritable: no quota" });
  proxy.intercept = undefined;
  await ready({ status: "True" });
});

test("a hung API server gives an error that names the lookup, before the timeout, and is counted", async () => {
  const failedBefore = await lookups("failed");
  await api.given(provider("aws"), allowing("fence", ["^nothing"]));
  await untilCached(configuration("c", { module: "nothing" }));
  proxy.intercept = ({ isWatch, url }) => !isWatch && /policies|secrets\/keys/.test(url);

  const [refused, warned] = await Promise.all([api.dryRun(configuration("c")), api.dryRun(provider("other"))]);

  // Had we been late, the API server would have reported its own deadline instead.
  expect(refused.status).toBe(500);
  expect(refused.message).toContain("lookup failed: list policies.terraform.appvia.io");
  expect(warned.ok).toBe(true);
  expect(warned.warnings.join()).toContain("not checked: lookup failed: get Secret terraform-system/keys");
  expect(await lookups("failed")).toBe(failedBefore + 2);
});

test("hung lists hold up no claim or single read, and are cancelled once no review waits for them", async () => {
  await api.given(provider("aws"));
  const hung = { sent: 0, closed: 0 };
  proxy.intercept = ({ url }, response) => {
    if (!url.includes("plan%3Dhung-")) return false;
    hung.sent++;
    response.on("close", () => hung.closed++);
    return true;
  };
  const plans = Array.from({ length: 12 }, (_, n) => ({ name: `hung-${n}`, revision: "1.0.0" }));
  const orders = Promise.all(
    plans.map((plan) => api.dryRun(cloudResource("order", { plan, providerRef: { name: "aws" } }))),
  );
  await eventually(() => expect(hung.sent).toBeGreaterThanOrEqual(10));

  await api.given(revision("bystander"));

  expect(hung.closed).toBe(0);
  expect((await orders).map(({ status }) => status)).toEqual(plans.map(() => 500));
  await eventually(() => expect(hung.closed).toBe(hung.sent));
});

test("a refused delete is confirmed by reading its users, with no list of their kind", async () => {
  await api.given(
    provider("aws"),
    context("estate"),
    configuration("reader", { valueFrom: [{ context: "estate", key: "zone" }] }),
  );
  await eventually(async () => {
    proxy.requests.length = 0;
    expect((await api.delete(context("estate"))).message).toContain("default/reader");
    const reads = proxy.requests.filter(({ url, isWatch }) => !isWatch && url.includes("configurations"));
    expect(reads.map(({ url }) => url)).toEqual([
      "/apis/terraform.appvia.io/v1alpha1/namespaces/default/configurations/reader",
    ]);
  });
});

test("a Provider that an order uses through its Revision is kept, with no list of orders", async () => {
  await api.given(revision("r"), cloudResource("order"), provider("aws"));
  await eventually(async () => {
    proxy.requests.length = 0;
    expect((await api.delete(provider("aws"))).message).toContain("CloudResource default/order");
    const reads = proxy.requests.filter(({ url, isWatch }) => !isWatch && url.includes("cloudresources"));
    expect(reads.map(({ url }) => url)).toEqual([
      "/apis/terraform.appvia.io/v1alpha1/namespaces/default/cloudresources/order",
    ]);
  });
});

describe("with 40 Revisions stored", () => {
  const prefix = "/apis/terraform.appvia.io/v1alpha1/";
  /** The reads of one resource that `work` causes, and the bytes that they return. */
  async function readsDuring(resource: string, work: () => Promise<unknown>) {
    const reads: { url: string; bytes: number }[] = [];
    proxy.intercept = ({ method, url, isWatch }, response) => {
      if (method !== "GET" || isWatch || !url.includes(`/${resource}`)) return;
      const read = { url: decodeURIComponent(url.replace(prefix, "")), bytes: 0 };
      const write = response.write.bind(response);
      response.write = (chunk: any) => ((read.bytes += chunk.length), write(chunk));
      reads.push(read);
    };
    await work();
    proxy.intercept = undefined;
    return { urls: reads.map(({ url }) => url), bytes: reads.reduce((sum, { bytes }) => sum + bytes, 0) };
  }
  const ofPlan = (name: string) => `revisions?labelSelector=terraform.appvia.io/plan=${name}&limit=500`;
  const order = (name: string, version?: string) => cloudResource("order", { plan: { name, revision: version } });

  test("no create, mistyped plan or repeated create reads the whole kind", async () => {
    await api.given(provider("aws"));
    const creates = await readsDuring("revisions", async () => {
      for (let first = 0; first < 40; first += 20) {
        const batch = Array.from({ length: 20 }, (_, n) => revision(`r-${first + n}`, `p-${n}`, `1.0.${first}`));
        await Promise.all(batch.map((object) => api.given(object)));
      }
    });
    expect(creates.urls.filter((url) => url.startsWith("revisions?") && !url.includes("labelSelector"))).toEqual([]);
    await untilCached(
      cloudResource("order", { plan: { name: "p-19", revision: "1.0.20" }, providerRef: { name: "aws" } }),
    );

    for (const mistyped of [order("typo"), order("typo", "1.0.0")]) {
      const { urls, bytes } = await readsDuring("revisions", async () =>
        expect((await api.dryRun(mistyped)).message).toContain("no Revision offers a plan named typo"),
      );
      expect([...new Set(urls)].sort()).toEqual([ofPlan("typo")]);
      expect(bytes).toBeLessThan(5000);
    }
    const impossible = await readsDuring("revisions", async () =>
      expect((await api.dryRun(order("no such plan!"))).status).toBe(422),
    );
    expect(impossible.urls).toEqual([]);

    for (const _attempt of [1, 2]) expect((await api.create(revision("r-0", "p-0", "1.0.0"))).status).toBe(409);
    const valid = (name: string) =>
      readsDuring("revisions", async () => expect((await api.dryRun(order(name, "1.0.0"))).ok).toBe(true));
    expect([...new Set((await valid("p-0")).urls)]).toEqual(["revisions/r-0"]);
    expect((await valid("p-1")).urls).toEqual([]);
    expect((await api.call("DELETE", `${prefix}revisions`)).ok).toBe(true);
  });
});

describe("with the watches 2 s late", () => {
  beforeAll(() => void (proxy.watchDelayMs = 2000));

  test("a Policy written, changed or deleted just before decides", async () => {
    await api.given(allowing("fence", ["^nothing"]));
    expect((await api.dryRun(configuration("c"))).status).toBe(422);
    await api.patch(allowing("fence", []), allowing("fence", ["^https://"]));
    expect((await api.dryRun(configuration("c"))).ok).toBe(true);
    await api.patch(allowing("fence", []), allowing("fence", ["^still-nothing"]));
    expect((await api.dryRun(configuration("c"))).status).toBe(422);
    await api.delete(allowing("fence", []));
    await api.given(defaulting("house", { site: "north" }));
    expect((await api.dryRun(configuration("c"))).body.spec.variables).toEqual({ site: "north" });
  });

  test("an update is not hidden by the late event of the write before it", async () => {
    await api.given(provider("aws"), allowing("fence", ["^https://"]));
    await new Promise((resolve) => setTimeout(resolve, 1000));
    await api.patch(allowing("fence", []), allowing("fence", ["^nothing"]));
    for (const until = Date.now() + 2500; Date.now() < until;)
      expect((await api.dryRun(configuration("c"))).status).toBe(422);
  });

  test("a Provider written just before is the default, and its selector counts", async () => {
    const unnamed = configuration("c", { providerRef: undefined });
    await api.given(provider("first", {}, asDefault));
    await untilCached(unnamed);
    await api.patch(provider("first"), { metadata: { annotations: null } });
    await api.given(provider("second", {}, asDefault));
    expect((await api.dryRun(unnamed)).body.spec.providerRef).toEqual({ name: "second" });
    await api.patch(provider("second"), { spec: { selector: { resource: { matchLabels: { a: "b" } } } } });
    expect((await api.dryRun(unnamed)).message).toContain("Provider second selects");
  });

  test("a Revision written just before is the latest, and one just deleted is gone", async () => {
    const latest = cloudResource("order", { plan: { name: "queue" }, providerRef: { name: "aws" } });
    await api.given(provider("aws"), revision("one"));
    await untilCached(latest);
    await api.given(revision("two", "queue", "2.0.0"));
    expect((await api.dryRun(latest)).body.spec.plan.revision).toBe("2.0.0");
    await api.delete(revision("one"));
    expect((await api.dryRun(cloudResource("order"))).message).toContain("has no version 1.0.0");
  });

  test("a user written just before guards a delete, and one just deleted does not", async () => {
    const reader = configuration("reader", { valueFrom: [{ context: "estate", key: "zone" }] });
    await api.given(context("estate"), reader);
    expect((await api.delete(context("estate"))).status).toBe(403);
    await new Promise((resolve) => setTimeout(resolve, 2500));
    await api.delete(reader);
    expect((await api.delete(context("estate"))).ok).toBe(true);
  });

  test("a Namespace and an object in it, back to back, get the right verdict 200 times", () =>
    namespacesBackToBack("late"));
});

test("while a large cache fills, writes get their verdicts, and a warning starts no second list", async () => {
  await service.stop();
  const [limits, narrowed]: [string[], string[]] = [[], []];
  proxy.intercept = ({ url }, response) => {
    if (/\/namespaces\/[^/]+\/configurations\?/.test(url)) narrowed.push(url);
    if (!url.includes("/v1alpha1/configurations?")) return false;
    // The sixth page never comes.
    if (limits.push(/limit=(\d+)/.exec(url)![1]!) < 6) response.end('{"metadata":{"continue":"more"},"items":[]}');
    return true;
  };
  service = await startService({ kubeconfig: proxy.kubeconfig, webhooksPort: service.ports.webhooks });
  await api.given(provider("aws"));
  await eventually(() => expect(limits).toEqual(["20", "40", "80", "160", "320", "500"]));

  const writer = configuration("c", { writeConnectionSecretToRef: { name: "outputs" } });
  expect(await api.dryRun(writer)).toMatchObject({ ok: true, warnings: [] });
  const { ok, warnings } = await api.dryRun({
    apiVersion: "kube-gatehouse.io/v1alpha1",
    kind: "Guardrail",
    metadata: { name: "g" },
    spec: { rules: [{ name: "r", expression: "true", message: "No." }] },
  });

  expect([ok, narrowed.length, limits.length]).toEqual([true, 1, 6]);
  expect(warnings).toContainEqual(expect.stringContaining("not checked: the cache of configurations is still filling"));
});

test("--lookups=live sees what no cache has, such as a Namespace's new labels", async () => {
  await service.stop();
  service = await startService({
    kubeconfig: proxy.kubeconfig,
    webhooksPort: service.ports.webhooks,
    args: ["--lookups=live"],
  });
  const inside = configuration("c", {}, { namespace: "prompt-1" });
  await api.given(provider("aws", { selector: { namespace: { matchLabels: { tier: "gold" } } } }));
  expect((await api.dryRun(inside)).ok).toBe(true);
  await api.patch(namespace("prompt-1"), { metadata: { labels: { tier: "tin" } } });
  expect((await api.dryRun(inside)).status).toBe(422);
  expect(await lookups("cached")).toBe(0);
});
