import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import {
  defineController,
  defineHandler,
  defineKind,
  defineOperator,
  kinds,
  schema,
  start,
  when,
} from "kube-gatehouse";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { startApiProxy } from "../support/api-proxy.ts";
import { eventually } from "../support/eventually.ts";

const Backup = defineKind({
  group: "acme.example",
  version: "v1",
  kind: "Backup",
  plural: "backups",
  scope: "Namespaced",
  fields: {
    spec: schema.object({ claim: schema.string() }),
    status: schema.optional(schema.object({ seen: schema.optional(schema.string()) })),
  },
});

let plane: ControlPlane;
beforeAll(async () => void (plane = await startControlPlane()));
afterAll(() => plane.stop());

/** Starts an operator that stops when the test ends. */
const run: typeof start = async (operator, options) => {
  const running = await start(operator, { ...(await plane.startOptions()), logLevel: "silent", ...options });
  onTestFinished(() => running.stop());
  return running;
};
const page = async (port: number | undefined, path: string) => (await fetch(`http://127.0.0.1:${port}${path}`)).text();
const inDefault = (name: string) => ({ namespace: "default", name });

test("an operator refuses, admits, reconciles and repairs its children", async () => {
  const handler = defineHandler(Backup, {
    rules: [
      {
        id: "backup/claim-named",
        description: "The claim has a name.",
        check: ({ object }) => (object.spec.claim ? undefined : { field: "spec.claim", message: "is empty" }),
      },
    ],
  });
  const controller = defineController(Backup, {
    name: "backup",
    filter: when.generationChanged,
    owns: [kinds.ConfigMap],
    async reconcile({ spec }, { updateStatus, setChildren }) {
      await setChildren([{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: spec.claim } }]);
      await updateStatus({ seen: spec.claim });
    },
  });
  await run({ name: "acme", handlers: [handler], controllers: [controller] });
  const { cluster } = plane;
  const metadata = { namespace: "default", name: "nightly" };
  const child = (name: string) => cluster.get(kinds.ConfigMap, { namespace: "default", name });

  await expect(cluster.create(Backup, { metadata, spec: { claim: "" } })).rejects.toThrow("[backup/claim-named]");
  await cluster.create(Backup, { metadata, spec: { claim: "one" } });
  await eventually(async () => expect((await cluster.get(Backup, metadata))?.status).toEqual({ seen: "one" }));

  await cluster.delete(kinds.ConfigMap, { namespace: "default", name: "one" });
  await eventually(async () =>
    expect((await child("one"))?.metadata.ownerReferences).toMatchObject([{ name: "nightly" }]),
  );

  await cluster.patch(Backup, metadata, { spec: { claim: "two" } });
  await eventually(async () =>
    expect([await child("one"), await child("two")]).toEqual([undefined, expect.anything()]),
  );
});

test("two operators share a process and a namespace, and one outlives the other", async () => {
  const namespace = "shared";
  const startOne = async (name: string) => {
    const names = { group: `${name}.example`, version: "v1", kind: "Note", plural: "notes" };
    const Note = defineKind({ ...names, scope: "Namespaced", fields: {} });
    const seen: string[] = [];
    const check = ({ object }: any) => (object.metadata.name === name ? undefined : { field: "name", message: name });
    const handlers = [defineHandler(Note, { rules: [{ id: "note/named", description: "Named after us.", check }] })];
    const controllers = [
      defineController(Note, { name: "note", reconcile: (note) => void seen.push(note.apiVersion) }),
    ];
    const running = await run({ name, handlers, controllers }, { namespace });
    return { running, seen, create: (name: string) => plane.cluster.create(Note, { metadata: { namespace, name } }) };
  };
  const [red, blue] = await Promise.all([startOne("red"), startOne("blue")]);
  await red.create("red");
  await expect(red.create("blue")).rejects.toThrow("[note/named]");
  await eventually(async () => {
    const { stdout } = await plane.kubectl(["get", "secrets,leases", "-n", namespace, "-oname"]);
    expect(stdout.match(/(?<=\/).+/g)).toEqual(["blue-certificates", "red-certificates", "blue-leader", "red-leader"]);
    expect(red.seen).toEqual(["red.example/v1"]);
  });
  expect(await page(red.running.ports.metrics, "/metrics")).not.toContain("blue");

  await red.running.stop();
  await blue.create("blue");
  await expect(blue.create("red")).rejects.toThrow("[note/named]");
  await eventually(() => expect(blue.seen).toEqual(["blue.example/v1"]));
});

test("without webhooks there is no certificate and no listener", async () => {
  const proxy = await startApiProxy(plane);
  onTestFinished(() => proxy.close());
  const controllers = [defineController(kinds.Node, { name: "node", reconcile() {} })];
  const { ports } = await run({ name: "quiet", controllers }, { kubeconfig: proxy.kubeconfig });
  expect([ports.webhooks, await page(ports.health, "/readyz")]).toEqual([undefined, "ok\n"]);
  await eventually(() => expect(proxy.requests.filter(({ isWatch }) => isWatch)).toHaveLength(1));
  expect(proxy.requests.filter(({ url }) => /secrets|webhookconfigurations/.test(url))).toEqual([]);
});

