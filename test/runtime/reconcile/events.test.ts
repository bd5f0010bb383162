import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { ApiError } from "../../../runtime/client/api-error.ts";
import { EventRecorder } from "../../../runtime/reconcile/events.ts";
import { MetricsRegistry } from "../../../runtime/telemetry/metrics.ts";
import { recordedLog } from "../../support/recorded-log.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const about = (name: string): any => ({ apiVersion: "v1", kind: "Node", metadata: { name, uid: name } });
const warning = (message: string) => ({ type: "Warning" as const, reason: "Trouble", message });
const settle = () => vi.advanceTimersByTimeAsync(0);

function recorderWith(overrides = {}) {
  const stored = new Map<string, any>();
  const client: any = {
    create: async (_kind: any, event: any) => stored.set(event.metadata.name, event),
    async patch(_kind: any, { name }: any, patch: any) {
      if (!stored.has(name)) throw new ApiError("gone", { status: 404, reason: "NotFound" });
      return Object.assign(stored.get(name), patch);
    },
    ...overrides,
  };
  const metrics = new MetricsRegistry();
  return { recorder: new EventRecorder(client, recordedLog().log, metrics), stored, metrics };
}

test("repeats fold into a count, also after the event has expired", async () => {
  const { recorder, stored } = recorderWith();
  for (const message of ["a", "a", "b\n", "a"]) recorder.record("source", about("system:n"), warning(message));
  await settle();
  expect([...stored.values()].map(({ message, count }) => [message, count])).toEqual([
    ["a", 3],
    ["b\\n", 1],
  ]);
  expect([...stored.values()][0].metadata).toEqual({
    namespace: "default",
    name: expect.stringMatching(/^system-n\.\w+$/),
  });

  stored.clear();
  recorder.record("source", about("system:n"), warning("a"));
  await settle();
  expect([...stored.values()]).toMatchObject([{ count: 4 }]);
});

test("a noisy object is limited, recovers, and does not silence others", async () => {
  const { recorder, stored, metrics } = recorderWith();
  for (let index = 0; index < 100; index++) recorder.record("source", about("noisy"), warning(`${index}`));
  recorder.record("source", about("quiet"), warning("once"));
  await settle();
  expect(stored.size).toBe(26);
  expect(await metrics.scrape()).toContain('gatehouse_events_dropped_total{reason="rate_limited"} 75');

  await vi.advanceTimersByTimeAsync(10_000);
  recorder.record("source", about("noisy"), warning("later"));
  await settle();
  expect(stored.size).toBe(27);
});

test("a hung API server blocks nobody, and the backlog is bounded", async () => {
  const { recorder, metrics } = recorderWith({ create: () => new Promise(() => {}) });
  for (let index = 0; index < 10_020; index++) recorder.record("source", about(`n${index}`), warning("x"));
  expect(await metrics.scrape()).toContain('gatehouse_events_dropped_total{reason="queue_full"} 10');
  const flushed = recorder.flush(2000);
  await vi.advanceTimersByTimeAsync(2000);
  await flushed;
});
