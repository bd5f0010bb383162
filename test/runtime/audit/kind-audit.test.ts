import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { reportKindOf } from "../../../runtime/operator/background-audit.ts";
import { KindAudit } from "../../../runtime/audit/kind-audit.ts";
import { rateLimit } from "../../../runtime/base/timing.ts";
import { publisherOf } from "../../../runtime/audit/publisher.ts";
import { defineHandler } from "../../../runtime/admission/handler.ts";
import { Store } from "../../../runtime/cache/store.ts";
import { ApiError } from "../../../runtime/client/api-error.ts";
import { kinds } from "../../../runtime/kube/builtin-kinds.ts";
import { keyOf } from "../../../runtime/kube/object.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const minute = 60_000;
const refusal = (reason: string) => new ApiError(reason, { status: 400, reason });

/** ConfigMaps that all break one rule, in an API server that is a few maps. */
function cluster(...names: string[]) {
  const stored: Record<string, Map<string, any>> = { ConfigMap: new Map(), Report: new Map(), Event: new Map() };
  const store = new Store<any>();
  for (const name of names) {
    const metadata = { name, namespace: "pay", uid: `0000-${name}`, resourceVersion: "1" };
    stored["ConfigMap"]!.set(keyOf(metadata), { apiVersion: "v1", kind: "ConfigMap", metadata });
    store.put(metadata, stored["ConfigMap"]!.get(keyOf(metadata)));
  }
  const state = { stored, writes: [] as string[], broken: "", expiredAfter: "", waivedUntil: 0 };
  const write = (verb: string) => async (kind: any, object: any) => {
    if (state.broken === `writing a ${kind.kind}`) throw refusal("Forbidden");
    const key = keyOf(object.metadata ?? object);
    state.writes.push(`${verb} ${kind.kind}`);
    if (verb === "create" && stored[kind.kind]!.has(key)) throw refusal("AlreadyExists");
    return verb === "delete" ? stored[kind.kind]!.delete(key) : stored[kind.kind]!.set(key, object);
  };
  const client: any = {
    ...Object.fromEntries(["create", "update", "delete"].map((verb) => [verb, write(verb)])),
    get: async (kind: any, ref: any) => stored[kind.kind]!.get(keyOf(ref)),
    async *pages(kind: any) {
      if (state.broken === "the list") throw refusal("Unreachable");
      for (const item of stored[kind.kind]!.values()) {
        yield { items: [{ ...item, kind: kind.kind }] };
        if (state.broken !== "the list's token") continue;
        if (item.metadata.name <= state.expiredAfter) continue;
        // Each list gets one object further than the last.
        state.expiredAfter = item.metadata.name;
        throw refusal("Expired");
      }
    },
  };
  const live: any = { list: async () => (state.broken === "a lookup" ? Promise.reject(refusal("Unreachable")) : []) };
  const handler = defineHandler(kinds.ConfigMap, {
    waive: ({ now }) =>
      +now < state.waivedUntil ? { reason: "waived", until: new Date(state.waivedUntil) } : undefined,
    rules: [
      {
        id: "map/bad",
        description: "",
        async check(_request, reader) {
          // The rule hides a failure, which must still not pass for a clean object.
          const found = await reader.list(kinds.Secret).catch(() => undefined);
          return found && { field: "", message: "bad" };
        },
      },
    ],
  });

  async function lead() {
    const publisher = publisherOf("acme", client, () => {});
    const watch: any = { store, current: true };
    const audit = new KindAudit({ kind: kinds.ConfigMap, handlers: [handler] }, watch, {
      operator: "acme",
      intervalMs: 600 * minute,
      client,
      publisher,
      sources: { cluster: live, modeOf: undefined },
      readTurn: rateLimit(200),
      signal: new AbortController().signal,
      warn() {},
    });
    const settled = async <T>(work: Promise<T>) => (await Promise.all([work, vi.advanceTimersByTimeAsync(1000)]))[0];
    const readReports = () => settled(publisher.readReports(reportKindOf(kinds.ConfigMap), [audit]));
    await settled(publisher.readEvents([audit]));
    await readReports();
    return {
      readReports,
      stop: () => audit.queue.stop(),
      changed: (object: any) => audit.noteOwnChange({ old: object, object }),
      pass: () => settled(audit.pass()),
      violators: () => [...audit.entries.values()].filter(({ violations }) => violations.length > 0).length,
      wait: (ms: number) => vi.advanceTimersByTimeAsync(ms),
    };
  }
  return Object.assign(state, { lead, takeWrites: () => state.writes.splice(0).sort() });
}

