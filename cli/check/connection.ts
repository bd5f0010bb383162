import type { Command } from "commander";
import { findInstallation } from "../doctor/installation.ts";
import { optionsOf } from "../flags.ts";
import { objectNames, type StartOptions } from "../../runtime/operator/options.ts";
import { assemble, declaredRules, type Assembly, type Operator } from "../../runtime/operator/operator.ts";
import { modeUnder, parseSettings } from "../../runtime/operator/settings.ts";
import type { ReviewContext } from "../../runtime/admission/context.ts";
import { messageOf, printable } from "../../runtime/base/text.ts";
import { hasReason } from "../../runtime/client/api-error.ts";
import type { Client } from "../../runtime/client/client.ts";
import { kinds } from "../../runtime/kube/builtin-kinds.ts";

/** The live cluster that `check --cluster` and `audit` read. */
export interface Connection {
  client: Client;
  /** Tells the user of something that could not be read, and that the run does without. */
  note(message: string): void;
  /** The live settings. */
  modeOf: ReviewContext["modeOf"];
}

/** Also gives the operator as the cluster runs it, under the flags that were typed. */
export async function connectionOf(
  operator: Operator,
  command: Command,
  client: Client,
  attachments: Parameters<typeof assemble>[1]["attachments"],
  beforeNote?: () => void,
): Promise<Connection & { assembly: Assembly }> {
  const note = (message: string): void => {
    beforeNote?.();
    process.stderr.write(`${operator.name}: ${printable(message)}\n`);
  };
  const { options, flags: origin, webhooks } = await findInstallation(client, operator, command);
  const isDeployed = (await webhooks.catch(() => undefined))?.some(({ clientConfig }) => clientConfig.service);
  if (origin.status !== "fine" && isDeployed !== false) note(`the installed flags are unknown: ${origin.message}`);
  const flags = { ...optionsOf(command, operator).flags, ...(options as StartOptions).flags };
  const assembly = assemble(operator, { namespace: options.namespace, flags, attachments });
  const { settings } = objectNames(assembly, options);
  return { assembly, client, note, modeOf: await liveModes(assembly, { client, note }, settings) };
}

/** The modes that the cluster's settings give the rules. Settings that are forbidden or invalid relax nothing. */
async function liveModes(
  assembly: Assembly,
  cluster: Omit<Connection, "modeOf">,
  name: string,
): Promise<ReviewContext["modeOf"]> {
  const [{ namespace }, rules] = [assembly, declaredRules(assembly)];
  if (!name || rules.length === 0) return undefined;
  const ignore = (reason: string): undefined => {
    cluster.note(`the settings in ${namespace}/${name} ${reason}, so every rule has its declared severity`);
    return undefined;
  };
  const configMap = await cluster.client.get(kinds.ConfigMap, { namespace, name }).catch((error: unknown) => {
    if (!hasReason(error, "Forbidden")) throw error;
    return ignore("may not be read by this account");
  });
  if (!configMap) return undefined;
  return parseSettings(configMap.data ?? {}, rules).then(
    (settings) => (rule) => modeUnder(settings, rule),
    (error: unknown) => ignore(`are not valid (${messageOf(error)})`),
  );
}
