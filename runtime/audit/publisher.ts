import { giveWay } from "../admission/turns.ts";
import { isJsonObject } from "../base/json.ts";
import { rateLimit } from "../base/timing.ts";
import { hasReason, tolerate } from "../client/api-error.ts";
import { inBackground, type Client } from "../client/client.ts";
import type { Kind } from "../kube/kind.ts";
import { keyOf, secondsTime, type KubeObject, type ObjectRef } from "../kube/object.ts";
import { Event } from "../kube/system-kinds.ts";
import { entryIn, renewalTime, type Entry, type Ledger } from "./ledger.ts";
import { digestOf, eventSlots, noticeLabels, noticeRef, reportSlot, subjectOf, type Notice } from "./notices.ts";

/** Keeps Reports and events equal to what the audit found, with as few writes as it can and at a bounded rate. */
export interface Publisher {
  /** The kinds of Report whose CRD the cluster lacks. */
  missingKinds: Set<Kind>;
  /** The slots in which what is stored is not what is wanted, or is an event that is due to be renewed. */
  outdatedSlots(ledger: Ledger, entry: Entry, wanted: readonly Notice[]): number[];
  /** Writes and deletes the notices of one object. If some fail, it still tries the others, and then throws. */
  publish(ledger: Ledger, ref: ObjectRef, entry: Entry, wanted: readonly Notice[]): Promise<void>;
  /** Learns which events an earlier leader wrote. */
  readEvents(ledgers: readonly Ledger[]): Promise<void>;
  /** Learns which Reports are really stored, since users can edit and delete them. False if their CRD is missing. */
  readReports(reportKind: Kind, ledgers: readonly Ledger[]): Promise<boolean>;
}

const writesPerSecond = 200;

export function publisherOf(operator: string, client: Client, countWrite: (kind: Kind) => void): Publisher {
  const missingKinds = new Set<Kind>();
  const turn = rateLimit(writesPerSecond);

  async function write<T>(kind: Kind, call: () => Promise<T>): Promise<T> {
    await turn();
    countWrite(kind);
    return call();
  }

  /** Creates a notice, or replaces it whole, so that nothing which a user added to it stays. */
  async function put(kind: Kind, notice: Notice, isKnownToExist: boolean): Promise<unknown> {
    const now = secondsTime(Date.now());
    const fresh = kind === Event ? { ...notice, count: 1, firstTimestamp: now, lastTimestamp: now } : notice;
    const create = (): Promise<KubeObject> => write(kind, () => client.create(kind, fresh));
    if (!isKnownToExist && (await create().catch(tolerate("AlreadyExists")))) return;
    const stored = await client.get(kind, notice.metadata);
    if (!stored) return create();
    const { firstTimestamp } = stored as { firstTimestamp?: string };
    const metadata = { ...notice.metadata, resourceVersion: stored.metadata.resourceVersion };
    const isRenewal = kind === Event && digestOf(stored) === digestOf(notice);
    return write(kind, () => client.update(kind, { ...fresh, ...(isRenewal && { firstTimestamp }), metadata }));
  }

  // A tenant can forge a notice. It counts only if it is stored just where we would put one for an object that exists,
  // so a forgery can neither speak for another namespace nor fill our memory.
  async function* genuine<T extends KubeObject>(
    kind: Kind<T>,
    ledgers: readonly Ledger[],
    namespace?: string,
  ): AsyncGenerator<{ notice: T; entry: Entry; slot: number }> {
    const scope = { namespace, labels: { matchLabels: noticeLabels(operator) } };
    for await (const { items } of client.pages(kind, scope, undefined, inBackground)) {
      for (const notice of items) {
        await giveWay();
        const { involvedObject, scope: reported } = notice as Notice;
        const isEvent = notice.kind === Event.kind;
        const about = isEvent ? involvedObject : reported;
        const slot = isEvent ? eventSlots.find((each) => notice.metadata.name.endsWith(`.${each}`)) : reportSlot;
        if (slot === undefined || !isJsonObject(about) || typeof about["name"] !== "string") continue;
        for (const ledger of ledgers.filter((each) => each.kind.kind === about["kind"])) {
          const home = ledger.kind.scope === "Namespaced" ? notice.metadata.namespace : undefined;
          const object = ledger.watch.store.get({ name: about["name"], namespace: home });
          const subject = object && subjectOf(object);
          if (!subject || keyOf(noticeRef(operator, subject, slot)) !== keyOf(notice.metadata)) continue;
          const entry = entryIn(ledger, subject);
          if (entry.uid === subject.uid) yield { notice, entry, slot };
        }
      }
    }
  }

  function outdatedSlots({ reportKind }: Ledger, entry: Entry, wanted: readonly Notice[]): number[] {
    return (missingKinds.has(reportKind) ? eventSlots : [reportSlot, ...eventSlots]).filter((slot) => {
      const isExpiring = slot !== reportSlot && Date.now() >= renewalTime(entry, [slot]);
      return isExpiring || entry.written[slot]?.digest !== (wanted[slot] && digestOf(wanted[slot]));
    });
  }

  return {
    missingKinds,
    outdatedSlots,
    async publish(ledger, ref, entry, wanted) {
      const subject = { ...ref, kind: ledger.kind.kind, uid: entry.uid };
      const failures: unknown[] = [];
      for (const slot of outdatedSlots(ledger, entry, wanted)) {
        const [kind, notice] = [slot === reportSlot ? ledger.reportKind : (Event as Kind), wanted[slot]];
        try {
          if (notice) await put(kind, notice, entry.written[slot]?.digest !== undefined);
          else await write(kind, () => client.delete(kind, noticeRef(operator, subject, slot)));
          entry.written[slot] = { digest: notice && digestOf(notice), at: Date.now() };
        } catch (error) {
          if (hasReason(error, "KindNotInstalled") && slot === reportSlot) missingKinds.add(kind);
          else failures.push(error);
        }
      }
      if (failures.length > 0) throw failures[0];
    },
    async readEvents(ledgers) {
      const namespace = ledgers.every(({ kind }) => kind.scope === "Cluster") ? "default" : undefined;
      for await (const { notice, entry, slot } of genuine(Event, ledgers, namespace)) {
        const at = Math.min(Date.now(), Date.parse(String(notice.lastTimestamp)) || 0);
        entry.written[slot] = { digest: digestOf(notice), at };
      }
    },
    async readReports(reportKind, all) {
      const ledgers = all.filter((ledger) => ledger.reportKind === reportKind);
      const began = Date.now();
      const digests = new Map<Entry, string>();
      try {
        for await (const { notice, entry } of genuine(reportKind, ledgers)) {
          if (!notice.metadata.deletionTimestamp) digests.set(entry, digestOf(notice));
        }
        missingKinds.delete(reportKind);
      } catch (error) {
        if (!hasReason(error, "KindNotInstalled")) throw error;
        missingKinds.add(reportKind);
      }
      for (const entry of ledgers.flatMap(({ entries }) => [...entries.values()])) {
        // The list says nothing about a Report that was written or deleted after it began.
        const { at = 0 } = entry.written[reportSlot] ?? {};
        if (at < began) entry.written[reportSlot] = { digest: digests.get(entry), at };
      }
      return !missingKinds.has(reportKind);
    },
  };
}
