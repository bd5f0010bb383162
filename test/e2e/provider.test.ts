import { afterAll, beforeAll, expect, test } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { startApiProxy, type ApiProxy } from "../support/api-proxy.ts";
import { apiOf, type Api } from "../support/api.ts";
import { eventually } from "../support/eventually.ts";
import { awsKeys, provider, secret, serviceAccount } from "../support/objects.ts";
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
afterAll(async () => {
  await service.stop();
  proxy.close();
  await plane.stop();
});

const withSecret = (name: string) => provider(name, { secretRef: { name, namespace: "terraform-system" } });
const conditions = async (name: string) => (await api.get(provider(name))).body.status?.conditions;
const becomes = (name: string, status: string, text = "") =>
  eventually(async () => {
    const ready = (await conditions(name))?.find(({ type }: any) => type === "Ready");
    expect(ready).toMatchObject({ status, message: expect.stringContaining(text) });
    return ready;
  });
const eventsOf = async (name: string) =>
  (await api.list({ apiVersion: "v1", kind: "Event" })).filter(({ involvedObject }) => involvedObject.name === name);
const passes = async () =>
  metricValue(await service.metrics(), "controller_runtime_reconcile_total", { controller: "provider" });

/** Returns once the controller has dealt with everything before this call, having made one more pass. */
async function caughtUp(marker: string) {
  await api.given(
    provider(marker, { provider: "vault", source: "injected", serviceAccount: "absent", secretRef: undefined }),
  );
  await eventually(async () => expect(await eventsOf(marker)).toHaveLength(1));
}

test("kubectl shows all four faults in one reply, and the denial is logged", async () => {
  const { code, stderr } = await plane.kubectl(["apply", "-f", "examples/manifests/provider-faulty.yaml"]);

  expect(code).toBe(1);
  const fields = [...stderr.matchAll(/^\* ([\w.]+): /gm)].map(([, field]) => field);
  expect(fields).toEqual([
    "spec.secretRef.name",
    "spec.secretRef.namespace",
    "spec.preload.cluster",
    "spec.preload.region",
  ]);
  await eventually(() =>
    expect(service.logs.find(({ msg }) => msg === "denied")).toMatchObject({
      uid: expect.any(String),
      user: "admin",
      object: "faulty",
      rules: ["provider/secret-ref", "provider/preload"],
    }),
  );
});

test("kubectl get and describe say whether a Provider is Ready, and why", async () => {
  const applied = await plane.kubectl(["apply", "-f", "examples/manifests/provider.yaml"]);
  expect(applied).toMatchObject({ code: 0, stderr: expect.stringContaining("Warning: spec.secretRef: Secret") });
  await becomes("aws", "False");
  expect((await plane.kubectl(["get", "providers"])).stdout).toMatch(/aws +secret +aws +true +False +ActionRequired/);

  await plane.kubectl(["apply", "-f", "examples/manifests/secret.yaml"]);

  await eventually(async () => {
    const { stdout } = await plane.kubectl(["describe", "provider", "aws"]);
    expect(stdout).toMatch(/Warning +ActionRequired .* provider\.terraform\.appvia\.io +Secret .* does not exist/);
    expect(stdout).toMatch(/Normal +Ready .* provider\.terraform\.appvia\.io/);
  });
});

test("Ready follows the Secret, with one event a transition", async () => {
  await api.given(withSecret("harbour"));
  await becomes("harbour", "False", "does not exist");
  await api.given(secret("harbour"));
  await becomes("harbour", "True");
  await api.replace(secret("harbour", { AWS_ACCESS_KEY_ID: "" }));
  await becomes("harbour", "False", "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY");
  await api.replace(secret("harbour"));
  await becomes("harbour", "True");
  await api.delete(secret("harbour"));
  await becomes("harbour", "False", "does not exist");

  await eventually(async () => {
    const counts = (await eventsOf("harbour")).map(({ type, reason, count }) => `${type} ${reason} ${count}`).sort();
    expect(counts).toEqual(["Normal Ready 2", "Warning ActionRequired 1", "Warning ActionRequired 2"]);
  });
  expect(JSON.stringify([service.logs, await eventsOf("harbour")])).not.toContain(awsKeys.AWS_SECRET_ACCESS_KEY);
});

