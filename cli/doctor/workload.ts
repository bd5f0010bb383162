import type { Operator } from "../../runtime/operator/operator.ts";
import { tolerate } from "../../runtime/client/api-error.ts";
import type { Client } from "../../runtime/client/client.ts";
import { kinds } from "../../runtime/kube/builtin-kinds.ts";
import type { ObjectOf } from "../../runtime/kube/kind.ts";
import { keyOf, type ObjectRef } from "../../runtime/kube/object.ts";
import { matchesSelector } from "../../runtime/kube/selector.ts";

export type Pod = ObjectOf<typeof kinds.Pod>;
export type Service = ObjectOf<typeof kinds.Service>;
type Deployment = ObjectOf<typeof kinds.Deployment>;
type Container = NonNullable<Pod["spec"]>["containers"][number];

/** The parts of a Pod, or of a Pod template, that the checks read. */
export interface PodTemplate {
  metadata?: { labels?: Record<string, string> };
  spec?: Pod["spec"];
}

/** The Deployment that runs an operator or, when something else runs it, one of its Pods. */
export interface Workload {
  title: string;
  namespace: string;
  template: PodTemplate;
  /** How many replicas a Deployment asks for. */
  replicas?: number | undefined;
}

/**
 * Looks behind the Service that the webhooks call, and then for a Deployment with the operator's name. Unless the
 * namespace is known, a lone Deployment of that name in another namespace will do.
 */
export async function findWorkload(
  client: Client,
  operator: string,
  called: ObjectRef | undefined,
  namespace: string,
  isNamespaceKnown: boolean,
): Promise<Workload | undefined> {
  const service = called?.namespace === namespace ? await client.get(kinds.Service, called) : undefined;
  const matchLabels = service?.spec?.selector;
  const deployments = await client.list(kinds.Deployment, { namespace });
  const selected = deployments.filter(
    ({ spec }) => matchLabels && matchesSelector({ matchLabels }, spec?.template.metadata?.labels),
  );
  const isNamed = ({ metadata }: Deployment): boolean => metadata.name === operator;
  const deployment = selected.find(isNamed) ?? selected[0] ?? deployments.find(isNamed);
  if (deployment) return workloadOf(deployment);
  const [pod] = service ? await podsBehind(client, service) : [];
  if (pod) return { title: `Pod ${keyOf(pod.metadata)}`, namespace, template: pod };
  if (isNamespaceKnown) return undefined;
  const [only, ...others] =
    (await client.list(kinds.Deployment, { name: operator }).catch(tolerate("Forbidden"))) ?? [];
  return only && others.length === 0 ? workloadOf(only) : undefined;
}

function workloadOf({ metadata, spec }: Deployment): Workload {
  const [title, namespace] = [`Deployment ${keyOf(metadata)}`, metadata.namespace ?? ""];
  return { title, namespace, template: spec?.template ?? {}, replicas: spec?.replicas };
}

/** The Pods that a Service selects, less those that have ended or are being deleted. */
export async function podsBehind(client: Client, { metadata, spec }: Service): Promise<Pod[]> {
  if (!spec?.selector) return [];
  const pods = await client.list(kinds.Pod, { namespace: metadata.namespace, labels: { matchLabels: spec.selector } });
  return pods.filter((pod) => !pod.metadata.deletionTimestamp && !/^(Failed|Succeeded)$/.test(pod.status?.phase ?? ""));
}

const wordsOf = ({ command = [], args = [] }: Container): string[] => [...command, ...args];

/** The container that runs `serve`. If none names the command, it comes from the first container's image. */
export function servingContainer({ template: { spec } }: Workload): Container | undefined {
  return spec?.containers.find((container) => wordsOf(container).includes("serve")) ?? spec?.containers[0];
}

/**
 * The arguments that `serve` gets, with those that its environment stands for in front. `unreadable` names the variables
 * that matter and whose values are not in the Pod's spec.
 */
export function deployedArguments(workload: Workload, operator: Operator): { args: string[]; unreadable: string[] } {
  const container = servingContainer(workload);
  const words = container ? wordsOf(container) : [];
  const variables = new Map<string, string | undefined>();
  for (const { name, value = "", valueFrom } of container?.env ?? []) {
    const isNamespace = valueFrom?.fieldRef?.fieldPath === "metadata.namespace";
    variables.set(name, isNamespace ? workload.namespace : valueFrom ? undefined : value);
  }
  const hasEnvFrom = Boolean(container?.envFrom?.length);
  const flagVariables = Object.entries({ namespace: { env: "KUBE_NAMESPACE" }, ...operator.flags });
  const fromEnvironment = flagVariables.flatMap(([flag, { env }]) => {
    const maySet = env && (variables.has(env) ? variables.get(env) !== "" : hasEnvFrom && flag !== "namespace");
    return maySet ? [`--${flag}=$(${env})`] : [];
  });

  const isInScript = !words.includes("serve") && words.some((word) => /\sserve\b/.test(word));
  const unreadable = new Set<string>(isInScript ? ["its arguments"] : []);
  const written = words.includes("serve") ? words.slice(words.indexOf("serve") + 1) : [];
  const reference = /\$\(([\w.-]+)\)/g;
  const args = [...fromEnvironment, ...written].flatMap((word) => {
    const missing = [...word.matchAll(reference)].filter(([, name = ""]) => variables.get(name) === undefined);
    for (const [, name = ""] of missing) unreadable.add(name);
    return missing.length > 0 ? [] : [word.replace(reference, (_, name: string) => variables.get(name) ?? "")];
  });
  return { args, unreadable: [...unreadable] };
}
