import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { ProgressBar } from "../../cli/progress.ts";
import { painter, readableLine } from "../../cli/terminal.ts";

beforeEach(() => {
  vi.stubEnv("NO_COLOR", undefined).stubEnv("TERM", "xterm");
  vi.useFakeTimers();
});
afterEach(() => void vi.unstubAllEnvs().useRealTimers());

test.each([
  { isTTY: true, env: {}, painted: "\x1b[31mx\x1b[39m" },
  { isTTY: true, env: { NO_COLOR: "1" }, painted: "x" },
  { isTTY: true, env: { TERM: "dumb" }, painted: "x" },
  { isTTY: false, env: {}, painted: "x" },
])("colour with a terminal $isTTY and $env", ({ isTTY, env, painted }) => {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  expect(painter({ isTTY } as NodeJS.WriteStream)("red", "x")).toBe(painted);
});

test("a log entry stays one line of plain text", () => {
  const entry = { level: "warn", time: "2025-01-01T00:00:00Z", msg: "a\nb", object: "\x1b[2J", count: 2 };
  expect(readableLine(JSON.stringify(entry), (_style, text) => text).slice(9)).toBe(
    "WARN  a\\nb object=\\u001b[2J count=2\n",
  );
});

test.each([
  { isTTY: true, lines: ["[######------------------] 1/4 things", "[------------------------] 3/? things", ""] },
  { isTTY: false, lines: [] },
])("the progress bar with a terminal $isTTY", ({ isTTY, lines }) => {
  const written: unknown[] = [];
  const bar = new ProgressBar({ isTTY, columns: 80, write: (text: unknown) => written.push(text) > 0 });
  bar.show("things", 1, 4);
  bar.show("things", 2, 4);
  vi.advanceTimersByTime(100);
  bar.show("things", 3, undefined);
  bar.clear();
  expect(written).toEqual(lines.map((line) => `\r\x1b[K${line}`));
});
