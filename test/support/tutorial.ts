import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished } from "vitest";
import { ensureBinaries } from "../../runtime/testing/binaries.ts";
import { eventually } from "./eventually.ts";

const tutorial = readFileSync("docs/tutorial.md", "utf8");

/** The files that the tutorial says to save, by name. */
export const tutorialFiles = Object.fromEntries(
  [...tutorial.matchAll(/^Save this as `(.+?)`.*?```\w+\n(.*?)```/gms)].map(([, name, text]) => [name!, text!]),
);

/** Runs a command that starts `dev` in a folder until the test ends, on the control-plane programs that are already here. */
export async function startDev(folder: string, program: string, args: string[]) {
  const { apiServer, kubectl } = await ensureBinaries({ onProgress() {} });
  const PATH = [dirname(kubectl), process.env["PATH"]].join(delimiter);
  const env = { ...process.env, PATH, KUBEBUILDER_ASSETS: dirname(apiServer), KUBE_NAMESPACE: "" };
  const child = spawn(program, args, { cwd: folder, env });
  const exited = once(child, "close");
  const stop = async () => (child.kill("SIGINT"), (await exited)[0]);
  onTestFinished(stop);
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  await eventually(() => expect(child.exitCode !== null || output.includes("Ctrl-C"), output).toBe(true), 110_000);
  expect(output).toMatch(/^export KUBECONFIG=/m);
  const exports = output.match(/^export .*/gm)!.join("\n");

  /** What a command prints in a second terminal, after the printed `export` lines. */
  const shell = (command: string) =>
    promisify(execFile)("sh", ["-c", `${exports}\n${command} 2>&1 || true`], {
      cwd: folder,
      env: { ...env, KUBECACHEDIR: join(folder, "kubectl-cache") },
    }).then(({ stdout }) => stdout);
  return { shell, stop, output: () => output };
}

type Dev = Awaited<ReturnType<typeof startDev>>;

/** Runs the tutorial's commands against a running `dev`. Every output must be as it shows. */
export async function followCommands(dev: Dev, program: string) {
  const steps = [...tutorial.matchAll(/^\$ (.*)\n((?:[^$`].*\n)*)/gm)];
  expect(steps[0]?.[2]).toContain("backup/claim-exists");
  for (const [, command, shown] of steps) expect(await dev.shell(command!)).toBe(shown);

  const others = [...tutorial.matchAll(/^\| `node dist\/main\.js ((?!serve).*?)`/gm)];
  expect(others).toHaveLength(3);
  for (const [, args] of others) {
    expect(await dev.shell(`("${process.execPath}" ${program} ${args} && echo passed)`)).toMatch(/\npassed\n$/);
  }
}

/** Follows the tutorial with its one-file operator, in a folder that can import the package. */
export async function followTutorial(folder: string) {
  for (const [name, text] of Object.entries(tutorialFiles)) writeFileSync(join(folder, name), text);
  cpSync("cli/init/templates/operator/examples", join(folder, "examples"), { recursive: true });
  const file = "typescript" in process.features && process.features.typescript ? "operator.ts" : "operator.js";
  writeFileSync(join(folder, file), tutorialFiles["operator.ts"]!);
  const dev = await startDev(folder, process.execPath, [file, "dev"]);
  await followCommands(dev, file);
  expect(await dev.stop()).toBe(0);
}
