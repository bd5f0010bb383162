import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "../../runtime/testing/processes.ts";

export interface ServiceOptions {
  kubeconfig: string;
  /** Later flags win, so these can replace the ports and the URL. */
  args?: string[];
  /** The built command of another operator, to serve instead of gatehouse. */
  main?: string;
  bindAddress?: string;
  webhooksPort?: number;
  /** Where the API server should call. By default, this process. */
  webhookUrl?: string;
}

/** Runs the built `gatehouse serve` on free loopback ports, and resolves the moment /readyz passes. */
export async function startService({ kubeconfig, args = [], bindAddress = "127.0.0.1", ...given }: ServiceOptions) {
  const ports = {
    webhooks: given.webhooksPort ?? (await freePort()),
    health: await freePort(),
    metrics: await freePort(),
  };
  const flags = [
    `--bind-address=${bindAddress}`,
    `--webhook-url=${given.webhookUrl ?? `https://${bindAddress}:${ports.webhooks}`}`,
    ...Object.entries(ports).map(([name, port]) => `--${name}-port=${port}`),
    "--shutdown-delay=0",
  ];
  const service = spawnService(["serve", ...flags, ...args], { KUBECONFIG: kubeconfig }, given.main);
  await service.untilReady(`http://${bindAddress}:${ports.health}/readyz`);
  const metrics = async () => (await fetch(`http://${bindAddress}:${ports.metrics}/metrics`)).text();
  return { ...service, ports, metrics };
}

export type Service = Awaited<ReturnType<typeof startService>>;

/** Runs the built command with exactly these arguments. */
export function spawnService(args: string[], env: Record<string, string> = {}, main = "dist/main.js") {
  const { KUBECONFIG: _kubeconfig, KUBE_NAMESPACE: _namespace, ...inherited } = process.env;
  const child = spawn(process.execPath, [main, ...args], { env: { ...inherited, ...env } });
  const exited = once(child, "close").then(([code]) => code as number | null);
  const logs: Record<string, any>[] = [];
  const stderr: string[] = [];
  createInterface(child.stderr).on("line", (line) => stderr.push(line));
  createInterface(child.stdout).on("line", (line) => {
    if (process.env["DEBUG_LOGS"]) console.error(line);
    logs.push(line.startsWith("{") ? JSON.parse(line) : { text: line });
  });
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);
  void exited.then(() => process.off("exit", kill));
  return {
    pid: child.pid!,
    logs,
    stderr,
    exited,
    async untilReady(url: string) {
      for (const began = Date.now(); !(await fetch(url).catch(() => undefined))?.ok; await sleep(10)) {
        if (child.exitCode === null && Date.now() - began < 90_000) continue;
        kill();
        await exited;
        throw new Error(`the service did not become ready: ${stderr.join("\n")}`);
      }
    },
    stop(signal: NodeJS.Signals = "SIGTERM") {
      child.kill(signal);
      return exited;
    },
  };
}

/** The sum of a metric's samples whose labels include all of `labels`. */
export function metricValue(text: string, name: string, labels: Record<string, string> = {}): number {
  return text
    .split("\n")
    .filter((line) => line.startsWith(`${name}{`) || line.startsWith(`${name} `))
    .filter((line) => Object.entries(labels).every(([key, value]) => line.includes(`${key}="${value}"`)))
    .reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}
