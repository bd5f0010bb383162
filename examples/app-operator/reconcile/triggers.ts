import { defineTrigger, kinds, sameJson, when } from "kube-gatehouse";
import type { Kind, KubeObject, ObjectRef, Predicate, Reader } from "kube-gatehouse";
import { istioLabel } from "../oam/labels.ts";

export type Trigger = ReturnType<typeof defineTrigger>;
type Affects = (changed: KubeObject, cluster: Reader) => Promise<ObjectRef[]>;

/** Passes creations, deletions, and updates that change what `read` returns. */
export function changed<T extends KubeObject>(read: (object: T) => unknown): Predicate<T> {
  return ({ old, object }) =>
    !old || !object || old.metadata.uid !== object.metadata.uid || !sameJson(read(old), read(object));
}

export const createdOrDeleted: Predicate = changed(() => undefined);

/** Passes everything but writes to the status of a kind that has generations. */
export const edited: Predicate = when.or(
  when.generationChanged,
  changed(({ metadata }) => [metadata.labels, metadata.annotations, metadata.ownerReferences]),
);

export function allOf(own: Kind): Affects {
  return async (_changed, cluster) => (await cluster.list(own)).map(({ metadata }) => metadata);
}

/**
 * The objects in the namespace of what changed; all of them, if that is cluster-scoped. A pass with nothing to do
 * only reads caches, so this is cheaper to keep right than an index for each reference.
 */
export function neighbours(own: Kind): Affects {
  return async ({ kind, metadata }, cluster) => {
    const namespace = kind === "Namespace" ? metadata.name : metadata.namespace;
    return (await cluster.list(own, { namespace })).map((object) => object.metadata);
  };
}

export function onNeighbours(own: Kind, watched: readonly Kind[], filter?: Predicate): Trigger[] {
  return watched.map((kind) => defineTrigger(kind, { filter, affects: neighbours(own) }));
}

export function onIstioLabel(own: Kind): Trigger {
  const filter = changed(({ metadata }) => metadata.labels?.[istioLabel]);
  return defineTrigger(kinds.Namespace, { filter, affects: neighbours(own) });
}
