import { giveWay } from "../admission/turns.ts";
import { reportKindOf } from "../operator/background-audit.ts";
import { isJsonObject } from "../base/json.ts";
import { hasReason, tolerate } from "../client/api-error.ts";
import type { Client } from "../client/client.ts";
import type { Kind } from "../kube/kind.ts";
import { keyOf, secondsTime, type KubeObject, type ObjectRef } from "../kube/object.ts";
import { Event } from "../kube/system-kinds.ts";
import { newEntry, renewalTime, type Entry } from "./ledger.ts";
import {
  digestOf,
  maxEvents,
  noticeLabels,
  noticeRef,
  reportSlot,
  subjectOf,
  type Notice,
  type Subject,
} from "./notices.ts";
import { RateLimit } from "./pacing.ts";

/** What the publisher needs to know of one audited kind. */
export interface Ledger {
  readonly kind: Kind;
  /** The objects that have findings or notices, by key. */
  readonly entries: Map<string, Entry>;
  /** The object with this name, as far as a watch has shown it. */
  stored(ref: ObjectRef): KubeObject | undefined;
}

const writesPerSecond = 200;
/** A small page is parsed quickly, so it does not hold up a review. */
export const pageObjects = 100;
const eventSlots = Array.from({ length: maxEvents }, (_, index) => reportSlot + 1 + index);

/** Keeps Reports and events equal to what the audit found, with as few writes as it can and at a bounded rate. */
export class Publisher {
  /** The kinds of Report whose CRD the cluster lacks. */
  readonly missingKinds = new Set<Kind>();
  readonly #operator: string;
  readonly #client: Client;
  readonly #countWrite: (kind: Kind) => void;
  readonly #rate = new RateLimit(writesPerSecond);

  constructor(operator: string, client: Client, countWrite: (kind: Kind) => void) {
    this.#operator = operator;
    this.#client = client;
    this.#countWrite = countWrite;
  }

  /** The slots in which what is stored is not what is wanted, or is an event that is due to be renewed. */
  outdatedSlots(kind: Kind, entry: Entry, wanted: readonly Notice[]): number[] {
    const isRenewalDue = Date.now() >= renewalTime(entry);
    const slots = this.missingKinds.has(reportKindOf(kind)) ? eventSlots : [reportSlot, ...eventSlots];
    return slots.filter((slot) => {
      const notice = wanted[slot];
      return entry.written[slot] !== (notice && digestOf(notice)) || (notice && slot !== reportSlot && isRenewalDue);
    });
  }

  /** Writes and deletes the notices of one object. If some fail, it still tries the others, and then throws. */
  async publish(kind: Kind, subject: Subject, entry: Entry, wanted: readonly Notice[]): Promise<void> {
    const began = Date.now();
    const isRenewal = began >= renewalTime(entry);
    const failures = new Map<number, unknown>();
    for (const slot of this.outdatedSlots(kind, entry, wanted)) {
      const [target, notice] = [slot === reportSlot ? reportKindOf(kind) : (Event as Kind), wanted[slot]];
      try {
        if (notice) await this.#put(target, notice, entry.written[slot] !== undefined, isRenewal);
        else await this.#write(target, () => this.#client.delete(target, noticeRef(this.#operator, subject, slot)));
        entry.written[slot] = notice && digestOf(notice);
      } catch (error) {
        if (hasReason(error, "KindNotInstalled") && slot === reportSlot) this.missingKinds.add(target);
        else failures.set(slot, error);
      }
      entry.touchedAt = Date.now();
    }
    const isRenewed = isRenewal && !eventSlots.some((slot) => failures.has(slot));
    if (!eventSlots.some((slot) => entry.written[slot])) entry.eventsAt = Infinity;
    else if (isRenewed || entry.eventsAt === Infinity) entry.eventsAt = began;
    if (failures.size > 0) throw [...failures.values()][0];
  }

