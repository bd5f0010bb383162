import { messageOf } from "../base/text.ts";
import { backoffDelay, pause } from "../base/timing.ts";
import { ApiError, hasReason } from "../client/api-error.ts";
import { inBackground, type Client } from "../client/client.ts";
import { abridgeIfLarge, isAbridged } from "../kube/abridged.ts";
import { isOptional, resourceName, type Kind } from "../kube/kind.ts";
import { keyOf, type KubeObject, type ObjectRef } from "../kube/object.ts";
import type { Scope } from "../kube/scope.ts";
import { slim } from "../kube/slim.ts";
import type { Logger } from "../telemetry/logger.ts";
import { Store } from "./store.ts";

/** What happened to one object: `old` is absent when it is new to the cache, `object` when it is gone. */
export interface Change<T> {
  old: T | undefined;
  object: T | undefined;
}

const retry = { baseMs: 250, maxMs: 10_000 };
const lookForKindMs = 5000;
/** These hold about 250 small objects, or a few dozen large ones. */
const pagesOfLongList = 5;
// Short watches are the stall detector: a live server ends each one on time, however quiet the kind is.
const watchSeconds = { least: 25, spread: 10 };

/** A store that a list and a watch keep equal to the cluster, through expiry, resets, restarts and silent stalls. */
export class Cache<T extends KubeObject = KubeObject> {
  readonly kind: Kind<T>;
  readonly scope: Scope;
  readonly store = new Store<T>();
  /** Resolves once the first attempt to list and watch is over, whatever its outcome. */
  readonly settled: Promise<void>;
  /** Whether it has been listed at least once. */
  synced = false;
  /** Whether it is listed and its watch is open. Otherwise readers must go to the API server. */
  current = false;
  lastContact = performance.now();
  /** The store has every write made before this time, on the `performance.now()` clock. */
  completeAsOf = -Infinity;

  readonly #listeners = new Set<(change: Change<T>) => void>();
  readonly #syncListeners = new Set<() => void>();
  readonly #log: Logger;
  #resourceVersion: string | undefined;
  #pagesListed = 0;
  #hasTrimFailed = false;
  #settle = (): void => {};

