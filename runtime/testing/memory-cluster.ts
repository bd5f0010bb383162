import { randomUUID } from "node:crypto";
import { decodeObject, objectFaults, withStatusOf } from "../simulator/object-validation.ts";
import { asStored, withServerFields } from "../simulator/stored-form.ts";
import { cloneJson, sameJson } from "../base/json.ts";
import { mergePatch } from "../base/merge-patch.ts";
import type { Cluster } from "../cache/cluster.ts";
import { ApiError } from "../client/api-error.ts";
import type { Draft, PatchOptions } from "../client/client.ts";
import { sameKind, type Kind } from "../kube/kind.ts";
import { byName, keyOf, secondsTime, type KubeObject, type ObjectRef } from "../kube/object.ts";
import type { Access } from "../kube/permissions.ts";
import { addressOf, type Query, type Reader } from "../kube/reader.ts";
import type { Scope } from "../kube/scope.ts";
import { MemoryReader } from "./memory-reader.ts";
import { applied, patched } from "./memory-writes.ts";

type Preconditions = { uid?: string; resourceVersion?: string };

/**
 * A cluster in memory, for one pass of a controller. Like the API server, it applies and checks schemas, keeps `status`
 * apart, counts generations, refuses stale writes and honours finalizers. It runs no webhooks and collects no garbage.
 */
export class MemoryCluster {
  /** Every call so far, as RBAC would see it. */
  readonly calls: Access[] = [];
  readonly #objects = new Map<string, KubeObject>();
  readonly #kinds: readonly Kind[];
  #revision = 0;

  /** `kinds` are those that `discover` finds. */
  constructor(objects: readonly KubeObject[], kinds: readonly Kind[]) {
    this.#kinds = kinds;
    for (const { metadata } of objects)
      this.#revision = Math.max(this.#revision, Number(metadata.resourceVersion) || 0);
    for (const object of objects) {
      const metadata = { ...newIdentity(), resourceVersion: String(++this.#revision), ...cloneJson(object.metadata) };
      this.#objects.set(idOf(object, metadata), asStored({ ...cloneJson(object), metadata }));
    }
  }

  get objects(): KubeObject[] {
    return cloneJson([...this.#objects.values()].sort(byName));
  }

  /** What a pass is given. Its functions work when they are taken off the object, as those of a real cluster do. */
  get cluster(): Cluster {
    const live: Reader = { get: (kind, ref) => this.#get(kind, ref), list: (kind, query) => this.#list(kind, query) };
    return {
      ...live,
      live,
      listMetadata: (kind, scope) => this.#listMetadata(kind, scope),
      discover: async (apiVersion, kind) => this.#kinds.find((known) => sameKind(known, { apiVersion, kind })),
      create: async (kind, object) => this.#create(kind, object),
      apply: async (kind, object, fieldManager) => this.#apply(kind, object, fieldManager),
      patch: async (kind, ref, patch, options) => this.#patch(kind, ref, patch, options),
      delete: async (kind, ref) => this.#delete(kind, ref),
    };
  }

  /** Reads one object without recording a call. */
  stored<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef): T | undefined {
    const object = this.#objects.get(idOf(kind, addressOf(kind, ref)));
    return object && (decodeObject(kind, object).object as T);
  }

  async #get<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef): Promise<T | undefined> {
    this.calls.push({ verb: "get", kind, ...addressOf(kind, ref) });
    const object = this.stored(kind, ref);
    return cloneJson(await new MemoryReader(object ? [object] : []).get(kind, ref));
  }

  async #list<T extends KubeObject>(kind: Kind<T>, query: Query<T> = {}, name?: string): Promise<readonly T[]> {
    const namespace = kind.scope === "Namespaced" ? query.namespace : undefined;
    this.calls.push({ verb: "list", kind, namespace, name });
    return cloneJson(await new MemoryReader([...this.#objects.values()]).list(kind, { ...query, namespace }));
  }

  async #listMetadata(kind: Kind, { name, ...query }: Scope = {}): Promise<KubeObject[]> {
    const found = (await this.#list(kind, query, name)).filter(({ metadata }) => !name || metadata.name === name);
    return found.map(({ metadata }) => ({ apiVersion: kind.apiVersion, kind: kind.kind, metadata }));
  }

  #create<T extends KubeObject>(kind: Kind<T>, draft: Draft<T>): T {
    const { name, generateName } = (draft as KubeObject).metadata;
    const metadata = {
      ...draft.metadata,
      name: name || `${generateName ?? ""}${generateName ? randomUUID().slice(0, 5) : ""}`,
    };
    this.calls.push({ verb: "create", kind, namespace: addressOf(kind, metadata).namespace });
    if (this.stored(kind, metadata)) throw refusal(kind, metadata, 409, "AlreadyExists", "already exists");
    return this.#write(kind, metadata, { ...draft, metadata });
  }

  #apply<T extends KubeObject>(kind: Kind<T>, draft: Draft<T>, fieldManager = "operator"): T {
    const ref = addressOf(kind, draft.metadata);
    const stored = this.stored(kind, ref);
    this.calls.push({ verb: "patch", kind, ...ref });
    if (!stored) this.calls.push({ verb: "create", kind, ...ref });
    const next = applied(stored, cloneJson(draft as KubeObject), fieldManager);
    return this.#write(kind, ref, next, { managedFields: next.metadata.managedFields });
  }

  #patch<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef, patch: object, options: PatchOptions = {}): T {
    const { subresource, type = "merge" } = options;
    this.calls.push({ verb: "patch", kind, subresource, ...addressOf(kind, ref) });
    const stored = this.stored(kind, ref);
    if (!stored) throw refusal(kind, ref, 404, "NotFound", "does not exist");
    if (subresource && !kind.hasStatus) throw refusal(kind, ref, 404, "NotFound", "has no status subresource");
    return this.#write(kind, ref, patched(stored, patch, type), { subresource });
  }

  #delete(kind: Kind, ref: ObjectRef & Preconditions): boolean {
    this.calls.push({ verb: "delete", kind, ...addressOf(kind, ref) });
    const stored = this.stored(kind, ref);
    if (!stored) return false;
    checkPreconditions(kind, stored, ref);
    const { metadata } = stored;
    const marked = { deletionTimestamp: secondsTime(Date.now()), generation: (metadata.generation ?? 0) + 1 };
    if (!metadata.deletionTimestamp) this.#store(kind, { ...stored, metadata: { ...metadata, ...marked } }, stored);
    return true;
  }

  #write<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    body: object,
    { subresource, managedFields }: { subresource?: string; managedFields?: unknown[] } = {},
  ): T {
    const stored = this.stored(kind, ref);
    const identity = { apiVersion: kind.apiVersion, kind: kind.kind, metadata: addressOf(kind, ref) };
    const sent = mergePatch(body, identity) as KubeObject;
    if (kind.scope === "Cluster") delete sent.metadata.namespace;
    if (stored) checkPreconditions(kind, stored, sent.metadata);
    const kept = stored && subresource ? withStatusOf(kind, stored, sent) : withStatusOf(kind, sent, stored);
    const { object } = decodeObject(kind, withServerFields(kept, stored));
    // A test may leave out of its objects whatever the pass does not need, so only new faults count.
    const oldFaults = stored ? objectFaults(kind, stored) : [];
    const faults = objectFaults(kind, object).filter((fault) => !oldFaults.some((old) => sameJson(old, fault)));
    if (faults.length > 0) {
      const causes = faults.map(({ field, message }) => `${field}: ${message}`).join("; ");
      throw refusal(kind, ref, 422, "Invalid", `is invalid: ${causes}`);
    }
    const metadata = { ...(!stored && newIdentity()), ...object.metadata, ...(managedFields && { managedFields }) };
    return this.#store(kind, asStored({ ...object, metadata }), stored) as T;
  }

