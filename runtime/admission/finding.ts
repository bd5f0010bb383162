import type { Fault, Faults, RuleInfo } from "./rule.ts";

/** `unchecked` arises only in offline checks, for a rule whose lookups the files cannot answer. */
export type Severity = "deny" | "warn" | "unchecked";

/** A fault, with the rule that found it and what follows from it. */
export interface Finding extends Omit<Fault, "warning"> {
  rule: string;
  severity: Severity;
}

/** Thrown by a reader that cannot know the answer. The message says what it lacks. */
export class Unanswerable extends Error {
  override readonly name = "Unanswerable";
}

export function findingsOf(rule: RuleInfo, severity: Severity, faults: Faults): Finding[] {
  if (!faults) return [];
  const findings: Finding[] = [];
  for (const { field, message, fix = rule.fix, warning } of Symbol.iterator in faults ? faults : [faults]) {
    findings.push({ rule: rule.id, severity: warning ? "warn" : severity, field, message, fix });
  }
  return findings;
}

export function isDenial({ severity }: Finding): boolean {
  return severity === "deny";
}
