import { createHash } from "node:crypto";
import { messageOf } from "../base/text.ts";
import type { Change } from "../cache/cache.ts";
import { tolerate } from "../client/api-error.ts";
import type { Client } from "../client/client.ts";
import type { Kind } from "../kube/kind.ts";
import { isNewer, keyOf, microTime, operatorLabel, refOf, type KubeObject } from "../kube/object.ts";
import type { Scope } from "../kube/scope.ts";
import { Lease } from "../kube/system-kinds.ts";
import type { Logger } from "../telemetry/logger.ts";
import { writeLifetimeMs } from "../lookups/pending-writes.ts";
import type { AdmissionRequest, Fault, UniqueKey } from "../admission/rule.ts";
import { clash, keysOf } from "../admission/unique-key.ts";

const claimLabel = "kube-gatehouse/claim";
const uidsAnnotation = "kube-gatehouse/claim-uids";
const versionAnnotation = "kube-gatehouse/claim-after-version";
const keyAnnotation = "kube-gatehouse/claim-key";
const maxAttempts = 5;
const maxUids = 50;

/** A Lease that this replica took for a write. */
export interface Claim {
  kind: Kind;
  lease: Lease;
  /** Whether it also protects an earlier write under the same name, which may yet land. */
  isShared: boolean;
}

/**
 * Makes "only one" hold under concurrency. Admission runs before storage, so two writes can each see no holder; a Lease
 * named after the key lets only one of them through at a time. The stored objects stay the truth.
 */
export class Claims {
  /** Selects this operator's claims among Leases. */
  readonly scope: Scope;
  readonly #client: Client;
  readonly #operator: string;
  readonly #namespace: string;
  readonly #log: Logger;
  readonly #held = new Set<Claim>();

  constructor(client: Client, { operator, namespace, log }: { operator: string; namespace: string; log: Logger }) {
    this.scope = { namespace, labels: { matchLabels: { [operatorLabel]: operator, [claimLabel]: "true" } } };
    this.#client = client;
    this.#operator = operator;
    this.#namespace = namespace;
    this.#log = log;
  }

  /**
   * Reserves `key` for the request's object, or returns why it cannot have it. A dry run only reads, and gets no claim.
   * The caller must still look for a stored holder, since one may have landed just before the claim was taken.
   */
  async take(kind: Kind, unique: UniqueKey, key: string, request: AdmissionRequest): Promise<Claim | Fault[]> {
    const { object, dryRun } = request;
    const { field } = unique;
    const wanted = this.#leaseFor(unique, key, request);
    for (let attempt = 1; attempt <= maxAttempts; attempt++) {
      const created = dryRun ? undefined : await this.#client.create(Lease, wanted).catch(tolerate("AlreadyExists"));
      if (created) return this.#hold({ kind, lease: created, isShared: false });
      const existing = await this.#client.get(Lease, wanted.metadata);
      if (!existing && dryRun) return [];
      if (!existing) continue;
      const isRival = holderOf(existing) !== keyOf(object.metadata);
      const stored = isExpired(existing) ? undefined : await this.#client.get(kind, refOf(holderOf(existing)));
      const isInFlight = !isExpired(existing) && !hasLanded(existing, stored);
      if (isRival && isInFlight) {
        const message = `${holderOf(existing)} is being written as ${key} right now`;
        return [{ field, message, fix: "If that write fails, this one can be retried within a minute." }];
      }
      if (isRival && stored && keysOf(unique, stored).has(key)) return clash(object, { key, field }, [stored]);
      if (dryRun) return [];
      const annotations = isInFlight ? joined(existing, wanted) : wanted.metadata.annotations;
      const swap = {
        ...wanted,
        metadata: { ...wanted.metadata, annotations, resourceVersion: existing.metadata.resourceVersion },
      };
      const lease = await this.#client.update(Lease, swap).catch(tolerate("Conflict", "NotFound"));
      if (lease) return this.#hold({ kind, lease, isShared: isInFlight });
    }
    return [{ field, message: `several other writes are competing to be ${key} right now` }];
  }

  /** Frees a key that its holder is giving up, without waiting for a watch to show it. */
  async giveUp(unique: UniqueKey, key: string, holder: KubeObject): Promise<void> {
    const lease = await this.#client.get(Lease, { namespace: this.#namespace, name: this.nameOf(unique, key) });
    if (lease && isShownBy(lease, holder)) await this.#delete(lease);
  }

