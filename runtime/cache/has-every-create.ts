import { pause } from "../base/timing.ts";
import type { Client } from "../client/client.ts";
import { isNewer } from "../kube/object.ts";
import type { Cache } from "./cache.ts";

const patience = { waits: 20, eachMs: 10 };

/**
 * Asks the API server for its resourceVersion and its number of objects, and waits a moment for the cache to pass the one
 * or match the other. A match rules out an unseen create, unless an unseen delete makes up for it.
 */
export async function hasEveryCreate(cache: Cache, client: Client): Promise<boolean> {
  let newest: string | undefined;
  const unsubscribe = cache.subscribe(({ object }) => (newest = object?.metadata.resourceVersion ?? newest));
  try {
    const { resourceVersion, count } = await client.listSummary(cache.kind, cache.scope);
    const hasCaughtUp = (): boolean => cache.store.size === count || isNewer(newest, resourceVersion);
    for (let waits = 0; waits < patience.waits && !hasCaughtUp(); waits++) await pause(patience.eachMs);
    return hasCaughtUp();
  } finally {
    unsubscribe();
  }
}
