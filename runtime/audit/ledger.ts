import type { Finding } from "../admission/finding.ts";
import { remembered } from "../base/remembered.ts";
import type { Cache } from "../cache/cache.ts";
import type { Kind } from "../kube/kind.ts";
import { keyOf } from "../kube/object.ts";
import { eventSlots, resultOf, ruleText, type Result, type Subject } from "./notices.ts";

/** What is remembered of one audited kind. */
export interface Ledger {
  readonly kind: Kind;
  readonly reportKind: Kind;
  readonly watch: Cache;
  /** The objects that have findings or notices, by key. */
  readonly entries: Map<string, Entry>;
}

/** What is remembered of one object. It holds no message, so its size is bounded. */
export interface Entry {
  readonly uid: string;
  violations: readonly Violation[];
  /** For each slot, the digest of the notice that is stored there, and when it was written or deleted. */
  written: { digest: string | undefined; at: number }[];
}

/** The labels of one series of the gauge. */
export type Violation = { rule: string; result: Result };

/** The entry under the object's name, which is made if there is none. */
export function entryIn({ entries }: Ledger, subject: Subject): Entry {
  return remembered(entries, keyOf(subject), () => ({ uid: subject.uid, violations: [], written: [] }));
}

/** The API server drops an event after an hour. Renewals are spread out, so that they do not all come at once. */
const renewal = { minMs: 30 * 60_000, spreadMs: 15 * 60_000 };

/** When the first of the events in these slots is due to be written again, or Infinity. */
export function renewalTime({ uid, written }: Entry, slots = eventSlots): number {
  const share = (Number.parseInt(uid.slice(0, 4), 16) || 0) / 0xffff;
  const oldest = Math.min(...slots.map((slot) => (written[slot]?.digest ? written[slot].at : Infinity)));
  return oldest + renewal.minMs + share * renewal.spreadMs;
}

export function violationsOf(findings: readonly Finding[]): Violation[] {
  const distinct = new Map(findings.map((finding) => [`${resultOf(finding)} ${finding.rule}`, finding]));
  return Array.from(distinct.values(), (finding) => ({ rule: ruleText(finding), result: resultOf(finding) }));
}
