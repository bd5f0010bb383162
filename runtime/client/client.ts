import { parseJson } from "../base/json.ts";
import { defineKind, resourceName, type Kind } from "../kube/kind.ts";
import { keyOf, type DeepPartial, type KubeObject, type ObjectRef } from "../kube/object.ts";
import { addressOf } from "../kube/reader.ts";
import type { Scope } from "../kube/scope.ts";
import { selectorQuery } from "../kube/selector.ts";
import { ApiError, tolerate } from "./api-error.ts";
import type { Call, Transport } from "./transport.ts";

/** An object to write. Its `apiVersion` and `kind` are filled in. */
export type Draft<T extends KubeObject> = DeepPartial<T> & { metadata: ObjectRef };

/** How to patch. The default is a JSON merge patch of the object itself. */
export interface PatchOptions {
  subresource?: "status";
  /** `strategic` works on built-in kinds only. */
  type?: "merge" | "strategic" | "json";
}

export interface WatchEvent<T> {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  object: T;
}

export interface Page<T> {
  items: T[];
  metadata: { resourceVersion: string; continue?: string; remainingItemCount?: number };
}

const patchTypes = {
  merge: "application/merge-patch+json",
  strategic: "application/strategic-merge-patch+json",
  json: "application/json-patch+json",
};
const metadataOnly = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const tableOnly = "application/json;as=Table;g=meta.k8s.io;v=v1,application/json";
const watchGraceMs = 5000;
/** A page is held several times over while it is parsed, and parsed JSON can be twenty times the size of its text. */
const maxPageBytes = 4 * 1024 * 1024;
const maxPageObjects = 500;
/** A first page for objects that may be large. The API server builds all of a page, even one that we then drop. */
const smallPage = 20;
/** Parsing a page holds up every review, so a list that no review waits for takes many short pages. */
export const inBackground = { first: smallPage, aimBytes: 128 * 1024 };

/** Typed, uncached calls to the API server. */
export class Client {
  readonly #transport: Transport;
  readonly #fieldManager: string;
  readonly #signal: AbortSignal | undefined;

  constructor(transport: Transport, fieldManager: string, signal?: AbortSignal) {
    this.#transport = transport;
    this.#fieldManager = fieldManager;
    this.#signal = signal;
  }

  /** The same connections, with calls that are cancelled when `signal` aborts. */
  until(signal: AbortSignal): Client {
    return new Client(this.#transport, this.#fieldManager, signal);
  }

  async call<T>(call: Call): Promise<T> {
    return (await this.#transport.json({ ...call, signal: this.#signal })).value as T;
  }

  async get<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef): Promise<T | undefined> {
    if (!isAddressable(kind, ref)) return undefined;
    return this.call<T>(about("get", kind, ref)).catch(tolerate("NotFound"));
  }

  /** Asks for a Table without the object, since even `metadata` can be as large as all the rest. */
  async getVersion(kind: Kind, ref: ObjectRef): Promise<string | undefined> {
    if (!isAddressable(kind, ref)) return undefined;
    const call = { ...about("get", kind, ref), accept: tableOnly, query: { includeObject: "None" } };
    return (await this.call<KubeObject>(call).catch(tolerate("NotFound")))?.metadata.resourceVersion;
  }

  /** The pages of a list, each bounded in objects and in bytes. */
  async *pages<T extends KubeObject>(
    kind: Kind<T>,
    scope: Scope = {},
    form?: "metadata",
    { first = maxPageObjects, aimBytes = maxPageBytes / 2 } = {},
  ): AsyncGenerator<Page<T>> {
    // Secrets and ConfigMaps often hold whole files.
    const isBulky = !form && !kind.group && ["Secret", "ConfigMap"].includes(kind.kind);
    let limit = isBulky ? smallPage : first;
    for (let token: string | undefined = ""; token !== undefined;) {
      const query: Call["query"] = { continue: token, limit: String(limit) };
      const call: Call = { ...listing("list", kind, scope, query), accept: form && metadataOnly, signal: this.#signal };
      // The API server can limit only the number of objects, so a page that is too large is asked for again with fewer.
      const { value: page, bytes } = await this.#transport.json<Page<T>>(call, limit > 1 ? maxPageBytes : Infinity);
      if (!page) {
        limit = Math.max(1, Math.floor(limit / 4));
        continue;
      }
      limit = Math.min(maxPageObjects, limit * 2, Math.ceil((limit * aimBytes) / bytes));
      // Items of built-in lists come without these two fields, and an empty metadata list has null for its items.
      page.items = (page.items ?? []).map((item) => Object.assign(item, typeOf(kind)));
      token = page.metadata.continue || undefined;
      yield page;
    }
  }

  /** The resourceVersion that a list would have now. It costs a page of one object. */
  async listVersion(kind: Kind, scope: Scope): Promise<string | undefined> {
    for await (const { metadata } of this.pages(kind, scope, "metadata", { first: 1 })) return metadata.resourceVersion;
    return undefined;
  }

  async list<T extends KubeObject>(kind: Kind<T>, scope?: Scope, form?: "metadata"): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages(kind, scope, form)) items.push(...page.items);
    return items;
  }

