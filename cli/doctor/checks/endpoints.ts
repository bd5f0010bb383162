import { nameList, printable } from "../../../runtime/base/text.ts";
import { kinds } from "../../../runtime/kube/builtin-kinds.ts";
import { keyOf } from "../../../runtime/kube/object.ts";
import { matchesSelector } from "../../../runtime/kube/selector.ts";
import { fine, notChecked, problem, warning, whyNot, type Diagnosis } from "../diagnosis.ts";
import { calledServices, type Installation, type ServiceReference } from "../installation.ts";
import { podsBehind, type Pod, type Service } from "../workload.ts";

/** Each Service that the API server calls has ready endpoints on the port that it calls. */
export async function checkEndpoints(installation: Installation): Promise<Diagnosis[]> {
  return Promise.all((await calledServices(installation)).map((called) => checkService(installation, called)));
}

async function checkService(installation: Installation, called: ServiceReference): Promise<Diagnosis> {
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
  const { cause, fix } = await whyNotReady(installation, service);
  return ready === 0
    ? problem(`${title} has no ready endpoint: ${cause}`, fix)
    : warning(`${title} has ${ready} of ${workload?.replicas} replicas ready: ${cause}`, fix);
}

async function whyNotReady(
  { client, workload }: Installation,
  service: Service,
): Promise<{ cause: string; fix: string }> {
  const kubectl = `kubectl -n ${service.metadata.namespace}`;
  const matchLabels = service.spec?.selector;
  if (workload?.replicas === 0) return { cause: `${workload.title} is scaled to 0`, fix: "Scale it up." };
  if (workload && matchLabels && !matchesSelector({ matchLabels }, workload.template.metadata?.labels)) {
    return { cause: `it does not select the Pods of ${workload.title}`, fix: "Correct the Service's selector." };
  }
  let pods: Pod[];
  try {
    pods = await podsBehind(client, service);
  } catch (error) {
    return { cause: `its Pods could not be read (${whyNot(error)})`, fix: `See: ${kubectl} get pods` };
  }
  const unready = pods.filter(
    ({ status }) => !status?.conditions?.some((c) => c.type === "Ready" && c.status === "True"),
  );
  const [first] = unready;
  if (first) {
    const { name } = first.metadata;
    const fix = `See: ${kubectl} describe pod ${name}; ${kubectl} logs ${name}`;
    return { cause: nameList(unready.map(describeUnready), 3), fix };
  }
  return pods.length < (workload?.replicas ?? 1)
    ? { cause: `it selects ${pods.length} Pods`, fix: `See why no more are made: ${kubectl} describe replicasets` }
    : { cause: "its Pods are ready", fix: "Check that the Service's targetPort is a port of the Pods." };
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
