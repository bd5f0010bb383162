import { delimiter } from "node:path";
import type { Connection } from "./connection.ts";
import { Login } from "./login.ts";
import { podAccount } from "./pod-account.ts";
import { agentsFor, proxyFromEnvironment, proxyUrl, type AgentFactory, type Environment } from "./proxy.ts";

/** What a command line knows about its process. A library does not look these up for itself. */
export interface Surroundings {
  /** Where to find `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. */
  environment?: Environment;
  /** Whether the standard input is a terminal, which a credential plugin may then use. */
  hasTerminal?: boolean;
}

/** The API server's address, the way to it, and how to prove who we are. */
export class Credentials {
  readonly server: URL;
  /** The namespace of the kubeconfig's context, if it has one, or the Pod's own. */
  readonly namespace: string | undefined;
  readonly newAgent: AgentFactory;
  readonly #paths: readonly string[];
  readonly #closing = new AbortController();
  readonly #hasTerminal: boolean;
  #login: Login;
  #renewal: Promise<void> | undefined;

  /** `kubeconfig` is a path or a list of them, as in `KUBECONFIG`. Without one, the Pod's own account is used. */
  static async load(kubeconfig: string | undefined, surroundings: Surroundings = {}): Promise<Credentials> {
    const paths = (kubeconfig ?? "").split(delimiter).filter(Boolean);
    const connection = await readConnection(paths);
    const { server, cluster } = connection;
    // Clusters often give every Pod a proxy for the internet, and that proxy cannot reach the API server's Service.
    const environment = paths.length > 0 ? (surroundings.environment ?? {}) : {};
    const own = cluster["proxy-url"];
    const proxy = own ? proxyUrl(own, "the kubeconfig's proxy-url") : proxyFromEnvironment(server, environment);
    return new Credentials(paths, connection, await agentsFor(server, proxy), surroundings.hasTerminal ?? false);
  }

  private constructor(paths: readonly string[], connection: Connection, newAgent: AgentFactory, hasTerminal: boolean) {
    this.server = connection.server;
    this.namespace = connection.namespace;
    this.newAgent = newAgent;
    this.#paths = paths;
    this.#hasTerminal = hasTerminal;
    this.#login = this.#loginTo(connection);
  }

  get login(): Login {
    return this.#login;
  }

  /** Reads everything again, after the API server has refused a login. Calls that were refused together share one. */
  async renew(refused: Login): Promise<void> {
    if (refused !== this.#login) return;
    await (this.#renewal ??= this.#readAgain().finally(() => (this.#renewal = undefined)));
  }

  /** Ends a credential plugin that is still running, and starts no more. */
  close(): void {
    this.#closing.abort();
  }

  async #readAgain(): Promise<void> {
    const old = this.#login.connection;
    const fresh = await readConnection(this.#paths, old.context).catch(() => undefined);
    // A kubeconfig that has since been pointed at another cluster must not take a running operator with it.
    this.#login = this.#loginTo(fresh?.server.href === this.server.href ? fresh : old);
  }

  #loginTo(connection: Connection): Login {
    return new Login(connection, { hasTerminal: this.#hasTerminal, signal: this.#closing.signal });
  }
}

// The kubeconfig reader is loaded on demand, since a Pod has no use for its YAML parser.
async function readConnection(paths: readonly string[], context?: string): Promise<Connection> {
  return paths.length > 0 ? (await import("./kubeconfig.ts")).readKubeconfig(paths, context) : podAccount();
}
