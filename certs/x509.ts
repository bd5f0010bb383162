import { createPrivateKey, X509Certificate } from "node:crypto";
import { isIP } from "node:net";

/** A certificate and its private key, in PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

/** The certificates in a PEM text. Whatever does not parse is left out. */
export function certificatesIn(pem: string): X509Certificate[] {
  return (pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).flatMap((block) => {
    try {
      return [new X509Certificate(block)];
    } catch {
      return [];
    }
  });
}

/** The PEM text in a `caBundle`, or in a Secret. */
export const fromBase64 = (base64 = ""): string => Buffer.from(base64, "base64").toString("latin1");

/** The pair's certificate, if it parses and matches the private key. */
export function certificateOf({ cert, key }: KeyPair): X509Certificate | undefined {
  try {
    const certificate = new X509Certificate(cert);
    return certificate.checkPrivateKey(createPrivateKey(key)) ? certificate : undefined;
  } catch {
    return undefined;
  }
}

export function expiryOf(certificate: X509Certificate): number {
  return Date.parse(certificate.validTo);
}

/** The share of its lifetime that a certificate has left: 0 or less once expired. */
export function lifeLeft(certificate: X509Certificate, now: number): number {
  return (expiryOf(certificate) - now) / (expiryOf(certificate) - Date.parse(certificate.validFrom));
}

export function isValidAt(certificate: X509Certificate, now: number): boolean {
  return Date.parse(certificate.validFrom) <= now && now < expiryOf(certificate);
}

export function isSignedBy(certificate: X509Certificate, ca: X509Certificate): boolean {
  return certificate.checkIssued(ca) && certificate.verify(ca.publicKey);
}

/** Whether a client that trusts `bundle` would accept some certificate in `chain`. */
export function trusts(bundle: string, chain: string): boolean {
  const links = certificatesIn(chain);
  return certificatesIn(bundle).some((ca) => links.some((link) => link.raw.equals(ca.raw) || isSignedBy(link, ca)));
}

export function covers(certificate: X509Certificate, host: string): boolean {
  return (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host, { subject: "never" })) !== undefined;
}

export function hostsOf(certificate: X509Certificate): string[] {
  return [...(certificate.subjectAltName ?? "").matchAll(/(?:DNS|IP Address):([^,]+)/g)].map(([, host = ""]) => host);
}
