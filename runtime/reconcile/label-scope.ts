import { createHash } from "node:crypto";
import type { KubeObject } from "../kube/object.ts";
import { matchesSelector, selectorQuery } from "../kube/selector.ts";
import type { Controller } from "./controller.ts";

/**
 * A controller's `scope.labels`, which an object can leave while it still has the controller's finalizer.
 *
 * An annotation beside the finalizer records the scope under which it was added. Several copies of one operator may
 * share a finalizer name and watch different labels, and without that record each would clean up the others' objects.
 */
export interface LabelScope {
  includes(object: KubeObject): boolean;
  /** Whether the object was given the controller's finalizer under this scope. */
  isRecordedOn(object: KubeObject): boolean;
  /** Whether the object was also given that finalizer under another scope. */
  isSharedOn(object: KubeObject): boolean;
  /** The part of a merge patch of `metadata` that adds the record, or removes it. */
  recordPatch(isHeld: boolean): object;
}

/** Undefined when the controller's scope does not depend on labels. */
export function labelScopeOf({ spec: { scope, finalizer } }: Controller): LabelScope | undefined {
  const selector = scope?.labels ?? {};
  const query = selectorQuery(selector);
  if (!query) return undefined;
  const annotation = annotationOf(query, finalizer?.name);
  return {
    includes: ({ metadata }) => matchesSelector(selector, metadata.labels),
    isRecordedOn: ({ metadata }) => metadata.annotations?.[annotation] !== undefined,
    isSharedOn: ({ metadata: { annotations = {} } }) =>
      Object.values(annotations).some(
        (other) => other !== query && annotationOf(other, finalizer?.name) in annotations,
      ),
    recordPatch: (isHeld) => ({ annotations: { [annotation]: isHeld ? query : null } }),
  };
}

function annotationOf(query: string, finalizer = ""): string {
  return `kube-gatehouse/scope-${createHash("sha256").update(`${finalizer} ${query}`).digest("hex").slice(0, 12)}`;
}
