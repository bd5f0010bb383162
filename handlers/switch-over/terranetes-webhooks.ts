import { kinds, nameList, type Reader, type Diagnosis, type DoctorCheck } from "../../index.ts";
import { Mutating, Validating, type WebhookConfiguration } from "./kinds.ts";

// Terranetes's configurations can have names that other projects use too, so they are known by the webhooks inside.
function isTerranetes({ metadata, webhooks = [] }: WebhookConfiguration): boolean {
  const isOurs = metadata.name === "gatehouse" || metadata.labels?.["kube-gatehouse/operator"] !== undefined;
  return !isOurs && webhooks.length > 0 && webhooks.every(({ name }) => name.endsWith(".terraform.appvia.io"));
}

/** Finds Terranetes's webhook configurations, and whether anything is still behind them. */
export const terranetesWebhooks: DoctorCheck = async ({ cluster }): Promise<Diagnosis> => {
  const found = (await Promise.all([Mutating, Validating].map((kind) => cluster.list(kind))))
    .flat()
    .filter(isTerranetes);
  if (found.length === 0) return { status: "fine", message: "Terranetes has no webhooks registered" };
  const names = found.map(({ kind, metadata }) => `${kind.toLowerCase()}/${metadata.name}`);
  const removal =
    "set controller.webhooks.enabled and controller.enableHelmWebhookRegistration to false in its chart, " +
    `after running: kubectl delete ${names.join(" ")}`;
  const dead = await servicesWithNoEndpoints(cluster, found);
  if (dead.length > 0) {
    const message = `Terranetes's webhooks are left over, and fail every write: Service ${nameList(dead)} has no ready endpoint`;
    return { status: "problem", message, fix: `Start Terranetes again, or ${removal}` };
  }
  const message = `Terranetes's webhooks are still registered, so a write must pass them too: ${nameList(names)}`;
  return { status: "warning", message, fix: `Once gatehouse's webhooks answer and fail closed, ${removal}` };
};

async function servicesWithNoEndpoints(cluster: Reader, found: readonly WebhookConfiguration[]): Promise<string[]> {
  const closed = found.flatMap(({ webhooks = [] }) => webhooks).filter((each) => each.failurePolicy !== "Ignore");
  const services = closed.flatMap(({ clientConfig }) => clientConfig.service ?? []);
  const dead: string[] = [];
  for (const [key, { namespace, name }] of new Map(services.map((each) => [`${each.namespace}/${each.name}`, each]))) {
    const labels = { matchLabels: { "kubernetes.io/service-name": name } };
    const slices = await cluster.list(kinds.EndpointSlice, { namespace, labels });
    if (slices.flatMap((slice) => slice.endpoints ?? []).every((each) => each.conditions?.ready === false))
      dead.push(key);
  }
  return dead;
}
