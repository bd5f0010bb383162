import { describe, expect, test } from "vitest";
import {
  defineController,
  defineKind,
  kinds,
  manifestOf,
  schema,
  setCondition,
  type Cluster,
  type ObjectOf,
} from "kube-gatehouse";
import { reconcile } from "kube-gatehouse/testing";

const Site = defineKind({
  group: "acme.example",
  version: "v1",
  kind: "Site",
  plural: "sites",
  scope: "Namespaced",
  fields: {
    spec: schema.object({
      pages: schema.map(schema.map(schema.string())),
      theme: schema.optional(schema.string({ default: "plain" })),
    }),
    status: schema.optional(
      schema.object({ conditions: schema.conditions(), theme: schema.optional(schema.string()) }),
    ),
  },
});
const metadata = { name: "shop", namespace: "team" };
const site = manifestOf(Site, { metadata, spec: { pages: { home: { title: "Hello", footer: "Bye" }, about: {} } } });
const finalizer = "acme.example/pages";

const sites = defineController(Site, {
  name: "site",
  owns: [kinds.ConfigMap],
  finalizer: {
    name: finalizer,
    cleanUp: ({ spec }, { setChildren }) => (spec.theme === "busy" ? { requeueAfterMs: 5 } : setChildren([])),
  },
  async reconcile(object, { setChildren, updateStatus, recordEvent }) {
    const { pages, theme } = object.spec;
    await setChildren(
      Object.entries(pages).map(([name, data]) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data })),
    );
    const conditions = setCondition(object, { type: "Ready", status: "True", reason: "Published" });
    if (await updateStatus({ conditions, theme }))
      recordEvent(object, { type: "Normal", reason: "Published", message: "up" });
    return { requeueAfterMs: 60_000 };
  },
});

describe("a pass in memory", () => {
  test("gives the status, children, events and result, with defaults and the finalizer", async () => {
    const { status, children, events, result, object } = await reconcile(sites, { object: site, strict: true });
    expect(status?.theme).toBe("plain");
    expect(status?.conditions).toMatchObject([{ type: "Ready", status: "True", observedGeneration: 1 }]);
    expect(children).toMatchObject([
      { metadata: { name: "about", namespace: "team", ownerReferences: [{ uid: object!.metadata.uid }] } },
      { metadata: { name: "home" }, data: { title: "Hello" } },
    ]);
    expect(events).toEqual([{ type: "Normal", reason: "Published", message: "up" }]);
    expect(result).toEqual({ requeueAfterMs: 60_000 });
    expect(object?.metadata.finalizers).toEqual([finalizer]);
    expect(site.metadata).toEqual({ name: "shop", namespace: "team" });
  });

  test("a second pass changes nothing", async () => {
    const first = await reconcile(sites, { object: site });
    const second = await reconcile(sites, { object: first.object!, cluster: first.cluster });
    expect(second.cluster).toEqual(first.cluster);
    expect(second.events).toEqual([]);
  });

  test("drops the children and fields that are no longer wanted, and leaves other objects", async () => {
    const first = await reconcile(sites, {
      object: site,
      cluster: [{ apiVersion: "v1", kind: "ConfigMap", metadata: { ...metadata, name: "other" }, data: { a: "b" } }],
    });
    const object = { ...first.object!, spec: { pages: { home: { title: "Hi" } } } };
    const { children, cluster } = await reconcile(sites, { object, cluster: first.cluster });
    expect(children.map((child) => child["data"])).toEqual([{ title: "Hi" }]);
    expect(cluster.map((each) => each.metadata.name)).toEqual(["home", "other", "shop"]);
  });

  test.each([
    ["plain", { object: undefined, children: [], result: undefined }],
    ["busy", { object: { metadata: { finalizers: [finalizer] } }, children: [{}, {}], result: { requeueAfterMs: 5 } }],
  ])("cleans up a deleted object with the theme %s", async (theme, expected) => {
    const { object, cluster } = await reconcile(sites, { object: { ...site, spec: { ...site.spec, theme } } });
    object!.metadata.deletionTimestamp = "2026-01-01T00:00:00Z";
    expect(await reconcile(sites, { object: object!, cluster })).toMatchObject(expected);
  });

  test("calls absent and outOfScope", async () => {
    const controller = defineController(Site, {
      name: "scoped",
      scope: { labels: { matchLabels: { tier: "gold" } } },
      reconcile: () => ({ requeueAfterMs: 1 }),
      absent: () => ({ requeueAfterMs: 2 }),
      outOfScope: () => ({ requeueAfterMs: 3 }),
    });
    expect((await reconcile(controller, { object: site, absent: true })).result).toEqual({ requeueAfterMs: 2 });
    expect((await reconcile(controller, { object: site })).result).toEqual({ requeueAfterMs: 3 });
  });

  test("throws what the pass throws, or gives it beside the status", async () => {
    const controller = defineController(Site, {
      name: "failing",
      async reconcile(_object, { updateStatus }) {
        await updateStatus({ theme: "broken" });
        throw new Error("no disk");
      },
    });
    await expect(reconcile(controller, { object: site })).rejects.toThrow("no disk");
    const caught = await reconcile(controller, { object: site, catchError: true });
    expect(caught).toMatchObject({ status: { theme: "broken" }, error: { message: "no disk" } });
  });

  test("refuses a status that the schema refuses", async () => {
    const controller = defineController(Site, {
      name: "wordy",
      async reconcile(object, { updateStatus }) {
        await updateStatus({ conditions: setCondition(object, { type: "Ready", status: "True", reason: "all good" }) });
      },
    });
    await expect(reconcile(controller, { object: site })).rejects.toMatchObject({
      reason: "Invalid",
      message: expect.stringContaining("status.conditions[0].reason"),
    });
  });
});

type Call = (cluster: Cluster, object: ObjectOf<typeof Site>) => Promise<unknown>;
const calling = (call: Call) =>
  defineController(Site, {
    name: "caller",
    reads: [{ kind: kinds.Secret, namespace: "team" }],
    reconcile: (object, { cluster }) => call(cluster, object).then(() => {}),
  });

test.each<[string, Call]>([
  ['get secrets in other: declare that in its "reads"', (c) => c.get(kinds.Secret, { name: "a", namespace: "other" })],
  ['list secrets: declare that in its "reads"', (c) => c.list(kinds.Secret)],
  ['delete secrets in team: declare that in its "permissions"', (c) => c.delete(kinds.Secret, metadata)],
  ["patch pods in team", (c) => c.patch(kinds.Pod, metadata, {}).catch(() => {})],
])("under strict, a controller may not %s", async (message, call) => {
  await expect(reconcile(calling(call), { object: site, strict: true })).rejects.toThrow(
    `controller caller may not ${message}`,
  );
  expect((await reconcile(calling(call), { object: site })).result).toBeUndefined();
});

test.each<Call>([
  (c) => c.patch(Site, metadata, [], { type: "json" }),
  (c) => c.patch(Site, metadata, { metadata: { finalizers: ["a/b"] } }, { type: "strategic" }),
])("a patch that it cannot imitate is refused, not guessed at (%#)", async (call) => {
  await expect(reconcile(calling(call), { object: site })).rejects.toThrow("test this pass with startControlPlane");
});
