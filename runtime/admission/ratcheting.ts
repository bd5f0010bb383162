import type { Finding } from "./finding.ts";
import type { AdmissionRequest, Rule } from "./rule.ts";

// Ratcheting: on an update that changes only metadata, a fault that the stored object already has is only a warning.
// Otherwise a new rule would make finalizers impossible to remove, and violators impossible to delete.

/** The request to give a rule, and whether the rule has since looked at who is asking. */
export interface TrackedRequest {
  request: AdmissionRequest;
  readUser: boolean;
}

export function mayRatchet({ ratcheting = true }: Rule, request: AdmissionRequest): boolean {
  return request.specUnchanged && (typeof ratcheting === "function" ? ratcheting(request) : ratcheting);
}

/** A denial that depends on who is asking is about this request, and not about the stored object. */
export function trackingUser(request: AdmissionRequest): TrackedRequest {
  const user = { ...request.user };
  const tracked = { request: { ...request, user }, readUser: false };
  for (const field of Reflect.ownKeys(user)) {
    const get = (): unknown => {
      tracked.readUser = true;
      return Reflect.get(request.user, field);
    };
    Object.defineProperty(user, field, { get });
  }
  return tracked;
}

/** Lowers to a warning each finding that the stored object has too. */
export function ratcheted(findings: readonly Finding[], ofStored: readonly Finding[]): Finding[] {
  const identity = ({ rule, field, message }: Finding): string => `${rule}\n${field}\n${message}`;
  const old = new Set(ofStored.map(identity));
  return findings.map((finding) => (old.has(identity(finding)) ? { ...finding, severity: "warn" } : finding));
}
