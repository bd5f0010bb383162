import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { PendingWrites } from "../../../runtime/lookups/pending-writes.ts";
import { requestFor } from "../../../runtime/admission/request.ts";
import { SharedReads } from "../../../runtime/lookups/shared-reads.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const at = (resourceVersion?: string, more = {}, spec = 0): any => ({
  metadata: { name: "a", uid: "u", resourceVersion, ...more },
  spec,
});
const create = requestFor(at());
const update = requestFor(at("10", {}, 1), { oldObject: at("10") });
const remove = requestFor(at("10"), { operation: "delete" });

describe("an admitted write is pending until the cache shows it", () => {
  test.each([
    ["a create, once seen", create, { object: at("5") }, false],
    ["a create, when its namesake is seen", create, { object: at("5", { uid: "older" }) }, true],
    ["a create, when its namesake goes", create, { old: at("5", { uid: "older" }) }, true],
    ["an update, once seen", update, { object: at("11") }, false],
    ["an update, when the version it replaces is seen", update, { object: at("10") }, true],
    ["an update, when an older version is seen", update, { object: at("9") }, true],
    ["a delete, once gone", remove, { old: at("10") }, false],
    ["a delete, once held by a finalizer", remove, { object: at("11", { deletionTimestamp: "now" }) }, false],
    ["a delete, when a status write is seen", remove, { object: at("11") }, true],
  ])("%s", (_name, request, change: any, pending) => {
    const writes = new PendingWrites();
    writes.admit(request);
    writes.observe(change);
    expect([writes.has({ name: "a" }), writes.has(), writes.has({ name: "b" })]).toEqual([pending, pending, false]);
  });

  test("or for 60 s", () => {
    const writes = new PendingWrites();
    writes.admit(create);
    vi.advanceTimersByTime(59_000);
    expect(writes.has()).toBe(true);
    vi.advanceTimersByTime(1000);
    expect(writes.has()).toBe(false);
  });

  test("past the cap, the whole kind is, for 60 s", () => {
    const writes = new PendingWrites();
    for (let index = 0; index <= 1000; index++) writes.admit(requestFor(at(undefined, { name: `n${index}` })));
    expect(writes.has({ name: "never-written" })).toBe(true);
    vi.advanceTimersByTime(60_000);
    expect(writes.has()).toBe(false);
  });

  test.each([
    ["in the flood prolongs the doubt on the whole kind", 4000, true],
    ["after it is tracked by name again", 5000, false],
  ])("a write %s", (_name, afterMs, isKindInDoubt) => {
    const writes = new PendingWrites();
    for (let index = 0; index <= 1000; index++) writes.admit(requestFor(at(undefined, { name: `n${index}` })));
    vi.advanceTimersByTime(afterMs);
    writes.admit(create);
    vi.advanceTimersByTime(59_000);
    expect([writes.has({ name: "a" }), writes.has({ name: "never-written" })]).toEqual([true, isKindInDoubt]);
    vi.advanceTimersByTime(1000);
    expect(writes.has()).toBe(false);
  });

  test("an update that changes nothing never is", () => {
    const writes = new PendingWrites();
    writes.admit(requestFor(at("10", { managedFields: [1] }), { oldObject: at("10") }));
    expect(writes.has()).toBe(false);
  });
});

test("a live read is shared only with requests that arrived before it began", async () => {
  const shared = new SharedReads();
  let reads = 0;
  const read = (arrived: number) =>
    shared.read("key", arrived, () => new Promise((resolve) => setTimeout(resolve, 50, ++reads)));
  const [first, second] = [shared.now(), shared.now()];
  const answers = [read(first)];
  await vi.advanceTimersByTimeAsync(10);
  answers.push(read(second), read(shared.now()), read(shared.now()));
  await vi.advanceTimersByTimeAsync(200);
  expect(await Promise.all(answers)).toEqual([1, 1, 2, 2]);
});

