import type { Finding } from "../admission/finding.ts";
import { resultOf, ruleText, type Result } from "./notices.ts";

/** What is remembered of one object with findings or notices. It holds no message, so its size is bounded. */
export interface Entry {
  readonly uid: string;
  /** The rules that it breaks, for the gauge. */
  violations: readonly Violation[];
  /** The digest of the notice that is stored in each slot. */
  written: (string | undefined)[];
  /** When the oldest of its events was written. */
  eventsAt: number;
  /** When its notices were last written or deleted. A list that began earlier says nothing about them. */
  touchedAt: number;
  /** When it must be audited again although nothing has changed: to renew its events, or because a waiver ends. */
  wakeAt: number;
}

export function newEntry(uid: string): Entry {
  return { uid, violations: [], written: [], eventsAt: Infinity, touchedAt: -Infinity, wakeAt: Infinity };
}

/** The API server drops an event after an hour. Renewals are spread out, so that they do not all come at once. */
const renewal = { minMs: 30 * 60_000, spreadMs: 15 * 60_000 };

/** When the entry's events are due to be written again. */
export function renewalTime({ uid, eventsAt }: Entry): number {
  const share = (Number.parseInt(uid.slice(0, 4), 16) || 0) / 0xffff;
  return eventsAt + renewal.minMs + share * renewal.spreadMs;
}

/** The labels of one series of the gauge. */
export interface Violation {
  rule: string;
  result: Result;
}

export function violationsOf(findings: readonly Finding[]): Violation[] {
  const distinct = new Map(findings.map((finding) => [`${resultOf(finding)} ${finding.rule}`, finding]));
  return Array.from(distinct.values(), (finding) => ({ rule: ruleText(finding), result: resultOf(finding) }));
}