  #store(kind: Kind, object: KubeObject, old: KubeObject | undefined): KubeObject {
    const { metadata } = object;
    const desired = (of: KubeObject): KubeObject => ({ ...withStatusOf(kind, of, undefined), metadata });
    if (!sameJson(object, old)) metadata.resourceVersion = String(++this.#revision);
    if (old && !sameJson(desired(object), desired(old))) metadata.generation = (metadata.generation ?? 0) + 1;
    if (metadata.deletionTimestamp && !metadata.finalizers?.length) this.#objects.delete(idOf(kind, metadata));
    else this.#objects.set(idOf(kind, metadata), cloneJson(object));
    return cloneJson(object);
  }
}

function idOf({ apiVersion, kind }: Pick<Kind, "apiVersion" | "kind">, ref: ObjectRef): string {
  return `${apiVersion} ${kind} ${keyOf(ref)}`;
}

function newIdentity(): { uid: string; generation: number; creationTimestamp: string } {
  return { uid: randomUUID(), generation: 1, creationTimestamp: secondsTime(Date.now()) };
}

function checkPreconditions(kind: Kind, { metadata }: KubeObject, { uid, resourceVersion }: Preconditions): void {
  if ((uid && uid !== metadata.uid) || (resourceVersion && resourceVersion !== metadata.resourceVersion)) {
    throw refusal(kind, metadata, 409, "Conflict", "has changed since it was read");
  }
}

function refusal({ kind }: Kind, ref: ObjectRef, status: number, reason: string, problem: string): ApiError {
  return new ApiError(`${kind} ${keyOf(ref)} ${problem}`, { status, reason });
}