test("a hung read does not hold up the next", async () => {
  const shared = new SharedReads();
  void shared.read("key", shared.now(), () => new Promise(() => {}));
  await vi.advanceTimersByTimeAsync(1);
  const next = shared.read("key", shared.now(), () => Promise.resolve("answered"));
  await vi.advanceTimersByTimeAsync(100);
  expect(await next).toBe("answered");
});

test("one list of a key runs at a time, with one behind it, until nobody waits for it", async () => {
  const shared = new SharedReads();
  const sent: AbortSignal[] = [];
  const hang = (signal: AbortSignal) =>
    new Promise((_resolve, reject) => (sent.push(signal), signal.addEventListener("abort", reject)));
  async function ask(arrived = shared.now()) {
    const caller = new AbortController();
    shared.read("key", arrived, hang, { signal: caller.signal, isList: true }).catch(() => {});
    await vi.advanceTimersByTimeAsync(500);
    return () => (caller.abort(), vi.advanceTimersByTimeAsync(1));
  }
  const cancelled = () => sent.map(({ aborted }) => aborted);
  const early = shared.now();
  const [first, second, third, alsoFirst] = [await ask(), await ask(), await ask(), await ask(early)];
  await first();
  expect(cancelled()).toEqual([false]);
  await alsoFirst();
  expect(cancelled()).toEqual([true, false]);

  const neverSent = await ask();
  await neverSent();
  await second();
  await third();
  expect(cancelled()).toEqual([true, true]);
});

describe("a pending write casts doubt only on the lists that it can change", () => {
  const values = ({ spec }: any) => [spec.uses];
  const object = (name: string, uses: string, namespace = "a", more = {}): any => ({
    metadata: { name, namespace, uid: String(Math.random()) },
    spec: { uses, ...more },
  });
  const doubts = (objects: any[], query = {}, cached: string[] = []) => {
    const writes = new PendingWrites((admitted) => admitted);
    for (const admitted of objects) writes.admit(requestFor(admitted));
    const found = writes.affecting({ where: { values, value: "x" }, ...query }, ({ name }) => cached.includes(name));
    return {
      writes,
      brief: found && [...found.names.map(({ name }) => name), ...found.namespaces.map((n) => `${n}/*`)],
    };
  };

  test.each([
    ["one that matches", [object("m", "x"), object("n", "y")], {}, [], ["m"]],
    ["one that does not", [object("n", "y")], {}, [], undefined],
    ["one that takes an object out of the answer", [object("n", "y")], {}, ["n"], ["n"]],
    ["one in another namespace", [object("m", "x")], { namespace: "b" }, [], undefined],
    ["a repeated one", [object("n", "y"), object("n", "y")], {}, [], undefined],
    ["two different ones under one name", [object("n", "x"), object("n", "y"), object("n", "y")], {}, [], ["n"]],
    ["one too large to keep", [object("n", "y", "a", { text: "-".repeat(20_000) })], {}, [], ["n"]],
  ])("%s", (_name, objects, query, cached, expected) => {
    expect(doubts(objects, query, cached).brief).toEqual(expected);
  });

  test("a namespace that overflows the table casts none on the others", () => {
    const flood = [object("m", "x", "b"), ...Array.from({ length: 3000 }, (_, n) => object(`n${n}`, "y"))];
    const { writes, brief } = doubts(flood);
    expect(brief).toEqual(["m", "a/*"]);
    expect(doubts(flood, { namespace: "c" }).brief).toBeUndefined();
    expect(["a", "b"].map((namespace) => writes.has({ namespace, name: "other" }))).toEqual([true, false]);
  });

  test("an overflow spread over many namespaces casts it on all", () => {
    const spread = Array.from({ length: 1001 }, (_, n) => object("n", "y", `team-${n}`));
    expect(doubts(spread, { namespace: "c" }).brief).toEqual(["/*"]);
  });
});
