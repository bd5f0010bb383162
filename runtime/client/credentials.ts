import { existsSync } from "node:fs";
import type { RequestOptions } from "node:https";
import { delimiter } from "node:path";
import { KubectlConfig, type PluginHost } from "./kubectl-config.ts";
import { proxyFromEnvironment, proxyUrl, type Environment } from "./proxy.ts";

/** What a command line knows about its process. A library does not look these up for itself. */
export interface Surroundings {
  /** Where to find `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. */
  environment?: Environment;
  /** Whether the standard input is a terminal, which a credential plugin may then use. */
  hasTerminal?: boolean;
  /** The folder that holds a Pod's `/var/run/secrets`. By default, the root. */
  podRoot?: string;
}

/** Gives the TLS options and headers of a request. */
export type Login = () => Promise<RequestOptions>;

/** Building a request's options reads files, which is too slow to do for every call. */
const reuseMs = 1000;

/** The API server's address, the way to it, and how to prove who we are. */
export interface Credentials {
  readonly server: URL;
  readonly proxy: URL | undefined;
  /** The namespace of the kubeconfig's context, if it has one, or the Pod's own. */
  readonly namespace: string | undefined;
  login: Login;
  /** Reads everything again, after the API server has refused a login. Calls that were refused together share one. */
  renew(refused: Login): void;
  /** Ends a credential plugin that is still running, and starts no more. */
  close(): void;
}

/** `kubeconfig` is a path or a list of them, as in `KUBECONFIG`. Without one, the Pod's own account is used. */
export async function loadCredentials(kubeconfig = "", surroundings: Surroundings = {}): Promise<Credentials> {
  const { environment = {}, hasTerminal = false, podRoot } = surroundings;
  const paths = kubeconfig.split(delimiter).filter(Boolean);
  const closing = new AbortController();
  const host = { hasTerminal, signal: closing.signal };
  const read = async (context?: string): Promise<KubectlConfig> =>
    paths.length > 0 ? readKubeconfig(host, paths, context) : readPodAccount(host, podRoot);
  let config = await read();

  async function readAgain(): Promise<KubectlConfig> {
    const fresh = await read(config.currentContext).catch(() => undefined);
    // A kubeconfig that has since been pointed at another cluster must not take a running operator with it.
    if (fresh && serverOf(fresh) === serverOf(config)) config = fresh;
    else config.pluginCredential = undefined;
    return config;
  }

  const [server, ownProxy] = [new URL(serverOf(config)), config.getCurrentCluster()?.proxyUrl];
  // Clusters often give every Pod a proxy for the internet, and that proxy cannot reach the API server's Service.
  const variables = paths.length > 0 ? environment : {};
  const credentials: Credentials = {
    server,
    proxy: ownProxy ? proxyUrl(ownProxy, "the kubeconfig's proxy-url") : proxyFromEnvironment(server, variables),
    namespace: config.getContextObject(config.currentContext)?.namespace?.trim(),
    login: loginWith(Promise.resolve(config)),
    renew(refused) {
      if (refused === credentials.login) credentials.login = loginWith(readAgain());
    },
    close: () => closing.abort(),
  };
  return credentials;
}

async function readKubeconfig(host: PluginHost, paths: readonly string[], context?: string): Promise<KubectlConfig> {
  const config = new KubectlConfig(host);
  await config.loadFromFiles(paths, context);
  const [name, server] = [config.currentContext, serverOf(config)];
  const refuse = (problem: string): never => {
    throw new Error(`the kubeconfig ${paths.join(", ")} ${problem}`);
  };
  const choose = "choose one with kubectl config use-context";
  if (!name) refuse(`has no current context: ${choose}`);
  if (!config.getContextObject(name)) refuse(`has no context named "${name}": ${choose}`);
  if (!server) refuse(`names no server for the context "${name}": ${choose}`);
  if (!/^https?:/i.test(server) || !URL.canParse(server)) refuse(`has a server that is not an HTTP URL: ${server}`);
  return config;
}

function readPodAccount(host: PluginHost, root = ""): KubectlConfig {
  const config = new KubectlConfig(host);
  config.loadFromCluster(root);
  // KubeConfig takes some ports, such as 8080, for plain HTTP, which kubectl never does in a Pod.
  for (const cluster of config.clusters) Object.assign(cluster, { server: cluster.server.replace("http:", "https:") });
  const hasToken = existsSync(`${root}/var/run/secrets/kubernetes.io/serviceaccount/token`);
  if (hasToken && URL.canParse(serverOf(config))) return config;
  throw new Error("no cluster to connect to: set KUBECONFIG or --kubeconfig, or run in a Pod with a service account");
}

function serverOf(config: KubectlConfig): string {
  return config.getCurrentCluster()?.server ?? "";
}

/** Calls that arrive while a plugin is running all wait for that one run. */
function loginWith(config: Promise<KubectlConfig>): Login {
  let options: Promise<RequestOptions> | undefined;
  let reuseUntil = 0;
  return () => {
    if (options && performance.now() < reuseUntil) return options;
    reuseUntil = Infinity;
    options = config
      .then((loaded) => loaded.requestOptions())
      .finally(() => (reuseUntil = performance.now() + reuseMs));
    return options;
  };
}
