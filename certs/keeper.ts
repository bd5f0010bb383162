import { messageOf } from "../runtime/base/text.ts";
import { pause } from "../runtime/base/timing.ts";
import { defineWatcher, type Watcher } from "../runtime/cache/object-watcher.ts";
import type { Client } from "../runtime/client/client.ts";
import type { Logger } from "../runtime/telemetry/logger.ts";
import type { Metrics } from "../runtime/telemetry/metrics.ts";
import { readBundles, type Bundles, type BundleTarget } from "./bundles.ts";
import { certificatesIn, expiryOf, type KeyPair } from "./x509.ts";

export interface Certificates {
  leaf: KeyPair;
  /** The CAs to publish, in PEM. Empty when someone else publishes them. */
  bundle: string;
}

/** Where the serving certificate comes from: a Secret that we manage, or the user's files. */
export interface CertificateSource {
  first: Certificates;
  /** How often `sync` is called when no watch has reported a change. */
  pollMs: number;
  /**
   * Takes one step towards a current certificate that every bundle trusts, and calls `serve` once a leaf is safe to
   * serve. The source must read its own state after `bundles` was read, so that it never writes older CAs over newer
   * ones. `again` means that it wrote something, so the caller must read the bundles and call it again.
   */
  sync(bundles: Bundles, serve: (certificates: Certificates) => void): Promise<"trusted" | "untrusted" | "again">;
  /** Arranges for `changed` to be called when the source changes. */
  watch(changed: () => void, signal: AbortSignal): Watcher[];
}

interface KeeperOptions {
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
  /** True once our CA has been read back from every bundle. It stays true, since we repair a bundle that is wiped. */
  trusted = false;
  current: Certificates;
  readonly #options: KeeperOptions;
  #wake = new AbortController();

  constructor(options: KeeperOptions) {
    this.#options = options;
    this.#serve((this.current = options.source.first));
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
      const outcome = await source.sync(await readBundles(client, targets), (next) => this.#serve(next));
      if (outcome === "untrusted") log.warn("waiting for every caBundle to trust the certificate in --tls-dir");
      this.trusted ||= outcome === "trusted";
      if (outcome !== "again") return round > 0;
    }
    throw new Error("a caBundle keeps changing: another controller may be injecting its own CA");
  }

  async run(signal: AbortSignal): Promise<void> {
    const { source, log } = this.#options;
    while (!signal.aborted) {
      await pause(source.pollMs, this.#wake.signal);
      this.#wake = new AbortController();
      try {
        if (!signal.aborted && (await this.sync())) await pause(Math.min(pauseAfterWriteMs, source.pollMs), signal);
      } catch (error) {
        if (!signal.aborted) log.warn({ error: messageOf(error) }, "could not check the certificates; retrying");
        await pause(retryMs, signal);
        this.#wake.abort();
      }
    }
  }

  #serve(next: Certificates): void {
    const { serve, log, metrics } = this.#options;
    if (next.leaf.cert !== this.current.leaf.cert) {
      serve(next.leaf);
      log.info("serving a new certificate");
    }
    this.current = next;
    const expiry = metrics.gauge({
      name: "gatehouse_certificate_expiry_timestamp_seconds",
      help: "When the served leaf, and the longest-lived CA in the bundle, expire.",
      labelNames: ["certificate"],
    });
    const [[leaf], cas] = [certificatesIn(next.leaf.cert), certificatesIn(next.bundle)];
    if (leaf) expiry.set({ certificate: "leaf" }, expiryOf(leaf) / 1000);
    if (cas.length > 0) expiry.set({ certificate: "ca" }, Math.max(...cas.map(expiryOf)) / 1000);
  }
}
