import { execFile } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { mkdir, mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { basename, delimiter, join, resolve } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../base/text.ts";
import { envtestArchive, installArchive, type Progress } from "./envtest-archive.ts";

/** Paths of the control plane's programs. The last two are there only if they were found. */
export interface Binaries {
  etcd: string;
  apiServer: string;
  kubectl: string;
  controllerManager: string | undefined;
  helm: string | undefined;
}

const condaPackages = ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd", "kubernetes-helm"];

export function findOnPath(name: string, folders = (process.env["PATH"] ?? "").split(delimiter)): string | undefined {
  const paths = folders.filter(Boolean).map((folder) => resolve(folder, name));
  return paths.find((path) => existsSync(path) && (statSync(path).mode & 0o111) !== 0);
}

export function findConda(): string | undefined {
  return ["micromamba", "mamba", "conda"].map((name) => findOnPath(name)).find(Boolean);
}

/** Looks in `KUBEBUILDER_ASSETS`, then in `.gatehouse/bin`, then on `PATH`. Failing that, installs into `.gatehouse`. */
export async function ensureBinaries(progress: Progress): Promise<Binaries> {
  const cache = resolve(".gatehouse");
  const found = findBinaries(cache);
  if (found) return found;
  await install(cache, progress).catch((cause: unknown) => {
    const advice = "point KUBEBUILDER_ASSETS at a folder with etcd, kube-apiserver and kubectl";
    throw new Error(`${messageOf(cause)}: ${findConda() ? "" : "install micromamba, or "}${advice}`, { cause });
  });
  const installed = findBinaries(cache);
  if (!installed) throw new Error(`the control plane in ${cache} is incomplete: delete that folder and try again`);
  return installed;
}

function findBinaries(cache: string): Binaries | undefined {
  const preferred = [process.env["KUBEBUILDER_ASSETS"] ?? "", join(cache, "bin")];
  const find = (name: string): string | undefined => findOnPath(name, preferred) ?? findOnPath(name);
  const [etcd, apiServer, kubectl] = ["etcd", "kube-apiserver", "kubectl"].map(find);
  if (!etcd || !apiServer || !kubectl) return undefined;
  return { etcd, apiServer, kubectl, controllerManager: find("kube-controller-manager"), helm: find("helm") };
}

// The `bin` link is made last, so that an install that was interrupted, or is still running, never looks complete.
async function install(cache: string, progress: Progress): Promise<void> {
  await mkdir(cache, { recursive: true });
  await writeFile(join(cache, ".gitignore"), "*\n");
  const folder = await mkdtemp(join(cache, "control-plane-"));
  try {
    await installInto(join(folder, "env"), progress);
    await symlink(join(basename(folder), "env", "bin"), join(cache, "bin"));
  } catch (error) {
    await rm(folder, { recursive: true, force: true });
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
}

// conda-forge has the fuller control plane, but does not build it for every platform.
async function installInto(prefix: string, progress: Progress): Promise<void> {
  const conda = findConda();
  try {
    if (conda) return await installWithConda(conda, prefix, progress);
  } catch (error) {
    if (progress.signal?.aborted) throw error;
    progress.onProgress(`${messageOf(error)}; trying the envtest archive`);
    await rm(prefix, { recursive: true, force: true });
  }
  await installArchive(envtestArchive(), join(prefix, "bin"), progress);
}

async function installWithConda(conda: string, prefix: string, { onProgress, signal }: Progress): Promise<void> {
  onProgress(`Installing etcd and Kubernetes from conda-forge with ${basename(conda)}; this happens once`);
  const args = ["create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"];
  let seconds = 0;
  const ticker = setInterval(() => onProgress(`${++seconds} s so far\r`), 1000);
  try {
    const installing = promisify(execFile)(conda, [...args, ...condaPackages], { signal, maxBuffer: Infinity });
    // Nobody would see a question, so it must not wait for an answer.
    installing.child.stdin?.end();
    await installing;
  } catch (cause) {
    const { stdout = "", stderr = "" } = cause as { stdout?: string; stderr?: string };
    if (!signal?.aborted) process.stderr.write(stdout + stderr);
    throw new Error(`${basename(conda)} could not install the control plane`, { cause });
  } finally {
    clearInterval(ticker);
  }
}
