import { messageOf } from "../base/text.ts";
import type { Fault, Faults, RuleInfo } from "./rule.ts";

/** `unchecked` arises only in offline checks, for a rule whose lookups the files cannot answer. */
export type Severity = "deny" | "warn" | "unchecked";

/** A fault, with the rule that found it and what follows from it. */
export interface Finding extends Omit<Fault, "warning"> {
  rule: string;
  severity: Severity;
  /** True for a denial that the handler's `waive` has made a warning. */
  waived?: boolean;
  /** True for an `unchecked` finding that could at most have been a warning. */
  isAdvisory?: boolean;
}

/** Thrown by a reader that cannot know the answer. The message says what it lacks. */
export class Unanswerable extends Error {
  override readonly name = "Unanswerable";
}

/** The most faults that are taken from one rule. A generator is not run any further. */
const maxFaults = 1000;
const overflow = `there are more faults than the first ${maxFaults}, which are all that this rule reports`;

/** With `isStrict`, a fault that is marked as a warning has the rule's severity too. */
export function findingsOf(rule: RuleInfo, severity: Severity, faults: Faults, isStrict = false): Finding[] {
  if (!faults) return [];
  if (typeof faults !== "object") throw new TypeError(`it returned a ${typeof faults}, and not { field, message }`);
  const findings: Finding[] = [];
  let hasOwnSeverity = false;
  for (const { field = "", message, fix = rule.fix, warning, hasFailed } of Symbol.iterator in faults
    ? faults
    : [faults]) {
    const finding = {
      rule: rule.id,
      severity: warning && !isStrict ? "warn" : severity,
      field,
      message,
      fix,
      ...(hasFailed && { hasFailed }),
    };
    hasOwnSeverity ||= finding.severity === severity;
    if (findings.length < maxFaults) findings.push(finding);
    // After nothing but warnings, a denial may still follow.
    else if (hasOwnSeverity) return [...findings, { rule: rule.id, severity, field: "", message: overflow }];
  }
  return findings;
}

/** Whether the finding stands for the faults that a rule had past its limit. */
export function isOverflow({ message }: Finding): boolean {
  return message === overflow;
}

export function notChecked({ id }: Pick<RuleInfo, "id">, severity: Severity, error: unknown): Finding {
  return { rule: id, severity, field: "", message: `not checked: ${messageOf(error)}` };
}

export function isDenial({ severity }: Finding): boolean {
  return severity === "deny";
}

/** The finding with its verdict put in doubt. */
export function asUnchecked(finding: Finding, message = finding.message): Finding {
  return { ...finding, severity: "unchecked", message, ...(finding.severity === "warn" && { isAdvisory: true }) };
}