  /** Releases the claims whose writes a cache has shown. */
  observe(kind: Kind, { object }: Change<KubeObject>): void {
    for (const claim of this.#held) {
      if ((claim.kind === kind && object && isShownBy(claim.lease, object)) || isExpired(claim.lease))
        void this.release(claim);
    }
  }

  /** Gives back the claim of a write that is being refused after all. */
  async withdraw(claim: Claim): Promise<void> {
    if (!claim.isShared) await this.release(claim);
  }

  /** Deletes a claim. A failure is only logged: the claim then expires, or is taken over once its write has landed. */
  async release(claim: Claim): Promise<void> {
    this.#held.delete(claim);
    await this.#delete(claim.lease).catch((error: unknown) => {
      this.#log.warn({ error: messageOf(error) }, "could not release a uniqueness claim; it will expire");
    });
  }

  /** Deletes the claims of writes that never landed. */
  async sweep(): Promise<void> {
    const leases = await this.#client.list(Lease, this.scope);
    for (const lease of leases) if (isExpired(lease)) await this.#delete(lease);
  }

  #hold(claim: Claim): Claim {
    this.#held.add(claim);
    return claim;
  }

  // The resourceVersion is a precondition, so a later claim under the same name is left alone.
  async #delete({ metadata: { namespace, name, resourceVersion } }: Lease): Promise<void> {
    await this.#client.delete(Lease, { namespace, name, resourceVersion }).catch(tolerate("Conflict"));
  }

  /** The name of a key's Lease. Replicas of every release must agree on it. */
  nameOf(unique: UniqueKey, key: string): string {
    return `${this.#operator}-claim-${createHash("sha256").update(`${unique.id}\n${key}`).digest("hex").slice(0, 32)}`;
  }

  #leaseFor(unique: UniqueKey, key: string, { object, oldObject }: AdmissionRequest): Lease {
    return {
      apiVersion: Lease.apiVersion,
      kind: Lease.kind,
      metadata: {
        namespace: this.#namespace,
        name: this.nameOf(unique, key),
        labels: { [operatorLabel]: this.#operator, [claimLabel]: "true" },
        annotations: {
          [keyAnnotation]: `${unique.id}: ${key}`.slice(0, 1000),
          [uidsAnnotation]: (oldObject ?? object).metadata.uid ?? "",
          [versionAnnotation]: oldObject?.metadata.resourceVersion ?? "",
        },
      },
      spec: {
        holderIdentity: keyOf(object.metadata),
        acquireTime: microTime(Date.now()),
        leaseDurationSeconds: writeLifetimeMs / 1000,
      },
    };
  }
}

/** The key of the object that a claim is for. */
export function holderOf(lease: Lease): string {
  return lease.spec?.holderIdentity ?? "";
}

function isExpired(lease: Lease): boolean {
  return !(Date.now() - Date.parse(lease.spec?.acquireTime ?? "") <= writeLifetimeMs);
}

function uidsOf(lease: Lease): string[] {
  return lease.metadata.annotations?.[uidsAnnotation]?.split(",") ?? [];
}

/** A retry keeps what the earlier write recorded, since either may be the one that lands. Each create has its own uid. */
function joined(earlier: Lease, retry: Lease): Record<string, string> {
  const uids = [...new Set([...uidsOf(earlier), ...uidsOf(retry)])].slice(-maxUids);
  return { ...earlier.metadata.annotations, [uidsAnnotation]: uids.join() };
}

/** Whether this version of an object, which may be an old one, is the claimed write or a later one. */
function isShownBy(lease: Lease, { metadata: { uid = "", resourceVersion } }: KubeObject): boolean {
  const after = lease.metadata.annotations?.[versionAnnotation];
  return uidsOf(lease).includes(uid) && (!after || isNewer(resourceVersion, after));
}

/** Whether a live read shows that the claimed write was stored, or would have to pass admission again to be stored. */
function hasLanded(lease: Lease, stored: KubeObject | undefined): boolean {
  const after = lease.metadata.annotations?.[versionAnnotation];
  return after ? stored?.metadata.resourceVersion !== after : stored !== undefined;
}
