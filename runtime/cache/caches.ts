import { setMaxListeners } from "node:events";
import { sameJson } from "../base/json.ts";
import type { Client } from "../client/client.ts";
import { resourceName, sameKind, type Kind } from "../kube/kind.ts";
import type { KubeObject } from "../kube/object.ts";
import { scoped, type Source, type Scope } from "../kube/scope.ts";
import type { Logger } from "../telemetry/logger.ts";
import type { MetricsRegistry } from "../telemetry/metrics.ts";
import { Cache } from "./cache.ts";

/** An operator's caches. All who ask for the same kind and scope share one watch. */
export class Caches {
  readonly #byKind = new Map<string, Cache[]>();
  readonly #runs: Promise<void>[] = [];
  readonly #stop = new AbortController();
  readonly #client: Client;
  readonly #log: Logger;
  readonly #countFailure: (resource: string) => void;

  constructor(client: Client, log: Logger, metrics: MetricsRegistry) {
    setMaxListeners(0, this.#stop.signal);
    this.#client = client.until(this.#stop.signal);
    this.#log = log;
    const labelNames = ["resource"];
    const restarts = metrics.counter({
      name: "gatehouse_watch_restarts_total",
      help: "Lists and watches that failed, expired or stalled.",
      labelNames,
    });
    const staleness = metrics.gauge({
      name: "gatehouse_watch_staleness_seconds",
      help: "Time since a watch last heard from the API server. A healthy one stays under 40.",
      labelNames,
    });
    const size = metrics.gauge({ name: "gatehouse_cache_objects", help: "Objects held in caches.", labelNames });
    this.#countFailure = (resource) => restarts.inc({ resource });
    metrics.onScrape(() => {
      const all = [...this.#byKind.values()].flat();
      for (const resource of new Set(all.map(({ kind }) => resourceName(kind)))) {
        const caches = all.filter(({ kind }) => resourceName(kind) === resource);
        const oldest = Math.min(...caches.map(({ lastContact }) => lastContact));
        const objects = caches.reduce((sum, { store }) => sum + store.size, 0);
        staleness.set({ resource }, (performance.now() - oldest) / 1000);
        size.set({ resource }, objects);
        restarts.inc({ resource }, 0);
      }
    });
  }

  /** The cache of a source, started if it is new. */
  open<T extends KubeObject>(source: Source<T>): Cache<T> {
    const { kind, namespace, name, labels } = scoped(source);
    const scope = { namespace: kind.scope === "Namespaced" ? namespace : undefined, name, labels };
    const existing = this.#named(kind).find((cache) => serves(cache, kind) && sameJson(cache.scope, scope));
    if (existing) return existing;
    const cache = new Cache(kind, scope, this.#log);
    this.#byKind.set(kind.kind, [...(this.#byKind.get(kind.kind) ?? []), cache as unknown as Cache]);
    this.#runs.push(cache.run(this.#client, this.#stop.signal, () => this.#countFailure(resourceName(kind))));
    return cache;
  }

  /** A cache that holds everything `wanted` asks for and is up to date, if there is one. */
  covering<T extends KubeObject>(kind: Kind<T>, wanted: Scope): Cache<T> | undefined {
    for (const cache of this.#named(kind)) {
      if (!cache.current || !serves(cache, kind)) continue;
      const { namespace, name, labels } = cache.scope;
      if ((namespace && namespace !== wanted.namespace) || (name && name !== wanted.name)) continue;
      if (!labels || sameJson(labels, wanted.labels)) return cache;
    }
    return undefined;
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    await Promise.all(this.#runs);
  }

  #named<T extends KubeObject>(kind: Kind<T>): Cache<T>[] {
    return (this.#byKind.get(kind.kind) ?? []) as unknown as Cache<T>[];
  }
}

// A cache of trimmed objects is no use to a reader that trims differently, or not at all.
function serves<T extends KubeObject>(cache: Cache<T>, kind: Kind<T>): boolean {
  return cache.kind === kind || (sameKind(cache.kind, kind) && cache.kind.trim === kind.trim);
}
