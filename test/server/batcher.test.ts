import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Batcher } from "../../server/batcher.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const after = (ms: number, value: string) => () => new Promise<string>((resolve) => setTimeout(resolve, ms, value));

function outcomesOf(...runs: (() => Promise<string>)[]) {
  const [batcher, outcomes] = [new Batcher<string>(), [] as string[]];
  const fail = (error: unknown) => void outcomes.push((error as Error).message);
  for (const run of runs) batcher.add({ timeoutMs: 100, run, succeed: (result) => void outcomes.push(result), fail });
  return outcomes;
}

test("quick jobs need no timer", async () => {
  const outcomes = outcomesOf(
    async () => "done",
    () => Promise.reject(new Error("failed")),
  );
  await vi.advanceTimersByTimeAsync(2);
  expect([outcomes, vi.getTimerCount()]).toEqual([["done", "failed"], 0]);
});

test("a slow job holds up no other, and a late one fails, once", async () => {
  const outcomes = outcomesOf(after(500, "late"), after(50, "slow"), async () => "quick");
  await vi.advanceTimersByTimeAsync(1000);
  expect(outcomes).toEqual(["quick", "slow", "the rules did not finish within 100 ms"]);
});
