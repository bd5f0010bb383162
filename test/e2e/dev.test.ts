import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ensureBinaries } from "../../runtime/testing/binaries.ts";
import { eventually } from "../support/eventually.ts";
import { spawnService } from "../support/service-process.ts";

async function startDev() {
  const dev = spawnService(["dev"], { KUBECONFIG: "/nowhere/the-users-own-kubeconfig" });
  onTestFinished(async () => {
    await dev.stop();
  });
  const lines = () => dev.logs.map(({ text = "" }) => text as string);
  await eventually(() => expect(lines().join("\n")).toContain("Ctrl-C"), 100_000);
  const kubeconfig = /^export KUBECONFIG=(.+)$/m.exec(lines().join("\n"))![1]!;
  const running = () =>
    execFileSync("ps", ["-A", "-ww", "-o", "args="], { encoding: "utf8" })
      .split("\n")
      .filter((command) => command.includes(dirname(kubeconfig)));
  return { dev, kubeconfig, running, hints: lines().filter((line) => line.startsWith("kubectl ")) };
}

test("dev serves a cluster of its own, its hints work, and Ctrl-C stops everything", async () => {
  const { dev, kubeconfig, running, hints } = await startDev();
  const { kubectl } = await ensureBinaries({ onProgress() {} });
  const succeeds = (hint: string) => {
    try {
      const args = [
        `--kubeconfig=${kubeconfig}`,
        `--cache-dir=${dirname(kubeconfig)}/cache`,
        ...hint.split(" ").slice(1),
      ];
      return Boolean(execFileSync(kubectl, args, { stdio: "pipe" }));
    } catch {
      return false;
    }
  };
  expect(hints.map(succeeds)).toEqual([false, true, true, true, true, true, false]);
  expect(running().length).toBeGreaterThanOrEqual(2);

  expect(await dev.stop("SIGINT")).toBe(0);

  expect(running()).toEqual([]);
  expect(existsSync(kubeconfig)).toBe(false);
});

test("even SIGKILL leaves no process behind", async () => {
  const { dev, running } = await startDev();
  await dev.stop("SIGKILL");
  await eventually(() => expect(running()).toEqual([]));
});
