import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { RecentClaims } from "../../../runtime/uniqueness/recent-claims.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const lease = (version: number, holderIdentity = "a", name = "key"): any => ({
  metadata: { name, resourceVersion: String(version) },
  spec: { holderIdentity },
});

function following() {
  const recent = new RecentClaims();
  const watch: any = { current: true };
  watch.subscribe = (listener: any) => (watch.send = listener);
  watch.onListed = (listener: any) => (watch.list = listener);
  recent.follow(watch);
  return { recent, watch };
}

test("a claim is remembered after it is deleted or taken over, and the caller's own is left out", () => {
  const { recent, watch } = following();
  watch.send({ object: lease(1, "a") });
  watch.send({ old: lease(1, "a"), object: lease(2, "b") });
  watch.send({ old: lease(2, "b") });
  watch.send({ object: lease(4, "c") });
  expect([recent.holdersOf("key", lease(4, "c")), recent.holdersOf("other")]).toEqual([["a", "b"], []]);
});

test.each([
  ["shows the claim", true, 10, true],
  ["shows a later claim", true, 11, true],
  ["shows only an earlier claim", true, 9, false],
  ["is broken", false, 10, false],
])("waiting for a watch that %s", async (_name, current, shown, expected) => {
  const { recent, watch } = following();
  watch.current = current;
  const reached = recent.hasReached(lease(10));
  watch.send({ object: lease(shown) });
  await vi.advanceTimersByTimeAsync(1000);
  expect(await reached).toBe(expected);
});

test("nothing from before the latest list is covered", () => {
  const { recent, watch } = following();
  expect(recent.coversWritesAfter(performance.now())).toBe(false);
  watch.list();
  const first = performance.now();
  expect(recent.coversWritesAfter(first)).toBe(true);
  vi.advanceTimersByTime(1);
  watch.list();
  expect(recent.coversWritesAfter(first)).toBe(false);
});

test.each([
  ["age", 150_000, 1],
  ["number", 0, 20_000],
])("a claim forgotten for its %s is not covered for as long as its write could land", (_name, laterMs, more) => {
  const { recent, watch } = following();
  watch.list();
  const seen = performance.now();
  watch.send({ object: lease(1) });
  vi.advanceTimersByTime(laterMs);
  for (let n = 0; n < more; n++) watch.send({ object: lease(n + 2, "b", `other-${n}`) });
  expect(recent.holdersOf("key")).toEqual([]);
  expect([59_999, 60_000].map((ms) => recent.coversWritesAfter(seen + ms))).toEqual([false, true]);
});
