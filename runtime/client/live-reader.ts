import type { Kind } from "../kube/kind.ts";
import { byName, keyOf, type KubeObject } from "../kube/object.ts";
import { matchesQuery, type Query, type Reader } from "../kube/reader.ts";
import type { Scope } from "../kube/scope.ts";
import { slim } from "../kube/slim.ts";
import type { Client } from "./client.ts";

/** Asks the API server every time. */
export function liveReader(client: Client): Reader {
  return {
    async get(kind, ref) {
      const object = await client.get(kind, ref);
      return object && slim(kind, object);
    },
    async list<T extends KubeObject>(kind: Kind<T>, query: Query<T> = {}): Promise<T[]> {
      const found: T[] = [];
      for await (const { items } of client.pages(kind, { namespace: query.namespace, labels: query.labels })) {
        found.push(...items.map((item) => slim(kind, item)).filter((item) => matchesQuery(item, query)));
      }
      return found.sort(byName);
    },
  };
}

/** The resourceVersion of each object, by key. */
export type Versions = ReadonlyMap<string, string>;

/** Lists only metadata, which is enough to tell what a cache has missed. */
export async function liveVersions(client: Client, kind: Kind, scope: Scope): Promise<Versions> {
  const versions = new Map<string, string>();
  for await (const { items } of client.pages(kind, scope, "metadata")) {
    for (const { metadata } of items) versions.set(keyOf(metadata), metadata.resourceVersion ?? "");
  }
  return versions;
}
