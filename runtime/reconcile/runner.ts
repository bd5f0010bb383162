import { messageOf } from "../base/text.ts";
import { longestTimerMs } from "../base/timing.ts";
import type { Cache, Change } from "../cache/cache.ts";
import type { Caches } from "../cache/caches.ts";
import { cachedReader, clusterOf, type Cluster } from "../cache/cluster.ts";
import { ApiError, hasReason } from "../client/api-error.ts";
import type { Client } from "../client/client.ts";
import { isAbridged } from "../kube/abridged.ts";
import type { Kind } from "../kube/kind.ts";
import { isNewer, keyOf, namesOnly, refOf, type KubeObject, type ObjectRef } from "../kube/object.ts";
import type { Logger } from "../telemetry/logger.ts";
import type { MetricsRegistry } from "../telemetry/metrics.ts";
import { parentKey } from "./children.ts";
import { controllerMetrics, type ControllerMetrics, type PassOutcome } from "./controller-metrics.ts";
import type { Controller, PassContext, ReconcileResult, Trigger } from "./controller.ts";
import type { EventRecorder } from "./events.ts";
import { labelScopeOf, type LabelScope } from "./label-scope.ts";
import { PassTimedOut, withPassTimeout } from "./pass-timeout.ts";
import { runPass } from "./pass.ts";
import { WorkQueue } from "./queue.ts";
import { reviewWith } from "./review.ts";

export interface RunnerOptions {
  client: Client;
  caches: Caches;
  events: EventRecorder;
  log: Logger;
  metrics: MetricsRegistry;
  /** 0 turns the periodic pass over everything off. */
  resyncPeriodMs: number;
  modeOf?: Parameters<typeof reviewWith>[1];
}

interface WatchedTrigger {
  trigger: Trigger;
  cache: Cache;
  /** What each object that is too large to cache affected last. When it changes, its old version cannot be asked. */
  affectedByLarge: Map<string, ObjectRef[]>;
}

/** The time from gaining leadership to losing it. */
interface Term {
  queue: WorkQueue;
  cluster: Cluster;
  signal: AbortSignal;
}

const defaultBackoff = { baseMs: 25, maxMs: 300_000 };
const quietConflictRetries = 8;

/** Runs one controller. Its caches are kept on every replica, so that a new leader starts warm. */
export class ControllerRunner {
  readonly #controller: Controller;
  readonly #options: RunnerOptions;
  readonly #own: Cache;
  readonly #unscoped: Cache | undefined;
  readonly #triggers: readonly WatchedTrigger[];
  readonly #settled: Promise<unknown>;
  readonly #metrics: ControllerMetrics;
  readonly #labelScope: LabelScope | undefined;
  /** Passes that have not returned, by key. One that ignores a timeout or a lost Lease keeps its object waiting. */
  readonly #unfinished = new Map<string, { isQueuedAgain: boolean }>();
  /** Our own writes that the cache has not shown yet. Without them, the next pass could be given the older object. */
  readonly #written = new Map<string, KubeObject>();
  #term: Term | undefined;
  /** They run one at a time, which leaves the connections to passes. */
  #readsOfAbridged = Promise.resolve();

