import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { expect, onTestFinished } from "vitest";
import type { ControlPlane } from "kube-gatehouse/testing";
import { eventually } from "./eventually.ts";
import { kubeconfigUnder } from "./service-account.ts";

/** Runs `npm run example -- NAME …` to its end, less the build. */
export function runExample(args: string[], env: Record<string, string> = {}) {
  return runProgram(["scripts/example.js", ...args], env);
}

function runProgram(args: string[], env: Record<string, string>) {
  const { KUBECONFIG: _kubeconfig, KUBE_NAMESPACE: _namespace, ...inherited } = process.env;
  return promisify(execFile)(process.execPath, args, { env: { ...inherited, ...env }, maxBuffer: 64 * 2 ** 20 });
}

/** Serves an example until the test ends, with no more access than its own `manifests rbac` grants. */
export function serveExample(plane: ControlPlane, name: string, args?: string[], env?: Record<string, string>) {
  return serveProgram(plane, ["scripts/example.js", name], args, env);
}

/** The same for any program that calls `runCli`, given as the arguments that make Node run it. */
export async function serveProgram(
  plane: ControlPlane,
  program: string[],
  args: string[] = [],
  env: Record<string, string> = {},
) {
  const { webhooksPort, healthPort, metricsPort, webhookUrl } = await plane.startOptions();
  const flags = [
    "--bind-address=127.0.0.1",
    "--shutdown-delay=0",
    `--webhook-url=${webhookUrl}`,
    `--webhooks-port=${webhooksPort}`,
    `--health-port=${healthPort}`,
    `--metrics-port=${metricsPort}`,
    ...args,
  ];
  const kubeconfig = await kubeconfigUnder(
    plane,
    (await runProgram([...program, "manifests", "rbac", ...flags], env)).stdout,
  );
  const child = spawn(process.execPath, [...program, "serve", ...flags], {
    env: { ...process.env, KUBE_NAMESPACE: "", KUBECONFIG: kubeconfig, ...env },
  });
  const exited = once(child, "close");
  const stop = async (signal: NodeJS.Signals = "SIGTERM") => (child.kill(signal), (await exited)[0]);
  onTestFinished(() => stop("SIGKILL"));
  const lines: string[] = [];
  for (const stream of [child.stdout, child.stderr]) createInterface(stream).on("line", (line) => lines.push(line));
  /** The log entries so far that have these fields. */
  const logged = (fields: Record<string, unknown>): Record<string, any>[] =>
    lines
      .map((line) => (line.startsWith("{") ? JSON.parse(line) : {}))
      .filter((entry) => Object.entries(fields).every(([key, value]) => entry[key] === value));
  await eventually(() => expect(logged({ msg: "serving" }), lines.join("\n")).toHaveLength(1), 60_000);
  return {
    lines,
    logged,
    metrics: async () => (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text(),
    /** Resolves to the exit code. */
    stop,
  };
}
