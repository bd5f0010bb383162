import { createHash } from "node:crypto";
import type { KubeObject } from "../kube/object.ts";
import { matchesSelector, selectorQuery, type LabelSelector } from "../kube/selector.ts";
import type { Controller } from "./controller.ts";

/**
 * A controller's `scope.labels`, which an object can leave while it still has the controller's finalizer.
 *
 * An annotation beside the finalizer records the scope under which it was added. Several copies of one operator may
 * share a finalizer name and watch different labels, and without that record each would clean up the others' objects.
 */
export class LabelScope {
  readonly #selector: LabelSelector;
  readonly #query: string;
  readonly #finalizer: string;
  readonly #annotation: string;

  /** Undefined when the controller's scope does not depend on labels. */
  static of({ spec: { scope, finalizer } }: Controller): LabelScope | undefined {
    return scope?.labels && selectorQuery(scope.labels) ? new LabelScope(scope.labels, finalizer?.name) : undefined;
  }

  private constructor(selector: LabelSelector, finalizer = "") {
    this.#selector = selector;
    this.#query = selectorQuery(selector);
    this.#finalizer = finalizer;
    this.#annotation = annotationOf(finalizer, this.#query);
  }

  includes({ metadata }: KubeObject): boolean {
    return matchesSelector(this.#selector, metadata.labels);
  }

  /** Whether the object was given the controller's finalizer under this scope. */
  isRecordedOn({ metadata }: KubeObject): boolean {
    return metadata.annotations?.[this.#annotation] !== undefined;
  }

  /** Whether the object was also given that finalizer under another scope. */
  isSharedOn({ metadata: { annotations = {} } }: KubeObject): boolean {
    return Object.values(annotations).some(
      (query) => query !== this.#query && annotationOf(this.#finalizer, query) in annotations,
    );
  }

  /** The part of a merge patch of `metadata` that adds the record, or removes it. */
  recordPatch(isHeld: boolean): object {
    return { annotations: { [this.#annotation]: isHeld ? this.#query : null } };
  }
}

function annotationOf(finalizer: string, query: string): string {
  return `kube-gatehouse/scope-${createHash("sha256").update(`${finalizer} ${query}`).digest("hex").slice(0, 12)}`;
}
