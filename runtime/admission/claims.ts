import { createHash } from "node:crypto";
import { tolerate } from "../kube/api-error.ts";
import type { Change } from "../kube/cache.ts";
import type { Client } from "../kube/client.ts";
import type { Kind } from "../kube/kind.ts";
import { keyOf, microTime, operatorLabel, refOf, type KubeObject } from "../kube/object.ts";
import { liveReader } from "../kube/reader.ts";
import { Lease } from "../kube/system-kinds.ts";
import type { Logger } from "../telemetry/logger.ts";
import { messageOf } from "../telemetry/text.ts";
import type { AdmissionRequest, Fault, UniqueKey } from "./handler.ts";
import { writeLifetimeMs } from "./pending-writes.ts";
import { clash } from "./unique-key.ts";

const claimLabel = "kube-gatehouse/claim";
const uidAnnotation = "kube-gatehouse/claim-uid";
const versionAnnotation = "kube-gatehouse/claim-after-version";
const keyAnnotation = "kube-gatehouse/claim-key";
const maxAttempts = 5;

/** A Lease that this replica took for a write. */
export interface Claim {
  kind: Kind;
  lease: Lease;
}

/**
 * Makes "only one" hold under concurrency. Admission runs before storage, so two writes can each see no holder; a Lease
 * named after the key lets only one of them through at a time. The stored objects stay the truth.
 */
export class Claims {
  readonly #client: Client;
  readonly #operator: string;
  readonly #namespace: string;
  readonly #log: Logger;
  readonly #held = new Set<Claim>();

  constructor(client: Client, { operator, namespace, log }: { operator: string; namespace: string; log: Logger }) {
    this.#client = client;
    this.#operator = operator;
    this.#namespace = namespace;
    this.#log = log;
  }

  /** Reserves `key` for the request's object, or returns why it cannot have it. A dry run only reads. */
  async take(kind: Kind, unique: UniqueKey, key: string, request: AdmissionRequest): Promise<Claim | Fault[]> {
    const { object, dryRun } = request;
    const wanted = this.#leaseFor(unique, key, request);
    for (let attempt = 1; attempt <= maxAttempts; attempt++) {
      let lease = dryRun ? undefined : await this.#client.create(Lease, wanted).catch(tolerate("AlreadyExists"));
      if (!lease) {
        const existing = await this.#client.get(Lease, wanted.metadata);
        if (existing && holderOf(existing) !== keyOf(object.metadata) && (await this.#isInFlight(kind, existing))) {
          const message = `${holderOf(existing)} is being written as ${key} right now`;
          return [
            { field: unique.field, message, fix: "If that write fails, this one can be retried within a minute." },
          ];
        }
        if (dryRun) return clash(unique, object, key, await this.#holders(kind, unique, key));
        if (!existing) continue;
        const swap = {
          ...wanted,
          metadata: { ...wanted.metadata, resourceVersion: existing.metadata.resourceVersion },
        };
        lease = await this.#client.update(Lease, swap).catch(tolerate("Conflict", "NotFound"));
      }
      if (lease) return this.#verify({ kind, lease }, unique, key, object);
    }
    return [{ field: unique.field, message: `several other writes are competing to be ${key} right now` }];
  }

  /** Frees a key that its holder is giving up, without waiting for a watch to show it. */
  async giveUp(unique: UniqueKey, key: string, holder: KubeObject): Promise<void> {
    const lease = await this.#client.get(Lease, { namespace: this.#namespace, name: this.#nameOf(unique, key) });
    if (lease && lease.metadata.annotations?.[uidAnnotation] === holder.metadata.uid) await this.#delete(lease);
  }

  /** Releases the claims whose writes a cache has shown. */
  observe(kind: Kind, { object }: Change<KubeObject>): void {
    for (const claim of this.#held) {
      const landed = claim.kind === kind && object && holderOf(claim.lease) === keyOf(object.metadata);
      if ((landed && hasLanded(claim.lease, object)) || isExpired(claim.lease)) void this.release(claim);
    }
  }

  /** A failure is only logged: the claim then expires, or is taken over once its write is seen to have landed. */
  async release(claim: Claim): Promise<void> {
    this.#held.delete(claim);
    await this.#delete(claim.lease).catch((error: unknown) => {
      this.#log.warn({ error: messageOf(error) }, "could not release a uniqueness claim; it will expire");
    });
  }

  /** Deletes the claims of writes that never landed. */
  async sweep(): Promise<void> {
    const labels = { matchLabels: { [operatorLabel]: this.#operator, [claimLabel]: "true" } };
    const leases = await this.#client.list(Lease, { namespace: this.#namespace, labels });
    for (const lease of leases) if (isExpired(lease)) await this.#delete(lease);
  }

  // Only a read that begins after the claim is held can rule out a write that landed just before.
  async #verify(claim: Claim, unique: UniqueKey, key: string, object: KubeObject): Promise<Claim | Fault[]> {
    this.#held.add(claim);
    const holders = await this.#holders(claim.kind, unique, key).catch((error: unknown) => {
      void this.release(claim);
      throw error;
    });
    if (holders.length === 0) return claim;
    await this.release(claim);
    return clash(unique, object, key, holders);
  }

  #holders(kind: Kind, unique: UniqueKey, key: string): Promise<readonly KubeObject[]> {
    return liveReader(this.#client).list(kind, { where: { values: (object) => [unique.key(object)], value: key } });
  }

  async #isInFlight(kind: Kind, lease: Lease): Promise<boolean> {
    return !isExpired(lease) && !hasLanded(lease, await this.#client.get(kind, refOf(holderOf(lease))));
  }

  // The resourceVersion makes this delete that very claim, and not a later one under the same name.
  async #delete({ metadata: { namespace, name, resourceVersion } }: Lease): Promise<void> {
    await this.#client.delete(Lease, { namespace, name, resourceVersion }).catch(tolerate("Conflict"));
  }

  #nameOf(unique: UniqueKey, key: string): string {
    return `${this.#operator}-claim-${createHash("sha256").update(`${unique.id}\n${key}`).digest("hex").slice(0, 32)}`;
  }

  #leaseFor(unique: UniqueKey, key: string, { object, oldObject }: AdmissionRequest): Lease {
    return {
      apiVersion: Lease.apiVersion,
      kind: Lease.kind,
      metadata: {
        namespace: this.#namespace,
        name: this.#nameOf(unique, key),
        labels: { [operatorLabel]: this.#operator, [claimLabel]: "true" },
        annotations: {
          [keyAnnotation]: `${unique.id}: ${key}`.slice(0, 1000),
          [uidAnnotation]: (oldObject ?? object).metadata.uid ?? "",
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

function holderOf(lease: Lease): string {
  return lease.spec?.holderIdentity ?? "";
}

function isExpired(lease: Lease): boolean {
  return !(Date.now() - Date.parse(lease.spec?.acquireTime ?? "") <= writeLifetimeMs);
}

/** Whether the claimed write has been stored, or can no longer be without passing admission again. */
function hasLanded(lease: Lease, stored: KubeObject | undefined): boolean {
  const after = lease.metadata.annotations?.[versionAnnotation];
  return after ? stored?.metadata.resourceVersion !== after : stored !== undefined;
}
