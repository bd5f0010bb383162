import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import https from "node:https";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startControlPlane } from "kube-gatehouse/testing";
import { issueCa, issueLeaf } from "../../certs/issue.ts";
import { freePort } from "../../runtime/testing/processes.ts";
import { apiOf } from "../support/api.ts";
import { metricValue } from "../support/service-process.ts";
import type { Server } from "./load.ts";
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

// A dry run, so that waiting for a server leaves no admitted write behind.
function givesVerdict(url: string): Promise<boolean> {
  const { path, body } = workloads.provider;
  return new Promise((resolve) => {
    const options = {
      method: "POST",
      headers: { "content-type": "application/json" },
      rejectUnauthorized: false,
      agent: false,
    };
    const request = https.request(url + path, options, (response) => resolve(response.resume().statusCode === 200));
    request
      .on("error", () => resolve(false))
      .end(body.replaceAll("@N@", "0").replace('"dryRun":false', '"dryRun":true'));
  });
}

/** A control plane, and ways to start servers beside it. Each start resolves at the server's first verdict. */
export async function startRig() {
  const plane = await startControlPlane({ onProgress: (line) => console.error(line) });
  const options = await plane.startOptions();
  const floorPort = await freePort();
  const keyPairFile = join(dirname(plane.kubeconfig), "floor.json");
  writeFileSync(
    keyPairFile,
    JSON.stringify(await issueLeaf(await issueCa("floor", Date.now()), ["127.0.0.1"], Date.now())),
  );
  const running = new Set<() => Promise<unknown>>();

  async function launch(name: string, url: string, program: string, args: string[]) {
    const began = performance.now();
    const child = spawn(program, args, {
      env: { ...process.env, KUBECONFIG: plane.kubeconfig },
      stdio: ["ignore", "ignore", 2],
    });
    const exited = once(child, "exit");
    const stop = () => (running.delete(stop), child.kill(), exited);
    running.add(stop);
    const answers = () => (child.exitCode === null ? givesVerdict(url) : Promise.reject(new Error(`${name} stopped`)));
    await until(`${name} answers`, answers, 10);
    return { name, url, pid: child.pid, startMs: performance.now() - began, stop } satisfies Server &
      Record<string, unknown>;
  }

  const ports = (["webhooks", "health", "metrics"] as const).map((port) => `--${port}-port=${options[`${port}Port`]}`);
  const serve = [
    "dist/main.js",
    "serve",
    "--bind-address=127.0.0.1",
    `--webhook-url=${options.webhookUrl}`,
    "--shutdown-delay=0",
    ...ports,
  ];
  const api = apiOf(plane);
  return {
    api,
    startFloor: () =>
      launch("floor", `https://127.0.0.1:${floorPort}`, process.execPath, [
        "test/bench/floor.js",
        String(floorPort),
        keyPairFile,
      ]),
    startService: (nodeFlags: string[] = []) =>
      launch("gatehouse", options.webhookUrl, process.execPath, [...nodeFlags, ...serve]),
    startPeer: (url: string, command: string) => launch("peer", url, "sh", ["-c", `exec ${command}`]),
    serviceReady: () =>
      until("gatehouse is ready", async () => (await fetch(`http://127.0.0.1:${options.healthPort}/readyz`)).ok),
    async metric(name: string, labels?: Record<string, string>) {
      return metricValue(await (await fetch(`http://127.0.0.1:${options.metricsPort}/metrics`)).text(), name, labels);
    },
    /** For loading data while the service is stopped. It registers them again when it starts. */
    async removeWebhooks() {
      for (const kind of ["mutating", "validating"]) {
        await api.call("DELETE", `/apis/admissionregistration.k8s.io/v1/${kind}webhookconfigurations/gatehouse`);
      }
      await sleep(500);
    },
    async stop() {
      await Promise.all([...running].map((stop) => stop()));
      await plane.stop();
    },
  };
}

export type Rig = Awaited<ReturnType<typeof startRig>>;
