import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { backoffDelay } from "../../../runtime/base/timing.ts";
import { WorkQueue } from "../../../runtime/reconcile/queue.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const backoff = { baseMs: 1000, maxMs: 8000 };
const after = (ms: number) => vi.advanceTimersByTimeAsync(ms);

/** Each pass takes 100 ms. */
function queueOf(workers: number) {
  const started: string[] = [];
  const work = (key: string) => new Promise<void>((resolve) => setTimeout(resolve, 100, void started.push(key)));
  return { queue: new WorkQueue(work, workers, backoff), started };
}

test("ten keys run at once and an eleventh waits", async () => {
  const { queue, started } = queueOf(10);
  for (let index = 0; index < 11; index++) queue.add(`k${index}`);
  await after(50);
  expect([started.length, queue.depth]).toEqual([10, 1]);
  await after(60);
  expect(started).toHaveLength(11);
});

test("a waiting key is there once, and a running key runs again afterwards, never beside itself", async () => {
  const { queue, started } = queueOf(5);
  queue.add("a");
  queue.add("a");
  await after(10);
  queue.add("a");
  queue.add("a");
  await after(50);
  expect(started).toEqual(["a"]);
  await after(1000);
  expect(started).toEqual(["a", "a"]);
});

test("a busy key does not starve the others", async () => {
  const { queue, started } = queueOf(1);
  for (const key of ["a", "b"]) queue.add(key);
  await after(10);
  queue.add("a");
  await after(1000);
  expect(started).toEqual(["a", "b", "a"]);
});

test("of two delays, the earlier wins", async () => {
  const { queue, started } = queueOf(1);
  for (const delay of [5000, 1000, 3000]) queue.addAfter("a", delay);
  await after(999);
  expect(started).toEqual([]);
  await after(10_000);
  expect(started).toEqual(["a"]);
});

test("retries wait longer each time, until forgotten", async () => {
  const { queue, started } = queueOf(1);
  for (const [index, full] of [1000, 2000, 4000, 8000, 8000, 1000].entries()) {
    if (index === 5) queue.forget("a");
    queue.retry("a");
    await after(full * 0.75 - 1);
    expect(started).toHaveLength(index);
    await after(full * 0.25 + 200);
    expect(started).toHaveLength(index + 1);
  }
  expect(new Set(Array.from({ length: 20 }, () => backoffDelay(1, backoff))).size).toBeGreaterThan(1);
});

test("a pass that an event brings forward stands for the retry, and leaves another delay alone", async () => {
  const { queue, started } = queueOf(2);
  queue.retry("failed");
  queue.addAfter("requeued", 1000);
  for (const key of ["failed", "requeued"]) queue.add(key);
  await after(2000);
  expect(started).toEqual(["failed", "requeued", "requeued"]);
});

test("stopping waits for what runs, and drops the rest", async () => {
  const { queue, started } = queueOf(1);
  for (const key of ["a", "b"]) queue.add(key);
  queue.addAfter("c", 10_000);
  await after(10);
  const stopped = vi.fn();
  void queue.stop().then(stopped);
  await after(50);
  expect(stopped).not.toHaveBeenCalled();
  await after(50);
  expect([stopped.mock.calls.length, started, vi.getTimerCount()]).toEqual([1, ["a"], 0]);
});
