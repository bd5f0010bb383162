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
  /** How often to look when nothing has signalled a change. */
  readonly pollMs: number;
  /** Gets something to serve, creating it if need be. */
  open(): Promise<Certificates>;
  /**
   * Does the next piece of work, reading its own state only after `bundles` was read. It calls `serve` once a leaf is
   * safe to serve. `again` means that it wrote something, which must be read back.
   */
  sync(bundles: Bundles, serve: (certificates: Certificates) => void): Promise<"trusted" | "untrusted" | "again">;
  /** Arranges for `changed` to be called when the source changes. */
  watch(changed: () => void, signal: AbortSignal): Watcher[];
}
