import { request } from "node:https";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { defineController, defineKind, kinds, start, type StartOptions } from "kube-gatehouse";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { Crd } from "../../runtime/kube/system-kinds.ts";
import { startApiProxy } from "../support/api-proxy.ts";
import { eventually } from "../support/eventually.ts";
import { conversionReview, timer, Timer, timerNames, timerV1Fields } from "../support/timer-kind.ts";

const crd = { name: "timers.acme.example" };
const tea = { namespace: "default", name: "tea" };
let plane: ControlPlane;
let shared: StartOptions;

// An earlier release knew only v1, so what it stored cannot be listed without the webhook.
beforeAll(async () => {
  plane = await startControlPlane();
  shared = { ...(await plane.startOptions()), logLevel: "silent" };
  const TimerV1 = defineKind({ ...timerNames, version: "v1", fields: timerV1Fields });
  const earlier = await start({ name: "timers", kinds: [TimerV1] }, shared);
  await plane.cluster.create(TimerV1, { metadata: tea, seconds: 180 });
  await earlier.stop();
});
afterAll(() => plane.stop());

async function startReplica(options: StartOptions = {}) {
  const seen: number[] = [];
  const controller = defineController(Timer, { name: "timer", reconcile: ({ spec }) => void seen.push(spec.seconds) });
  const running = await start({ name: "timers", controllers: [controller] }, { ...shared, ...options });
  onTestFinished(() => running.stop());
  return { seen, ports: running.ports };
}

const bundle = async () =>
  atob((await plane.cluster.get(Crd, crd))?.spec.conversion?.webhook?.clientConfig?.caBundle ?? "");
const readsAsV3 = () =>
  eventually(async () => {
    const { stdout, stderr } = await plane.kubectl(["get", "timers.v3.acme.example", "tea", "-ojsonpath={.after}"]);
    expect(stdout + stderr).toBe("180s");
  });

/** Calls a replica as the API server would: trusting only the CRD's bundle. */
async function post(port: number | undefined, body: string) {
  const options = { method: "POST", ca: await bundle(), agent: false, headers: { "content-type": "application/json" } };
  return new Promise<{ status?: number; body: string }>((resolve, reject) => {
    request(`https://127.0.0.1:${port}/convert`, options, (response) => {
      text(response).then((answer) => resolve({ status: response.statusCode, body: answer }), reject);
    })
      .on("error", reject)
      .end(body);
  });
}

test("it is ready and converts while its cache cannot sync, then reconciles what an older version stored", async () => {
  const proxy = await startApiProxy(plane);
  onTestFinished(() => proxy.close());
  const held: (() => void)[] = [];
  proxy.intercept = ({ url }, response) => url.includes("/v2/timers") && held.push(() => response.destroy()) > 0;
  const { seen, ports } = await startReplica({ kubeconfig: proxy.kubeconfig });
  expect((await fetch(`http://127.0.0.1:${ports.health}/readyz`)).status).toBe(200);
  await readsAsV3();
  expect([held.length > 0, seen]).toEqual([true, []]);

  proxy.intercept = undefined;
  for (const release of held) release();
  await eventually(() => expect(seen).toContain(180));
});

test("a replica that does not lead converts too, and lives through malformed reviews", async () => {
  const leader = await startReplica();
  await eventually(() => expect(leader.seen).toContain(180));
  const follower = await startReplica({ ...(await plane.startOptions()), webhookUrl: shared.webhookUrl });

  for (const body of ["", "{", "[]", JSON.stringify(conversionReview("v3", [1]))]) {
    expect((await post(follower.ports.webhooks, body)).status).toBe(400);
  }
  for (const { ports } of [leader, follower]) {
    const { body } = await post(ports.webhooks, JSON.stringify(conversionReview("v3", [timer("v1", { seconds: 5 })])));
    expect(JSON.parse(body).response.convertedObjects).toEqual([timer("v3", { after: "5s" })]);
  }
  expect(follower.seen).toEqual([]);
});

test("a failed conversion reaches kubectl with its cause, and stores nothing", async () => {
  await startReplica();
  const { stderr } = await plane.kubectl(["create", "-f", "-"], JSON.stringify(timer("v3", { after: "soon" }, "egg")));
  expect(stderr).toContain('"soon" is not a number of seconds');
  expect(await plane.cluster.get(Timer, { ...tea, name: "egg" })).toBeUndefined();
});

test("the CRD's caBundle is restored when wiped, and follows a new CA", async () => {
  const { ports } = await startReplica({ caRotationPauseMs: 100 });
  const first = await bundle();
  expect(first).toContain("BEGIN CERTIFICATE");
  await plane.cluster.patch(Crd, crd, { spec: { conversion: { webhook: { clientConfig: { caBundle: null } } } } });
  await eventually(async () => expect(await bundle()).toBe(first));

  const secret = { namespace: "default", name: "timers-certificates" };
  await plane.cluster.patch(kinds.Secret, secret, { metadata: { annotations: { "kube-gatehouse/rotate": "ca" } } });
  await eventually(async () => {
    expect(await bundle()).not.toContain(first.trim());
    expect((await post(ports.webhooks, JSON.stringify(conversionReview("v3", [])))).status).toBe(200);
  });
  await readsAsV3();
});