  /**
   * Opens a watch that the server ends after `seconds`. One that outlives that has stalled, and fails.
   * An error event is thrown as an `ApiError`.
   */
  async watch<T extends KubeObject>(
    kind: Kind<T>,
    scope: Scope,
    resourceVersion: string,
    seconds: number,
  ): Promise<AsyncGenerator<WatchEvent<T>>> {
    const watch = { watch: "true", allowWatchBookmarks: "true", resourceVersion, timeoutSeconds: String(seconds) };
    const timeoutMs = seconds * 1000 + watchGraceMs;
    const call = { ...listing("watch", kind, scope, watch), timeoutMs, signal: this.#signal };
    return this.#events(call, (await this.#transport.open(call)).setEncoding("utf8"));
  }

  async *#events<T>(call: Call, stream: AsyncIterable<string>): AsyncGenerator<WatchEvent<T>> {
    let partial = "";
    try {
      for await (const chunk of stream) {
        const lines = chunk.split("\n");
        lines[0] = partial + lines[0];
        partial = lines.pop() ?? "";
        for (const line of lines) if (line) yield parseEvent(call, line);
      }
    } catch (cause) {
      throw cause instanceof ApiError ? cause : this.#transport.unreachable(call, cause);
    }
  }

  async create<T extends KubeObject>(kind: Kind<T>, object: Draft<T>): Promise<T> {
    const call = { ...about("create", kind, object.metadata), path: collectionPath(kind, object.metadata.namespace) };
    return this.#write({ ...call, method: "POST", body: { ...object, ...typeOf(kind) } });
  }

  /** Replaces the object, if it still has the resourceVersion that it carries. */
  async update<T extends KubeObject>(kind: Kind<T>, object: Draft<T>): Promise<T> {
    const body = { ...object, ...typeOf(kind) };
    return this.#write({ ...about("update", kind, object.metadata), method: "PUT", body });
  }

  async apply<T extends KubeObject>(kind: Kind<T>, object: Draft<T>, fieldManager = this.#fieldManager): Promise<T> {
    const [contentType, query] = ["application/apply-patch+yaml", { force: "true", fieldManager }];
    const body = { ...object, ...typeOf(kind) };
    return this.#write({ ...about("apply", kind, object.metadata), method: "PATCH", contentType, query, body });
  }