async function published() {
  const world = cluster("a");
  const leader = await world.lead();
  await leader.pass();
  expect(world.takeWrites()).toEqual(["create Event", "create Report"]);
  return { world, leader };
}

test("an event is renewed within the hour, again and again, and its Report is left alone", async () => {
  const { world, leader } = await published();
  for (let round = 0; round < 2; round++) {
    await leader.wait(29 * minute);
    expect(world.takeWrites()).toEqual([]);
    await leader.wait(minute);
    expect(world.takeWrites()).toEqual(["update Event"]);
  }
});

test("a new leader writes nothing, and renews the events on time", async () => {
  const { world, leader } = await published();
  await leader.stop();
  await vi.advanceTimersByTimeAsync(20 * minute);
  const next = await world.lead();
  await next.pass();
  expect([world.takeWrites(), next.violators()]).toEqual([[], 1]);
  await next.wait(11 * minute);
  expect(world.takeWrites()).toEqual(["update Event"]);
});

test.each(["the list", "a lookup"])("when %s fails, notices and counts stay", async (broken) => {
  const { world, leader } = await published();
  world.broken = broken;
  expect(await leader.pass()).toBe(false);
  expect([world.takeWrites(), leader.violators()]).toEqual([[], 1]);
});

test("a list that expires is resumed", async () => {
  const world = cluster("a", "b", "c");
  const leader = await world.lead();
  world.broken = "the list's token";
  expect(await leader.pass()).toBe(true);
  expect(new Set([...world.stored["Report"]!.values()].map(({ scope }) => scope.name))).toEqual(
    new Set(["a", "b", "c"]),
  );
  expect(leader.violators()).toBe(3);
});

test("a Report that is refused does not hold back the event, and is tried again", async () => {
  const world = cluster("a");
  const leader = await world.lead();
  world.broken = "writing a Report";
  await leader.pass();
  expect(world.takeWrites()).toEqual(["create Event"]);
  world.broken = "";
  await leader.wait(5000);
  expect(world.takeWrites()).toEqual(["create Report"]);
});

test("a finding returns when its waiver ends, with no pass", async () => {
  const { world, leader } = await published();
  world.waivedUntil = Date.now() + 90 * minute;
  await leader.pass();
  expect(world.takeWrites()).toEqual(["delete Event", "update Report"]);
  await leader.wait(89 * minute);
  expect(world.takeWrites()).toEqual([]);
  await leader.wait(minute);
  expect(world.takeWrites()).toEqual(["create Event", "update Report"]);
});

test("a burst of changes to one object costs one write", async () => {
  const { world, leader } = await published();
  const object = world.stored["ConfigMap"]!.get("pay/a");
  world.waivedUntil = Date.now() + minute;
  for (let count = 0; count < 50; count++) leader.changed(object);
  await leader.wait(1100);
  expect(world.takeWrites()).toEqual(["delete Event", "update Report"]);
});

test("forged Reports are neither believed nor remembered", async () => {
  const { world, leader } = await published();
  const reports = world.stored["Report"]!;
  const [real] = reports.values();
  reports.clear();
  const forgeries = [
    { ...real, metadata: { ...real.metadata, namespace: "intruder" } },
    { ...real, metadata: { ...real.metadata, name: "another" } },
    ...[null, 7, { name: {} }, { ...real.scope, name: "absent" }].map((scope, index) => ({
      metadata: { name: `odd-${index}`, namespace: "pay" },
      scope,
    })),
  ];
  for (const forgery of forgeries) reports.set(keyOf(forgery.metadata), forgery);
  await leader.readReports();
  await leader.pass();
  expect([world.takeWrites(), leader.violators()]).toEqual([["create Report"], 1]);
});
