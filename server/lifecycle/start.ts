import type { Server } from "node:http";
import { crdManifests } from "../../runtime/operator/manifests.ts";
import { assemble, hasWebhooks, type Assembly, type Flags, type Operator } from "../../runtime/operator/operator.ts";
import { enabledParts, withDefaults, type Options, type StartOptions } from "../../runtime/operator/options.ts";
import { hasLeaderWork } from "../../runtime/operator/rbac.ts";
import { pause } from "../../runtime/base/timing.ts";
import { clusterOf } from "../../runtime/cache/cluster.ts";
import { Credentials } from "../../runtime/client/credentials.ts";
import { isOptional, resourceName } from "../../runtime/kube/kind.ts";
import { createLogger } from "../../runtime/telemetry/logger.ts";
import { MetricsRegistry, reportProcess } from "../../runtime/telemetry/metrics.ts";
import { runLeaderWork } from "./leadership.ts";
import { close, listen } from "../listen.ts";
import { preflight } from "./preflight.ts";
import { metricsServer, probeServer } from "../probes.ts";
import { OperatorContext } from "./operator-context.ts";
import { ensureCrd } from "./register-crds.ts";
import { reportUnguarded } from "./unguarded.ts";
import { Webhooks } from "./webhooks.ts";

/** A running operator. */
export interface RunningOperator {
  /** The ports that it listens on. One that is turned off is absent. */
  readonly ports: { readonly webhooks?: number; readonly health?: number; readonly metrics?: number };
  /**
   * Fails readiness, drains, stops the controllers and releases the Lease. Calling it again waits for the same stop.
   */
  stop(): Promise<void>;
}

/**
 * Starts an operator in this process, and resolves once it is serving. It reads no environment variable except the two
 * that give a Pod its API server, handles no signal and keeps no global state. If it rejects, nothing is left running.
 * @example
 * const running = await start({ name: "acme-backups", handlers: [backups] }, { kubeconfig });
 * await running.stop();
 */
export function start<F extends Flags>(
  operator: Operator<F>,
  given: StartOptions<NoInfer<F>> = {},
): Promise<RunningOperator> {
  return startUnless(new AbortController().signal, operator, given);
}

/** Gives the credentials to serve with, once the operator's declarations are known. */
export type Connect = (assembly: Assembly, options: Options) => Promise<Credentials>;

/** Like `start`, but if `abandon` aborts first, it cancels its calls and rejects. */
export async function startUnless<F extends Flags>(
  abandon: AbortSignal,
  operator: Operator<F>,
  given: StartOptions<NoInfer<F>>,
  connect: Connect = (_assembly, { kubeconfig }) => Credentials.load(kubeconfig),
): Promise<RunningOperator> {
  const options = withDefaults(given);
  const log = options.log ?? createLogger(options.logLevel);
  const metrics = new MetricsRegistry();
  const assembly = enabledParts(
    assemble(operator, { flags: given.flags, namespace: options.namespace, log, metrics }),
    options,
  );
  const credentials = await connect(assembly, options);
  const parts = new OperatorContext(credentials, { assembly, options, log, metrics });
  const service = new Service(parts);
  const cancelCalls = (): void => void parts.close();
  abandon.addEventListener("abort", cancelCalls);
  try {
    abandon.throwIfAborted();
    await service.start(abandon);
  } catch (error) {
    await service.stop();
    throw error;
  } finally {
    abandon.removeEventListener("abort", cancelCalls);
  }
  return { ports: service.ports, stop: () => service.stop() };
}

/** Starts and stops the parts of an operator, in the order that they depend on each other. */
class Service {
  readonly ports: { webhooks?: number; health?: number; metrics?: number } = {};
  readonly #parts: OperatorContext;
  readonly #stopping = new AbortController();
  readonly #plainServers: Server[] = [];
  #webhooks: Webhooks | undefined;
  #leaderWork: Promise<void> | undefined;
  #started = false;
  #stopped: Promise<void> | undefined;

  constructor(parts: OperatorContext) {
    this.#parts = parts;
  }

  async start(abandon: AbortSignal): Promise<void> {
    const parts = this.#parts;
    const { assembly, options, clients, caches, log } = parts;
    await this.#listenPlain();
    await preflight(parts);
    await assembly.setup(clusterOf(clients.controllers, caches));
    // The listener comes before the CRDs and caches, since reading a kind may call its conversion webhook.
    if (options.enableWebhooks && hasWebhooks(assembly)) {
      this.#webhooks = await Webhooks.prepare(parts);
      this.ports.webhooks = await this.#webhooks.server.listen(options.bindAddress, options.webhooksPort);
    }
    const crds = crdManifests(assembly, options, this.#webhooks?.keeper.current.bundle);
    const optional = assembly.kinds.filter(isOptional).map(resourceName);
    await Promise.all(
      crds.map((crd) =>
        ensureCrd(clients.housekeeping, crd, options.registerCrds, log, optional.includes(crd.metadata.name)),
      ),
    );
    await this.#webhooks?.activate(this.#stopping.signal);
    await parts.watch(assembly.watchers);
    abandon.throwIfAborted();
    if (hasLeaderWork(assembly, options))
      this.#leaderWork = runLeaderWork(parts, this.#webhooks, this.#stopping.signal);
    void reportUnguarded(assembly, clients.housekeeping, log);
    this.#started = true;
    log.info({ namespace: assembly.namespace, ...this.ports }, "serving");
  }

  stop(): Promise<void> {
    return (this.#stopped ??= this.#stop());
  }

  async #listenPlain(): Promise<void> {
    const { assembly, options, metrics } = this.#parts;
    const open = (server: Server, port: number, flag: string): Promise<number> => {
      this.#plainServers.push(server);
      return listen(server, options.bindAddress, port, flag);
    };
    const probes = probeServer(assembly.healthChecks, {
      ...assembly.readyChecks,
      [assembly.name]: () => {
        const reason = this.#whyNotReady();
        if (reason) throw new Error(reason);
      },
    });
    const ready = metrics.gauge({ name: "gatehouse_ready", help: "1 while the replica is serving and trusted." });
    metrics.onScrape(() => ready.set(this.#whyNotReady() ? 0 : 1));
    reportProcess(metrics);
    if (options.healthPort > 0) this.ports.health = await open(probes, options.healthPort, "--health-port");
    if (options.metricsPort > 0)
      this.ports.metrics = await open(metricsServer(metrics), options.metricsPort, "--metrics-port");
  }

  // Readiness cannot wait for a call through our Service, which has no endpoints until we are ready. Nor can it wait
  // for the caches, since filling them may need our conversion webhook.
  #whyNotReady(): string | undefined {
    if (this.#stopping.signal.aborted) return "shutting down";
    if (!this.#started) return "starting";
    return this.#webhooks?.keeper.trusted === false ? "a caBundle does not trust our certificate yet" : undefined;
  }

  async #stop(): Promise<void> {
    const { options, log } = this.#parts;
    const server = this.#webhooks?.server;
    this.#stopping.abort();
    server?.drain();
    if (this.#started) log.info("stopping");
    // Calls go on arriving until every API server has learnt that this endpoint is going.
    await Promise.all([this.#leaderWork, server && this.#started && pause(options.shutdownDelayMs)]);
    await server?.close();
    await this.#parts.close();
    await Promise.all(this.#plainServers.map((plain) => close(plain, 1000)));
  }
}
