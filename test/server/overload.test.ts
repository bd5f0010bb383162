import fc from "fast-check";
import { PassThrough, Readable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { giveWay, isSliceOver } from "../../runtime/admission/turns.ts";
import { createLogger } from "../../runtime/telemetry/logger.ts";
import { MetricsRegistry } from "../../runtime/telemetry/metrics.ts";
import { webhookApp } from "../../server/app.ts";
import { userOf, type InFlightReview } from "../../server/overload.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["performance", "setTimeout", "clearTimeout"] }));
afterEach(async () => {
  // This ends any user's rest.
  await vi.advanceTimersByTimeAsync(10_000);
  vi.useRealTimers();
});

const mebibyte = 2 ** 20;
const userInfo = (username: string) => ({ userInfo: { username, groups: [] } });
const bodyOf = (user: string, bytes = 0) => JSON.stringify({ request: userInfo(user) }).padEnd(bytes);
async function settle() {
  for (let turn = 0; turn < 30; turn++) await nextTurn();
}

async function whileTimePasses<T>(work: Promise<T>): Promise<T> {
  let isOver = false;
  const result = work.finally(() => (isOver = true));
  while (!isOver) await nextTurn().then(() => vi.advanceTimersByTime(1));
  return result;
}

/** An app whose one route does `work`, or else holds each review until `release` is called. */
function serve({ maxInFlight = 256, work }: { maxInFlight?: number; work?: (review: InFlightReview) => unknown } = {}) {
  const parts = { stopping: new AbortController().signal, log: createLogger("silent"), metrics: new MetricsRegistry() };
  const app = webhookApp({ maxInFlight, ...parts });
  const held: (() => void)[] = [];
  const begun: string[] = [];
  app.post("/", async ({ inFlight }) => {
    begun.push(inFlight.user);
    return (await (work ? work(inFlight) : new Promise<void>((resolve) => held.push(resolve)))) ?? "done";
  });
  const send = async (payload: string | Readable, url = "/") =>
    app.inject({ method: "POST", url, headers: { "content-type": "application/json" }, payload });
  return { send, begun, release: () => held.splice(0).forEach((resolve) => resolve()) };
}

const sender = (request: object) => userOf(JSON.stringify({ kind: "AdmissionReview", request }));

test.for([
  { case: "a user", request: userInfo("ann"), expected: "ann" },
  { case: "a name with a quote", request: userInfo('a"b'), expected: 'a\\"b' },
  { case: "a ServiceAccount", request: userInfo("system:serviceaccount:ci:n1"), expected: "system:serviceaccount:ci:" },
  { case: "a user forged in the object", request: { ...userInfo("ann"), object: userInfo("bob") }, expected: "ann" },
  { case: "a forgery and no user", request: { userInfo: {}, object: userInfo("bob") }, expected: "" },
  { case: "a forgery in a conversion", request: { objects: [userInfo("bob")] }, expected: "" },
  { case: "the object first", request: { oldObject: userInfo("bob"), ...userInfo("ann") }, expected: "" },
  { case: "a very long name", request: { name: "n".repeat(5000), ...userInfo("ann") }, expected: "" },
])("the user of a review with $case", ({ request, expected }) => expect(sender(request)).toBe(expected));

test("nothing in an object's name or namespace changes the user", () => {
  const piece = fc.constantFrom('"', "\\", "userInfo", '":{"username":"', "bob", '"object":', "object", ":", ",", "é");
  const text = fc.array(piece, { maxLength: 12 }).map((pieces) => pieces.join(""));
  const holds = (name: string, namespace: string) => sender({ name, namespace, ...userInfo("ann") }) === "ann";
  fc.assert(fc.property(text, text, holds), { seed: 1, numRuns: 2000 });
});

test.for([
  { case: "one flood of small reviews", users: 1, sent: 200, bytes: 0, taken: [128] },
  { case: "two floods", users: 2, sent: 200, bytes: 0, taken: [86, 85] },
  { case: "one flood of large reviews", users: 1, sent: 6, bytes: 6 * mebibyte, taken: [3] },
  { case: "three floods of large reviews", users: 3, sent: 12, bytes: 3 * mebibyte, taken: [3, 3, 2] },
])("$case leaves room for a newcomer", async ({ users, sent, bytes, taken }) => {
  const { send, begun, release } = serve();
  const flood = [];
  for (let count = 0; count < sent; count++) {
    flood.push(send(bodyOf(`${count % users}`, bytes)));
    await settle();
  }
  const newcomer = send(bodyOf("newcomer", 7 * mebibyte));
  await settle();
  expect(taken.map((_, user) => begun.filter((name) => name === `${user}`).length)).toEqual(taken);
  release();
  expect((await newcomer).statusCode).toBe(200);
  const refused = (await Promise.all(flood)).filter(({ statusCode }) => statusCode !== 200);
  expect(new Set(refused.map(({ statusCode, headers }) => `${statusCode} ${headers["retry-after"]}`))).toEqual(
    new Set(["429 1"]),
  );
});

test("a flood is refused from its first bytes, and a place that is left can be taken again", async () => {
  const { send, release } = serve({ maxInFlight: 2 });
  const first = send(bodyOf("ann"));
  await settle();
  const unfinished = new PassThrough();
  unfinished.write(bodyOf("ann", 5000));
  expect((await send(unfinished)).statusCode).toBe(429);
  release();
  await first;
  const again = send(bodyOf("ann"));
  await settle();
  release();
  expect((await again).statusCode).toBe(200);
});

test("bodies that stall hold no place, and lose their bytes when those are needed", async () => {
  const { send } = serve({ maxInFlight: 4, work() {} });
  const stall = (user: string, bytes: number) => {
    const body = new PassThrough();
    body.write(bodyOf(user, bytes));
    return send(body);
  };
  const stalled = Array.from({ length: 300 }, (_, n) => stall(`small-${n}`, 8000));
  stalled.push(...["a", "b", "c", "d"].map((user) => stall(user, 7 * mebibyte - 1)));
  await settle();
  const statusOf = async (bytes: number) => (await send(bodyOf("bystander", bytes))).statusCode;
  expect([await statusOf(2000), await statusOf(6 * mebibyte)]).toEqual([200, 429]);
  vi.advanceTimersByTime(1000);
  expect(await statusOf(6 * mebibyte)).toBe(200);
  expect(new Set((await Promise.all(stalled)).map(({ statusCode }) => statusCode))).toEqual(new Set([429]));
});

test.for([
  { bytes: 2000, status: 200, text: "done" },
  { bytes: 2_000_000, status: 413, text: "more than 16384 pieces" },
])("$bytes bytes, one at a time, get a $status", async ({ bytes, status, text }) => {
  const { send } = serve({ work() {} });
  function* oneByOne() {
    for (const character of bodyOf("ann", bytes)) yield Buffer.from(character);
  }
  const { statusCode, body } = await send(Readable.from(oneByOne()));
  expect([statusCode, body]).toEqual([status, expect.stringContaining(text)]);
});

test("a newcomer waits for one costly review of a flood, and not for the rest", async () => {
  let newcomer: Promise<unknown> | undefined;
  const served: string[] = [];
  const { send } = serve({
    // As the pipeline does before each rule.
    async work(review) {
      if (isSliceOver()) await giveWay({ ticket: review } as any);
      served.push(review.user);
      vi.advanceTimersByTime(50);
      newcomer ??= send(bodyOf("newcomer"));
    },
  });
  await whileTimePasses(Promise.all(Array.from({ length: 20 }, () => send(bodyOf("flood")))));
  await newcomer;
  expect(served.indexOf("newcomer")).toBeLessThanOrEqual(2);
});

test("while others write, a user rests after a costly step for as long again", async () => {
  const { send, begun } = serve({ work: ({ user }) => void vi.advanceTimersByTime(user === "costly" ? 100 : 0) });
  await send(bodyOf("bystander"));
  const costly = Promise.all([1, 2].map(() => send(bodyOf("costly", 50_000))));
  await settle();
  vi.advanceTimersByTime(99);
  await send(bodyOf("bystander"));
  expect(begun).toEqual(["bystander", "costly", "bystander"]);
  vi.advanceTimersByTime(1);
  expect((await costly).map(({ statusCode }) => statusCode)).toEqual([200, 200]);
});

test("long work that gives way lets another user's review through, and ends at its deadline", async () => {
  let steps = 0;
  const { send } = serve({
    async work(review) {
      if (review.user === "bystander") return `after ${steps < 10 ? "a few" : "many"} steps`;
      for (; ; steps++) {
        vi.advanceTimersByTime(10);
        await giveWay({ ticket: review } as any);
      }
    },
  });
  const [long, short] = await Promise.all([send(bodyOf("long"), "/?timeout=2s"), send(bodyOf("bystander"))]);
  expect([long.statusCode, long.body, short.body]).toEqual([
    500,
    "it did not finish within 1800 ms\n",
    "after a few steps",
  ]);
});

test("a large review that has waited for half its time is asked to try again", async () => {
  const { send } = serve({ work: () => void vi.advanceTimersByTime(1000) });
  // With nobody else writing lately, nobody rests.
  await send(bodyOf("ann"));
  vi.advanceTimersByTime(2000);
  const answers = await Promise.all(Array.from({ length: 5 }, () => send(bodyOf("ann", 50_000), "/?timeout=5s")));
  expect(answers.map(({ statusCode }) => statusCode)).toEqual([200, 200, 200, 429, 429]);
});
