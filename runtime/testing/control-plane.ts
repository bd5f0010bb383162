import { execFile } from "node:child_process";
import { generateKeyPairSync, randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf } from "../base/text.ts";
import { pause } from "../base/timing.ts";
import { Caches } from "../cache/caches.ts";
import { clusterOf, type Cluster } from "../cache/cluster.ts";
import { Client } from "../client/client.ts";
import { loadCredentials } from "../client/credentials.ts";
import { Transport } from "../client/transport.ts";
import { createLogger } from "../telemetry/logger.ts";
import { MetricsRegistry } from "../telemetry/metrics.ts";
import { ensureBinaries, type Binaries } from "./binaries.ts";
import { Daemon, freePort } from "./processes.ts";

/** How to start a control plane. */
export interface ControlPlaneOptions {
  /** Also run garbage collection and namespace deletion, if kube-controller-manager is among the binaries. */
  controllerManager?: boolean;
  /** More flags for kube-apiserver, such as `--feature-gates=…`. They come after ours, so most can replace one. */
  apiServerArgs?: readonly string[];
  /** Gets a line for each slow step, such as a download. */
  onProgress?: (line: string) => void;
  /** Abandons the start. */
  signal?: AbortSignal;
}

/** A real etcd and kube-apiserver on loopback, with no nodes. */
export interface ControlPlane {
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string;
  readonly binaries: Binaries;
  /** Reads and writes as the administrator, uncached. */
  readonly cluster: Cluster;
  /** Runs kubectl against it. A failure is in the result, not thrown. */
  kubectl(args: readonly string[], input?: string): Promise<{ code: number; stdout: string; stderr: string }>;
  /** Options for `start` that serve an operator against this control plane, on free loopback ports. */
  startOptions(): Promise<LocalOptions>;
  /** Kills the API server and starts it again on the same data. */
  restart(): Promise<void>;
  /** Stops it and deletes its data. */
  stop(): Promise<void>;
}

export type LocalOptions = Record<"kubeconfig" | "bindAddress" | "webhookUrl", string> &
  Record<"webhooksPort" | "healthPort" | "metricsPort" | "shutdownDelayMs", number>;

const startMs = 120_000;

/**
 * Starts a throwaway control plane, installing its programs into `.gatehouse/` the first time.
 * @example
 * const plane = await startControlPlane();
 * const running = await start(operator, await plane.startOptions());
 */
export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  const { onProgress = () => {}, signal } = options;
  const binaries = await ensureBinaries({ onProgress, signal });
  onProgress("Starting etcd and kube-apiserver");
  const folder = await mkdtemp(join(tmpdir(), "gatehouse-"));
  const { kubeconfig, etcdArgs, apiServerArgs, serverCertificate } = await writeConfiguration(folder);
  apiServerArgs.push(...(options.apiServerArgs ?? []));
  const transport = new Transport(await loadCredentials(kubeconfig), 32);
  const client = new Client(transport, "kube-gatehouse-testing");
  const others = [new Daemon(binaries.etcd, etcdArgs, folder)];
  let apiServer = new Daemon(binaries.apiServer, apiServerArgs, folder);

  async function untilReady(): Promise<void> {
    for (const began = performance.now(); ; await pause(100)) {
      signal?.throwIfAborted();
      for (const daemon of [...others, apiServer]) daemon.expectRunning();
      try {
        if (!existsSync(serverCertificate)) throw new Error("it has made no certificate");
        (await transport.open({ action: "check readiness", path: "/readyz" })).resume();
        return await client.call({ action: "find the default namespace", path: "/api/v1/namespaces/default" });
      } catch (cause) {
        if (performance.now() - began > startMs)
          throw new Error(`kube-apiserver is not ready: ${messageOf(cause)}`, { cause });
      }
    }
  }

  async function stop(): Promise<void> {
    transport.close();
    await Promise.all([apiServer, ...others].map((daemon) => daemon.stop()));
    await rm(folder, { recursive: true, force: true });
  }

  await untilReady().catch((error: Error) => stop().then(() => Promise.reject(error)));
  if (options.controllerManager && binaries.controllerManager) {
    const controllers = "--controllers=namespace-controller,garbage-collector-controller";
    const args = [`--kubeconfig=${kubeconfig}`, "--secure-port=0", "--leader-elect=false", controllers];
    others.push(new Daemon(binaries.controllerManager, args, folder));
  }
  return {
    kubeconfig,
    binaries,
    cluster: clusterOf(client, new Caches(client, createLogger("silent"), new MetricsRegistry())),
    kubectl: (args, input) =>
      run(binaries.kubectl, [`--kubeconfig=${kubeconfig}`, `--cache-dir=${folder}/cache`, ...args], input),
    async startOptions() {
      const ports = { webhooksPort: await freePort(), healthPort: await freePort(), metricsPort: await freePort() };
      const webhookUrl = `https://127.0.0.1:${ports.webhooksPort}`;
      return { kubeconfig, bindAddress: "127.0.0.1", webhookUrl, shutdownDelayMs: 0, ...ports };
    },
    async restart() {
      await apiServer.stop();
      apiServer = new Daemon(binaries.apiServer, apiServerArgs, folder);
      await untilReady();
    },
    stop,
  };
}