  /** Learns which events an earlier leader wrote. */
  async readEvents(ledgers: readonly Ledger[]): Promise<void> {
    const namespace = ledgers.every(({ kind }) => kind.scope === "Cluster") ? "default" : undefined;
    for await (const event of this.#labelled(Event, namespace)) {
      const slot = Number(event.metadata.name.split(".").at(-1));
      const entry = eventSlots.includes(slot) ? this.#entryFor(ledgers, event, event.involvedObject, slot) : undefined;
      if (!entry) continue;
      entry.written[slot] = digestOf(event);
      entry.eventsAt = Math.min(entry.eventsAt, Date.now(), Date.parse(String(event.lastTimestamp)) || 0);
    }
  }

  /** Learns which Reports of one kind are really stored, since users can edit and delete them. */
  async readReports(reportKind: Kind, all: readonly Ledger[]): Promise<void> {
    const ledgers = all.filter(({ kind }) => reportKindOf(kind) === reportKind);
    const began = Date.now();
    const digests = new Map<Entry, string>();
    try {
      for await (const report of this.#labelled(reportKind, undefined)) {
        const entry = this.#entryFor(ledgers, report, (report as { scope?: unknown }).scope, reportSlot);
        if (entry && !report.metadata.deletionTimestamp) digests.set(entry, digestOf(report));
      }
      this.missingKinds.delete(reportKind);
    } catch (error) {
      if (!hasReason(error, "KindNotInstalled")) throw error;
      this.missingKinds.add(reportKind);
    }
    for (const { entries } of ledgers) {
      for (const entry of entries.values()) if (entry.touchedAt < began) entry.written[reportSlot] = digests.get(entry);
    }
  }

  async *#labelled<T extends KubeObject>(kind: Kind<T>, namespace: string | undefined): AsyncGenerator<T> {
    const scope = { namespace, labels: { matchLabels: noticeLabels(this.#operator) } };
    for await (const { items } of this.#client.pages(kind, scope, undefined, { most: pageObjects })) {
      for (const item of items) {
        yield item;
        await giveWay();
      }
    }
  }

  // A tenant can forge a notice. It counts only if it is stored just where we would put one for an object that exists,
  // so a forgery can neither speak for another namespace nor fill our memory.
  #entryFor(ledgers: readonly Ledger[], notice: KubeObject, about: unknown, slot: number): Entry | undefined {
    if (!isJsonObject(about) || typeof about["name"] !== "string") return undefined;
    for (const ledger of ledgers.filter(({ kind }) => kind.kind === about["kind"])) {
      const namespace = ledger.kind.scope === "Namespaced" ? notice.metadata.namespace : undefined;
      const object = ledger.stored({ name: about["name"], namespace });
      const subject = object && subjectOf(object);
      if (!subject || keyOf(noticeRef(this.#operator, subject, slot)) !== keyOf(notice.metadata)) continue;
      const entry = ledger.entries.get(keyOf(subject)) ?? newEntry(subject.uid);
      ledger.entries.set(keyOf(subject), entry);
      return entry.uid === subject.uid ? entry : undefined;
    }
    return undefined;
  }

  /** Creates a notice, or replaces it whole, so that nothing which a user added to it stays. */
  async #put(kind: Kind, notice: Notice, isKnownToExist: boolean, isRenewal: boolean): Promise<void> {
    const isEvent = kind === Event;
    const now = secondsTime(Date.now());
    const fresh = isEvent ? { ...notice, count: 1, firstTimestamp: now, lastTimestamp: now } : notice;
    const create = async (): Promise<void> => {
      await this.#write(kind, () => this.#client.create(kind, fresh));
    };
    if (!isKnownToExist && (await create().then(() => true, tolerate("AlreadyExists")))) return;
    const stored = await this.#client.get(kind, notice.metadata);
    if (!stored) return create();
    const isSame = digestOf(stored) === digestOf(notice);
    // One that we did not know of is rewritten even if equal: it has lost its labels, or is an event of unknown age.
    if (isSame && isKnownToExist && !(isEvent && isRenewal)) return;
    const { firstTimestamp } = stored as { firstTimestamp?: string };
    const metadata = { ...notice.metadata, resourceVersion: stored.metadata.resourceVersion };
    const replacement = { ...fresh, ...(isEvent && isSame && { firstTimestamp }), metadata };
    await this.#write(kind, () => this.#client.update(kind, replacement));
  }

  async #write<T>(kind: Kind, call: () => Promise<T>): Promise<T> {
    await this.#rate.turn();
    this.#countWrite(kind);
    return call();
  }
}
