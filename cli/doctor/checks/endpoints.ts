import { nameList, printable } from "../../../runtime/base/text.ts";
import { kinds } from "../../../runtime/kube/builtin-kinds.ts";
import { hasCondition } from "../../../runtime/kube/condition.ts";
import { keyOf } from "../../../runtime/kube/object.ts";
import { matchesSelector } from "../../../runtime/kube/selector.ts";
import { fine, notChecked, problem, warning, whyNot, type Diagnosis } from "../diagnosis.ts";
import type { Installation, ServicePort } from "../installation.ts";
import { podsBehind, type Pod, type Service } from "../workload.ts";

/** The Service has ready endpoints on the port that the API server calls. */
export async function checkEndpoints(installation: Installation, called: ServicePort): Promise<Diagnosis> {
  const { client, workload } = installation;
  const title = `Service ${keyOf(called)}`;
  const service = await client.get(kinds.Service, called);
  if (!service) {
    const fix = "Install the Service again. If you meant to uninstall, delete the webhook configurations too.";
    return problem(`${title}, which the webhooks call, does not exist`, fix);
  }
  if (service.spec?.type === "ExternalName") return notChecked(`${title} is an ExternalName, and has no endpoints`);
  const port = service.spec?.ports?.find((each) => each.port === called.port);
  if (!port) {
    const fix = "Give the Service and the webhooks the same port.";
    return problem(`${title} has no port ${called.port}, which the webhooks call`, fix);
  }

  const labels = { matchLabels: { "kubernetes.io/service-name": called.name } };
  const slices = await client.list(kinds.EndpointSlice, { namespace: called.namespace, labels });
  // A Pod with two address families is in two slices. An endpoint that does not say whether it is ready counts as ready.
  const ready = new Set(
    slices
      .filter(({ ports }) => ports?.some(({ name }) => (name ?? "") === (port.name ?? "")))
      .flatMap(({ endpoints }) => endpoints ?? [])
      .filter(({ conditions }) => conditions?.ready !== false)
      .map(({ targetRef, addresses }) => targetRef?.name ?? addresses[0]),
  ).size;
  if (ready > 0 && ready >= (workload?.replicas ?? 0)) return fine(`${title} has ${ready} ready`);
  const [cause, fix] = await whyNotReady(installation, service);
  return ready === 0
    ? problem(`${title} has no ready endpoint: ${cause}`, fix)
    : warning(`${title} has ${ready} of ${workload?.replicas} replicas ready: ${cause}`, fix);
}

async function whyNotReady({ client, workload }: Installation, service: Service): Promise<[string, fix: string]> {
  const kubectl = `kubectl -n ${service.metadata.namespace}`;
  const matchLabels = service.spec?.selector;
  if (workload?.replicas === 0) return [`${workload.title} is scaled to 0`, "Scale it up."];
  if (workload && matchLabels && !matchesSelector({ matchLabels }, workload.template.metadata?.labels)) {
    return [`it does not select the Pods of ${workload.title}`, "Correct the Service's selector."];
  }
  const pods = await podsBehind(client, service).catch(whyNot);
  if (typeof pods === "string") return [`its Pods could not be read (${pods})`, `See: ${kubectl} get pods`];
  const unready = pods.filter((pod) => !hasCondition(pod, "Ready"));
  const name = unready[0]?.metadata.name;
  const fix = `See: ${kubectl} describe pod ${name}; ${kubectl} logs ${name}`;
  if (name) return [nameList(unready.map(describeUnready), 3), fix];
  return pods.length < (workload?.replicas ?? 1)
    ? [`it selects ${pods.length} Pods`, `See why no more are made: ${kubectl} describe replicasets`]
    : ["its Pods are ready", "Check that the Service's targetPort is a port of the Pods."];
}

/** Why a Pod is not ready, with the last line that a crashed container wrote. */
function describeUnready({ metadata, status }: Pod): string {
  const unscheduled = status?.conditions?.find((each) => each.type === "PodScheduled" && each.status === "False");
  const container = status?.containerStatuses?.find(({ ready }) => !ready);
  const ended = container?.state?.terminated ?? container?.lastState?.terminated;
  const details = [
    unscheduled?.message ?? unscheduled?.reason,
    container?.state?.waiting?.reason,
    ended?.reason,
    ended?.message?.trim().split("\n").at(-1),
  ].filter(Boolean);
  return `Pod ${metadata.name} is not ready${details.length > 0 ? ` (${printable(details.join(": "), 400)})` : ""}`;
}
