import type { Command } from "commander";
import { assemble, type Assembly, type Operator } from "../../runtime/operator/operator.ts";
import { enabledParts, withDefaults, type Options, type StartOptions } from "../../runtime/operator/options.ts";
import { messageOf } from "../../runtime/base/text.ts";
import type { Client } from "../../runtime/client/client.ts";
import { needsConversion } from "../../runtime/kube/crd.ts";
import { resourceName } from "../../runtime/kube/kind.ts";
import { keyOf } from "../../runtime/kube/object.ts";
import { Crd } from "../../runtime/kube/system-kinds.ts";
import { optionsOf } from "../flags.ts";
import { parseServeArguments, typedOptionsOf } from "./flags.ts";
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

/**
 * Works out from the cluster where the operator is installed, and with which flags. Those typed on `command` win, and
 * its defaults stand in when the cluster's cannot be read. Throws if the cluster cannot be used at all.
 */
export async function findInstallation(client: Client, operator: Operator, command: Command): Promise<Installation> {
  const [given, local] = [typedOptionsOf(command, operator), optionsOf(command, operator)];
  let now = Date.now();
  const onHeaders = ({ date = "" }): void => void (now = Date.parse(date) || now);
  await client.call({ action: "ask for the cluster's version", path: "/version", onHeaders });
  const webhooks = registeredWebhooks(client, operator.name);
  const [service] = (await webhooks.catch(() => [])).flatMap(({ clientConfig }) => clientConfig.service ?? []);
  const knownNamespace = given.namespace ?? service?.namespace;
  const namespace = knownNamespace ?? local.namespace ?? assemble(operator, local).namespace;
  function installed(found: StartOptions, flags: Diagnosis, workload?: Workload): Installation {
    const all = { ...found, ...given, flags: { ...found.flags, ...given.flags } };
    const options = withDefaults(all);
    const assembly = enabledParts(assemble(operator, all), options);
    return { client, now, webhooks, flags, workload, options, assembly };
  }

  const workload = await findWorkload(client, operator.name, service, namespace, !!knownNamespace).catch(whyNot);
  if (typeof workload !== "object") {
    const why = workload ?? `found no Deployment or Pod of ${operator.name}`;
    return installed({ ...local, namespace }, notChecked(`${why}, so the other checks go by this command's own flags`));
  }
  const { title, namespace: home } = workload;
  const { args, unreadable } = deployedArguments(workload, operator);
  const hidden = `${title} takes ${unreadable.join(", ")} from elsewhere: give this command the same flags`;
  const flags = unreadable.length > 0 ? notChecked(hidden) : fine(`read from ${title}`);
  try {
    return installed({ namespace: home, ...parseServeArguments(operator, args) }, flags, workload);
  } catch (error) {
    // If the bad flag is one that the user gave, this throws again, and the cluster is not blamed.
    const message = `${title} has a flag that stops a replica from starting: ${messageOf(error)}`;
    return installed({ ...local, namespace: home }, problem(message, "Correct the container's arguments."));
  }
}

type Caller = Pick<RegisteredWebhook, "name" | "clientConfig">;

/** How the API server calls the operator: for each admission webhook, and for each CRD that it converts. */
export async function clientConfigsOf({ client, assembly, webhooks }: Installation): Promise<Caller[]> {
  const converters = assembly.kinds.filter(needsConversion).map(async (kind) => {
    const name = resourceName(kind);
    const clientConfig = (await client.get(Crd, { name }))?.spec.conversion?.webhook?.clientConfig;
    return clientConfig ? [{ name: `CRD ${name}`, clientConfig }] : [];
  });
  return (await Promise.all([webhooks, ...converters])).flat();
}

export type ServicePort = Record<"namespace" | "name", string> & { port: number };

/** Checks each Service port that the API server calls. Webhooks that it calls by URL have none. */
export async function checkEachService(
  installation: Installation,
  check: (installation: Installation, called: ServicePort) => Promise<Diagnosis>,
): Promise<Diagnosis[]> {
  const all = (await clientConfigsOf(installation)).flatMap(({ clientConfig }) => clientConfig.service ?? []);
  const distinct = new Map(all.map((each) => [`${keyOf(each)}:${each.port}`, { port: 443, ...each }]));
  return Promise.all([...distinct.values()].map((called) => check(installation, called)));
}
