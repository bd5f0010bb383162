import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { nextStatus } from "../../controllers/readiness.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const [noon, later] = ["2026-01-01T12:00:00Z", "2026-01-01T13:00:00Z"];

test.each([
  ["nothing changed", 1, true, "a", undefined],
  ["a new generation", 2, true, "a", { transition: noon, reconcile: later, success: later }],
  ["a new message", 1, true, "b", { transition: noon, reconcile: later, success: later }],
  ["no longer ready", 1, false, "b", { transition: later, reconcile: later, success: noon }],
])("%s", (_name, generation, ready, message, expected) => {
  vi.setSystemTime(noon);
  const status = nextStatus({ metadata: { generation: 1 } } as any, { name: "Ready", ready: true, message: "a" });
  vi.setSystemTime(later);

  const next: any = nextStatus({ metadata: { generation }, status } as any, { name: "Ready", ready, message });

  const times = next && {
    transition: next.conditions[0].lastTransitionTime,
    reconcile: next.lastReconcile.time,
    success: next.lastSuccess.time,
  };
  expect(times).toEqual(expected);
});
