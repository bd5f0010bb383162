import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import type { ControlPlane } from "kube-gatehouse/testing";
import { eventually } from "./eventually.ts";
import type { Image } from "./image.ts";

/** Runs kubectl, and rejects if it fails. */
export async function kubectl(plane: ControlPlane, args: string, input?: string | object) {
  const text = typeof input === "object" ? JSON.stringify(input) : input;
  const { code, stdout, stderr } = await plane.kubectl(args.split(" "), text);
  if (code !== 0) throw new Error(`kubectl ${args}: ${stderr}`);
  return stdout;
}

export const stored = async (plane: ControlPlane, what: string) =>
  JSON.parse(await kubectl(plane, `get ${what} -o json`));

/** Whether this user may listen on a port at a cluster IP. Only Linux routes all of 127/8, and 443 may need root. */
export function canServe(port: number) {
  return new Promise<boolean>((resolve) => {
    const server = createServer().once("error", () => resolve(false));
    server.listen(port, loopbackAddress(), () => server.close(() => resolve(true)));
  });
}

const loopbackAddress = () => `127.78.${randomInt(256)}.${randomInt(1, 255)}`;

/**
 * Does the kubelet's and kube-proxy's part for the stored Deployment and Service of this name. Each replica runs the
 * image's files at its own loopback address, and connections to the cluster IP go to them in turn.
 */
export async function runWorkload(plane: ControlPlane, image: Image, namespace: string, name = "gatehouse") {
  const { spec: deployment } = await stored(plane, `-n ${namespace} deployment/${name}`);
  const { spec: service } = await stored(plane, `-n ${namespace} service/${name}`);
  const { metadata, spec } = deployment.template;
  if (Object.entries(service.selector).some(([key, value]) => metadata.labels[key] !== value)) {
    throw new Error("the Service does not select the Deployment's Pods");
  }
  const [container] = spec.containers;
  const portOf = (port: string | number): number =>
    container.ports?.find(({ name }: any) => name === port)?.containerPort ?? port;
  const env = { KUBECONFIG: await kubeconfigOf(plane, image, namespace, spec.serviceAccountName) };
  const inImage = await mountSecrets(plane, image, namespace, spec);
  const args = [...image.entrypoint.slice(1), ...container.args].map(inImage);
  const pods = Array.from({ length: deployment.replicas }, () => runPod(args, image.workdir, env));

  const sockets = new Set<Socket>();
  let turn = 0;
  const proxy = createServer((caller) => {
    const pod = connect(portOf(service.ports[0].targetPort), pods[turn++ % pods.length]!.address);
    for (const [from, to] of [[caller, pod] as const, [pod, caller] as const]) {
      sockets.add(from);
      from.setNoDelay().pipe(to);
      from.on("error", () => to.destroy());
    }
  });
  const dropConnections = () => sockets.forEach((socket) => socket.destroy());
  async function stop(signal: NodeJS.Signals = "SIGKILL") {
    await Promise.all(pods.map((pod) => pod.stop(signal)));
    proxy.close();
    dropConnections();
  }

  try {
    await once(proxy.listen(service.ports[0].port, service.clusterIP), "listening");
    for (const pod of pods) {
      for (const { httpGet } of [container.readinessProbe, container.livenessProbe]) {
        await eventually(() => pod.get(portOf(httpGet.port), httpGet.path), 60_000);
      }
    }
  } catch (error) {
    await stop();
    throw error;
  }
  /** Does the Deployment controller's part: replaces each replica by one of the stored template, from this image. */
  async function roll(next: Image) {
    const path = `-n ${namespace} deployment/${name}`;
    const { metadata: own, spec: wanted } = await stored(plane, path);
    const report = (replicas: number, updatedReplicas: number) => {
      const status = { observedGeneration: own.generation, replicas, updatedReplicas };
      return kubectl(plane, `patch ${path} --subresource=status --type=merge -p ${JSON.stringify({ status })}`);
    };
    const nextArgs = [...next.entrypoint.slice(1), ...wanted.template.spec.containers[0].args].map((arg) =>
      arg.replace(/^\//, () => `${next.root}/`),
    );
    for (const index of pods.keys()) {
      await report(pods.length + 1, index + 1);
      const [old, pod] = [pods[index]!, runPod(nextArgs, next.workdir, env)];
      const { port, path: ready } = container.readinessProbe.httpGet;
      await eventually(() => pod.get(portOf(port), ready), 60_000).finally(() => (pods[index] = pod));
      await Promise.all([old.stop("SIGTERM"), report(pods.length, index + 1)]);
    }
  }
  const metrics = () => Promise.all(pods.map((pod) => pod.get(portOf("metrics"), "/metrics")));
  return { pods, metrics, dropConnections, roll, stop };
}

export type Workload = Awaited<ReturnType<typeof runWorkload>>;

function runPod(args: string[], cwd: string, env: Record<string, string>) {
  const address = loopbackAddress();
  const child = spawn(process.execPath, [...args, `--bind-address=${address}`], { cwd, env });
  const exited = once(child, "close");
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);
  void exited.then(() => process.off("exit", kill));
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  return {
    address,
    output: () => output,
    async get(port: number, path: string) {
      const response = await fetch(`http://${address}:${port}${path}`).catch(() => undefined);
      if (!response?.ok) throw new Error(`${path} failed: ${await response?.text()}\n${output}`);
      return response.text();
    },
    stop(signal: NodeJS.Signals) {
      child.kill(signal);
      return exited;
    },
  };
}

async function kubeconfigOf(plane: ControlPlane, image: Image, namespace: string, account: string) {
  const token = (await kubectl(plane, `-n ${namespace} create token ${account}`)).trim();
  const config = JSON.parse(readFileSync(plane.kubeconfig, "utf8"));
  config.users[0].user = { token };
  const path = join(mkdtempSync(join(image.root, "account-")), "kubeconfig");
  writeFileSync(path, JSON.stringify(config));
  return path;
}

/** Writes the Pod's Secret volumes, and gives a function that points an argument's absolute path into the image. */
async function mountSecrets(plane: ControlPlane, image: Image, namespace: string, { containers, volumes }: any) {
  for (const { name, mountPath } of containers[0].volumeMounts ?? []) {
    const { secretName } = volumes.find((volume: any) => volume.name === name).secret;
    const { data } = await stored(plane, `-n ${namespace} secret/${secretName}`);
    mkdirSync(join(image.root, mountPath), { recursive: true });
    for (const [key, value] of Object.entries<string>(data))
      writeFileSync(join(image.root, mountPath, key), atob(value));
  }
  return (arg: string) => arg.replace(/(?<=^|=)\//, () => `${image.root}/`);
}
