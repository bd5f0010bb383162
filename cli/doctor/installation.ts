import { assemble, type Assembly, type Operator } from "../../runtime/operator/operator.ts";
import { enabledParts, withDefaults, type Options, type StartOptions } from "../../runtime/operator/options.ts";
import { messageOf } from "../../runtime/base/text.ts";
import type { Client } from "../../runtime/client/client.ts";
import { needsConversion } from "../../runtime/kube/crd.ts";
import { resourceName } from "../../runtime/kube/kind.ts";
import { Crd, type WebhookClientConfig } from "../../runtime/kube/system-kinds.ts";
import { fine, notChecked, problem, whyNot, type Diagnosis } from "./diagnosis.ts";
import { registeredWebhooks, type RegisteredWebhook } from "./registered-webhooks.ts";
import { findWorkload, deployedArguments, type Workload } from "./workload.ts";

/** An operator as a cluster runs it. */
export interface Installation {
  client: Client;
  /** The time on the API server's clock. The clock of the machine that runs `doctor` may be wrong. */
  now: number;
  assembly: Assembly;
  options: Options;
  /** What runs the replicas. Without it, `options` are only the defaults and what the user gave. */
  workload: Workload | undefined;
  /** Says where `options` came from. */
  flags: Diagnosis;
  /** The operator's admission webhooks. Rejects if they cannot be read. */
  webhooks: Promise<RegisteredWebhook[]>;
}

export interface FlagSources {
  /** The options on this command's own command line. They win over the cluster's. */
  given: StartOptions;
  /** The options that `serve` would have if it were started here. They stand in when the cluster's cannot be read. */
  local: StartOptions;
  /** Reads the arguments of `serve`, without defaults. Throws if `serve` would refuse them. */
  parse(args: readonly string[]): StartOptions;
}

/** Works out from the cluster where the operator is installed, and with which flags. */
export async function findInstallation(
  client: Client,
  operator: Operator,
  sources: FlagSources,
): Promise<Installation> {
  const { given, local } = sources;
  const now = await serverTime(client);
  const webhooks = registeredWebhooks(client, operator.name);
  const service = (await webhooks.catch(() => [])).find(({ clientConfig }) => clientConfig.service)?.clientConfig
    .service;
  const knownNamespace = given.namespace ?? service?.namespace;
  const namespace = knownNamespace ?? local.namespace ?? assemble(operator, local).namespace;
  const installed = (found: StartOptions, flags: Diagnosis, workload?: Workload): Installation => {
    const all = { ...found, ...given, flags: { ...found.flags, ...given.flags } };
    const options = withDefaults(all);
    return {
      client,
      now,
      webhooks,
      flags,
      workload,
      options,
      assembly: enabledParts(assemble(operator, all), options),
    };
  };
  const assumed = (why: string): Installation =>
    installed({ ...local, namespace }, notChecked(`${why}, so the other checks go by this command's own flags`));

  let workload: Workload | undefined;
  try {
    workload = await findWorkload(client, operator.name, service, namespace, knownNamespace !== undefined);
  } catch (error) {
    return assumed(whyNot(error));
  }
  if (!workload) return assumed(`found no Deployment or Pod of ${operator.name}`);

  const { title } = workload;
  const { args, unreadable } = deployedArguments(workload, operator);
  const flags =
    unreadable.length > 0
      ? notChecked(`${title} takes ${unreadable.join(", ")} from elsewhere: give this command the same flags`)
      : fine(`read from ${title}`);
  try {
    return installed({ namespace: workload.namespace, ...sources.parse(args) }, flags, workload);
  } catch (error) {
    // If the bad flag is one that the user gave, this throws again, and the cluster is not blamed.
    const message = `${title} has a flag that stops a replica from starting: ${messageOf(error)}`;
    return installed(
      { ...local, namespace: workload.namespace },
      problem(message, "Correct the container's arguments."),
    );
  }
}

/** Also the first call, so it throws when the cluster cannot be reached or refuses the credentials. */
async function serverTime(client: Client): Promise<number> {
  let now = NaN;
  await client.call({
    action: "ask for the cluster's version",
    path: "/version",
    onHeaders: ({ date = "" }) => void (now = Date.parse(date)),
  });
  return now || Date.now();
}

/** How the API server calls the operator: for each admission webhook, and for each CRD that it converts. */
export async function clientConfigsOf(
  installation: Installation,
): Promise<{ name: string; clientConfig: WebhookClientConfig }[]> {
  const { client, assembly, webhooks } = installation;
  const converters = assembly.kinds.filter(needsConversion).map(async (kind) => {
    const name = resourceName(kind);
    const clientConfig = (await client.get(Crd, { name }))?.spec.conversion?.webhook?.clientConfig;
    return clientConfig ? [{ name: `CRD ${name}`, clientConfig }] : [];
  });
  return (await Promise.all([webhooks, ...converters])).flat();
}

export type ServiceReference = Required<
  Pick<NonNullable<WebhookClientConfig["service"]>, "namespace" | "name" | "port">
>;

/** The distinct Service ports that the API server calls. Webhooks that it calls by URL have none. */
export async function calledServices(installation: Installation): Promise<ServiceReference[]> {
  const services = new Map<string, ServiceReference>();
  for (const { clientConfig } of await clientConfigsOf(installation)) {
    if (!clientConfig.service) continue;
    const { namespace, name, port = 443 } = clientConfig.service;
    services.set(`${namespace}/${name}:${port}`, { namespace, name, port });
  }
  return [...services.values()];
}
