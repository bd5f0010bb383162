import { approvesRun } from "../../apis/approval.ts";
import { annotations } from "../../apis/keys.ts";
import { metadataExcess } from "../../apis/limits.ts";
import { sameJson, type AdmissionRequest, type Fault, type KubeObject, type Mutation, type Rule } from "../../index.ts";

/** The first limit that an object is past, leaving aside the limit on metadata that all kinds share. */
type Excess<T> = (object: T) => Fault | undefined;

/** The objects under review that the other rules leave alone. The limits rule runs before them, and decides. */
const spared = new WeakSet<KubeObject>();

export function isSpared(object: KubeObject): boolean {
  return spared.has(object);
}

/**
 * Puts the rule `<prefix>/limits` first, and spares the others the work of an object that it refuses. That is no way
 * round them: the settings cannot relax the limits, and only an update that they would not judge is ratcheted.
 */
export function withLimits<T extends KubeObject>(
  prefix: string,
  excess: Excess<T>,
  rules: readonly Rule<T>[],
): Rule<T>[] {
  const limitsRule: Rule<T> = {
    id: `${prefix}/limits`,
    description: "It is within the [limits on an object](limits.md#objects). Past one, no other rule is checked.",
    fix: "Make it smaller, or split it. No other rule is checked until then.",
    alwaysEnforced: true,
    ratcheting: isBookkeeping,
    check(request) {
      const { object, oldObject } = request;
      const faults = limitFaults(excess, object);
      // Removing a finalizer can bring an object back within a limit, and must not then meet faults that it always had.
      const wasPastLimit = oldObject && isBookkeeping(request) && limitFaults(excess, oldObject).length > 0;
      if (faults.length > 0 || wasPastLimit) spared.add(object);
      else spared.delete(object);
      return faults;
    },
  };
  const guarded = rules.map((rule): Rule<T> => ({
    ...rule,
    check: (request, cluster) =>
      request.operation !== "delete" && isSpared(request.object) ? undefined : rule.check(request, cluster),
  }));
  return [limitsRule, ...guarded];
}

/** Spares the mutations the work of an object that is past a limit. The rule of `withLimits` then refuses it. */
export function withinLimits<T extends KubeObject>(
  excess: Excess<T>,
  mutations: readonly Mutation<T>[],
): Mutation<T>[] {
  const measured = new WeakMap<object, boolean>();
  const isPastLimit = (object: object): boolean => {
    // The schema has not been checked yet, and the limits allow for that.
    if (!measured.has(object)) measured.set(object, limitFaults(excess, object as T).length > 0);
    return measured.get(object) === true;
  };
  return mutations.map((mutation) => ({
    ...mutation,
    mutate: (request, cluster) => (isPastLimit(request.object) ? undefined : mutation.mutate(request, cluster)),
  }));
}

function limitFaults<T extends KubeObject>(excess: Excess<T>, object: T): Fault[] {
  return [excess(object), metadataExcess(object.metadata)].filter((fault) => fault !== undefined);
}

/** Whether the update leaves alone everything that a verdict rests on, as adding or removing a finalizer does. */
function isBookkeeping(request: AdmissionRequest): boolean {
  const [now, before] = [request.object.metadata, request.oldObject?.metadata];
  return (
    request.specUnchanged &&
    !approvesRun(request) &&
    sameJson(now.labels ?? {}, before?.labels ?? {}) &&
    now.annotations?.[annotations.appliedDefaults] === before?.annotations?.[annotations.appliedDefaults]
  );
}