function run(program: string, args: string[], input = ""): ReturnType<ControlPlane["kubectl"]> {
  return new Promise((resolve) => {
    const child = execFile(program, args, { maxBuffer: 2 ** 28 }, (error, stdout, stderr) => {
      resolve({ code: error ? Number(error.code) || 1 : 0, stdout, stderr });
    });
    child.stdin?.on("error", () => {}).end(input);
  });
}

async function writeConfiguration(
  folder: string,
): Promise<Record<"kubeconfig" | "serverCertificate", string> & Record<"etcdArgs" | "apiServerArgs", string[]>> {
  const port = await freePort();
  const etcd = `http://127.0.0.1:${await freePort()}`;
  const peer = `http://127.0.0.1:${await freePort()}`;
  const token = randomBytes(24).toString("hex");
  const serverCertificate = join(folder, "apiserver.crt");
  const write = async (name: string, content: string): Promise<string> => {
    await writeFile(join(folder, name), content, { mode: 0o600 });
    return join(folder, name);
  };
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const signingKey = await write("service-accounts.key", String(privateKey.export({ type: "sec1", format: "pem" })));
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": "local",
    clusters: [
      { name: "local", cluster: { server: `https://127.0.0.1:${port}`, "certificate-authority": serverCertificate } },
    ],
    users: [{ name: "admin", user: { token } }],
    contexts: [{ name: "local", context: { cluster: "local", user: "admin" } }],
  };
  return {
    kubeconfig: await write("kubeconfig", JSON.stringify(config, undefined, 2)),
    serverCertificate,
    etcdArgs: [
      `--data-dir=${join(folder, "etcd")}`,
      `--listen-client-urls=${etcd}`,
      `--advertise-client-urls=${etcd}`,
      `--listen-peer-urls=${peer}`,
      "--unsafe-no-fsync",
    ],
    apiServerArgs: [
      `--etcd-servers=${etcd}`,
      `--secure-port=${port}`,
      `--cert-dir=${folder}`,
      `--token-auth-file=${await write("tokens.csv", `${token},admin,admin,system:masters\n`)}`,
      `--service-account-key-file=${signingKey}`,
      `--service-account-signing-key-file=${signingKey}`,
      `--service-account-issuer=https://127.0.0.1:${port}`,
      "--bind-address=127.0.0.1",
      "--advertise-address=127.0.0.1",
      "--endpoint-reconciler-type=none",
      // On loopback, so that a call to a Service never leaves the machine, and a local process can answer it.
      "--service-cluster-ip-range=127.77.0.0/16",
      "--authorization-mode=RBAC",
      "--allow-privileged",
      "--disable-admission-plugins=ServiceAccount",
    ],
  };
}
