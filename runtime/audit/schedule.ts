import { sameJson } from "../base/json.ts";
import { backoffDelay } from "../base/timing.ts";
import type { Change } from "../cache/cache.ts";
import { kinds } from "../kube/builtin-kinds.ts";
import { sameKind } from "../kube/kind.ts";
import type { KubeObject } from "../kube/object.ts";

/** Who may have made a change. Tenants write often, and must not be able to keep passes running. */
export type Author = "platform" | "tenant";

/** Who may be behind a change. It gives nothing for a write that touched only what the cache trims away. */
export function authorOf({ old, object }: Change<KubeObject>, ownNamespace: string): Author | undefined {
  if (old && object) {
    const after = { ...object, metadata: { ...object.metadata, resourceVersion: old.metadata.resourceVersion } };
    if (sameJson(old, after)) return undefined;
    // A controller may write a status for each write by a tenant, such as a count of the object's users.
    if (sameJson({ ...old, status: null }, { ...after, status: null })) return "tenant";
  }
  const changed = (object ?? old) as KubeObject;
  const { namespace = ownNamespace } = changed.metadata;
  // Many clusters let tenants create and label their own Namespaces.
  return namespace !== ownNamespace || sameKind(changed, kinds.Namespace) ? "tenant" : "platform";
}

/** The wait before a pass that a change asks for: a multiple of the last pass's duration, and at least `minMs`. */
const waitAfterPass = { platform: { minMs: 1000, passDurations: 1 }, tenant: { minMs: 60_000, passDurations: 20 } };
const firstRetryMs = 5000;

/** When the next pass over one kind is due. Times are in milliseconds, on any one clock. */
export class Schedule {
  readonly #intervalMs: number;
  readonly #asked = new Set<Author>();
  readonly #earliestPassFor = { platform: -Infinity, tenant: -Infinity };
  #dueAt = -Infinity;
  #failures = 0;

  constructor(intervalMs: number) {
    this.#intervalMs = intervalMs;
  }

  /** Asks for an early pass. */
  request(author: Author): void {
    this.#asked.add(author);
  }

  isDue(now: number): boolean {
    return now >= this.#dueAt || [...this.#asked].some((author) => now >= this.#earliestPassFor[author]);
  }

  /** Notes that a pass begins, and gives the function to call when it ends. A request made meanwhile stays open. */
  begin(began: number): (ended: number, isComplete: boolean) => void {
    // Only a pass that a tenant asked for makes tenants wait, so that a first change is followed up promptly.
    const waiting: Author[] = this.#asked.has("tenant") ? ["platform", "tenant"] : ["platform"];
    this.#asked.clear();
    return (ended, isComplete) => {
      for (const author of waiting) {
        const { minMs, passDurations } = waitAfterPass[author];
        this.#earliestPassFor[author] = ended + Math.max(minMs, passDurations * (ended - began));
      }
      this.#failures = isComplete ? 0 : this.#failures + 1;
      const retry = { baseMs: firstRetryMs, maxMs: this.#intervalMs };
      this.#dueAt = ended + (isComplete ? this.#intervalMs : backoffDelay(this.#failures, retry));
    };
  }
}
