import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { defineController, kinds } from "kube-gatehouse";
import { withPassTimeout } from "../../../runtime/reconcile/pass-timeout.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const timedOut = "the pass timed out after 5000 ms";

test.each([
  { timeoutMs: undefined, takesMs: 59_000, steps: ["59000 done"] },
  { timeoutMs: undefined, takesMs: 3_600_000, steps: ["60000 counted", "60000 warned", "3600000 done"] },
  { timeoutMs: 5000, takesMs: 4000, steps: ["4000 aborted", "4000 done"] },
  { timeoutMs: 5000, takesMs: 5500, steps: ["5000 counted", "5000 aborted", `5500 ${timedOut}`] },
  { timeoutMs: 5000, takesMs: 9000, steps: ["5000 counted", "5000 aborted", "6000 logged", `6000 ${timedOut}`] },
  { timeoutMs: Infinity, takesMs: 3_600_000, steps: ["3600000 aborted", "3600000 done"] },
])("with a timeout of $timeoutMs, a pass that takes $takesMs ms", async ({ timeoutMs, takesMs, steps }) => {
  const [began, seen] = [Date.now(), [] as string[]];
  const note = (step: string) => void seen.push(`${Date.now() - began} ${step}`);
  const log: any = { warn: () => note("warned"), error: () => note("logged") };
  const timeout = { timeoutMs, log, signal: new AbortController().signal, onTimeout: () => note("counted") };
  withPassTimeout(timeout, (signal) => {
    signal.addEventListener("abort", () => note("aborted"));
    return new Promise<string>((resolve) => setTimeout(resolve, takesMs, "done"));
  }).then(note, (error) => note(error.message));
  await vi.runAllTimersAsync();
  expect(seen).toEqual(steps);
});

test.each([
  [{ timeoutMs: 0 }, "needs a timeoutMs above 0"],
  [{ timeoutMs: NaN }, "needs a timeoutMs above 0"],
  [{ scope: { labels: { matchLabels: { a: "b,c" } } } }, "has an invalid scope.labels"],
])("a controller with %o is refused", (spec, message) => {
  expect(() => defineController(kinds.Pod, { name: "pod", reconcile() {}, ...spec })).toThrow(message);
});