  constructor(controller: Controller, options: RunnerOptions) {
    const { kind, spec } = controller;
    const { caches, metrics } = options;
    this.#controller = controller;
    this.#options = options;
    this.#metrics = controllerMetrics(metrics, spec.name, spec.workers ?? 1, () => this.#term?.queue);
    this.#labelScope = labelScopeOf(controller);
    this.#own = caches.open({ kind, ...spec.scope });
    this.#own.subscribe((change) => this.#withWhole(kind, change, (whole) => this.#ownChanged(whole)));
    this.#triggers = (spec.triggers ?? []).map((trigger) => {
      const cache = caches.open({ ...trigger.spec, kind: trigger.kind });
      const watched: WatchedTrigger = { trigger, cache, affectedByLarge: new Map() };
      cache.subscribe((change) => this.#trigger(watched, change));
      return watched;
    });
    const owned = (spec.owns ?? []).map((source) => caches.open(source));
    for (const cache of owned)
      cache.subscribe((change) => this.#withWhole(cache.kind, change, (whole) => this.#childChanged(whole)));
    const read = (spec.reads ?? []).map((source) => caches.open(source));
    const all = [this.#own, ...this.#triggers.map(({ cache }) => cache), ...owned, ...read];
    this.#settled = Promise.all(all.map(({ settled }) => settled));
    // While a watch is down, passes read live, and may act on a state that the cache never shows. So after each new
    // list, everything is reconciled.
    for (const cache of all) cache.onListed(() => this.#term && this.#addEverything());
    // An object that leaves `scope.labels` keeps its finalizer, and only a watch with no selector shows its deletion.
    const everything = { ...spec.scope, labels: undefined, kind: { ...kind, trim: namesOnly } };
    this.#unscoped = this.#labelScope && spec.finalizer && caches.open(everything);
    this.#unscoped?.subscribe(({ object }) => object && this.#addIfLeft(object));
  }

  /** Works until `finish` aborts, then waits for running passes. Aborting `cancel` also cancels their calls. */
  async run(finish: AbortSignal, cancel: AbortSignal): Promise<void> {
    const finished = new Promise((resolve) => finish.addEventListener("abort", resolve, { once: true }));
    if (!finish.aborted) await Promise.race([this.#settled, finished]);
    if (finish.aborted) return;
    const { workers = 1, backoff = defaultBackoff } = this.#controller.spec;
    const { client, caches, resyncPeriodMs } = this.#options;
    const queue: WorkQueue = new WorkQueue((key) => this.#work(key, term), workers, backoff, this.#metrics);
    const term: Term = (this.#term = { queue, cluster: clusterOf(client.until(cancel), caches), signal: cancel });
    this.#addEverything();
    for (const object of this.#unscoped?.store.list() ?? []) this.#addIfLeft(object);
    const resync = (): void => this.#addEverything();
    const timer = resyncPeriodMs > 0 ? setInterval(resync, Math.min(resyncPeriodMs, longestTimerMs)) : undefined;
    await finished;
    clearInterval(timer);
    this.#term = undefined;
    await queue.stop();
  }

  #addEverything(): void {
    this.#addOwnObjects();
    // An object that ought to exist and does not is in no cache. Running the triggers again is the only way to name it.
    for (const watched of this.#triggers) {
      for (const object of watched.cache.store.list())
        if (this.#controller.spec.absent || isAbridged(object)) this.#trigger(watched, { old: undefined, object });
    }
  }

  #addOwnObjects(): void {
    for (const object of this.#own.store.list()) {
      try {
        this.#withWhole(this.#own.kind, { old: undefined, object }, (whole) => this.#ownChanged(whole));
      } catch (error) {
        this.#options.log.error({ controller: this.#controller.name, err: error }, "a filter failed");
      }
    }
  }

  #addIfLeft(object: KubeObject): void {
    const scope = this.#labelScope;
    if (scope?.isRecordedOn(object) && !scope.includes(object)) this.#term?.queue.add(keyOf(object.metadata));
  }

  /** Filters and triggers never see an abridged object. An old version cannot be read again, so the new one looks created. */
  #withWhole(kind: Kind, { old, object }: Change<KubeObject>, handle: (change: Change<KubeObject>) => void): void {
    if (!object || !isAbridged(object))
      return handle({ old: object && old && isAbridged(old) ? undefined : old, object });
    this.#readsOfAbridged = this.#readsOfAbridged
      .then(() => this.#term?.cluster.live.get(kind, object.metadata))
      .then((whole) => whole && handle({ old: undefined, object: whole }))
      .catch((error: unknown) => {
        const entry = { controller: this.#controller.name, key: keyOf(object.metadata), error: messageOf(error) };
        if (this.#term) this.#options.log.warn(entry, "could not read a large object; it waits for the next resync");
      });
  }

  #trigger(watched: WatchedTrigger, change: Change<KubeObject>): void {
    this.#withWhole(watched.trigger.kind, change, (whole) => void this.#triggered(watched, whole));
  }

  #ownChanged(change: Change<KubeObject>): void {
    const key = keyOf(((change.object ?? change.old) as KubeObject).metadata);
    const written = this.#written.get(key)?.metadata.resourceVersion;
    if (!isNewer(written, change.object?.metadata.resourceVersion)) this.#written.delete(key);
    // An object that leaves the scope looks deleted. It may really be going, so a filter that ignores deletions is not asked.
    const mayKeepFinalizer = !change.object && change.old && this.#labelScope?.isRecordedOn(change.old);
    if (this.#term && (mayKeepFinalizer || (this.#controller.spec.filter?.(change) ?? true))) this.#term.queue.add(key);
  }

  #childChanged({ old, object }: Change<KubeObject>): void {
    for (const child of [old, object]) {
      const key = child && parentKey(this.#controller, child);
      if (key) this.#term?.queue.add(key);
    }
  }

  async #triggered({ trigger, cache, affectedByLarge }: WatchedTrigger, change: Change<KubeObject>): Promise<void> {
    const { spec } = trigger;
    const term = this.#term;
    const isNamespaced = this.#controller.kind.scope === "Namespaced";
    try {
      if (!term || spec.filter?.(change) === false) return;
      const versions = [change.old, change.object].filter((object) => object !== undefined);
      const affected = await Promise.all(versions.map(async (object) => spec.affects(object, term.cluster)));
      const { metadata } = versions[0] as KubeObject;
      const [earlier = [], cached] = [affectedByLarge.get(keyOf(metadata)), cache.store.get(metadata)];
      if (cached && isAbridged(cached)) affectedByLarge.set(keyOf(metadata), affected.flat());
      else affectedByLarge.delete(keyOf(metadata));
      for (const ref of [...earlier, ...affected.flat()]) {
        if (!isNamespaced || ref.namespace) term.queue.add(isNamespaced ? keyOf(ref) : ref.name);
        else
          this.#options.log.error({ controller: this.#controller.name, key: ref.name }, "a trigger gave no namespace");
      }
    } catch (error) {
      // The failed trigger could have named any object, so all are reconciled.
      const entry = { controller: this.#controller.name, error: messageOf(error) };
      if (!term?.signal.aborted)
        this.#options.log.warn(entry, "could not tell what a change affects; reconciling everything");
      this.#addOwnObjects();
    }
  }

  async #work(key: string, term: Term): Promise<void> {
    const earlier = this.#unfinished.get(key);
    if (earlier) {
      earlier.isQueuedAgain = true;
      return;
    }
    const began = performance.now();
    const log = this.#options.log.child({ controller: this.#controller.name, key });
    let outcome: PassOutcome;
    try {
      const result = await this.#timedPass(key, term, log);
      outcome = !result ? "success" : "requeueAfterMs" in result ? "requeue_after" : "requeue";
      if (result && "requeueAfterMs" in result) term.queue.addAfter(key, result.requeueAfterMs);
    } catch (error) {
      // A conflict with another writer is routine, since the next pass sees that write. Many in a row are an error.
      const lostRace = hasReason(error, "Conflict", "AlreadyExists", "NotFound");
      const isRoutine = term.signal.aborted || (lostRace && term.queue.failuresOf(key) < quietConflictRetries);
      outcome = isRoutine ? "requeue" : "error";
      const cause =
        error instanceof ApiError || error instanceof PassTimedOut ? { error: error.message } : { err: error };
      log[isRoutine ? "debug" : "error"](cause, "reconcile failed; retrying");
    }
    if (outcome === "error" || outcome === "requeue") term.queue.retry(key);
    else term.queue.forget(key);
    this.#metrics.finished(outcome, performance.now() - began);
  }

  async #timedPass(key: string, term: Term, log: Logger): Promise<ReconcileResult> {
    const { client, caches } = this.#options;
    const { timeoutMs } = this.#controller.spec;
    const timeout = { timeoutMs, signal: term.signal, log, onTimeout: () => this.#metrics.timedOut() };
    return withPassTimeout(timeout, async (signal) => {
      // A pass with its own signal still discovers kinds through the term's cluster, which remembers the answers.
      const discover: Cluster["discover"] = (...names) => term.cluster.discover(...names);
      const cluster = signal === term.signal ? term.cluster : { ...clusterOf(client.until(signal), caches), discover };
      this.#unfinished.set(key, { isQueuedAgain: false });
      try {
        return await this.#pass(key, { cluster, signal, log });
      } finally {
        if (this.#unfinished.get(key)?.isQueuedAgain) this.#term?.queue.add(key);
        this.#unfinished.delete(key);
      }
    });
  }

  async #pass(key: string, given: Omit<PassContext, "recordEvent" | "review">): Promise<ReconcileResult> {
    const { name, spec } = this.#controller;
    const { caches, modeOf } = this.#options;
    const ref = refOf(key);
    const context: PassContext = {
      ...given,
      recordEvent: (about, event) => this.#options.events.record(spec.eventSource ?? name, about, event),
      review: reviewWith(cachedReader(given.cluster.live, caches), modeOf),
    };
    const object = await this.#read(ref, context.cluster);
    if (!object) return spec.absent?.(ref, context);
    return runPass(this.#controller, this.#labelScope, object, context, (written) => {
      const shown = this.#own.store.get(ref)?.metadata.resourceVersion;
      if (isNewer(written.metadata.resourceVersion, shown)) this.#written.set(key, written);
    });
  }

  async #read(ref: ObjectRef, cluster: Cluster): Promise<KubeObject | undefined> {
    const { kind, spec } = this.#controller;
    const { namespace, name } = this.#own.scope;
    // The controller's RBAC rules do not cover an object outside its namespace or name, so that counts as absent.
    if ((namespace && namespace !== ref.namespace) || (name && name !== ref.name)) return undefined;
    const cached = this.#written.get(keyOf(ref)) ?? this.#own.store.get(ref);
    // A watch on labels reports an object that stops matching as deleted, and only a live read can tell the two apart.
    const mayHaveLeft = !cached && this.#labelScope && (spec.finalizer || "absent" in spec || "outOfScope" in spec);
    const isCached = this.#own.current && !mayHaveLeft && !(cached && isAbridged(cached));
    return isCached ? cached : cluster.live.get(kind, ref);
  }
}
