import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { existsSync, readFileSync } from "node:fs";
import type { RequestOptions } from "node:https";
import { delimiter, dirname, resolve } from "node:path";
import { messageOf } from "../base/text.ts";

const inClusterToken = "/var/run/secrets/kubernetes.io/serviceaccount/token";
// Building the options reads files, which is too slow to do for every call.
const reuseMs = 1000;

interface Loaded {
  config: KubeConfig;
  server: URL;
  tokenFile: string | undefined;
}

/** The API server's address, and how to prove who we are. Rotated tokens and certificates are picked up. */
export class Credentials {
  readonly #kubeconfig: string | undefined;
  #loaded: Loaded;
  #recent: { options: Promise<RequestOptions>; at: number } | undefined;

  /** `kubeconfig` is a path or a list of them, as in `KUBECONFIG`. Without one, the Pod's own account is used. */
  static async load(kubeconfig: string | undefined): Promise<Credentials> {
    return new Credentials(kubeconfig, await load(kubeconfig));
  }

  private constructor(kubeconfig: string | undefined, loaded: Loaded) {
    this.#kubeconfig = kubeconfig;
    this.#loaded = loaded;
  }

  get server(): URL {
    return this.#loaded.server;
  }

  requestOptions(): Promise<RequestOptions> {
    const now = performance.now();
    if (!this.#recent || now - this.#recent.at > reuseMs) this.#recent = { options: optionsOf(this.#loaded), at: now };
    return this.#recent.options;
  }

  /** Reads everything again, after the API server has refused what we had. */
  async reload(): Promise<void> {
    const fresh = await load(this.#kubeconfig, this.#loaded.config.currentContext).catch(() => undefined);
    // A kubeconfig that has since been pointed at another cluster must not take a running operator with it.
    if (fresh?.server.href === this.server.href) this.#loaded = fresh;
    this.#recent = undefined;
  }
}

async function optionsOf({ config, tokenFile }: Loaded): Promise<RequestOptions> {
  const headers: Record<string, string> = {};
  const options: RequestOptions = { headers };
  await config.applyToHTTPSOptions(options);
  if (tokenFile) headers["Authorization"] = `Bearer ${readFileSync(tokenFile, "utf8")}`;
  if (headers["Authorization"]) headers["Authorization"] = headers["Authorization"].trim();
  // The library's agent is new for each call, so it is kept only where it has a proxy to go through.
  if (!config.getCurrentCluster()?.proxyUrl) delete options.agent;
  return options;
}

async function load(kubeconfig: string | undefined, context?: string): Promise<Loaded> {
  const config = new KubeConfig();
  const listed = (kubeconfig ?? "").split(delimiter).filter(Boolean);
  // As in kubectl, a list may name files that do not exist. If none does, the first one gives the error.
  const existing = listed.filter((path) => existsSync(path));
  const paths = existing.length > 0 ? existing : listed;
  if (listed.length === 0 && !existsSync(inClusterToken)) {
    throw new Error("no cluster to connect to: set KUBECONFIG or --kubeconfig, or run in a Pod with a service account");
  }
  if (listed.length === 0) config.loadFromCluster();
  for (const path of paths) mergeFile(config, path);
  if (context) config.setCurrentContext(context);
  const server = config.getCurrentCluster()?.server;
  if (!server || !URL.canParse(server)) {
    throw new Error(
      `${kubeconfig} names no server for its current context: choose one with kubectl config use-context`,
    );
  }
  const tokenFile = await findTokenFile(paths, config.getCurrentUser()?.name);
  return { config, server: new URL(server), tokenFile };
}

// As in kubectl, the first file to define a name wins.
function mergeFile(config: KubeConfig, path: string): void {
  const file = new KubeConfig();
  try {
    file.loadFromFile(path);
  } catch (cause) {
    const [reason] = messageOf(cause).split("\n");
    throw new Error(`cannot read the kubeconfig ${path} (${reason}): check --kubeconfig or KUBECONFIG`, { cause });
  }
  config.loadFromOptions({
    clusters: [...config.clusters, ...file.clusters],
    users: [...config.users, ...file.users],
    contexts: [...config.contexts, ...file.contexts],
    currentContext: config.currentContext || file.currentContext,
  });
}

// KubeConfig drops a user's `tokenFile`, which kubectl honours.
async function findTokenFile(paths: readonly string[], userName: string | undefined): Promise<string | undefined> {
  for (const path of paths) {
    const text = readFileSync(path, "utf8");
    if (!text.includes("tokenFile")) continue;
    const { parse } = await import("yaml");
    const { users } = parse(text) as { users?: { name?: string; user?: { tokenFile?: string } }[] };
    const tokenFile = users?.find(({ name }) => name === userName)?.user?.tokenFile;
    if (tokenFile) return resolve(dirname(path), tokenFile);
  }
  return undefined;
}
