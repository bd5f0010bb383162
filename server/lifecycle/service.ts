import type { FastifyInstance } from "fastify";
import { pause } from "../../runtime/base/timing.ts";
import { clusterOf } from "../../runtime/cache/cluster.ts";
import { isOptional, resourceName } from "../../runtime/kube/kind.ts";
import { crdManifests } from "../../runtime/operator/manifests.ts";
import { hasWebhooks } from "../../runtime/operator/operator.ts";
import { hasLeaderWork } from "../../runtime/operator/rbac.ts";
import { reportProcess } from "../../runtime/telemetry/metrics.ts";
import { metricsApp, probesApp } from "../probes.ts";
import { runLeaderWork } from "./leadership.ts";
import { listen, type Listener } from "./listen.ts";
import type { OperatorContext } from "./operator-context.ts";
import { preflight } from "./preflight.ts";
import { ensureCrd } from "./register-crds.ts";
import { reportUnguarded } from "./unguarded.ts";
import { Webhooks } from "./webhooks.ts";

type PortName = "webhooks" | "health" | "metrics";

/** Starts and stops the parts of an operator, in the order that they depend on each other. */
export class Service {
  readonly #parts: OperatorContext;
  readonly #listeners: Partial<Record<PortName, Listener>> = {};
  #webhooks: Webhooks | undefined;
  #leaderWork: Promise<void> | undefined;
  #started = false;
  #stopped: Promise<void> | undefined;

  constructor(parts: OperatorContext) {
    this.#parts = parts;
  }

  get ports(): Partial<Record<PortName, number>> {
    return Object.fromEntries(Object.entries(this.#listeners).map(([name, { port }]) => [name, port]));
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
      await this.#listen("webhooks", this.#webhooks.app);
    }
    const crds = crdManifests(assembly, options, this.#webhooks?.keeper.current.bundle);
    const optional = assembly.kinds.filter(isOptional).map(resourceName);
    await Promise.all(
      crds.map((crd) =>
        ensureCrd(clients.housekeeping, crd, options.registerCrds, log, optional.includes(crd.metadata.name)),
      ),
    );
    await this.#webhooks?.activate();
    await parts.watch(assembly.watchers);
    abandon.throwIfAborted();
    if (hasLeaderWork(assembly, options))
      this.#leaderWork = runLeaderWork(parts, this.#webhooks, this.#parts.stopping.signal);
    void reportUnguarded(assembly, clients.housekeeping, log);
    this.#started = true;
    log.info({ namespace: assembly.namespace, ...this.ports }, "serving");
  }

  stop(): Promise<void> {
    return (this.#stopped ??= this.#stop());
  }

  async #listenPlain(): Promise<void> {
    const { assembly, options, metrics } = this.#parts;
    const probes = probesApp(assembly.healthChecks, {
      ...assembly.readyChecks,
      [assembly.name]: () => {
        const reason = this.#whyNotReady();
        if (reason) throw new Error(reason);
      },
    });
    const ready = metrics.gauge({ name: "gatehouse_ready", help: "1 while the replica is serving and trusted." });
    metrics.onScrape(() => ready.set(this.#whyNotReady() ? 0 : 1));
    reportProcess(metrics);
    if (options.healthPort > 0) await this.#listen("health", probes);
    if (options.metricsPort > 0) await this.#listen("metrics", metricsApp(metrics));
  }

  async #listen(name: PortName, app: FastifyInstance): Promise<void> {
    const { options } = this.#parts;
    this.#listeners[name] = await listen(app, options.bindAddress, options[`${name}Port`], `--${name}-port`);
  }

  // Readiness cannot wait for a call through our Service, which has no endpoints until we are ready. Nor can it wait
  // for the caches, since filling them may need our conversion webhook.
  #whyNotReady(): string | undefined {
    if (this.#parts.stopping.signal.aborted) return "shutting down";
    if (!this.#started) return "starting";
    return this.#webhooks?.keeper.trusted === false ? "a caBundle does not trust our certificate yet" : undefined;
  }

  async #stop(): Promise<void> {
    const { options, log } = this.#parts;
    const { webhooks, health, metrics } = this.#listeners;
    this.#parts.stopping.abort();
    if (this.#started) log.info("stopping");
    // Calls go on arriving until every API server has learnt that this endpoint is going.
    await Promise.all([this.#leaderWork, webhooks && this.#started && pause(options.shutdownDelayMs)]);
    await webhooks?.close(10_000);
    await this.#parts.close();
    await Promise.all([health?.close(1000), metrics?.close(1000)]);
  }
}
