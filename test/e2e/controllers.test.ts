import { once } from "node:events";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import {
  defineController,
  defineHandler,
  defineKind,
  defineTrigger,
  kinds,
  schema,
  start,
  type Operator,
  type Reader,
} from "kube-gatehouse";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { folderWith, runInProcess } from "../cli/run-command.ts";
import { eventually } from "../support/eventually.ts";
import { recordedLog } from "../support/recorded-log.ts";

let plane: ControlPlane;
beforeAll(async () => void (plane = await startControlPlane()));
afterAll(() => plane.stop());

/** Starts an operator that stops when the test ends, and keeps its warnings and errors. */
async function run(parts: Omit<Operator, "name">) {
  const { log, entries: logged } = recordedLog("warn");
  const running = await start({ name: "acme", ...parts }, { ...(await plane.startOptions()), leaderElect: false, log });
  onTestFinished(() => running.stop());
  const metrics = async () => (await fetch(`http://127.0.0.1:${running.ports.metrics}/metrics`)).text();
  return { stop: () => running.stop(), logged, metrics };
}

async function mapsIn(namespace: string) {
  const { cluster } = plane;
  await cluster.create(kinds.Namespace, { metadata: { name: namespace } });
  return {
    create: (name: string, metadata = {}) =>
      cluster.create(kinds.ConfigMap, { metadata: { namespace, name, ...metadata } }),
    patch: (name: string, metadata: object) => cluster.patch(kinds.ConfigMap, { namespace, name }, { metadata }),
    delete: (name: string) => cluster.delete(kinds.ConfigMap, { namespace, name }),
    metadata: async (name: string) => (await cluster.get(kinds.ConfigMap, { namespace, name }))?.metadata,
  };
}

const [ours, theirs] = ["acme.example/clean", "other.example/hold"];

test("a controller of a trimmed copy of its kind sees every object, and keeps others' finalizers", async () => {
  const names = { group: "acme.example", version: "v1", kind: "Note", plural: "notes", scope: "Cluster" } as const;
  const Note = defineKind({ ...names, fields: { text: schema.optional(schema.string()) } });
  const trim = ({ text }: any): any => ({ text: text.toUpperCase() });
  const seen = new Set<string>();
  const controller = defineController(
    { ...Note, trim },
    {
      name: "note",
      finalizer: { name: ours, cleanUp() {} },
      reconcile: ({ metadata, text }) => void seen.add(`${metadata.name} ${text}`),
    },
  );
  await (await run({ kinds: [Note] })).stop();
  await plane.cluster.create(Note, { metadata: { name: "held", finalizers: [theirs] }, text: "a" });
  await plane.cluster.create(Note, { metadata: { name: "odd" } });
  const { logged } = await run({ kinds: [Note], controllers: [controller] });
  await eventually(() => expect([...seen].sort()).toEqual(["held A", "odd undefined"]));
  expect(logged).toMatchObject([{ key: "odd", msg: "trim failed; keeping the whole object" }]);

  const finalizers = async () => (await plane.cluster.get(Note, { name: "held" }))?.metadata.finalizers;
  expect(await finalizers()).toEqual([theirs, ours]);
  await plane.cluster.delete(Note, { name: "held" });
  await eventually(async () => expect(await finalizers()).toEqual([theirs]));
});

test("check gives a kind and its trimmed copy each their own form of an object, from files and the cluster", async () => {
  await (await mapsIn("trimming")).create("stored", { annotations: { note: "whole" } });
  const Trimmed = { ...kinds.ConfigMap, trim: (): any => ({ metadata: { annotations: { note: "trimmed" } } }) };
  const seen: unknown[] = [];
  async function check(_request: unknown, cluster: Reader) {
    for (const kind of [Trimmed, kinds.ConfigMap]) {
      const namespace = "trimming";
      const found = [
        await cluster.get(kind, { namespace, name: "stored" }),
        ...(await cluster.list(kind, { namespace })),
      ];
      seen.push(found.map((object) => object?.metadata.annotations?.["note"]));
    }
  }
  const rules = [{ id: "node/reads", description: "Reads.", check }];
  const handlers = [defineHandler(kinds.Node, { reads: [Trimmed, kinds.ConfigMap], rules })];
  const folder = folderWith({
    "node.yaml": "{ apiVersion: v1, kind: Node, metadata: { name: a } }",
    "map.yaml":
      "{ apiVersion: v1, kind: ConfigMap, metadata: { name: a, namespace: trimming, annotations: { note: whole } } }",
  });
  await runInProcess({ name: "acme", handlers }, ["check", folder, "--cluster", "--kubeconfig", plane.kubeconfig]);
  expect(seen.slice(-2)).toEqual([Array(3).fill("trimmed"), Array(3).fill("whole")]);
});

function scopedTo(namespace: string, steps: Set<string>, more = {}) {
  return defineController(kinds.ConfigMap, {
    name: "scoped",
    scope: { namespace, labels: { matchLabels: { shard: "a" } } },
    finalizer: { name: ours, cleanUp: ({ metadata }) => void steps.add(`cleanUp ${metadata.name}`) },
    reconcile: ({ metadata }) => void steps.add(`reconcile ${metadata.name}`),
    absent: ({ name }) => void steps.add(`absent ${name}`),
    outOfScope: ({ metadata }) => void steps.add(`outOfScope ${metadata.name}`),
    ...more,
  });
}

