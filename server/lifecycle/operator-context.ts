import { setMaxListeners } from "node:events";
import type { Assembly } from "../../runtime/operator/operator.ts";
import type { Options } from "../../runtime/operator/options.ts";
import { Caches } from "../../runtime/cache/caches.ts";
import { runWatcher, type Watcher } from "../../runtime/cache/object-watcher.ts";
import { Client } from "../../runtime/client/client.ts";
import type { Credentials } from "../../runtime/client/credentials.ts";
import { Transport } from "../../runtime/client/transport.ts";
import { EventRecorder } from "../../runtime/reconcile/events.ts";
import type { Logger } from "../../runtime/telemetry/logger.ts";
import type { MetricsRegistry } from "../../runtime/telemetry/metrics.ts";

// Each kind of work has its own pool of connections, so that neither a busy controller nor a slow list can delay a
// single read, a claim or a Lease renewal.
const poolSizes = { admission: 10, lists: 10, controllers: 32, callers: 4, housekeeping: 8, watches: Infinity };

/** What the webhooks and the controllers of one running operator share. */
export class OperatorContext {
  readonly assembly: Assembly;
  readonly options: Options;
  readonly log: Logger;
  readonly metrics: MetricsRegistry;
  readonly clients: Record<keyof typeof poolSizes, Client>;
  readonly caches: Caches;
  readonly events: EventRecorder;
  /** Aborted as the first step of stopping. */
  readonly stopping = new AbortController();
  readonly #transports: Transport[] = [];
  readonly #closing = new AbortController();

  constructor(credentials: Credentials, given: Pick<OperatorContext, "assembly" | "options" | "log" | "metrics">) {
    ({ assembly: this.assembly, options: this.options, log: this.log, metrics: this.metrics } = given);
    setMaxListeners(0, this.#closing.signal);
    const onSilence = (): void => this.#transports.forEach((transport) => transport.dropIdleConnections());
    const applyRoles = `apply the output of "${this.assembly.name} manifests rbac", given the same flags`;
    const client = (pool: keyof typeof poolSizes, fields?: string): Client => {
      const advice = fields ? `if the kind is not in ${fields}, add it; then ${applyRoles}` : applyRoles;
      const transport = new Transport(credentials, poolSizes[pool], onSilence, advice);
      this.#transports.push(transport);
      return new Client(transport, this.assembly.name, this.#closing.signal);
    };
    this.clients = {
      admission: client("admission", `the handler's "reads"`),
      lists: client("lists", `the handler's "reads"`),
      controllers: client("controllers", `the controller's "reads", "owns" or "permissions"`),
      callers: client("callers"),
      housekeeping: client("housekeeping"),
      watches: client("watches"),
    };
    this.caches = new Caches(this.clients.watches, this.log, this.metrics);
    this.events = new EventRecorder(this.clients.controllers, this.log, this.metrics);
  }

  /** Aborts when the last step of stopping begins. */
  get closing(): AbortSignal {
    return this.#closing.signal;
  }

  /** Starts the watchers, and resolves once each has been given its object or told that there is none. */
  async watch(watchers: readonly Watcher[]): Promise<void> {
    const parts = { caches: this.caches, namespace: this.assembly.namespace, log: this.log, signal: this.closing };
    await Promise.all(watchers.map((watcher) => runWatcher(watcher, parts)));
  }

  async close(): Promise<void> {
    await this.events.flush(2000);
    this.#closing.abort();
    await this.caches.stop();
    for (const transport of this.#transports) transport.close();
  }
}