  async patch<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef, body: object, how: PatchOptions = {}): Promise<T> {
    const call = about("patch", kind, ref);
    const path = how.subresource ? `${call.path}/${how.subresource}` : call.path;
    return this.#write({ ...call, path, method: "PATCH", contentType: patchTypes[how.type ?? "merge"], body });
  }

  /** Deletes the object, if it still has the `uid` and `resourceVersion` given. False when it was already gone. */
  async delete(kind: Kind, ref: ObjectRef & { uid?: string; resourceVersion?: string }): Promise<boolean> {
    if (!isAddressable(kind, ref)) return false;
    const preconditions = { uid: ref.uid, resourceVersion: ref.resourceVersion };
    const body = { preconditions, propagationPolicy: "Background" };
    const answer = this.call({ ...about("delete", kind, ref), method: "DELETE", body });
    return (await answer.catch(tolerate("NotFound", "KindNotInstalled"))) !== undefined;
  }

  /** The kinds that the cluster serves in one version of one group. */
  async servedKinds(apiVersion: string): Promise<Kind[]> {
    // The text may come from a user's object, and becomes part of a path.
    if (!/^(?:[a-z0-9][-a-z0-9.]*\/)?[a-z0-9]+$/.test(apiVersion)) return [];
    const [version = "", group = ""] = apiVersion.split("/").reverse();
    const call = { action: `discover ${apiVersion}`, path: `/${group ? "apis" : "api"}/${apiVersion}` };
    type ResourceList = { resources?: { name: string; kind: string; namespaced: boolean }[] };
    const { resources = [] } = (await this.call<ResourceList>(call).catch(tolerate("KindNotInstalled"))) ?? {};
    return resources
      .filter(({ name }) => !name.includes("/"))
      .map(({ name: plural, kind, namespaced }) => {
        const hasStatus = resources.some(({ name }) => name === `${plural}/status`);
        return defineKind({ group, version, kind, plural, scope: namespaced ? "Namespaced" : "Cluster", hasStatus });
      });
  }

  async discover(apiVersion: string, kind: string): Promise<Kind | undefined> {
    return (await this.servedKinds(apiVersion)).find((served) => served.kind === kind);
  }

  #write<T>(call: Call): Promise<T> {
    return this.call({ ...call, query: { fieldManager: this.#fieldManager, ...call.query } });
  }
}

function typeOf({ apiVersion, kind }: Kind): { apiVersion: string; kind: string } {
  return { apiVersion, kind };
}

// Names come from users' manifests. These could not be stored, and would change the meaning of a URL.
function isAddressable(kind: Kind, ref: ObjectRef): boolean {
  const { name, namespace } = addressOf(kind, ref);
  const segments = kind.scope === "Namespaced" ? [namespace, name] : [name];
  return segments.every((segment) => segment && segment.length <= 512 && !/^\.\.?$|[/%]|\p{Cs}/u.test(segment));
}

export function collectionPath(kind: Kind, namespace: string | undefined): string {
  const inside = namespace && kind.scope === "Namespaced" ? `/namespaces/${encodeURIComponent(namespace)}` : "";
  return `/${kind.group ? "apis" : "api"}/${kind.apiVersion}${inside}/${kind.plural}`;
}

function about(verb: string, kind: Kind, ref: ObjectRef): { action: string; path: string } {
  const path = `${collectionPath(kind, addressOf(kind, ref).namespace)}/${encodeURIComponent(ref.name)}`;
  return { action: `${verb} ${kind.kind} ${keyOf(ref)}`, path };
}

function listing(verb: string, kind: Kind, { namespace, name, labels }: Scope, more: Call["query"]): Call {
  const query = {
    fieldSelector: name && `metadata.name=${name}`,
    labelSelector: labels && selectorQuery(labels),
    ...more,
  };
  return { action: `${verb} ${resourceName(kind)}`, path: collectionPath(kind, namespace), query };
}

function parseEvent<T>(call: Call, line: string): WatchEvent<T> {
  const event = parseJson(line) as WatchEvent<T> | { type: "ERROR"; object: { code: number; message: string } };
  if (event.type !== "ERROR") return event;
  throw new ApiError(`${call.action}: ${event.object.message}`, { status: event.object.code, reason: "WatchEnded" });
}