test("stop waits for a running pass, can be called again, and leaves no listener or signal handler", async () => {
  const handlersOfProcess = () => ["SIGINT", "SIGTERM", "exit"].map((event) => process.listenerCount(event));
  const before = handlersOfProcess();
  const steps: string[] = [];
  let finish = () => {};
  const controller = defineController(kinds.Namespace, {
    name: "slow",
    scope: { name: "default" },
    async reconcile(_namespace, { cluster }) {
      steps.push("began");
      await new Promise<void>((resolve) => (finish = resolve));
      await cluster.create(kinds.ConfigMap, { metadata: inDefault("written-while-draining") });
      steps.push("finished");
    },
  });
  const running = await run({ name: "slow", controllers: [controller] });
  await eventually(() => expect(steps).toEqual(["began"]));
  expect(handlersOfProcess()).toEqual(before);

  const stops = [running.stop(), running.stop()].map((stop) => stop.then(() => steps.push("stopped")));
  expect(await page(running.ports.health, "/readyz")).toBe("slow: shutting down\n");
  finish();
  await Promise.all(stops);
  expect(steps).toEqual(["began", "finished", "stopped", "stopped"]);
  await running.stop();
  await expect(page(running.ports.health, "/healthz")).rejects.toThrow("fetch failed");
});

test("a reconciler cannot corrupt the cache by editing what it was given or what it read", async () => {
  const metadata = inDefault("fragile");
  await plane.cluster.create(kinds.ConfigMap, { metadata, data: { value: "good" } });
  const proxy = await startApiProxy(plane);
  onTestFinished(() => proxy.close());
  const seen: unknown[] = [];
  const controller = defineController(kinds.ConfigMap, {
    name: "careless",
    filter: when.named(metadata.name),
    async reconcile(given, { cluster }) {
      const listed = (await cluster.list(kinds.ConfigMap)).find((found) => found.metadata.name === metadata.name);
      for (const copy of [given, listed, await cluster.get(kinds.ConfigMap, metadata)]) {
        seen.push(copy!.data!["value"]);
        copy!.data!["value"] = "corrupt";
      }
      return seen.length < 6 ? { requeue: true } : undefined;
    },
  });
  await run({ name: "careless", controllers: [controller] }, { kubeconfig: proxy.kubeconfig });
  await eventually(() => expect(seen).toEqual(Array(6).fill("good")));
  // One list and one watch: every read came from the cache.
  expect(proxy.requests.filter(({ url }) => url.includes("configmaps"))).toHaveLength(2);
});

test("setup can discover a kind, and read it uncached or as metadata, before any controller runs", async () => {
  await plane.cluster.create(kinds.Secret, { metadata: inDefault("token"), data: { key: btoa("value") } });
  const steps: unknown[] = [];
  await run({
    name: "explorer",
    controllers: [defineController(kinds.Namespace, { name: "namespace", reconcile: () => void steps.push("pass") })],
    async setup(cluster) {
      const Secret = (await cluster.discover("v1", "Secret"))!;
      const listed = await cluster.listMetadata(Secret, inDefault("token"));
      steps.push(await cluster.discover("apps/v1", "Deployment"), await cluster.discover("none.example/v1", "None"));
      steps.push(await cluster.live.get(Secret, inDefault("token")), listed);
    },
  });
  await eventually(() => expect(steps).toContain("pass"));
  const metadata = expect.objectContaining({ name: "token" });
  expect(steps.slice(0, 4)).toEqual([
    kinds.Deployment,
    undefined,
    expect.objectContaining({ metadata, data: { key: btoa("value") } }),
    [{ apiVersion: "v1", kind: "Secret", metadata }],
  ]);
});

test("a failed setup goes to the caller, and leaves its ports free", async () => {
  const options = await plane.startOptions();
  await expect(run({ name: "broken", setup: () => Promise.reject(new Error("no")) }, options)).rejects.toThrow("no");
  expect(await page((await run({ name: "mended" }, options)).ports.health, "/readyz")).toBe("ok\n");
});

test("an operator has flags, metrics and health checks of its own", async () => {
  let isFull = false;
  const operator = defineOperator({
    name: "disks",
    flags: { size: { description: "bytes", default: 1 }, label: { description: "its name", default: "data" } },
    configure({ flags, metrics }) {
      metrics.gauge({ name: "disk_bytes", help: "Size.", labelNames: ["disk"] }).set({ disk: flags.label }, flags.size);
      return { healthChecks: { disk: () => (isFull ? Promise.reject(new Error("full")) : undefined) } };
    },
  });
  const { ports } = await run(operator, { flags: { size: 42 } });
  expect(await page(ports.metrics, "/metrics")).toContain('disk_bytes{disk="data"} 42');
  expect(await page(ports.health, "/healthz")).toBe("ok\n");
  isFull = true;
  expect([await page(ports.health, "/healthz"), await page(ports.health, "/readyz")]).toEqual(["disk: full\n", "ok\n"]);
});
