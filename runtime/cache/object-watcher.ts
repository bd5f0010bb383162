import { cloneJson } from "../base/json.ts";
import { messageOf } from "../base/text.ts";
import { backoffDelay } from "../base/timing.ts";
import type { Kind } from "../kube/kind.ts";
import { keyOf, type KubeObject } from "../kube/object.ts";
import type { Logger } from "../telemetry/logger.ts";
import type { Caches } from "./caches.ts";

/** One object to follow by name, and what to do with it. Callbacks never overlap. */
export interface WatcherSpec<T, Value> {
  name: string;
  /** By default, the operator's namespace. */
  namespace?: string;
  /** Throwing rejects this version of the object: `onChange` is not called, so the last good value stays in force. */
  parse(object: T): Value | Promise<Value>;
  /** Called at start if the object exists, then after every update. If it throws, it is retried with backoff. */
  onChange(value: Value, object: T): void | Promise<void>;
  /** Called at start if the object does not exist, and when it is deleted. */
  onAbsent?(): void | Promise<void>;
  /** Called with the error that `parse` threw, which is also logged. */
  onInvalid?(error: unknown, object: T): void | Promise<void>;
}

/** A declared watcher, for an operator's `watchers`. */
export interface Watcher {
  readonly kind: Kind;
  /** @internal */
  readonly spec: WatcherSpec<KubeObject, unknown>;
}

/**
 * Follows one object, usually a Secret or a ConfigMap, on every replica. Only that object is listed and watched.
 * @example
 * defineWatcher(kinds.ConfigMap, { name: "limits", parse: ({ data }) => Number(data?.max), onChange: setLimit });
 */
export function defineWatcher<T extends KubeObject, Value>(kind: Kind<T>, spec: WatcherSpec<T, Value>): Watcher {
  // Such a watch would succeed, and never deliver anything.
  if (!spec.name || spec.name.includes("/")) {
    throw new Error(`cannot watch a ${kind.kind} named ${JSON.stringify(spec.name)}: give a name, with no namespace`);
  }
  return { kind, spec: spec as unknown as Watcher["spec"] };
}

/**
 * Resolves once the first state has been delivered, or the first attempt to read it has failed.
 * @internal
 */
export async function runWatcher(
  { kind, spec }: Watcher,
  { caches, namespace, log, signal }: { caches: Caches; namespace: string; log: Logger; signal: AbortSignal },
): Promise<void> {
  const ref = { name: spec.name, namespace: kind.scope === "Namespaced" ? spec.namespace || namespace : undefined };
  const cache = caches.open({ kind, ...ref });
  const about = { kind: kind.kind, key: keyOf(ref) };
  let delivered: KubeObject | undefined | null = null;
  let turn = Promise.resolve();
  let failures = 0;

  async function deliver(object: KubeObject | undefined): Promise<void> {
    if (!object) return spec.onAbsent?.();
    let value: unknown;
    try {
      value = await spec.parse(cloneJson(object));
    } catch (error) {
      log.error({ ...about, error: messageOf(error) }, "ignoring an invalid edit; the last good value stays in force");
      return spec.onInvalid?.(error, object);
    }
    return spec.onChange(value, object);
  }

  async function catchUp(): Promise<void> {
    const object = cache.store.get(ref);
    if (signal.aborted || !cache.synced || object === delivered) return;
    try {
      await deliver(object);
      [delivered, failures] = [object, 0];
    } catch (error) {
      log.error({ ...about, error: messageOf(error) }, "a watcher's callback failed; retrying");
      setTimeout(schedule, backoffDelay(++failures, { baseMs: 250, maxMs: 60_000 })).unref();
    }
  }

  function schedule(): void {
    turn = turn.then(catchUp);
  }

  cache.subscribe(schedule);
  cache.onListed(schedule);
  await cache.settled;
  schedule();
  await turn;
}