test("Ready follows the ServiceAccount and the skip-checks annotation", async () => {
  await api.given(provider("pod", { source: "injected", serviceAccount: "runner", secretRef: undefined }));
  await becomes("pod", "False", "ServiceAccount terraform-system/runner");
  await api.given(serviceAccount("runner"));
  await becomes("pod", "True");

  const skip = (value: string) =>
    api.patch(provider("lax"), { metadata: { annotations: { "providers.terraform.appvia.io/skip-checks": value } } });
  await api.given(secret("lax", {}), withSecret("lax"));
  await becomes("lax", "False");
  await skip("true");
  await becomes("lax", "True");
  await skip("FALSE");
  await becomes("lax", "False");
});

test("a Secret that the watch has not yet shown raises no false alarm, and a late watch loses no transition", async () => {
  proxy.watchDelayMs = 300;
  await api.given(withSecret("late"), secret("late"));
  await becomes("late", "True");
  await api.delete(secret("late"));
  await becomes("late", "False");
  await api.given(secret("late"));
  await becomes("late", "True");
  await eventually(async () => {
    expect((await eventsOf("late")).map(({ reason, count }) => `${reason} ${count}`).sort()).toEqual([
      "ActionRequired 1",
      "Ready 2",
    ]);
  });
  await caughtUp("marker-late");
  await new Promise((resolve) => setTimeout(resolve, proxy.watchDelayMs));
  proxy.watchDelayMs = 0;
});

test("label edits and status writes start no pass, and other conditions are left alone", async () => {
  await api.given(secret("calm"), withSecret("calm"));
  const ready = await becomes("calm", "True");
  await caughtUp("marker-before");
  const before = await passes();

  const preload = {
    type: "PreloadReady",
    name: "Preload Data",
    status: "False",
    reason: "Disabled",
    lastTransitionTime: "2026-01-01T00:00:00Z",
  };
  await api.patch(provider("calm"), { metadata: { labels: { team: "otters" } } });
  await api.patch(provider("calm"), { status: { conditions: [ready, preload] } }, "/status");
  await caughtUp("marker-after");
  expect(await passes()).toBe(before + 1);

  await api.patch(provider("calm"), { spec: { summary: "edited" } });
  await eventually(async () =>
    expect(await conditions("calm")).toEqual([{ ...ready, observedGeneration: 2 }, preload]),
  );
  expect(await eventsOf("calm")).toMatchObject([{ reason: "Ready", count: 1 }]);
});

test("a Provider's Secret is found among many large ones, which are listed a few at a time", async () => {
  const states = Array.from({ length: 25 }, (_, index) => secret(`a-state-${index}`, { tfstate: "x".repeat(100_000) }));
  await api.given(...states, secret("z-last"), withSecret("z-last"));
  await becomes("z-last", "True");
  const lists = proxy.requests.filter(
    ({ method, url, isWatch }) => method === "GET" && !isWatch && url.includes("/secrets?"),
  );
  expect(new Set(lists.map(({ url }) => /limit=(\d+)/.exec(url)![1]))).toEqual(new Set(["20"]));
});

test("Secrets are read in the controller's namespace only", async () => {
  await api.given(
    provider("stray", { source: "injected", serviceAccount: "runner", secretRef: { name: "x", namespace: "default" } }),
  );
  await becomes("stray", "True");
  const paths = proxy.requests.map(({ url }) => url).filter((url) => url.includes("/secrets"));
  expect(paths.filter((url) => !url.startsWith("/api/v1/namespaces/terraform-system/"))).toEqual([]);
});

test("a restart writes nothing", async () => {
  const count = (await api.list(provider(""))).length;
  await eventually(async () => expect(await eventsOf("stray")).toHaveLength(1));
  await service.stop();
  proxy.requests.length = 0;

  service = await startService({ kubeconfig: proxy.kubeconfig, webhooksPort: service.ports.webhooks });
  await eventually(async () => expect(await passes()).toBeGreaterThanOrEqual(count));

  expect(proxy.writes()).toEqual([]);
});

test("ten Providers are reconciled at once, and an eleventh waits", async () => {
  const held: (() => void)[] = [];
  proxy.intercept = ({ method, url }, response) => {
    if (method !== "PATCH" || !url.includes("/providers/busy-")) return false;
    held.push(() => response.writeHead(500).end("{}"));
    return true;
  };
  await api.given(secret("keys"), ...Array.from({ length: 11 }, (_, index) => provider(`busy-${index}`)));

  await eventually(async () => {
    const metrics = await service.metrics();
    const of = (name: string) => metricValue(metrics, name, { controller: "provider" });
    expect([held.length, of("controller_runtime_active_workers"), of("workqueue_depth")]).toEqual([10, 10, 1]);
  });

  proxy.intercept = undefined;
  held.forEach((release) => release());
  for (let index = 0; index < 11; index++) await becomes(`busy-${index}`, "True");
});
