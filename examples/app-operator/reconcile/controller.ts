// The rules that all ten controllers share.
import { randomInt } from "node:crypto";
import { ApiError, defineController, setCondition } from "kube-gatehouse";
import type { Condition, Controller, Kind, KubeObject, ReconcileContext, ReconcileResult } from "kube-gatehouse";
import type { Measure } from "./exporter.ts";

type Spec<T extends KubeObject> = Parameters<typeof defineController<T>>[1];

export const slowBackoff = { baseMs: 5000, maxMs: 60_000 };

/** A failure that normally ends by itself within seconds, so it is retried without backing off. */
export class NotYet extends Error {}

export function inAboutAMinute(): ReconcileResult {
  return { requeueAfterMs: randomInt(45, 90) * 1000 };
}

/** A controller that ignores kube-system, retries after 2 s, and reports each failure as an event. */
export function appController<T extends KubeObject>(
  kind: Kind<T>,
  { measure = (pass) => pass(), ...spec }: Spec<NoInfer<T>> & { measure?: Measure },
): Controller {
  const isIgnored = ({ metadata }: T): boolean => (metadata.namespace ?? metadata.name) === "kube-system";

  async function run(object: T, context: ReconcileContext<T>, work: Spec<T>["reconcile"]): Promise<ReconcileResult> {
    try {
      return await measure(async () => {
        try {
          return await work(object, context);
        } catch (error) {
          if (lostRace(error)) return { requeueAfterMs: 100 };
          throw error;
        }
      });
    } catch (error) {
      context.recordEvent(object, { type: "Warning", reason: "ReconcileError", message: messageOf(error) });
      if (error instanceof NotYet) return { requeueAfterMs: randomInt(2000, 7000) };
      throw error;
    }
  }

  const { finalizer } = spec;
  return defineController<T>(kind, {
    backoff: { baseMs: 2000, maxMs: 2000 },
    ...spec,
    reconcile(object, context) {
      if (isIgnored(object) || object.metadata.deletionTimestamp) return;
      return run(object, context, (...given) => spec.reconcile(...given));
    },
    finalizer: finalizer && {
      name: finalizer.name,
      needed: (object) => !isIgnored(object) && (finalizer.needed?.(object) ?? true),
      cleanUp(object, { cluster, ...context }) {
        // No later pass would undo what a cache had not shown yet.
        const uncached = { ...context, cluster: { ...cluster, ...cluster.live } };
        return run(object, uncached, (...given) => finalizer.cleanUp(...given));
      },
    },
  });
}

/** Runs `work`, then stores what it left in `status`, with the `Synced` condition that its outcome calls for. */
export async function reportSynced<Status extends { conditions?: Condition[] }>(
  object: KubeObject & { status?: Status },
  updateStatus: (status: NoInfer<Status>) => Promise<boolean>,
  work: (status: Status) => Promise<void>,
): Promise<void> {
  const status = { ...object.status } as Status;
  const report = (outcome: Pick<Condition, "status" | "reason" | "message">): Promise<boolean> =>
    updateStatus({ ...status, conditions: setCondition<Condition>(object, { type: "Synced", ...outcome }) });
  try {
    await work(status);
  } catch (error) {
    if (!lostRace(error)) await report({ status: "False", reason: "ReconcileError", message: messageOf(error) });
    throw error;
  }
  await report({ status: "True", reason: "ReconcileSuccess" });
}

/** Works on every item in turn, even after a failure, then throws the first failure. */
export async function tryEach<T>(items: readonly T[], work: (item: T) => Promise<unknown>): Promise<void> {
  const errors: unknown[] = [];
  for (const item of items) await work(item).catch((error: unknown) => errors.push(error));
  if (errors.length > 0) throw errors[0];
}

function lostRace(error: unknown): boolean {
  return error instanceof ApiError && ["Conflict", "AlreadyExists"].includes(error.reason);
}

function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
