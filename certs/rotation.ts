import { certificateOf, certificatesIn, covers, isSignedBy, isValidAt, lifeLeft, type KeyPair } from "./x509.ts";

/** What the certificate Secret holds. */
export interface TrustState {
  /** Signs the leaf. */
  ca: KeyPair;
  leaf: KeyPair;
  /** In the first half of a rotation: the new CA, which is trusted but signs nothing yet. */
  nextCa?: KeyPair | undefined;
  /** In the second half of a rotation: the old CA's certificate, which is still trusted. */
  previousCa?: string | undefined;
}

export type Step = "create" | "renew-leaf" | "add-ca" | "switch-leaf" | "drop-ca";

export interface RotationInputs {
  now: number;
  hosts: readonly string[];
  /** The value of the Secret's rotate annotation, if it has one. */
  requested: string | undefined;
  /** Whether this state has been in every bundle for long enough to have reached every API server and replica. */
  settled: boolean;
}

const renewAtLifeLeft = 1 / 3;

/**
 * The next change to store, if any. A new CA is in every bundle before it signs the leaf, and an old CA stays there
 * until no replica serves its leaf, so that no call fails during a rotation.
 */
export function nextStep(state: TrustState, { now, hosts, requested, settled }: RotationInputs): Step | undefined {
  const ca = certificateOf(state.ca);
  if (!ca || !isUsableCa(state.ca, now)) return "create";
  const leaf = certificateOf(state.leaf);
  const leafIsGood = leaf && isSignedBy(leaf, ca) && isValidAt(leaf, now) && hosts.every((host) => covers(leaf, host));
  if (!leafIsGood || lifeLeft(leaf, now) < renewAtLifeLeft || requested === "leaf") return "renew-leaf";
  if (state.nextCa && !isUsableCa(state.nextCa, now)) return "add-ca";
  if (state.nextCa) return settled ? "switch-leaf" : undefined;
  if (state.previousCa) return settled ? "drop-ca" : undefined;
  return lifeLeft(ca, now) < renewAtLifeLeft || requested === "ca" ? "add-ca" : undefined;
}

export function isUsableCa(pair: KeyPair, now: number): boolean {
  const certificate = certificateOf(pair);
  return certificate !== undefined && certificate.ca && isValidAt(certificate, now);
}

/** Every CA that the API server must trust in this state. */
export function bundleOf({ previousCa = "", ca, nextCa }: TrustState): string {
  return certificatesIn(`${previousCa}${ca.cert}${nextCa?.cert ?? ""}`).join("");
}

// These keys are a stored format: later releases must go on reading them.

export function toSecretData({ ca, leaf, nextCa, previousCa }: TrustState): Record<string, string> {
  const texts = {
    "tls.crt": leaf.cert,
    "tls.key": leaf.key,
    "ca.crt": ca.cert,
    "ca.key": ca.key,
    "next-ca.crt": nextCa?.cert,
    "next-ca.key": nextCa?.key,
    "previous-ca.crt": previousCa,
  };
  return Object.fromEntries(Object.entries(texts).flatMap(([key, text]) => (text ? [[key, btoa(text)]] : [])));
}

export function fromSecretData(data: Record<string, string> = {}): TrustState {
  const text = (key: string): string => Buffer.from(data[key] ?? "", "base64").toString("latin1");
  const pair = (name: string): KeyPair => ({ cert: text(`${name}.crt`), key: text(`${name}.key`) });
  return {
    ca: pair("ca"),
    leaf: pair("tls"),
    nextCa: text("next-ca.crt") ? pair("next-ca") : undefined,
    previousCa: text("previous-ca.crt") || undefined,
  };
}
