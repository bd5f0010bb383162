import type * as k8s from "@kubernetes/client-node/dist/gen/models/all.js";
import { nameList } from "../../../runtime/base/text.ts";
import { kinds } from "../../../runtime/kube/builtin-kinds.ts";
import type { ObjectOf } from "../../../runtime/kube/kind.ts";
import { keyOf } from "../../../runtime/kube/object.ts";
import { matchesSelector } from "../../../runtime/kube/selector.ts";
import { fine, notChecked, problem, warning, type Diagnosis } from "../diagnosis.ts";
import type { Installation, ServicePort } from "../installation.ts";
import { podsBehind, type PodTemplate } from "../workload.ts";

type NetworkPolicy = ObjectOf<typeof kinds.NetworkPolicy>;

const worstFirst: readonly Diagnosis["status"][] = ["problem", "warning", "not-checked", "fine"];

/** No NetworkPolicy keeps the API server from the port behind the Service. */
export async function checkNetworkPolicies(installation: Installation, called: ServicePort): Promise<Diagnosis> {
  const { client, workload } = installation;
  const policies = await client.list(kinds.NetworkPolicy, { namespace: called.namespace });
  if (policies.length === 0) return fine(`namespace ${called.namespace} has no NetworkPolicy`);
  const service = await client.get(kinds.Service, called);
  const port = service?.spec?.ports?.find((each) => each.port === called.port);
  if (!service || !port) return notChecked(`Service ${keyOf(called)} does not say which port of the Pods is called`);
  // The template stands for the Pods that are yet to be made.
  const pods: PodTemplate[] = [...(await podsBehind(client, service)), ...(workload ? [workload.template] : [])];
  const [worst] = pods
    .map((pod) => ingressTo(pod, port.targetPort ?? port.port, policies))
    .sort((a, b) => worstFirst.indexOf(a.status) - worstFirst.indexOf(b.status));
  return worst ?? notChecked(`Service ${keyOf(called)} selects no Pod`);
}

/** Policies add up: once any selects a Pod, traffic gets in only if a rule of one of them admits it. */
export function ingressTo(pod: PodTemplate, targetPort: number | string, policies: NetworkPolicy[]): Diagnosis {
  if (pod.spec?.hostNetwork) return notChecked("the Pods are on the host's network, where plugins differ");
  const podPorts = pod.spec?.containers.flatMap(({ ports = [] }) => ports) ?? [];
  const numberOf = (port: number | string): number | undefined =>
    typeof port === "number" ? port : podPorts.find(({ name }) => name === port)?.containerPort;
  const target = numberOf(targetPort);
  if (target === undefined) return notChecked(`the Pods have no port named ${targetPort}`);
  const isolating = policies.filter(
    ({ spec }) =>
      spec?.policyTypes?.includes("Ingress") && matchesSelector(spec.podSelector ?? {}, pod.metadata?.labels),
  );
  if (isolating.length === 0) return fine("no NetworkPolicy limits traffic to the Pods");

  const coversTarget = ({ protocol = "TCP", port, endPort }: k8s.V1NetworkPolicyPort): boolean => {
    const [first = Infinity, last = first] = port === undefined ? [0, Infinity] : [numberOf(port), endPort];
    return protocol === "TCP" && first <= target && target <= last;
  };
  const admitting = isolating.flatMap(({ metadata, spec }) =>
    (spec?.ingress ?? [])
      .filter(({ ports }) => !ports?.length || ports.some(coversTarget))
      .map(({ from = [] }) => ({ name: metadata.name, from })),
  );
  const fix = `Add a NetworkPolicy that admits all callers to port ${target} of these Pods, or the API server's addresses.`;
  const named = (names: string[]): string => `NetworkPolicy ${nameList([...new Set(names)])}`;
  if (admitting.length === 0) {
    return problem(`port ${target} is shut by ${named(isolating.map(({ metadata }) => metadata.name))}`, fix);
  }
  const open = admitting.find(({ from }) => from.length === 0 || from.some(isEveryAddress));
  if (open) return fine(`NetworkPolicy ${open.name} opens port ${target}`);
  const limited = `${named(admitting.map(({ name }) => name))} opens port ${target} only to`;
  return admitting.some(({ from }) => from.some(({ ipBlock }) => ipBlock))
    ? notChecked(`${limited} some addresses, and the cluster does not say which ones the API server calls from`)
    : warning(`${limited} Pods, and most API servers do not call from a Pod`, `If the webhooks do not answer: ${fix}`);
}

function isEveryAddress({ ipBlock }: k8s.V1NetworkPolicyPeer): boolean {
  return ipBlock?.cidr === "0.0.0.0/0" && !ipBlock.except?.length;
}
