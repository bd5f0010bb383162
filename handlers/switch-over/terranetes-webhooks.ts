import {
  defineKind,
  kinds,
  nameList,
  type KubeObject,
  type Reader,
  type Diagnosis,
  type DoctorCheck,
} from "../../index.ts";

interface Webhook {
  name: string;
  failurePolicy?: string;
  clientConfig: { service?: { namespace: string; name: string } };
}
type WebhookConfiguration = KubeObject & { webhooks?: Webhook[] };

const api = { group: "admissionregistration.k8s.io", version: "v1", scope: "Cluster" } as const;
const configurationKinds = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"].map((kind) =>
  defineKind<WebhookConfiguration>({ ...api, kind, plural: `${kind.toLowerCase()}s` }),
);

// Terranetes's configurations can have names that other projects use too, so they are known by the webhooks inside.
function isTerranetes({ metadata, webhooks = [] }: WebhookConfiguration): boolean {
  const isOurs = metadata.name === "gatehouse" || metadata.labels?.["kube-gatehouse/operator"] !== undefined;
  return !isOurs && webhooks.length > 0 && webhooks.every(({ name }) => name.endsWith(".terraform.appvia.io"));
}

/** Finds Terranetes's webhook configurations, and whether anything is still behind them. */
export const terranetesWebhooks: DoctorCheck = async ({ cluster }): Promise<Diagnosis> => {
  const found = (await Promise.all(configurationKinds.map((kind) => cluster.list(kind)))).flat().filter(isTerranetes);
  if (found.length === 0) return { status: "fine", message: "Terranetes has no webhooks registered" };
  const names = found.map(({ kind, metadata }) => `${kind.toLowerCase()}/${metadata.name}`);
  const removal =
    "set controller.webhooks.enabled and controller.enableHelmWebhookRegistration to false in its chart, " +
    `after running: kubectl delete ${names.join(" ")}`;
  const dead = await servicesWithNoEndpoints(
    cluster,
    found.flatMap(({ webhooks = [] }) => webhooks),
  );
  if (dead.length > 0) {
    const message = `Terranetes's webhooks are left over, and fail every write: Service ${nameList(dead)} has no ready endpoint`;
    return { status: "problem", message, fix: `Start Terranetes again, or ${removal}` };
  }
  const message = `Terranetes's webhooks are still registered, so a write must pass them too: ${nameList(names)}`;
  return { status: "warning", message, fix: `Once gatehouse's webhooks answer and fail closed, ${removal}` };
};

async function servicesWithNoEndpoints(cluster: Reader, webhooks: readonly Webhook[]): Promise<string[]> {
  const services = webhooks.flatMap(
    ({ failurePolicy, clientConfig }) => (failurePolicy !== "Ignore" && clientConfig.service) || [],
  );
  const dead: string[] = [];
  for (const [key, { namespace, name }] of new Map(services.map((each) => [`${each.namespace}/${each.name}`, each]))) {
    const labels = { matchLabels: { "kubernetes.io/service-name": name } };
    const endpoints = (await cluster.list(kinds.EndpointSlice, { namespace, labels })).flatMap(
      (slice) => slice.endpoints ?? [],
    );
    if (endpoints.every(({ conditions }) => conditions?.ready === false)) dead.push(key);
  }
  return dead;
}
