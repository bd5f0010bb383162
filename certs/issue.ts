import { randomBytes } from "node:crypto";
import { isIP } from "node:net";
import { createSecureContext } from "node:tls";
import type { generate } from "selfsigned";
import { certificateOf, isSignedBy, type KeyPair } from "./x509.ts";

type Options = NonNullable<Parameters<typeof generate>[1]>;

const day = 86_400_000;
const [caDays, leafDays] = [3650, 90];
// An API server whose clock is behind ours must not find the certificate not yet valid.
const backdateMs = 3_600_000;
const maxAttempts = 5;

export function issueCa(operator: string, now: number): Promise<KeyPair> {
  // During a rotation a bundle holds two CAs. Clients find an issuer by name, so each CA gets a random suffix.
  return issue(`${operator.slice(0, 40)}-ca-${randomBytes(4).toString("hex")}`, now, caDays, {
    extensions: [
      { name: "basicConstraints", cA: true, critical: true },
      { name: "keyUsage", keyCertSign: true, digitalSignature: true, critical: true },
    ],
  });
}

export function issueLeaf(ca: KeyPair, hosts: readonly string[], now: number): Promise<KeyPair> {
  return issue("webhook", now, leafDays, {
    ca,
    extensions: [
      { name: "basicConstraints", cA: false, critical: true },
      { name: "keyUsage", digitalSignature: true, critical: true },
      { name: "extKeyUsage", serverAuth: true },
      {
        name: "subjectAltName",
        altNames: hosts.map((host) => (isIP(host) ? { type: 7, ip: host } : { type: 2, value: host })),
      },
    ],
  });
}

async function issue(commonName: string, now: number, days: number, options: Options): Promise<KeyPair> {
  // The library is large and most starts issue nothing, so it is loaded on demand.
  const { default: selfsigned } = await import("selfsigned");
  // The library picks a random serial number, which TLS libraries occasionally refuse, so we may need another attempt.
  for (let attempt = 1; attempt <= maxAttempts; attempt++) {
    const { cert, private: key } = await selfsigned.generate([{ name: "commonName", value: commonName }], {
      ...options,
      keyType: "ec",
      curve: "P-256",
      algorithm: "sha256",
      notBeforeDate: new Date(now - backdateMs),
      notAfterDate: new Date(now + days * day),
    });
    if (isUsable({ cert, key }, options.ca)) return { cert, key };
  }
  throw new Error(`could not issue a usable certificate for ${commonName} in ${maxAttempts} attempts`);
}

function isUsable(pair: KeyPair, ca = pair): boolean {
  try {
    createSecureContext(pair);
  } catch {
    return false;
  }
  const [certificate, issuer] = [certificateOf(pair), certificateOf(ca)];
  return !!certificate && !!issuer && !certificate.serialNumber.startsWith("-") && isSignedBy(certificate, issuer);
}
