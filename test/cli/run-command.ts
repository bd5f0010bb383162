import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { onTestFinished, vi } from "vitest";
import { runCli, type Operator } from "kube-gatehouse";

/** Runs an operator's command line in this process, and keeps what it prints. */
export async function runInProcess(operator: Operator<any>, args: string[]) {
  const printed = { stdout: "", stderr: "" };
  const spies = (["stdout", "stderr"] as const).map((name) =>
    vi.spyOn(process[name], "write").mockImplementation((chunk: unknown, done?: any) => {
      printed[name] += String(chunk);
      done?.();
      return true;
    }),
  );
  const code = await runCli(operator, args).finally(() => spies.forEach((spy) => spy.mockRestore()));
  return { code, ...printed };
}

/** Starts the built command, with no cluster unless the arguments name one. */
export function spawnBuilt(args: string[]) {
  const { KUBECONFIG: _kubeconfig, KUBE_NAMESPACE: _namespace, ...env } = process.env;
  return spawn(process.execPath, ["dist/main.js", ...args], { env });
}

export async function runBuilt(args: string[], input = "") {
  const child = spawnBuilt(args);
  child.stdin.on("error", () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { code: code as number, stdout, stderr };
}

/** A folder with these files, until the test ends. */
export function folderWith(files: Record<string, string | Buffer>) {
  const folder = mkdtempSync(join(tmpdir(), "gatehouse-files-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}
