import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { createSecureContext } from "node:tls";
import { messageOf } from "../runtime/base/text.ts";
import { pause } from "../runtime/base/timing.ts";
import type { Watcher } from "../runtime/cache/object-watcher.ts";
import type { Logger } from "../runtime/telemetry/logger.ts";
import type { Bundles } from "./bundles.ts";
import type { Certificates, CertificateSource } from "./source.ts";
import { certificateOf, certificatesIn, covers, isValidAt, lifeLeft, trusts, type KeyPair } from "./x509.ts";

export interface FileSourceOptions {
  dir: string;
  cert: string;
  key: string;
  ca: string | undefined;
  /** The names that the certificate must cover. */
  hosts: readonly string[];
  /** False when something else, such as cert-manager, keeps the bundles. */
  publish: boolean;
  log: Logger;
}

// Polling survives the symlink swap by which the kubelet updates a mounted Secret; file watches do not.
const checkFilesMs = 1000;
/** How long we wait before serving a new leaf, so that every API server has seen the bundle that trusts it. */
const bundlePropagationMs = 1000;

/** The user's own certificate files, reloaded when they change. */
export class FileSource implements CertificateSource {
  readonly pollMs = 30_000;
  readonly #options: FileSourceOptions;
  #current: Certificates | undefined;
  #served: Certificates | undefined;

  constructor(options: FileSourceOptions) {
    this.#options = options;
  }

  async open(): Promise<Certificates> {
    return (this.#current = this.#served = await this.#read());
  }

  async sync(
    bundles: Bundles,
    serve: (certificates: Certificates) => void,
  ): Promise<"trusted" | "untrusted" | "again"> {
    const current = this.#current ?? (await this.open());
    // If something else registers the webhooks, only the stored configurations show which host names we must cover.
    this.#expectCovered(current.leaf, bundles.hosts);
    const written = current.bundle ? await bundles.write((stored) => mergedBundle(stored, current.bundle)) : [];
    if (written.length > 0) return "again";
    const isTrusted = ({ leaf }: Certificates): boolean => bundles.all.every((bundle) => trusts(bundle, leaf.cert));
    if (!isTrusted(current)) return "untrusted";
    // The wait helps only while the old leaf is still trusted. Otherwise calls are failing, so we switch at once.
    const old = this.#served;
    if (old && old.leaf.cert !== current.leaf.cert && isTrusted(old)) await pause(bundlePropagationMs);
    serve((this.#served = current));
    return "trusted";
  }

  watch(changed: () => void, signal: AbortSignal): Watcher[] {
    let lastError = "";
    const check = async (): Promise<void> => {
      try {
        const [old, read] = [this.#current, await this.#read()];
        [this.#current, lastError] = [read, ""];
        if (read.leaf.cert !== old?.leaf.cert || read.bundle !== old.bundle) changed();
      } catch (error) {
        if (messageOf(error) !== lastError)
          this.#options.log.warn({ error: messageOf(error) }, "keeping the last good certificate");
        lastError = messageOf(error);
      }
    };
    const timer = setInterval(() => void check(), checkFilesMs);
    signal.addEventListener("abort", () => clearInterval(timer));
    return [];
  }

  async #read(): Promise<Certificates> {
    const { dir, cert, key, publish } = this.#options;
    const leaf = { cert: await readPem(dir, cert, "--tls-cert"), key: await readPem(dir, key, "--tls-key") };
    this.#expectServable(leaf);
    if (!publish) return { leaf, bundle: "" };
    const ca = this.#options.ca ?? ["ca.crt", "ca.pem"].find((name) => existsSync(resolve(dir, name)));
    // With no CA file, we publish the last certificate of the chain, which the API server can trust directly.
    const bundle = ca ? await readPem(dir, ca, "--tls-ca") : String(certificatesIn(leaf.cert).at(-1));
    if (!trusts(bundle, leaf.cert)) throw new Error(`${cert} in ${dir} is not signed by ${ca}: check --tls-ca`);
    return { leaf, bundle: certificatesIn(bundle).map(String).join("") };
  }

  #expectCovered(leaf: KeyPair, hosts: readonly string[]): void {
    const { dir, cert } = this.#options;
    const [certificate] = certificatesIn(leaf.cert);
    const uncovered = hosts.find((host) => !certificate || !covers(certificate, host));
    if (uncovered) throw new Error(`${cert} in ${dir} does not cover ${uncovered}: reissue it with that name`);
  }

  // A certificate that is malformed, expired or for another host would fail every call while the replica looked
  // healthy.
  #expectServable(leaf: KeyPair): void {
    const { dir, cert, key, hosts } = this.#options;
    const certificate = certificateOf(leaf);
    if (!certificate) {
      const fix = "check --tls-cert and --tls-key";
      throw new Error(`${cert} and ${key} in ${dir} are not a PEM certificate and its private key: ${fix}`);
    }
    if (!isValidAt(certificate, Date.now()))
      throw new Error(
        `${cert} in ${dir} is valid only from ${certificate.validFrom} to ${certificate.validTo}: renew it`,
      );
    this.#expectCovered(leaf, hosts);
    try {
      createSecureContext(leaf);
    } catch (cause) {
      throw new Error(`${cert} in ${dir} cannot be used for TLS (${messageOf(cause)}): reissue it`, { cause });
    }
  }
}

function readPem(dir: string, name: string, flag: string): Promise<string> {
  return readFile(resolve(dir, name), "utf8").catch((cause: unknown) => {
    throw new Error(`cannot read a certificate file (${messageOf(cause)}): check --tls-dir and ${flag}`, { cause });
  });
}

// Replicas get new files at different times, so a CA in the stored bundle is kept until it expires.
function mergedBundle(stored: string, ours: string): string {
  const wanted = certificatesIn(ours).map(String);
  const kept = certificatesIn(stored).filter((ca) => lifeLeft(ca, Date.now()) > 0 || wanted.includes(String(ca)));
  return [...new Set([...kept.map(String), ...wanted])].join("");
}
