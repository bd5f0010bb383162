import { kinds, type InlineObject } from "../kube/builtin-kinds.ts";
import type { Condition } from "../kube/condition.ts";
import { sameKind, type Kind } from "../kube/kind.ts";
import { byName, keyOf, type KubeObject } from "../kube/object.ts";
import { addressOf } from "../kube/reader.ts";
import { scoped } from "../kube/scope.ts";
import { slim } from "../kube/slim.ts";
import { parentKey } from "../reconcile/children.ts";
import type { Controller, PassContext, ReconcileResult } from "../reconcile/controller.ts";
import type { EventSpec } from "../reconcile/events.ts";
import { labelScopeOf } from "../reconcile/label-scope.ts";
import { withPassTimeout } from "../reconcile/pass-timeout.ts";
import { runPass } from "../reconcile/pass.ts";
import { controllerPermissions } from "../reconcile/permissions.ts";
import { reviewWith } from "../reconcile/review.ts";
import { createLogger } from "../telemetry/logger.ts";
import { requireDeclared } from "./strict.ts";
import { memoryCluster } from "./memory-cluster.ts";

/** An object of any kind. Its fields can be read without a cast, by name. */
type AnyObject = KubeObject & Record<string, unknown>;

type AnyStatus = { conditions?: Condition[] } & Record<string, unknown>;

/** One pass to run. */
export interface Reconciliation<T extends KubeObject> {
  /**
   * Its type, as from `manifestOf`, gives that of the resulting `status`. Give it a `deletionTimestamp`, and the
   * controller's finalizer, to test the clean-up.
   */
  object: T | (Pick<KubeObject, "metadata"> & Record<string, unknown>);
  /** What else the cluster holds. `object` takes the place of an older copy of itself. */
  cluster?: readonly InlineObject[];
  /** Kinds for `cluster.discover` to find, besides the built-in ones and those that the controller declares. */
  kinds?: readonly Kind[];
  /** The object is gone, so the controller's `absent` is called. */
  absent?: boolean;
  /** Throws if the pass makes a call that the RBAC rules made from this controller alone would refuse. */
  strict?: boolean;
  /** Gives what the pass throws as `error`, beside what it did first. By default, `reconcile` throws it. */
  catchError?: boolean;
}

/** What one pass did. */
export interface Reconciled<T> {
  status: ("status" extends keyof T ? T["status"] : AnyStatus) | undefined;
  /** The objects of the kinds in `owns` that belong to the object, by namespace and then name. */
  children: AnyObject[];
  events: EventSpec[];
  /** What the pass returned: nothing, or a request to run again. */
  result: ReconcileResult;
  /** The object after the pass. It is undefined once its last finalizer has let it go. */
  object: (T & KubeObject) | undefined;
  /** Everything that the cluster holds after the pass. Give it to the next pass. */
  cluster: AnyObject[];
  /** Set only under `catchError`. */
  error?: unknown;
}

/**
 * Runs one pass of a controller, with its finalizer and children, over a cluster in memory.
 * @example
 * const { status, children } = await reconcile(backups, { object: backup, cluster: [claim] });
 */
export async function reconcile<T extends KubeObject>(
  controller: Controller,
  given: Reconciliation<T>,
): Promise<Reconciled<T>> {
  const { name, kind, spec } = controller;
  const ref = addressOf(kind, given.object.metadata);
  const object = { ...given.object, apiVersion: kind.apiVersion, kind: kind.kind } as KubeObject;
  const isSelf = (other: KubeObject): boolean => sameKind(other, kind) && keyOf(other.metadata) === keyOf(ref);
  const others = (given.cluster ?? []).filter((other) => !isSelf(other));
  const owned = (spec.owns ?? []).map((source) => scoped(source).kind);
  const read = [...(spec.reads ?? []).map(scoped), ...(spec.triggers ?? [])].map((source) => source.kind);
  const memory = memoryCluster(
    given.absent ? others : [...others, { ...object, metadata: { ...object.metadata, ...ref } }],
    [kind, ...owned, ...read, ...(given.kinds ?? []), ...Object.values(kinds)],
  );

  const events: EventSpec[] = [];
  const recordEvent: PassContext["recordEvent"] = (_about, event) => void events.push(event);
  const outcome: Pick<Reconciled<T>, "result" | "error"> = { result: undefined };
  const log = createLogger("silent", { write() {} });
  const timeout = { timeoutMs: spec.timeoutMs, signal: new AbortController().signal, log, onTimeout() {} };
  try {
    outcome.result = await withPassTimeout(timeout, async (signal) => {
      const context = { cluster: memory.cluster, log, signal, recordEvent, review: reviewWith(memory.cluster) };
      const stored = memory.read(kind, ref);
      if (!stored) return spec.absent?.(ref, context);
      return runPass(controller, labelScopeOf(controller), slim(kind, stored), context, () => {});
    });
  } catch (error) {
    if (!given.catchError) throw error;
    outcome.error = error;
  }
  if (given.strict) requireDeclared(`controller ${name}`, memory.calls, controllerPermissions(controller));

  const after = memory.read(kind, ref) as (T & KubeObject & Pick<Reconciled<T>, "status">) | undefined;
  const cluster = [...memory.objects.values()].sort(byName) as AnyObject[];
  const isChild = (other: KubeObject): boolean =>
    owned.some((ownedKind) => sameKind(ownedKind, other)) && parentKey(controller, other) === keyOf(ref);
  return { ...outcome, status: after?.status, children: cluster.filter(isChild), events, object: after, cluster };
}