  constructor(kind: Kind<T>, scope: Scope, log: Logger) {
    this.kind = kind;
    this.scope = scope;
    this.#log = log;
    this.settled = new Promise((resolve) => (this.#settle = resolve));
  }

  /** Whether it is in the middle of a list that has shown the kind to be large. */
  get isInLongList(): boolean {
    return this.#pagesListed >= pagesOfLongList;
  }

  /** Calls back after each change to the store. Returns the way to stop. */
  subscribe(listener: (change: Change<T>) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Calls back after each complete list, even one that changed nothing. */
  onListed(listener: () => void): void {
    this.#syncListeners.add(listener);
  }

  async run(client: Client, signal: AbortSignal, onFailure: () => void): Promise<void> {
    let failures = 0;
    while (!signal.aborted) {
      let began = Infinity;
      let failure: unknown;
      const seconds = watchSeconds.least + Math.round(Math.random() * watchSeconds.spread);
      try {
        const resourceVersion =
          this.#resourceVersion ?? (await this.#list(client).finally(() => (this.#pagesListed = 0)));
        began = performance.now();
        await this.#watch(client, resourceVersion, seconds);
        // A server that ends the watch on time has sent at least everything that it had when the watch began.
        if (performance.now() - began > (seconds - 1) * 1000) this.completeAsOf = began;
      } catch (error) {
        failure = error;
        // During a stall, readers took old data for current. A new list makes controllers look at everything again.
        if (performance.now() - began > seconds * 1000) this.#resourceVersion = undefined;
      }
      if (signal.aborted) break;
      if (isOptional(this.kind) && hasReason(failure, "KindNotInstalled")) {
        this.#noteMissingKind();
        await pause(lookForKindMs, signal);
        continue;
      }
      // Only a watch that lasted proves health: one that ends at once, every time, must not become a tight loop.
      const lasted = performance.now() - began > 1000;
      if (lasted && this.current) failures = 0;
      if (lasted && !failure) continue;
      this.current = false;
      this.#settle();
      onFailure();
      this.#noteFailure(failure, ++failures);
      const asked = failure instanceof ApiError ? failure.retryAfterMs : 0;
      await pause(Math.max(asked, backoffDelay(failures, retry)), signal);
    }
    this.current = false;
    this.#settle();
  }

  /** A cluster that lacks an optional kind has none of its objects, which is an answer and not a failure. */
  #noteMissingKind(): void {
    for (const { metadata } of this.store.list()) this.#put(metadata, undefined);
    this.#resourceVersion = undefined;
    this.current = true;
    this.lastContact = performance.now();
    this.#settle();
  }

  #noteFailure(failure: unknown, failures: number): void {
    const expired = failure instanceof ApiError && failure.status === 410;
    const uninstalled = hasReason(failure, "KindNotInstalled");
    if (expired || uninstalled || hasReason(failure, "WatchEnded", "Timeout")) this.#resourceVersion = undefined;
    const routine = !failure || expired || (uninstalled && failures > 1);
    const entry = { resource: resourceName(this.kind), failures, error: failure ? messageOf(failure) : undefined };
    this.#log[routine ? "debug" : "warn"](entry, "watch interrupted; reading live until it is back");
  }

  async #list(client: Client): Promise<string> {
    const listed = new Map<string, T>();
    const began = performance.now();
    let resourceVersion = "";
    for await (const page of client.pages(this.kind, this.scope, undefined, inBackground)) {
      this.#pagesListed++;
      resourceVersion = page.metadata.resourceVersion;
      for (const item of page.items) {
        // Keeping the cached copy of an unchanged object means that a second list does not double the memory.
        const cached = this.store.get(item.metadata);
        const isUnchanged = cached && cached.metadata.resourceVersion === item.metadata.resourceVersion;
        listed.set(keyOf(item.metadata), isUnchanged ? cached : this.#kept(this.#slim(item)));
      }
    }
    for (const { metadata } of this.store.list()) if (!listed.has(keyOf(metadata))) this.#put(metadata, undefined);
    for (const object of listed.values())
      if (this.store.get(object.metadata) !== object) this.#put(object.metadata, object);
    this.completeAsOf = began;
    this.synced = true;
    for (const listener of this.#syncListeners) listener();
    return (this.#resourceVersion = resourceVersion);
  }

  async #watch(client: Client, resourceVersion: string, seconds: number): Promise<void> {
    const events = await client.watch(this.kind, this.scope, resourceVersion, seconds);
    this.current = true;
    this.lastContact = performance.now();
    this.#settle();
    for await (const { type, object } of events) {
      this.lastContact = performance.now();
      this.#resourceVersion = object.metadata.resourceVersion;
      if (type === "DELETED") this.#put(object.metadata, undefined, object);
      else if (type !== "BOOKMARK") this.#put(object.metadata, this.#slim(object));
    }
  }

  #slim(object: T): T {
    return slim(this.kind, object, (error) => {
      // A trim that fails for one object often fails for thousands, so only the first failure is a warning.
      const entry = { resource: resourceName(this.kind), key: keyOf(object.metadata), error: messageOf(error) };
      this.#log[this.#hasTrimFailed ? "debug" : "warn"](entry, "trim failed; keeping the whole object");
      this.#hasTrimFailed = true;
    });
  }

  /** A cache of one object needs no bound. */
  #kept(object: T): T {
    return this.scope.name ? object : abridgeIfLarge(this.kind, object);
  }

  /** Listeners get whole what the watch has just sent, even if the store abridges it. */
  #put(ref: ObjectRef, object: T | undefined, deleted?: T): void {
    let old = this.store.put(ref, object && this.#kept(object));
    if (!old && !object) return;
    if (old && deleted && isAbridged(old)) old = this.#slim(deleted);
    for (const listener of this.#listeners) {
      try {
        listener({ old, object });
      } catch (error) {
        this.#log.error({ resource: resourceName(this.kind), key: keyOf(ref), err: error }, "a watch callback failed");
      }
    }
  }
}
