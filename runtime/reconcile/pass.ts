import { cloneJson, sameJson } from "../base/json.ts";
import { mergeDiff } from "../base/merge-patch.ts";
import type { KubeObject } from "../kube/object.ts";
import { slim } from "../kube/slim.ts";
import { setChildren, type ChildOptions } from "./children.ts";
import type { Controller, PassContext, ReconcileContext, ReconcileResult } from "./controller.ts";
import type { LabelScope } from "./label-scope.ts";

/** One pass over one object: its finalizer's life cycle around the controller's own work. */
export async function runPass(
  controller: Controller,
  labelScope: LabelScope | undefined,
  stored: KubeObject,
  base: PassContext,
  onWritten: (object: KubeObject) => void,
): Promise<ReconcileResult> {
  const { kind, spec } = controller;
  let object = stored;
  let isLastPass = false;

  // Every write is conditional, so that a pass over a stale copy cannot undo what it has not seen.
  async function write(metadata: object, status?: unknown): Promise<void> {
    const patch = { metadata: { ...metadata, resourceVersion: object.metadata.resourceVersion }, status };
    const subresource = status !== undefined && kind.hasStatus ? "status" : undefined;
    object = slim(kind, await base.cluster.patch(kind, object.metadata, patch, { subresource }));
    onWritten(object);
  }

  const context: ReconcileContext<KubeObject> = {
    ...base,
    async updateStatus(status: unknown) {
      const old = (object as { status?: unknown }).status ?? {};
      if (sameJson(old, status)) return false;
      await write({}, mergeDiff(old, status));
      return true;
    },
    setChildren: (children, options?: ChildOptions) =>
      setChildren(base.cluster, controller, object, children, { ...options, isLastPass }),
  };

  const isInScope = labelScope?.includes(object) ?? true;
  const { finalizer } = spec;
  const isRecorded = labelScope?.isRecordedOn(object);
  // Outside the scope, a finalizer with no record of this scope belongs to another copy of the operator.
  if (finalizer && (isInScope || isRecorded)) {
    const finalizers = object.metadata.finalizers ?? [];
    const isHeld = finalizers.includes(finalizer.name);
    const isDeleting = object.metadata.deletionTimestamp !== undefined;
    const isNeeded = !isDeleting && (isInScope ? (finalizer.needed?.(cloneJson(object)) ?? true) : isHeld);
    if (isHeld && !isNeeded) {
      isLastPass = true;
      const unfinished = await finalizer.cleanUp(cloneJson(object), context);
      if (unfinished) return unfinished;
    }
    if (isHeld !== isNeeded || (labelScope && isRecorded !== isNeeded)) {
      const others = finalizers.filter((name) => name !== finalizer.name);
      const changed = isNeeded ? [...others, finalizer.name] : others;
      // A copy of the operator that has since taken the object over still has its own clean-up to do.
      const stays = isHeld === isNeeded || (!isInScope && labelScope?.isSharedOn(object));
      await write({ finalizers: stays ? finalizers : changed, ...labelScope?.recordPatch(isNeeded) });
    }
    if (isDeleting) return;
  }
  return isInScope ? spec.reconcile(cloneJson(object), context) : spec.outOfScope?.(cloneJson(object), base);
}