test("an object that leaves scope.labels is cleaned up only once it is deleted", async () => {
  const maps = await mapsIn("leaving");
  const steps = new Set<string>();
  await maps.create("leaves", { labels: { shard: "a" }, finalizers: [theirs] });
  await maps.create("deleted", { labels: { shard: "a" } });
  await run({ controllers: [scopedTo("leaving", steps)] });
  await eventually(() => expect([...steps].sort()).toEqual(["reconcile deleted", "reconcile leaves"]));

  await maps.patch("leaves", { labels: null });
  await eventually(() => expect(steps).toContain("outOfScope leaves"));
  expect((await maps.metadata("leaves"))?.finalizers).toEqual([theirs, ours]);
  await maps.delete("deleted");
  await eventually(() =>
    expect([...steps].slice(2)).toEqual(["outOfScope leaves", "cleanUp deleted", "absent deleted"]),
  );
  await maps.delete("leaves");
  await eventually(async () => expect((await maps.metadata("leaves"))?.finalizers).toEqual([theirs]));
  expect([...steps].slice(5)).toEqual(["cleanUp leaves"]);
});

test("an object that has moved to another shard keeps its finalizer until that shard has cleaned up", async () => {
  const maps = await mapsIn("moving");
  const [ofA, ofB] = [new Set<string>(), new Set<string>()];
  const shardB = scopedTo("moving", ofB, { scope: { namespace: "moving", labels: { matchLabels: { shard: "b" } } } });
  await maps.create("moves", { labels: { shard: "a" } });
  await run({ controllers: [scopedTo("moving", ofA)] });
  await eventually(() => expect(ofA).toContain("reconcile moves"));
  const second = await run({ controllers: [shardB] });
  await maps.patch("moves", { labels: { shard: "b" } });
  await eventually(() => expect(ofB).toContain("reconcile moves"));
  await second.stop();
  await maps.delete("moves");
  await eventually(async () =>
    expect(Object.values((await maps.metadata("moves"))!.annotations!)).toEqual(["shard=b"]),
  );
  await run({ controllers: [shardB] });
  await eventually(async () => expect(await maps.metadata("moves")).toBeUndefined());
  expect(ofB).toContain("cleanUp moves");
});

test("a finalizer is released past a filter and across a restart, and another shard's is left alone", async () => {
  const maps = await mapsIn("restarting");
  const steps = new Set<string>();
  // This is how an object looks after the first release, which recorded no scope, has added its finalizer.
  await maps.create("while-down", { labels: { shard: "a" }, finalizers: [ours] });
  await maps.create("filtered", { labels: { shard: "a" } });
  await maps.create("other-shard", { labels: { shard: "b" }, finalizers: [ours] });
  const affects = () => [{ namespace: "restarting", name: "other-shard" }, { name: "nowhere" }];
  const triggers = [defineTrigger(kinds.Namespace, { name: "restarting", affects })];
  const controllers = [scopedTo("restarting", steps, { triggers, filter: ({ object }: any) => object !== undefined })];
  const first = await run({ controllers });
  await eventually(() => expect(steps.size).toBe(3));
  expect(first.logged[0]).toMatchObject({ key: "nowhere", msg: "a trigger gave no namespace" });
  await maps.patch("filtered", { labels: null });
  await maps.delete("filtered");
  await eventually(async () => expect(await maps.metadata("filtered")).toBeUndefined());

  await first.stop();
  await maps.patch("while-down", { labels: null });
  await maps.delete("while-down");
  await run({ controllers });
  await eventually(async () => expect(await maps.metadata("while-down")).toBeUndefined());
  expect([...steps].filter((step) => step.startsWith("cleanUp"))).toEqual(["cleanUp filtered", "cleanUp while-down"]);
  expect((await maps.metadata("other-shard"))?.finalizers).toEqual([ours]);
});

test("a pass that times out is aborted, logged, counted and retried, and never runs beside its retry", async () => {
  const maps = await mapsIn("hanging");
  const steps: string[] = [];
  let release = () => {};
  const controller = defineController(kinds.ConfigMap, {
    name: "hanging",
    scope: { namespace: "hanging" },
    timeoutMs: 200,
    async reconcile({ metadata }, { signal, cluster }) {
      const isFirst = !steps.includes(metadata.name);
      steps.push(metadata.name);
      if (isFirst && metadata.name === "heeds") await once(signal, "abort");
      if (!isFirst || metadata.name !== "ignores") return;
      await new Promise<void>((resolve) => (release = resolve));
      steps.push(await cluster.delete(kinds.ConfigMap, metadata).then(String, () => "write refused"));
    },
  });
  const { logged, metrics } = await run({ controllers: [controller] });
  await maps.create("heeds");
  await eventually(() => expect(steps).toEqual(["heeds", "heeds"]));
  expect(logged).toMatchObject([{ key: "hanging/heeds", error: "the pass timed out after 200 ms" }]);

  // The only worker moves on to other objects, while the hung one waits even though it has changed.
  await maps.create("ignores");
  await eventually(() => expect(steps).toContain("ignores"));
  await maps.patch("ignores", { labels: { changed: "true" } });
  await maps.create("other");
  await eventually(() => expect(steps.slice(2)).toEqual(["ignores", "other"]));
  release();
  await eventually(() => expect(steps.slice(4, 6)).toEqual(["write refused", "ignores"]));
  expect(await metrics()).toContain('controller_runtime_reconcile_timeouts_total{controller="hanging"} 2');
});

test("a running operator logs the top-level part that configure() drops", async () => {
  const controllers = [defineController(kinds.Node, { name: "node", reconcile() {} })];
  const { logged } = await run({ controllers, configure: () => ({ controllers: [] }) });
  expect(logged).toMatchObject([{ msg: expect.stringContaining('top-level "controllers" is ignored') }]);
});
