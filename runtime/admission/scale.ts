import { remembered } from "../base/remembered.ts";
import { sameJson } from "../base/json.ts";
import { kinds } from "../kube/builtin-kinds.ts";
import { sameKind, type Kind } from "../kube/kind.ts";
import { keyOf, type KubeObject } from "../kube/object.ts";
import type { ReviewContext } from "./context.ts";
import type { Write } from "./request.ts";
import type { Fault, Faults, Rule } from "./rule.ts";

type Scaled = KubeObject & { spec?: { replicas?: number } };

const untrimmed = new WeakMap<Kind, Kind>();

/** A request to `scale` carries only a count. This makes it an update of the whole object's `spec.replicas`. */
export async function asUpdateOfParent(kind: Kind, scale: Write, context: ReviewContext): Promise<Write> {
  const whole = remembered(untrimmed, kind, () => ({ ...kind, trim: undefined }));
  const { metadata } = scale.object;
  const parent: Scaled | undefined = await context.reader("confirmation").get(whole, metadata);
  if (!parent) throw new Error(`${kind.kind} ${keyOf(metadata)} is being scaled, and no longer exists`);
  // A Scale leaves out a count of zero.
  const at = ({ spec }: Scaled): Scaled => ({ ...parent, spec: { ...parent.spec, replicas: spec?.replicas ?? 0 } });
  return { ...scale, object: at(scale.object), oldObject: at(scale.oldObject ?? parent) };
}

export function isScalable(kind: Kind): boolean {
  const { Deployment, ReplicaSet, ReplicationController, StatefulSet } = kinds;
  return [Deployment, ReplicaSet, ReplicationController, StatefulSet].some((other) => sameKind(other, kind));
}

/**
 * A rule that did not ask for `scale` may well be about something else, and must not then stop an autoscaler. So it keeps
 * only the faults that are in the replicas, or that the new count brings.
 */
export function onlyAboutReplicas(rule: Rule): Rule {
  const listed = (faults: Faults): Fault[] => (!faults ? [] : Symbol.iterator in faults ? [...faults] : [faults]);
  return {
    ...rule,
    async check(request, cluster) {
      const faults = listed(await rule.check(request, cluster));
      if (faults.length === 0 || !request.oldObject) return faults;
      const old = listed(await rule.check({ ...request, object: request.oldObject }, cluster));
      return faults.filter((fault) => fault.field === "spec.replicas" || !old.some((had) => sameJson(had, fault)));
    },
  };
}
