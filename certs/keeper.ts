import { messageOf } from "../runtime/base/text.ts";
import { pause } from "../runtime/base/timing.ts";
import { defineWatcher, type Watcher } from "../runtime/cache/object-watcher.ts";
import type { Client } from "../runtime/client/client.ts";
import type { Logger } from "../runtime/telemetry/logger.ts";
import type { Metrics } from "../runtime/telemetry/metrics.ts";
import { Bundles, type BundleTarget } from "./bundles.ts";
import type { Certificates, CertificateSource } from "./source.ts";
import { certificatesIn, expiryOf, type KeyPair } from "./x509.ts";

export interface KeeperOptions {
  client: Client;
  source: CertificateSource;
  targets: readonly BundleTarget[];
  /** Swaps the listener's certificate. */
  serve: (leaf: KeyPair) => void;
  log: Logger;
  metrics: Metrics;
}

const maxRounds = 20;
const retryMs = 2000;
/** If another controller keeps overwriting the bundles, this limits how fast we write back. */
const pauseAfterWriteMs = 250;

/** Keeps the served certificate current, and trusted by every bundle. */
export class CertificateKeeper {
  /**
   * True once our CA has been read back from every bundle. It stays true, since we repair a bundle that is wiped later.
   */
  trusted = false;
  current: Certificates;
  readonly #options: KeeperOptions;
  #wake = new AbortController();

  constructor(options: KeeperOptions, first: Certificates) {
    this.#options = options;
    this.current = first;
    this.#report();
  }

  /** The watchers that make the keeper react at once, rather than at its next poll. */
  watchers(signal: AbortSignal): Watcher[] {
    const wake = (): void => this.#wake.abort();
    signal.addEventListener("abort", wake);
    const { source, targets } = this.#options;
    const onTargets = targets.map(({ kind, name }) => defineWatcher(kind, { name, parse: () => {}, onChange: wake }));
    return [...source.watch(wake, signal), ...onTargets];
  }

  /** Brings the certificates and the bundles up to date. Resolves to whether anything had to be written. */
  async sync(): Promise<boolean> {
    const { client, source, targets, log } = this.#options;
    for (let round = 0; round < maxRounds; round++) {
      const outcome = await source.sync(await Bundles.read(client, targets), (next) => this.#serve(next));
      if (outcome === "untrusted") log.warn("waiting for every caBundle to trust the certificate in --tls-dir");
      this.trusted ||= outcome === "trusted";
      if (outcome !== "again") return round > 0;
    }
    throw new Error("a caBundle keeps changing: another controller may be injecting its own CA");
  }

  async run(signal: AbortSignal): Promise<void> {
    let waitMs = this.#options.source.pollMs;
    while (!signal.aborted) {
      await pause(waitMs, this.#wake.signal);
      this.#wake = new AbortController();
      try {
        waitMs = this.#options.source.pollMs;
        if (!signal.aborted && (await this.sync())) await pause(Math.min(pauseAfterWriteMs, waitMs), signal);
      } catch (error) {
        if (!signal.aborted)
          this.#options.log.warn({ error: messageOf(error) }, "could not check the certificates; retrying");
        await pause(retryMs, signal);
        waitMs = 0;
      }
    }
  }

  #serve(next: Certificates): void {
    if (next.leaf.cert !== this.current.leaf.cert) {
      this.#options.serve(next.leaf);
      this.#options.log.info("serving a new certificate");
    }
    this.current = next;
    this.#report();
  }

  #report(): void {
    const expiry = this.#options.metrics.gauge({
      name: "gatehouse_certificate_expiry_timestamp_seconds",
      help: "When the served leaf, and the longest-lived CA in the bundle, expire.",
      labelNames: ["certificate"],
    });
    const [leaf] = certificatesIn(this.current.leaf.cert);
    const cas = certificatesIn(this.current.bundle);
    if (leaf) expiry.set({ certificate: "leaf" }, expiryOf(leaf) / 1000);
    if (cas.length > 0) expiry.set({ certificate: "ca" }, Math.max(...cas.map(expiryOf)) / 1000);
  }
}
