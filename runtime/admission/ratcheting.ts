import type { Finding } from "./finding.ts";
import type { AdmissionRequest, Rule } from "./rule.ts";

// Ratcheting: on an update that changes only metadata, a fault that the stored object already has is only a warning.
// Otherwise a new rule would make finalizers impossible to remove, and violators impossible to delete.
// A denial that depends on who is asking is about this request and not the stored object, so it is never lowered.

export function mayRatchet(rule: Rule, request: AdmissionRequest): boolean {
  if (!request.specUnchanged) return false;
  const { ratcheting = true } = rule;
  return typeof ratcheting === "function" ? ratcheting(request) : ratcheting;
}

/** Lowers to a warning each finding that the stored object has too. */
export function ratcheted(findings: readonly Finding[], ofStored: readonly Finding[]): Finding[] {
  const identity = ({ rule, field, message }: Finding): string => `${rule}\n${field}\n${message}`;
  const old = new Set(ofStored.map(identity));
  return findings.map((finding) => (old.has(identity(finding)) ? { ...finding, severity: "warn" } : finding));
}
