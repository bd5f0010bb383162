import { execFileSync } from "node:child_process";
import { closeSync, constants, mkdtempSync, openSync, readSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { descriptorLogger, maxUnreadBytes } from "../../../runtime/telemetry/logger.ts";

function pipe() {
  const folder = mkdtempSync(join(tmpdir(), "gatehouse-log-"));
  execFileSync("mkfifo", [join(folder, "pipe")]);
  const open = (mode: number) => openSync(join(folder, "pipe"), mode | constants.O_NONBLOCK);
  const [reader, writer] = [open(constants.O_RDONLY), open(constants.O_WRONLY)];
  vi.useFakeTimers();
  onTestFinished(() => (vi.useRealTimers(), closeSync(writer), rmSync(folder, { recursive: true })));
  return { reader, log: descriptorLogger("info", writer) };
}

test("a stalled reader costs a bounded buffer, and is then told how many lines it missed", async () => {
  const { reader, log } = pipe();
  for (let count = 0; count < 3000; count++) log.info("é".repeat(500));
  await vi.advanceTimersByTimeAsync(5000);

  const [buffer, text] = [Buffer.alloc(4 * maxUnreadBytes), () => buffer.toString("utf8", 0, size)];
  let size = 0;
  while (!text().endsWith('in time"}\n')) {
    size += readSync(reader, buffer, size, buffer.length - size, null);
    await vi.advanceTimersByTimeAsync(100);
  }
  closeSync(reader);
  const lines = text().trimEnd().split("\n");
  expect(size).toBeLessThan(maxUnreadBytes * 1.1);
  expect(lines.map((line) => JSON.parse(line)).at(-1)).toMatchObject({ level: "warn", lines: 3001 - lines.length });
  expect(vi.getTimerCount()).toBe(0);
});

test("a reader that leaves stops nothing", async () => {
  const { reader, log } = pipe();
  closeSync(reader);
  expect(() => [log.info("first"), log.info("second")]).not.toThrow();
  await vi.advanceTimersByTimeAsync(1000);
  expect(vi.getTimerCount()).toBe(0);
});
