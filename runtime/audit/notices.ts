import { createHash } from "node:crypto";
import type { Finding } from "../admission/finding.ts";
import { explain } from "../admission/reply.ts";
import { printable } from "../base/text.ts";
import { operatorLabel, type KubeObject, type ObjectRef } from "../kube/object.ts";

// A notice is an object that tells of findings: a Report or an event. Each has a numbered slot, from which its name
// follows, so that a new leader finds what the last one wrote.

/** The audited object, as a Report's `scope` and an event's `involvedObject` name it. */
export interface Subject extends ObjectRef {
  apiVersion: string;
  kind: string;
  uid: string;
}

export type Notice = Pick<KubeObject, "metadata"> & Record<string, unknown>;
export type Result = "fail" | "warn" | "skip";

export const reportSlot = 0;
export const eventSlots = [1, 2, 3, 4, 5];
const maxResults = 50;
const eventReason = "RuleViolated";

const results: readonly Result[] = ["fail", "warn", "skip"];
/** With a rule's id and a count of further faults, these fit the 1,024 characters of an event's message. */
const widths = { field: 120, message: 450, fix: 250 };
const ruleWidth = 150;

export function resultOf({ severity, waived }: Finding): Result {
  return waived ? "skip" : severity === "deny" ? "fail" : "warn";
}

export function subjectOf({ apiVersion, kind, metadata: { name, namespace, uid = "" } }: KubeObject): Subject {
  return { apiVersion, kind, name, namespace, uid };
}

export function noticeLabels(operator: string): Record<string, string> {
  return { [operatorLabel]: operator, "app.kubernetes.io/managed-by": operator };
}

/** Where the notice in one slot is stored. Events about cluster-scoped objects go in the default namespace. */
export function noticeRef(operator: string, subject: Omit<Subject, "apiVersion">, slot: number): ObjectRef {
  const { kind, name, namespace, uid } = subject;
  const words = `${kind} ${name.slice(0, 100)}`.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  const base = [...words, hash(`${operator} ${uid}`).toString("hex", 0, 5)].join("-");
  return slot === reportSlot
    ? { name: base, namespace }
    : { name: `${base}.${slot}`, namespace: namespace ?? "default" };
}

/** The notices that an object should have, by slot: its Report, then an event for each rule that it breaks unwaived. */
export function noticesFor(operator: string, subject: Subject, findings: readonly Finding[]): Notice[] {
  if (findings.length === 0) return [];
  const metadata = (slot: number): Notice["metadata"] => ({
    ...noticeRef(operator, subject, slot),
    labels: noticeLabels(operator),
  });
  const ranked = results.flatMap((result) => findings.filter((finding) => resultOf(finding) === result));
  const count = (result: Result): number => ranked.filter((finding) => resultOf(finding) === result).length;
  const { namespace: _namespace, ...owner } = subject;
  const report = {
    metadata: { ...metadata(reportSlot), ownerReferences: [owner] },
    source: operator,
    scope: subject,
    summary: { pass: 0, fail: count("fail"), warn: count("warn"), error: 0, skip: count("skip") },
    results: ranked.slice(0, maxResults).map((finding) => ({
      source: operator,
      policy: ruleText(finding),
      result: resultOf(finding),
      message: lineOf(finding),
    })),
  };
  const unwaived = ranked.filter(({ waived }) => !waived);
  const events = [...new Set(unwaived.map(({ rule }) => rule))].slice(0, eventSlots.length).map((id, index) => {
    const [first, ...rest] = unwaived.filter(({ rule }) => rule === id) as [Finding, ...Finding[]];
    return {
      metadata: metadata(reportSlot + 1 + index),
      involvedObject: subject,
      type: "Warning",
      reason: eventReason,
      message: lineOf(first) + (rest.length > 0 ? ` (and ${rest.length} more)` : ""),
      source: { component: operator },
      reportingComponent: operator,
    };
  });
  return [report, ...events];
}

export function ruleText({ rule }: Finding): string {
  return wellFormed(printable(rule, ruleWidth));
}

function lineOf(finding: Finding): string {
  const field = finding.field ? `${printable(finding.field, widths.field)}: ` : "";
  return wellFormed(field + explain({ ...finding, rule: ruleText(finding) }, widths));
}

// The API server replaces half a surrogate pair, and the stored text would then never equal ours.
function wellFormed(text: string): string {
  return text.replace(/\p{Cs}/gu, "\ufffd");
}

/** The fields, at any depth, that say something. Times, counts and what the API server adds are left out. */
const meaningfulFields = [
  ["metadata", "ownerReferences", "apiVersion", "kind", "name", "namespace", "uid"],
  ["source", "scope", "summary", "pass", "error", ...results, "results", "policy", "result", "message"],
  ["involvedObject", "type", "reason"],
].flat();

/** Equal for two notices that say the same. It takes whatever a tenant may have stored. */
export function digestOf(notice: Pick<KubeObject, "metadata">): string {
  const { ownerReferences } = notice.metadata;
  try {
    const text = JSON.stringify({ ...notice, apiVersion: 0, kind: 0, metadata: { ownerReferences } }, meaningfulFields);
    return hash(text).toString("base64", 0, 12);
  } catch {
    // A number past 2^53 is read as a bigint, which JSON.stringify refuses. No notice of ours has one.
    return "unreadable";
  }
}

function hash(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}
