import type { Kind } from "../kube/kind.ts";
import { keyOf } from "../kube/object.ts";
import type { Scope } from "../kube/scope.ts";
import type { Client } from "./client.ts";

/** The resourceVersion of each object, by key. */
export type Versions = ReadonlyMap<string, string>;

interface Listed {
  versions: Versions;
  resourceVersion: string;
  /** Whether the list before this one had the same resourceVersion. If not, the next one is unlikely to either. */
  isQuiet: boolean;
  expiry: NodeJS.Timeout;
}

/** A list is kept only for a burst of requests. */
const keepMs = 1000;

/** Lists only metadata, which is enough to tell what a cache has missed. */
export class VersionLists {
  readonly #latest = new Map<string, Listed>();

  /** `key` identifies the kind and scope. The answer is always live, and is the same map for as long as it is unchanged. */
  async read(key: string, client: Client, kind: Kind, scope: Scope): Promise<Versions> {
    const last = this.#latest.get(key);
    // Two lists with one resourceVersion hold the same objects, and asking for it costs a page of one object.
    if (last?.isQuiet && last.resourceVersion === (await client.listVersion(kind, scope))) {
      last.expiry.refresh();
      return last.versions;
    }
    const versions = new Map<string, string>();
    let resourceVersion = "";
    for await (const page of client.pages(kind, scope, "metadata")) {
      resourceVersion = page.metadata.resourceVersion;
      for (const { metadata } of page.items) versions.set(keyOf(metadata), metadata.resourceVersion ?? "");
    }
    if (versions.size > 1 && resourceVersion) {
      clearTimeout(last?.expiry);
      const expiry = setTimeout(() => this.#latest.delete(key), keepMs).unref();
      this.#latest.set(key, { versions, resourceVersion, isQuiet: resourceVersion === last?.resourceVersion, expiry });
    }
    return versions;
  }
}
