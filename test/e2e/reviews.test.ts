import https from "node:https";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { apiOf, type Api } from "../support/api.ts";
import { eventually } from "../support/eventually.ts";
import { cloudResource, configuration, home, provider, reviewOf, revision } from "../support/objects.ts";
import { startService, type Service } from "../support/service-process.ts";
import { standInCrd } from "../support/stand-in-crd.ts";

let plane: ControlPlane;
let service: Service;
let api: Api;
let ca: string;

// As if Terranetes had installed them: not labelled as ours, and keeping fields that we do not know.
const foreignCrds = ["Provider", "Configuration", "Revision", "CloudResource", "Plan"].map((kind) =>
  standInCrd({
    group: "terraform.appvia.io",
    kind,
    scope: /Configuration|CloudResource/.test(kind) ? "Namespaced" : "Cluster",
    versions: ["v1alpha1"],
    subresources: { status: {} },
  }),
);

beforeAll(async () => {
  plane = await startControlPlane();
  api = apiOf(plane);
  await api.given(...foreignCrds);
  service = await startService({ kubeconfig: plane.kubeconfig });
  const stored = await api.get({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { namespace: home, name: "gatehouse-certificates" },
  });
  ca = atob(stored.body.data["ca.crt"]);
});
afterAll(async () => {
  await service.stop();
  await plane.stop();
});

function post(body: unknown, { path = "/validate/terraform.appvia.io/providers", type = "application/json" } = {}) {
  const text = typeof body === "string" ? body : JSON.stringify(body);
  const headers = { ...(type && { "content-type": type }), "content-length": Buffer.byteLength(text) };
  return new Promise<{ status: number; text: string }>((resolve, reject) => {
    const request = https.request({
      host: "127.0.0.1",
      port: service.ports.webhooks,
      path,
      method: "POST",
      ca,
      headers,
      agent: false,
    });
    request.on("error", reject).on("response", (response) => {
      response.toArray().then((chunks) => resolve({ status: response.statusCode!, text: chunks.join("") }), reject);
    });
    request.end(text);
  });
}

const good = reviewOf(provider("good"));
const withRequest = (change: object) => ({ ...good, request: { ...good.request, ...change } });
const nested = (depth: number) =>
  JSON.stringify(withRequest({ extra: "here" })).replace('"here"', "[".repeat(depth) + "]".repeat(depth));

describe("bad input gets a clear refusal, and the server lives", () => {
  test.each([
    ["an empty body", "", 400, "empty"],
    ["a body cut short", JSON.stringify(good).slice(0, 90), 400, "cut short"],
    ["text that is not JSON", "password=hunter2", 400, "not valid JSON"],
    ["null", "null", 400, "JSON object"],
    ["a list", [good], 400, "JSON object"],
    ["another version", { ...good, apiVersion: "admission.k8s.io/v1beta1" }, 400, "admission.k8s.io/v1"],
    ["no request", { ...good, request: undefined }, 400, "no request"],
    ["no uid", withRequest({ uid: 7 }), 400, "request.uid"],
    ["an unknown operation", withRequest({ operation: "constructor" }), 400, "request.operation"],
    ["no object", withRequest({ object: null }), 400, "request.object"],
    ["another kind", withRequest({ object: configuration("c") }), 400, "must be a Provider"],
    ["an update with no old object", withRequest({ operation: "UPDATE" }), 400, "request.oldObject"],
    ["a delete with no old object", withRequest({ operation: "DELETE" }), 400, "request.oldObject"],
    ["metadata that is text", withRequest({ object: { ...provider("p"), metadata: "p" } }), 400, "metadata"],
    ["labels that are a list", withRequest({ object: provider("p", {}, { labels: ["a"] }) }), 400, "metadata.labels"],
    ["a name that is a number", withRequest({ object: provider("p", {}, { name: 7 }) }), 400, "metadata.name"],
    ["a field of the wrong type", withRequest({ object: provider("p", { provider: 7 }) }), 400, "wrong type"],
    ["an update to the wrong type", reviewOf(provider("p", { provider: 7 }), provider("p")), 400, "wrong type"],
    ["nesting past the limit", nested(200), 400, "128 levels"],
    ["nesting a million deep", nested(1_000_000), 400, "128 levels"],
    ["a body past 7 MiB", withRequest({ padding: "x".repeat(7.1 * 2 ** 20) }), 413, "7 MiB"],
  ])("%s", async (_name, body, status, cause) => {
    const answer = await post(body);
    expect(answer).toEqual({ status, text: expect.stringContaining(cause) });
    expect(answer.text).not.toContain("hunter2");
  });

  test.each([
    [{ type: "text/plain" }, 415],
    [{ type: "" }, 415],
    [{ path: "/validate/terraform.appvia.io/unknown" }, 404],
    [{ path: "/%zz" }, 404],
  ])("%j", async (options, status) => expect((await post(good, options)).status).toBe(status));

  test("and then a good review is allowed", async () => {
    expect(JSON.parse((await post(good)).text).response).toMatchObject({ uid: "review-1", allowed: true });
  });
});

test("the API server tells its user that an object is nested too deeply", async () => {
  const variables = JSON.parse(`${'{"a":'.repeat(140)}1${"}".repeat(140)}`);
  await expect(api.given(configuration("deep", { variables }))).rejects.toThrow("128 levels");
});

test("two 3 MB objects get a verdict", async () => {
  const large = (letter: string) => provider("large", { source: "neither", summary: letter.repeat(3_000_000) });
  expect(JSON.parse((await post(reviewOf(large("a"), large("b")))).text).response).toMatchObject({
    allowed: false,
    status: { code: 422 },
  });
});

test("a user's text cannot break a line of a reply", async () => {
  const { response } = JSON.parse(
    (await post(reviewOf(provider("p", { secretRef: { name: "a\nb\x1b[2J", namespace: home } })))).text,
  );
  expect(response.warnings).toEqual([expect.stringContaining("a\\nb\\u001b[2J")]);
});

test("on CRDs that someone else installed, it guards and reconciles, and their extra fields survive", async () => {
  expect((await api.create(provider("bad", { source: "neither" }))).status).toBe(422);
  await api.given(provider("aws"), revision("r", "queue", "1.0.0", { newer: true }));
  const order = await api.create(cloudResource("order", { plan: { name: "queue" }, newer: { a: 1 } }));

  expect(order.body.spec).toEqual({ plan: { name: "queue", revision: "1.0.0" }, newer: { a: 1 } });
  await eventually(async () =>
    expect((await api.get(revision("r"))).body).toMatchObject({ spec: { newer: true }, status: { inUse: 1 } }),
  );
  for (const crd of foreignCrds) expect((await api.get(crd)).body.metadata.generation).toBe(1);
});
