import type { Finding } from "../admission/finding.ts";
import type { Handler } from "../admission/handler.ts";
import type { Backoff } from "../base/timing.ts";
import type { Cluster } from "../cache/cluster.ts";
import type { InlineObject } from "../kube/builtin-kinds.ts";
import type { Kind } from "../kube/kind.ts";
import type { KubeObject, ObjectRef } from "../kube/object.ts";
import type { Permission } from "../kube/permissions.ts";
import type { Reader } from "../kube/reader.ts";
import type { Source, Scope } from "../kube/scope.ts";
import { declaredSelectorProblems } from "../kube/selector.ts";
import type { Logger } from "../telemetry/logger.ts";
import type { EventSpec } from "./events.ts";
import type { Predicate } from "./predicates.ts";

/** Nothing when the work is done; otherwise when to look again. To retry with backoff and log why, throw. */
export type ReconcileResult = { requeueAfterMs: number } | { requeue: true } | void;

/** What every pass is given. */
export interface PassContext {
  /** Its calls are cancelled when `signal` aborts. */
  cluster: Cluster;
  log: Logger;
  /**
   * Aborts when this replica stops leading, or is stopping and has waited long enough. With a `timeoutMs`, it also
   * aborts when the pass times out or ends.
   */
  signal: AbortSignal;
  /** Records an event in the background. */
  recordEvent: (about: KubeObject, event: EventSpec) => void;
  /** What a handler's rules would find if this object were created, under the live settings. Nothing is written. */
  review: <T extends KubeObject>(handler: Handler<T>, object: T) => Promise<Finding[]>;
}

/** What a pass over an existing object is given. */
export interface ReconcileContext<T> extends PassContext {
  /**
   * Makes this the object's whole status. Resolves to false, having written nothing, if it already is. If the object
   * has changed since it was read, the pass ends and runs again.
   */
  updateStatus: (status: T extends { status?: infer Status } ? Status : never) => Promise<boolean>;
  /**
   * Makes these the object's children: applies those that are new, changed or tampered with, and deletes its other
   * children of the kinds in `owns`. A child in the object's namespace is given it as controlling owner, unless the
   * child sets `ownerReferences` itself. Children without an owner need a finalizer that calls `setChildren([])`.
   * One child's failure does not stop the others; the first is thrown at the end. With `prune: false` nothing is
   * deleted: use it when only some of the children could be worked out. An object that is being deleted gets no
   * children that it would own.
   */
  setChildren: (children: readonly InlineObject[], options?: { prune?: boolean }) => Promise<void>;
}

/** Keeps an object from going away until its clean-up has succeeded. */
export interface Finalizer<T> {
  name: string;
  /**
   * By default, every object needs the finalizer until it is deleted, even one that has left `scope.labels`. Give this
   * to have clean-up run, and the finalizer removed, as soon as it turns false.
   */
  needed?(object: T): boolean;
  /** The finalizer stays if this throws or asks for a requeue. */
  cleanUp(object: T, context: ReconcileContext<T>): ReconcileResult | Promise<ReconcileResult>;
}

/** Which objects to watch, and which of a controller's own objects each one affects. */
export interface TriggerSpec<T> extends Scope {
  filter?: Predicate<T>;
  /** On an update it is called for the old object and the new. */
  affects(object: T, cluster: Reader): readonly ObjectRef[] | Promise<readonly ObjectRef[]>;
}

/** A declared trigger, for a controller's `triggers`. */
export interface Trigger {
  readonly kind: Kind;
  /** @internal */
  readonly spec: TriggerSpec<KubeObject>;
}

/** A controller of one kind. */
export interface ControllerSpec<T> {
  /** Names it in `--controllers`, logs and metrics. */
  name: string;
  /** What its events come from. By default, its name. */
  eventSource?: string;
  /** How many objects it works on at once. By default, one. */
  workers?: number;
  /** The part of the kind to watch. By default, all of it. */
  scope?: Scope;
  /** Which changes to its own objects start a pass. By default, all. */
  filter?: Predicate<T>;
  triggers?: readonly Trigger[];
  /** The kinds of its children. A change to a child starts a pass over its owner. */
  owns?: readonly Source[];
  /** Kinds to cache for reading, whose changes start nothing. */
  reads?: readonly Source[];
  /** Access that it needs beyond what the fields above imply, for the RBAC rules. */
  permissions?: readonly Permission[];
  finalizer?: Finalizer<T>;
  /** For failed passes. By default, from 25 ms up to 5 minutes. */
  backoff?: Backoff;
  /**
   * How long a pass may take. After that its signal aborts, and it is logged, counted and retried with backoff. A pass
   * that ignores its signal loses its worker, and its object waits until it returns. By default no pass is aborted,
   * and one that outlasts a minute is only logged and counted.
   */
  timeoutMs?: number;
  /** Brings the world in line with the object, which is the pass's own copy. With a finalizer, not called on deletion. */
  reconcile(object: T, context: ReconcileContext<T>): ReconcileResult | Promise<ReconcileResult>;
  /** Called instead of `reconcile` for an object that was deleted, or that a trigger named and that does not exist. */
  absent?(ref: ObjectRef, context: PassContext): ReconcileResult | Promise<ReconcileResult>;
  /**
   * Called instead of `reconcile` for an object that exists outside `scope.labels`: one that left, or that a trigger
   * named. When it is deleted later, the finalizer's `cleanUp` runs, and `absent` may not be called.
   */
  outOfScope?(object: T, context: PassContext): ReconcileResult | Promise<ReconcileResult>;
}

/** A declared controller, for an operator's `controllers`. */
export interface Controller {
  readonly name: string;
  readonly kind: Kind;
  /** @internal */
  readonly spec: ControllerSpec<KubeObject>;
}

/**
 * Declares a controller. Its caches and RBAC rules follow from this. Only the leader runs it.
 * @example
 * defineController(Backup, {
 *   name: "backup",
 *   filter: when.generationChanged,
 *   async reconcile(backup, { updateStatus }) {
 *     await updateStatus({ conditions: setCondition(backup, { type: "Ready", status: "True", reason: "Done" }) });
 *   },
 * });
 */
export function defineController<T extends KubeObject>(kind: Kind<T>, spec: ControllerSpec<NoInfer<T>>): Controller {
  const { workers = 1, timeoutMs, scope } = spec;
  if (!Number.isInteger(workers) || workers < 1)
    throw new Error(`controller ${spec.name} needs at least one worker, not ${workers}`);
  if (timeoutMs !== undefined && !(timeoutMs > 0))
    throw new Error(`controller ${spec.name} needs a timeoutMs above 0, not ${timeoutMs}`);
  const [problem] = declaredSelectorProblems(scope?.labels ?? {});
  if (problem) throw new Error(`controller ${spec.name} has an invalid scope.labels: ${problem.message}`);
  return { name: spec.name, kind, spec: spec as unknown as Controller["spec"] };
}

/**
 * Declares that changes to another kind start passes of a controller.
 * @example defineTrigger(kinds.Secret, { affects: ({ metadata }) => [{ ...metadata, name: `${metadata.name}-backup` }] })
 */
export function defineTrigger<T extends KubeObject>(kind: Kind<T>, spec: TriggerSpec<NoInfer<T>>): Trigger {
  return { kind, spec: spec as unknown as Trigger["spec"] };
}
