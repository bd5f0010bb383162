import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Batcher } from "../../server/batcher.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const after = (ms: number, value: string) => () => new Promise<string>((resolve) => setTimeout(resolve, ms, value));

/** A batcher whose clock also moves when a job holds the event loop. */
function site() {
  let heldMs = 0;
  const now = () => performance.now() + heldMs;
  const batcher = new Batcher<string>(now);
  const outcomes: string[] = [];
  const endedAt: Record<string, number> = {};
  function add(run: () => Promise<string>, { sender = "", bytes = 2000, timeoutMs = 100 } = {}) {
    const record = (outcome: string) => void (outcomes.push(outcome), (endedAt[outcome] = now()));
    const fail = (error: unknown) => record((error as Error).message);
    batcher.add({ sender, bytes, timeoutMs, arrived: now(), run, succeed: record, fail, shed: () => record("shed") });
  }
  /** The name's first letter is the sender. As in a rule, the work comes after some awaits. */
  function send(name: string, costMs = 0, more = {}) {
    async function run() {
      for (let count = 0; count < 20; count++) await Promise.resolve();
      heldMs += costMs;
      return name;
    }
    add(run, { sender: name[0]!, timeoutMs: 5000, ...more });
  }
  async function until(count: number) {
    while (outcomes.length < count) await vi.advanceTimersByTimeAsync(1);
    return outcomes.join(" ");
  }
  return { add, send, until, now, outcomes, endedAt };
}

test("quick jobs need no timer", async () => {
  const { add, outcomes } = site();
  add(async () => "done");
  add(() => Promise.reject(new Error("failed")));
  await vi.advanceTimersByTimeAsync(2);
  expect([outcomes, vi.getTimerCount()]).toEqual([["done", "failed"], 0]);
});

test("a slow job holds up no other, and a late one fails, once", async () => {
  const { add, outcomes } = site();
  for (const run of [after(500, "late"), after(50, "slow"), async () => "quick"]) add(run);
  await vi.advanceTimersByTimeAsync(1000);
  expect(outcomes).toEqual(["quick", "slow", "the rules did not finish within 100 ms"]);
});

test.for([
  { case: "one sender's jobs keep their order", jobs: "a1:9 a2:0 a3:9", order: "a1 a2 a3" },
  {
    case: "two floods take turns of a slice",
    jobs: "a1:2 a2:2 a3:2 a4:2 b1:2 b2:2 b3:2",
    order: "a1 b1 a2 a3 b2 b3 a4",
  },
  { case: "a costly job is followed by others'", jobs: "a1:99 a2:99 b1:0 c1:0", order: "a1 b1 c1 a2" },
  { case: "a large job goes after small ones", jobs: "a1:30:3e6 b1:0 c1:0:1e5", order: "b1 c1 a1" },
  { case: "two costly senders take turns", jobs: "a1:99 a2:99 b1:99 b2:99", order: "a1 b1 a2 b2" },
  { case: "a job that waits half its time is shed", jobs: "a1:1300 a2:1300 a3:1 b1:0", order: "a1 b1 a2 shed" },
])("$case", async ({ jobs, order }) => {
  const { send, until } = site();
  for (const [name, costMs, bytes = 2000] of jobs.split(" ").map((job) => job.split(":")))
    send(name!, Number(costMs), { bytes: Number(bytes) });
  expect(await until(order.split(" ").length)).toBe(order);
});

test.for([
  { case: "alone", costMs: 100, restMs: 0 },
  { case: "beside another", costMs: 100, quietMs: 0, restMs: 300 },
  { case: "once the other has been quiet for 10 s", costMs: 100, quietMs: 10_001, restMs: 0 },
  { case: "after very costly jobs", costMs: 400, quietMs: 0, restMs: 500 },
  { case: "after cheap jobs", costMs: 4, quietMs: 0, restMs: 0 },
  { case: "after a few pauses that its savings cover", costMs: 15, quietMs: 0, restMs: 0 },
])("a sender rests $restMs ms $case", async ({ costMs, quietMs, restMs }) => {
  const { send, until, endedAt } = site();
  if (quietMs !== undefined) send("b1");
  await vi.advanceTimersByTimeAsync(quietMs ?? 0);
  for (const name of ["a1", "a2", "a3"]) send(name, costMs);
  await until(quietMs === undefined ? 3 : 4);
  expect(endedAt["a3"]! - endedAt["a2"]! - costMs).toBeCloseTo(restMs, -1);
});

test.for([
  { case: "16 small jobs", bytes: 2000, before: 16 },
  { case: "64 KiB", bytes: 20_000, before: 3 },
])("a sender whose jobs turn costly runs at most $case before the next sender", async ({ bytes, before }) => {
  const { send, until, outcomes } = site();
  send("a");
  await until(1);
  for (let count = 0; count < 40; count++) send(`a${count}`, 10, { bytes });
  send("b", 0, { bytes: 30_000 });
  await until(42);
  expect(outcomes.indexOf("b") - 1).toBe(before);
});

test("a job that arrives during another sender's rest runs at once", async () => {
  const { send, until, now, endedAt } = site();
  for (const name of ["b1", "a1", "a2"]) send(name, name === "b1" ? 0 : 200);
  await until(2);
  await vi.advanceTimersByTimeAsync(50);
  const sent = now();
  send("b2");
  expect(await until(4)).toBe("b1 a1 b2 a2");
  expect(endedAt["b2"]! - sent).toBeLessThan(2);
});

test("a large job is not starved by a stream of small ones from many senders", async () => {
  const { send, until, outcomes } = site();
  send("z1", 0, { bytes: 7e6 });
  for (let count = 0; count < 200; count++) {
    send(`${"abcdefgh"[count % 8]}${count}`, 5);
    if (count > 2) await until(count - 2);
  }
  expect(outcomes.slice(0, 100)).toContain("z1");
});
