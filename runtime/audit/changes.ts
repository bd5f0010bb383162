import { sameJson } from "../base/json.ts";
import type { Cache, Change } from "../cache/cache.ts";
import type { Caches } from "../cache/caches.ts";
import { kinds } from "../kube/builtin-kinds.ts";
import { sameKind, type Kind } from "../kube/kind.ts";
import { namesOnly, type KubeObject } from "../kube/object.ts";
import type { KindAudit } from "./kind-audit.ts";
import type { Author } from "./schedule.ts";

/** A cache that shows every change to a kind: one that the rules have anyway, or else one that keeps little. */
export function watchOf(kind: Kind, declared: readonly Cache[], caches: Caches): Cache {
  const isWhole = ({ scope }: Cache): boolean => !scope.namespace && !scope.name && !scope.labels;
  return (
    declared.find((cache) => sameKind(cache.kind, kind) && isWhole(cache)) ?? caches.open({ ...kind, trim: namesOnly })
  );
}

/** Tells the audits of each change to what their rules read. Returns the way to stop. */
export function followReads(cache: Cache, audits: readonly KindAudit[], ownNamespace: string): () => void {
  return cache.subscribe((change) => {
    const author = authorOf(change, ownNamespace);
    for (const object of [change.old, change.object]) {
      if (author && object) for (const audit of audits) audit.noteReadChange(cache.kind, object, author);
    }
  });
}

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
