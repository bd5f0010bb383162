import { ownValue } from "../base/json.ts";
import type { Change } from "../cache/cache.ts";
import type { KubeObject } from "../kube/object.ts";
import { matchesSelector, type LabelSelector } from "../kube/selector.ts";

/** Decides whether a change is worth a reconcile. */
export type Predicate<T = KubeObject> = (change: Change<T>) => boolean;

function differs(read: (object: KubeObject) => unknown): Predicate {
  return ({ old, object }) => !old || !object || old.metadata.uid !== object.metadata.uid || read(old) !== read(object);
}

/**
 * Ready-made predicates. The ones that compare an old object with a new one also pass every creation and deletion.
 * @example filter: when.or(when.generationChanged, when.annotationChanged("acme.example/paused"))
 */
export const when = {
  /** The spec changed, or deletion began. Writes to status, labels and annotations do not pass. */
  generationChanged: differs(({ metadata }) => `${metadata.generation} ${metadata.deletionTimestamp}`),
  annotationChanged: (key: string): Predicate => differs(({ metadata }) => ownValue(metadata.annotations, key)),
  /** The object's labels match the selector. On an update, the new labels are tested. */
  labelled:
    (selector: LabelSelector): Predicate =>
    ({ old, object = old }) =>
      matchesSelector(selector, object?.metadata.labels),
  named:
    (name: string): Predicate =>
    ({ old, object = old }) =>
      object?.metadata.name === name,
  and:
    <T>(...all: Predicate<T>[]): Predicate<T> =>
    (change) =>
      all.every((passes) => passes(change)),
  or:
    <T>(...any: Predicate<T>[]): Predicate<T> =>
    (change) =>
      any.some((passes) => passes(change)),
  not:
    <T>(passes: Predicate<T>): Predicate<T> =>
    (change) =>
      !passes(change),
};
