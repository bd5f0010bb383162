import { createHash, randomBytes } from "node:crypto";
import { messageOf, printable } from "../base/text.ts";
import { pause } from "../base/timing.ts";
import { tolerate } from "../client/api-error.ts";
import type { Client } from "../client/client.ts";
import { secondsTime, type KubeObject } from "../kube/object.ts";
import { Event } from "../kube/system-kinds.ts";
import type { Logger } from "../telemetry/logger.ts";
import type { Metrics } from "../telemetry/metrics.ts";

/** What `kubectl describe` shows under Events. */
export interface EventSpec {
  type: "Normal" | "Warning";
  /** One word in UpperCamelCase. */
  reason: string;
  message: string;
  /** Names an occasion, such as a plan. The same event is recorded once for it, also across restarts. */
  onceFor?: string;
}

/** One event and its repeats. */
interface Series extends EventSpec {
  source: string;
  name: string;
  about: { apiVersion: string; kind: string; name: string; namespace: string | undefined; uid: string | undefined };
  count: number;
  first: number;
  last: number;
  created: boolean;
}

const perObject = { burst: 25, refillMs: 10_000 };
const maxTracked = 4096;
const maxQueued = 10_000;
const concurrency = 10;

/** Records events in the background. A repeated event raises a count, and each object's events are rate-limited. */
export class EventRecorder {
  readonly #client: Pick<Client, "create" | "patch">;
  readonly #log: Logger;
  readonly #countDropped: (reason: string) => void;
  readonly #series = new Map<string, Series>();
  readonly #tokenBuckets = new Map<string, { tokens: number; at: number }>();
  readonly #queued = new Set<Series>();
  readonly #sending = new Map<Series, Promise<void>>();

  constructor(client: Pick<Client, "create" | "patch">, log: Logger, metrics: Metrics) {
    this.#client = client;
    this.#log = log;
    const dropped = metrics.counter({
      name: "gatehouse_events_dropped_total",
      help: "Events that were not written: rate_limited, queue_full or failed.",
      labelNames: ["reason"],
    });
    this.#countDropped = (reason) => dropped.inc({ reason });
  }

  /** Returns at once, and never throws. */
  record(source: string, { apiVersion, kind, metadata }: KubeObject, event: EventSpec): void {
    const { name, namespace, uid } = metadata;
    const now = Date.now();
    const objectKey = `${source} ${kind} ${namespace} ${name} ${uid}`;
    const message = printable(event.message, 1024);
    const key = `${objectKey} ${event.type} ${event.reason} ${event.onceFor} ${message}`;
    const suffix = (): Buffer => (event.onceFor ? createHash("sha256").update(key).digest() : randomBytes(8));
    const series = getOrAdd(this.#series, key, () => ({
      ...event,
      message,
      source,
      name: `${name
        .slice(0, 200)
        .replace(/[^a-z0-9]+/g, "-")
        .replace(/^-|-$/g, "")}.${suffix().toString("hex", 0, 8)}`,
      about: { apiVersion, kind, name, namespace, uid },
      count: 0,
      first: now,
      last: now,
      created: false,
    }));
    if (event.onceFor && series.created) return;
    // A repeat is counted even when the rate limit drops it, so that the next event sent has the right count.
    series.count = event.onceFor ? 1 : series.count + 1;
    series.last = now;
    if (!this.#spendToken(objectKey, now)) return this.#countDropped("rate_limited");
    if (this.#queued.size >= maxQueued) return this.#countDropped("queue_full");
    this.#queued.add(series);
    this.#dispatch();
  }

  /** Waits for what is queued, but no longer than `ms`. */
  async flush(ms: number): Promise<void> {
    const done = new AbortController();
    const timeUp = pause(ms, done.signal).then(() => done.abort());
    while (this.#sending.size > 0 && !done.signal.aborted) await Promise.race([timeUp, ...this.#sending.values()]);
    done.abort();
    this.#queued.clear();
  }

  #spendToken(objectKey: string, now: number): boolean {
    const bucket = getOrAdd(this.#tokenBuckets, objectKey, () => ({ tokens: perObject.burst, at: now }));
    const earned = Math.max(0, now - bucket.at) / perObject.refillMs;
    Object.assign(bucket, { tokens: Math.min(perObject.burst, bucket.tokens + earned), at: now });
    if (bucket.tokens < 1) return false;
    bucket.tokens--;
    return true;
  }

  #dispatch(): void {
    for (const series of this.#queued) {
      if (this.#sending.size >= concurrency) return;
      if (this.#sending.has(series)) continue;
      this.#queued.delete(series);
      const sent = this.#send(series).catch((error: unknown) => {
        this.#countDropped("failed");
        this.#log.warn({ error: messageOf(error), reason: series.reason }, "could not record an event");
      });
      const next = (): void => {
        this.#sending.delete(series);
        this.#dispatch();
      };
      this.#sending.set(series, sent.then(next));
    }
  }

  async #send(series: Series): Promise<void> {
    const { type, reason, message, source, name, about, count } = series;
    const metadata = { name, namespace: about.namespace ?? "default" };
    const latest = { count, lastTimestamp: secondsTime(series.last) };
    // The API server deletes old events. If the one whose count we would raise is gone, it is created again.
    if (series.created && (await this.#client.patch(Event, metadata, latest).catch(tolerate("NotFound")))) return;
    const origin = { source: { component: source }, reportingComponent: source, involvedObject: about };
    const event = { metadata, type, reason, message, ...origin, ...latest, firstTimestamp: secondsTime(series.first) };
    await this.#client.create(Event, event).catch(tolerate("AlreadyExists"));
    series.created = true;
  }
}

/** Gets or makes an entry of a bounded map, which forgets the one least recently used. */
function getOrAdd<V>(map: Map<string, V>, key: string, make: () => V): V {
  const value = map.get(key) ?? make();
  map.delete(key);
  map.set(key, value);
  if (map.size > maxTracked) map.delete(map.keys().next().value as string);
  return value;
}
