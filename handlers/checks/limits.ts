import { approvesRun } from "../../apis/approval.ts";
import { annotations } from "../../apis/keys.ts";
import { metadataExcess } from "../../apis/limits.ts";
import { sameJson, type Fault, type KubeObject, type Mutation, type Rule } from "../../index.ts";

/** The first limit that an object is past, leaving aside the limit on metadata that all kinds share. */
type Excess<T> = (object: T) => Fault | undefined;
type Request<T> = Parameters<Rule<T>["check"]>[0];

/**
 * Puts the rule `<prefix>/limits` first, and spares the others the work of an object that it refuses. That is no way
 * round them: the settings cannot relax the limits, and only an update that they would not judge is ratcheted.
 */
export function withLimits<T extends KubeObject>(
  prefix: string,
  excess: Excess<T>,
  rules: readonly Rule<T>[],
): Rule<T>[] {
  const faultsOf = measuringOnce(excess);
  const isSpared = (request: Request<T>): boolean =>
    request.operation !== "delete" &&
    (faultsOf(request.object).length > 0 ||
      // Removing a finalizer can bring an object back within a limit, and must not then meet faults that it always had.
      (request.oldObject !== undefined && isBookkeeping(request) && faultsOf(request.oldObject).length > 0));
  const limitsRule: Rule<T> = {
    id: `${prefix}/limits`,
    description: "It is within the [limits on an object](limits.md#objects). Past one, no other rule is checked.",
    fix: "Make it smaller, or split it. No other rule is checked until then.",
    alwaysEnforced: true,
    ratcheting: isBookkeeping,
    check: ({ object }) => faultsOf(object),
  };
  const guarded = rules.map((rule): Rule<T> => ({
    ...rule,
    check: (request, cluster) => (isSpared(request) ? undefined : rule.check(request, cluster)),
  }));
  return [limitsRule, ...guarded];
}

/** Spares the mutations the work of an object that is past a limit. The rule of `withLimits` then refuses it. */
export function withinLimits<T extends KubeObject>(
  excess: Excess<T>,
  mutations: readonly Mutation<T>[],
): Mutation<T>[] {
  const faultsOf = measuringOnce(excess);
  // The schema has not been checked yet, and the limits allow for that.
  return mutations.map((mutation) => ({
    ...mutation,
    mutate: (request, cluster) =>
      faultsOf(request.object as unknown as T).length > 0 ? undefined : mutation.mutate(request, cluster),
  }));
}

function measuringOnce<T extends KubeObject>(excess: Excess<T>): (object: T) => Fault[] {
  const measured = new WeakMap<T, Fault[]>();
  return (object) => {
    let faults = measured.get(object);
    if (!faults) {
      faults = [excess(object), metadataExcess(object.metadata)].filter((fault) => fault !== undefined);
      measured.set(object, faults);
    }
    return faults;
  };
}

/** Whether the update leaves alone everything that a verdict rests on, as adding or removing a finalizer does. */
function isBookkeeping(request: Request<KubeObject>): boolean {
  const [now, before] = [request.object.metadata, request.oldObject?.metadata];
  return (
    request.specUnchanged &&
    !approvesRun(request) &&
    sameJson(now.labels ?? {}, before?.labels ?? {}) &&
    now.annotations?.[annotations.appliedDefaults] === before?.annotations?.[annotations.appliedDefaults]
  );
}
