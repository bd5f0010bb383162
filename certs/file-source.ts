import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { createSecureContext } from "node:tls";
import { messageOf } from "../runtime/base/text.ts";
import { pause } from "../runtime/base/timing.ts";
import type { Logger } from "../runtime/telemetry/logger.ts";
import type { Certificates, CertificateSource } from "./keeper.ts";
import { certificateOf, certificatesIn, covers, isValidAt, lifeLeft, trusts } from "./x509.ts";

interface Files {
  dir: string;
  tlsCert: string;
  tlsKey: string;
  tlsCa?: string | undefined;
  /** The names that the certificate must cover. */
  hosts: readonly string[];
  /** False when something else, such as cert-manager, keeps the bundles. */
  publish: boolean;
}

// Polling survives the symlink swap by which the kubelet updates a mounted Secret; file watches do not.
const checkFilesMs = 1000;
/** How long we wait before serving a new leaf, so that every API server has seen the bundle that trusts it. */
const bundlePropagationMs = 1000;

/** The user's own certificate files, reloaded when they change. */
export async function fileSource(files: Files, log: Logger): Promise<CertificateSource> {
  let latest = await readCertificates(files);
  let served = latest;
  return {
    first: latest,
    pollMs: 30_000,
    async sync(bundles, serve) {
      const next = latest;
      // If something else registers the webhooks, only the stored configurations show which host names we must cover.
      expectCovered({ ...files, hosts: bundles.hosts }, next.leaf.cert);
      const written = next.bundle ? await bundles.write((stored) => mergedBundle(stored, next.bundle)) : [];
      if (written.length > 0) return "again";
      const isTrusted = ({ leaf }: Certificates): boolean => bundles.all.every((bundle) => trusts(bundle, leaf.cert));
      if (!isTrusted(next)) return "untrusted";
      // The wait helps only while the old leaf is still trusted. Otherwise calls are failing, so we switch at once.
      if (served.leaf.cert !== next.leaf.cert && isTrusted(served)) await pause(bundlePropagationMs);
      serve((served = next));
      return "trusted";
    },
    watch(changed, signal) {
      let lastError = "";
      async function check(): Promise<void> {
        try {
          const [old, read] = [latest, await readCertificates(files)];
          [latest, lastError] = [read, ""];
          if (read.leaf.cert !== old.leaf.cert || read.bundle !== old.bundle) changed();
        } catch (cause) {
          const error = messageOf(cause);
          if (error !== lastError) log.warn({ error }, "keeping the last good certificate");
          lastError = error;
        }
      }
      const timer = setInterval(() => void check(), checkFilesMs);
      signal.addEventListener("abort", () => clearInterval(timer));
      return [];
    },
  };
}

// A certificate that is malformed, expired or for another host would fail every call while the replica looked healthy.
async function readCertificates(files: Files): Promise<Certificates> {
  const { dir, tlsCert: cert, tlsKey: key } = files;
  const read = (name: string, flag: string): Promise<string> =>
    readFile(resolve(dir, name), "utf8").catch((cause: unknown) => {
      throw new Error(`cannot read a certificate file (${messageOf(cause)}): check --tls-dir and ${flag}`, { cause });
    });
  const leaf = { cert: await read(cert, "--tls-cert"), key: await read(key, "--tls-key") };
  const certificate = certificateOf(leaf);
  if (!certificate) {
    const fix = "check --tls-cert and --tls-key";
    throw new Error(`${cert} and ${key} in ${dir} are not a PEM certificate and its private key: ${fix}`);
  }
  if (!isValidAt(certificate, Date.now())) {
    throw new Error(
      `${cert} in ${dir} is valid only from ${certificate.validFrom} to ${certificate.validTo}: renew it`,
    );
  }
  expectCovered(files, leaf.cert);
  try {
    createSecureContext(leaf);
  } catch (cause) {
    throw new Error(`${cert} in ${dir} cannot be used for TLS (${messageOf(cause)}): reissue it`, { cause });
  }
  if (!files.publish) return { leaf, bundle: "" };
  const ca = files.tlsCa ?? ["ca.crt", "ca.pem"].find((name) => existsSync(resolve(dir, name)));
  // With no CA file, we publish the last certificate of the chain, which the API server can trust directly.
  const bundle = ca ? await read(ca, "--tls-ca") : String(certificatesIn(leaf.cert).at(-1));
  if (!trusts(bundle, leaf.cert)) throw new Error(`${cert} in ${dir} is not signed by ${ca}: check --tls-ca`);
  return { leaf, bundle: certificatesIn(bundle).join("") };
}

function expectCovered({ dir, tlsCert, hosts }: Files, chain: string): void {
  const [certificate] = certificatesIn(chain);
  const uncovered = hosts.find((host) => !certificate || !covers(certificate, host));
  if (uncovered) throw new Error(`${tlsCert} in ${dir} does not cover ${uncovered}: reissue it with that name`);
}

// Replicas get new files at different times, so a CA in the stored bundle is kept until it expires.
function mergedBundle(stored: string, ours: string): string {
  const wanted = certificatesIn(ours).map(String);
  const kept = certificatesIn(stored).filter((ca) => lifeLeft(ca, Date.now()) > 0 || wanted.includes(String(ca)));
  return [...new Set([...kept.map(String), ...wanted])].join("");
}
