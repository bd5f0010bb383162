import { randomUUID } from "node:crypto";
import { decodeObject, objectFaults, withStatusOf } from "../simulator/object-validation.ts";
import { asStored, withServerFields } from "../simulator/stored-form.ts";
import { cloneJson, sameJson } from "../base/json.ts";
import { mergePatch } from "../base/merge-patch.ts";
import type { Cluster } from "../cache/cluster.ts";
import { ApiError } from "../client/api-error.ts";
import { sameKind, type Kind } from "../kube/kind.ts";
import { keyOf, secondsTime, type KubeObject, type ObjectRef } from "../kube/object.ts";
import type { Access } from "../kube/permissions.ts";
import { addressOf, type Query } from "../kube/reader.ts";
import { slim } from "../kube/slim.ts";
import { MemoryReader } from "./memory-reader.ts";
import { applied, patched } from "./memory-writes.ts";

type Preconditions = { uid?: string; resourceVersion?: string };
type WriteOptions = { subresource?: string; managedFields?: unknown[] };

interface MemoryCluster {
  cluster: Cluster;
  /** Every call so far, as RBAC would see it. */
  calls: Access[];
  objects: ReadonlyMap<string, KubeObject>;
  /** Reads one object without recording a call. */
  read: (kind: Kind, ref: ObjectRef) => KubeObject | undefined;
}

/**
 * A cluster in memory, for one pass of a controller. Like the API server, it applies and checks schemas, keeps `status`
 * apart, counts generations, refuses stale writes and honours finalizers. It runs no webhooks and collects no garbage.
 */
export function memoryCluster(given: readonly KubeObject[], discoverable: readonly Kind[]): MemoryCluster {
  const calls: Access[] = [];
  const objects = new Map<string, KubeObject>();
  let revision = given.reduce((most, { metadata }) => Math.max(most, Number(metadata.resourceVersion) || 0), 0);
  for (const object of cloneJson(given)) {
    const metadata = { ...newIdentity(), resourceVersion: String(++revision), ...object.metadata };
    objects.set(idOf(object, metadata), asStored({ ...object, metadata }));
  }

  function read(kind: Kind, ref: ObjectRef): KubeObject | undefined {
    const object = objects.get(idOf(kind, addressOf(kind, ref)));
    return object && decodeObject(kind, object).object;
  }

  /** Records a call about one object, and gives that object. */
  function call(verb: string, kind: Kind, ref: ObjectRef, subresource?: string): KubeObject | undefined {
    calls.push({ verb, kind, subresource, ...addressOf(kind, ref) });
    return read(kind, ref);
  }

  async function get<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef): Promise<T | undefined> {
    const object = call("get", kind, ref);
    return object && cloneJson(slim(kind, object as T));
  }

  async function list<T extends KubeObject>(kind: Kind<T>, query: Query<T> = {}, name?: string): Promise<readonly T[]> {
    const namespace = kind.scope === "Namespaced" ? query.namespace : undefined;
    calls.push({ verb: "list", kind, namespace, name });
    return cloneJson(await new MemoryReader([...objects.values()]).list(kind, { ...query, namespace }));
  }

  function write<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef, body: object, how: WriteOptions = {}): T {
    const { subresource, ...recorded } = how;
    const stored = read(kind, ref);
    const identity = { apiVersion: kind.apiVersion, kind: kind.kind, metadata: addressOf(kind, ref) };
    const sent = mergePatch(body, identity) as KubeObject;
    if (kind.scope === "Cluster") delete sent.metadata.namespace;
    if (stored) checkPreconditions(kind, stored, sent.metadata);
    const kept = stored && subresource ? withStatusOf(kind, stored, sent) : withStatusOf(kind, sent, stored);
    const { object } = decodeObject(kind, withServerFields(kept, stored));
    // A test may leave out of its objects whatever the pass does not need, so only new faults count.
    const oldFaults = stored ? objectFaults(kind, stored) : [];
    const faults = objectFaults(kind, object).filter((fault) => !oldFaults.some((old) => sameJson(old, fault)));
    const causes = faults.map(({ field, message }) => `${field}: ${message}`).join("; ");
    if (causes) throw refusal(kind, ref, 422, "Invalid", `is invalid: ${causes}`);
    const metadata = { ...(!stored && newIdentity()), ...object.metadata, ...recorded };
    return store(kind, asStored({ ...object, metadata }), stored) as T;
  }

  function store(kind: Kind, object: KubeObject, old: KubeObject | undefined): KubeObject {
    const { metadata } = object;
    const desired = (of: KubeObject): KubeObject => ({ ...withStatusOf(kind, of, undefined), metadata });
    if (!sameJson(object, old)) metadata.resourceVersion = String(++revision);
    if (old && !sameJson(desired(object), desired(old))) metadata.generation = (metadata.generation ?? 0) + 1;
    if (metadata.deletionTimestamp && !metadata.finalizers?.length) objects.delete(idOf(kind, metadata));
    else objects.set(idOf(kind, metadata), cloneJson(object));
    return cloneJson(object);
  }

  const cluster: Cluster = {
    get,
    list,
    live: { get, list },
    discover: async (apiVersion, kind) => discoverable.find((known) => sameKind(known, { apiVersion, kind })),
    async listMetadata(kind, { name, ...query } = {}) {
      const found = (await list(kind, query, name)).filter(({ metadata }) => !name || metadata.name === name);
      return found.map(({ metadata }) => ({ apiVersion: kind.apiVersion, kind: kind.kind, metadata }));
    },
    async create(kind, draft) {
      const { name, generateName } = (draft as KubeObject).metadata;
      const ref = { ...draft.metadata, name: name || (generateName ? generateName + randomUUID().slice(0, 5) : "") };
      calls.push({ verb: "create", kind, namespace: addressOf(kind, ref).namespace });
      if (read(kind, ref)) throw refusal(kind, ref, 409, "AlreadyExists", "already exists");
      return write(kind, ref, draft);
    },
    async apply(kind, draft, fieldManager = "operator") {
      const stored = call("patch", kind, draft.metadata) ?? call("create", kind, draft.metadata);
      const next = applied(stored, cloneJson(draft as KubeObject), fieldManager);
      return write(kind, draft.metadata, next, { managedFields: next.metadata.managedFields });
    },
    async patch(kind, ref, patch, { subresource, type = "merge" } = {}) {
      const stored = call("patch", kind, ref, subresource);
      if (!stored) throw refusal(kind, ref, 404, "NotFound", "does not exist");
      if (subresource && !kind.hasStatus) throw refusal(kind, ref, 404, "NotFound", "has no status subresource");
      return write(kind, ref, patched(stored, patch, type), { subresource });
    },
    async delete(kind, ref) {
      const stored = call("delete", kind, ref);
      if (!stored) return false;
      checkPreconditions(kind, stored, ref);
      const { metadata } = stored;
      const marked = { deletionTimestamp: secondsTime(Date.now()), generation: (metadata.generation ?? 0) + 1 };
      if (!metadata.deletionTimestamp) store(kind, { ...stored, metadata: { ...metadata, ...marked } }, stored);
      return true;
    },
  };
  return { cluster, calls, objects, read };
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
