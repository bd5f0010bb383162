import { isAtOrBelow } from "../base/field-path.ts";
import { sameJson } from "../base/json.ts";
import { kinds } from "../kube/builtin-kinds.ts";
import type { Kind, ObjectOf } from "../kube/kind.ts";
import type { KubeObject } from "../kube/object.ts";
import { defineHandler, type Handler, type HandlerSpec } from "./handler.ts";
import type { AdmissionRequest, Fault, Faults, Rule } from "./rule.ts";

type Pod = ObjectOf<typeof kinds.Pod>;
type PodSpec = NonNullable<Pod["spec"]>;
type Container = PodSpec["containers"][number] | NonNullable<PodSpec["ephemeralContainers"]>[number];

/** Where each kind of workload keeps its Pod template. */
const templatePaths = new Map<Kind, string>([
  [kinds.CronJob, "spec.jobTemplate.spec.template"],
  [kinds.DaemonSet, "spec.template"],
  [kinds.Deployment, "spec.template"],
  [kinds.Job, "spec.template"],
  [kinds.PodTemplate, "template"],
  [kinds.ReplicaSet, "spec.template"],
  [kinds.ReplicationController, "spec.template"],
  [kinds.StatefulSet, "spec.template"],
]);

/**
 * Every container of a Pod, with the path of its field: init containers, ordinary ones, and those of `kubectl debug`.
 * @example containersOf(pod).filter(({ container }) => !container.resources?.limits).map(({ field }) => …)
 */
export function containersOf({ spec }: Pod): { container: Container; field: string }[] {
  return (["initContainers", "containers", "ephemeralContainers"] as const).flatMap((list) =>
    (spec?.[list] ?? []).map((container, index) => ({ container, field: `spec.${list}[${index}]` })),
  );
}

/**
 * Declares rules once, for Pods and for the Pod template of every built-in workload kind. A rule sees a template as a
 * Pod with the workload's name and namespace, and the paths in its faults are corrected for the workload. An update
 * that leaves the template alone, such as a change of replicas, is ratcheted. `name` is `pod-rules` by default.
 * @example handlers: definePodHandlers({ namespaceSelector: { matchLabels: { stage: "prod" } }, rules: [noLatestTag] })
 */
export function definePodHandlers(
  spec: Omit<HandlerSpec<Pod>, "limits" | "mutations" | "ruleSets" | "unique" | "sameSpec" | "waive" | "group">,
): Handler[] {
  const { rules = [], ...shared } = { name: "pod-rules", ...spec };
  if ("mutations" in spec) throw new Error("definePodHandlers takes only rules: mutate Pods with defineHandler");
  const ofWorkloads = [...templatePaths].map(([kind, path]): Handler => {
    const { plan } = defineHandler(kind, {
      ...shared,
      rules: rules.map((rule) => onTemplate(rule, path)),
      sameSpec: (object, oldObject) => sameJson(templateOf(object, path), templateOf(oldObject, path)),
    });
    // The operator tells a shared rule from two rules with one id by its identity.
    return { kind, plan: { ...plan, documented: rules } };
  });
  return [defineHandler(kinds.Pod, { ...shared, rules }), ...ofWorkloads];
}

function templateOf(workload: KubeObject, path: string): Partial<Pod> | undefined {
  const step = (parent: unknown, key: string): unknown => (parent as Record<string, unknown> | undefined)?.[key];
  return path.split(".").reduce(step, workload) as Partial<Pod> | undefined;
}

function onTemplate(rule: Rule<Pod>, path: string): Rule {
  const podOf = (workload: KubeObject): Pod => {
    const { metadata, spec } = templateOf(workload, path) ?? {};
    const { name, namespace } = workload.metadata;
    return { apiVersion: "v1", kind: "Pod", metadata: { ...metadata, name, namespace }, spec };
  };
  const aboutPod = (request: AdmissionRequest): AdmissionRequest<Pod> => {
    return { ...request, object: podOf(request.object), oldObject: request.oldObject && podOf(request.oldObject) };
  };
  const { ratcheting } = rule;
  return {
    ...rule,
    subresources: [],
    ratcheting: typeof ratcheting === "function" ? (request) => ratcheting(aboutPod(request)) : ratcheting,
    check(request, cluster) {
      if (!templateOf(request.object, path)) return;
      const faults = rule.check(aboutPod(request), cluster);
      return faults instanceof Promise ? faults.then((found) => below(path, found)) : below(path, faults);
    },
  };
}

function* below(path: string, faults: Faults): Generator<Fault> {
  if (!faults) return;
  for (const fault of Symbol.iterator in faults ? faults : [faults]) {
    const isWorkloads = ["metadata.name", "metadata.namespace"].some((own) => isAtOrBelow(fault.field ?? "", own));
    yield isWorkloads ? fault : { ...fault, field: fault.field ? `${path}.${fault.field}` : path };
  }
}
