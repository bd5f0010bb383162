import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { issueCa, issueLeaf } from "../../certs/issue.ts";
import { freePort } from "../../runtime/testing/processes.ts";
import { apiOf } from "../support/api.ts";
import { home, namespace, provider, secret } from "../support/objects.ts";
import { kubeconfigUnder } from "../support/service-account.ts";
import { metricValue } from "../support/service-process.ts";
import { addTenant, sendReview } from "./callers.ts";
import { cpuMicrosOf } from "./load.ts";
import { workloads } from "./workloads.ts";

export async function until(what: string, holds: () => Promise<boolean>, everyMs = 20) {
  for (const began = Date.now(); !(await holds()); await sleep(everyMs)) {
    if (Date.now() - began > 600_000) throw new Error(`gave up waiting until ${what}`);
  }
}

/** Calls `work` for each number from `from` up to `to`, ten at a time. */
export async function tenAtATime(from: number, to: number, work: (index: number) => Promise<unknown>) {
  let next = from;
  const worker = async () => {
    while (next < to) await work(next++);
  };
  await Promise.all(Array.from({ length: 10 }, worker));
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

export interface StartOptions {
  /** By default 256, which is what Node takes under the chart's memory limit of 512 MiB. */
  heapMiB?: number | undefined;
  /** Makes standard output a pipe that nobody reads. */
  hasUnreadLog?: boolean | undefined;
  /** More flags for `serve`. */
  flags?: string[] | undefined;
}

/** A control plane, and ways to start servers beside it. Each start resolves at the server's first verdict. */
export async function startRig(serviceNodeFlags: string[]) {
  const plane = await startControlPlane({ onProgress: (line) => console.error(line) });
  const running = new Set<() => Promise<unknown>>();
  async function stop() {
    await Promise.all([...running].map((stopServer) => stopServer()));
    await plane.stop();
  }
  try {
    return { ...(await equip(plane, running, serviceNodeFlags)), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function equip(plane: ControlPlane, running: Set<() => Promise<unknown>>, serviceNodeFlags: string[]) {
  const api = apiOf(plane);
  const options = await plane.startOptions();
  const floorPort = String(await freePort());
  const keyPairFile = join(dirname(plane.kubeconfig), "floor.json");
  const keyPair = await issueLeaf(await issueCa("floor", Date.now()), ["127.0.0.1"], Date.now());
  writeFileSync(keyPairFile, JSON.stringify(keyPair));
  await api.given(namespace(home));
  const rbac = execFileSync(process.execPath, ["dist/main.js", "manifests", "rbac", "--audit-interval=1h"], {
    encoding: "utf8",
  });
  const serviceKubeconfig = await kubeconfigUnder(plane, rbac);

  async function launch(name: string, url: string, [program, ...args]: string[], hasUnreadLog = false) {
    const began = performance.now();
    const child = spawn(program!, args, {
      env: { ...process.env, KUBECONFIG: name === "gatehouse" ? serviceKubeconfig : plane.kubeconfig },
      stdio: ["ignore", hasUnreadLog ? "pipe" : "ignore", 2],
    });
    const exited = once(child, "exit");
    const isAlive = () => child.exitCode === null && child.signalCode === null;
    /** Resolves to whether SIGTERM was enough. */
    async function stop() {
      running.delete(stop);
      child.kill();
      const timer = setTimeout(() => child.kill("SIGKILL"), 30_000);
      await exited;
      clearTimeout(timer);
      return child.exitCode === 0;
    }
    running.add(stop);
    const holds = (check: () => Promise<boolean>) => () =>
      isAlive() ? check() : Promise.reject(new Error(`${name} stopped`));
    const answers = async () => (await sendReview(url, workloads.provider)).status === 200;
    await until(`${name} answers`, holds(answers), 10);
    return { name, url, pid: child.pid, startMs: performance.now() - began, isAlive, holds, stop };
  }

  // The image sets the second flag, and the floor gets it too.
  const node = (heapMiB = 256) => [process.execPath, `--max-old-space-size=${heapMiB}`, "--max-semi-space-size=8"];
  const page = (port: number, path: string) => fetch(`http://127.0.0.1:${port}${path}`);

  /** Also waits until the service is ready, which `startMs` does not count. */
  async function startService({ heapMiB, hasUnreadLog, flags: more = [] }: StartOptions = {}) {
    const ports = (["webhooks", "health", "metrics"] as const).map(
      (port) => `--${port}-port=${options[`${port}Port`]}`,
    );
    const flags = ["--bind-address=127.0.0.1", `--webhook-url=${options.webhookUrl}`, "--shutdown-delay=0", ...ports];
    const command = [...node(heapMiB), ...serviceNodeFlags, "dist/main.js", "serve", ...flags, ...more];
    const service = await launch("gatehouse", options.webhookUrl, command, hasUnreadLog);
    await until(
      "gatehouse is ready",
      service.holds(async () => (await page(options.healthPort, "/readyz")).ok),
    );
    const metric = async (name: string, labels?: Record<string, string>) =>
      metricValue(await (await page(options.metricsPort, "/metrics")).text(), name, labels);
    const untilMetric = (name: string, labels: Record<string, string>, least: number) =>
      until(
        `${name} is ${least}`,
        service.holds(async () => (await metric(name, labels)) >= least),
        100,
      );
    /** Events are still written after the last pass, so only the CPU tells when the controllers have finished. */
    async function isIdle() {
      const before = cpuMicrosOf(service.pid);
      await sleep(500);
      return cpuMicrosOf(service.pid) - before <= 10_000 && (await metric("controller_runtime_active_workers")) === 0;
    }
    return {
      ...service,
      metric,
      untilIdle: () => until("gatehouse is idle", service.holds(isIdle), 0),
      untilCached: (resource: string, count: number) => untilMetric("gatehouse_cache_objects", { resource }, count),
      untilReconciled: (controller: string, passes: number) =>
        untilMetric("controller_runtime_reconcile_total", { controller, result: "success" }, passes),
    };
  }

  /** Another build, which shares the cluster but gets no calls from it, and runs no controllers. */
  async function startBaseline(clone: string) {
    const port = await freePort();
    const url = `https://127.0.0.1:${port}`;
    const ports = [`--webhooks-port=${port}`, "--health-port=0", "--metrics-port=0", "--shutdown-delay=0"];
    const passive = ["--enable-webhooks-registration=false", "--controllers=", "--register-crds=false"];
    const flags = ["--bind-address=127.0.0.1", `--webhook-url=${url}`, ...ports, ...passive];
    return launch("baseline", url, [...node(), join(clone, "dist/main.js"), "serve", ...flags]);
  }

  const first = await startService();
  await api.given(secret("keys"), provider("aws"));
  await first.stop();
  return {
    api,
    startService,
    startBaseline,
    startFloor: () =>
      launch("floor", `https://127.0.0.1:${floorPort}`, [...node(), "test/bench/floor.js", floorPort, keyPairFile]),
    startPeer: (url: string, command: string) => launch("peer", url, ["sh", "-c", `exec ${command}`]),
    addTenant: (name: string) => addTenant(plane, name),
    /** For loading data while the service is stopped. It registers them again when it starts. */
    async removeWebhooks() {
      for (const kind of ["mutating", "validating"]) {
        await api.call("DELETE", `/apis/admissionregistration.k8s.io/v1/${kind}webhookconfigurations/gatehouse`);
      }
      await sleep(500);
    },
  };
}

export type Rig = Awaited<ReturnType<typeof startRig>>;
export type Service = Awaited<ReturnType<Rig["startService"]>>;
