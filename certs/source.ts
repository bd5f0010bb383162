import type { Watcher } from "../runtime/cache/object-watcher.ts";
import type { Bundles } from "./bundles.ts";
import type { KeyPair } from "./x509.ts";

export interface Certificates {
  leaf: KeyPair;
  /** The CAs to publish, in PEM. Empty when someone else publishes them. */
  bundle: string;
}

/** Where the serving certificate comes from: a Secret that we manage, or the user's files. */
export interface CertificateSource {
  /** How often `sync` is called when no watch has reported a change. */
  readonly pollMs: number;
  /** Gets the first certificate to serve, and creates one if need be. */
  open(): Promise<Certificates>;
  /**
   * Takes one step towards a current certificate that every bundle trusts, and calls `serve` once a leaf is safe to
   * serve. The source must read its own state after `bundles` was read, so that it never writes older CAs over newer
   * ones. `again` means that it wrote something, so the caller must read the bundles and call it again.
   */
  sync(bundles: Bundles, serve: (certificates: Certificates) => void): Promise<"trusted" | "untrusted" | "again">;
  /** Arranges for `changed` to be called when the source changes. */
  watch(changed: () => void, signal: AbortSignal): Watcher[];
}
