import type { Kind } from "../kube/kind.ts";
import { byName, type KubeObject } from "../kube/object.ts";
import { matchesQuery, type Query, type Reader } from "../kube/reader.ts";
import { slim } from "../kube/slim.ts";
import type { Client } from "./client.ts";

/** Asks the API server every time. */
export function liveReader(client: Client): Reader {
  return {
    async get(kind, ref) {
      const object = await client.get(kind, ref);
      return object && slim(kind, object);
    },
    list: (kind, query) => liveList(client, kind, query),
  };
}

/** `keep` says what to hold of each object that matches, while the later pages are read. */
export async function liveList<T extends KubeObject>(
  client: Client,
  kind: Kind<T>,
  query: Query<T> = {},
  keep = (object: T): T => object,
): Promise<T[]> {
  const found: T[] = [];
  for await (const { items } of client.pages(kind, { namespace: query.namespace, labels: query.labels })) {
    const matching = items.map((item) => slim(kind, item)).filter((item) => matchesQuery(item, query));
    found.push(...matching.map((item) => keep(item)));
  }
  return found.sort(byName);
}
