import { setMaxListeners } from "node:events";
import type { Command } from "commander";
import { within } from "../../runtime/base/timing.ts";
import type { Client } from "../../runtime/client/client.ts";
import { liveReader } from "../../runtime/client/live-reader.ts";
import type { Operator } from "../../runtime/operator/operator.ts";
import { withCluster } from "../cluster.ts";
import type { Outcome } from "../exit-codes.ts";
import { optionsOf } from "../flags.ts";
import { painter, print } from "../terminal.ts";
import { checkCertificates } from "./checks/certificates.ts";
import { checkCrds } from "./checks/crds.ts";
import { checkEndpoints } from "./checks/endpoints.ts";
import { checkLeader } from "./checks/leader.ts";
import { checkNetworkPolicies } from "./checks/network-policy.ts";
import { checkRegistration } from "./checks/registration.ts";
import { checkSettings } from "./checks/settings.ts";
import { checkConversion, checkWebhooks } from "./checks/webhooks.ts";
import { couldNotCheck, type CheckResult, type Diagnosis } from "./diagnosis.ts";
import type { DoctorFlags } from "./flags.ts";
import { checksAsJson, checksAsText } from "./format.ts";
import { checkEachService, findInstallation, type Installation } from "./installation.ts";

type Check = (installation: Installation) => Promise<Diagnosis | readonly Diagnosis[]>;

/** In the order of the report, which gives causes before their effects. A check that does not apply gives nothing. */
const generalChecks: Record<string, Check> = {
  flags: async ({ flags }) => flags,
  crds: checkCrds,
  registration: checkRegistration,
  endpoints: (installation) => checkEachService(installation, checkEndpoints),
  "network-policy": (installation) => checkEachService(installation, checkNetworkPolicies),
  certificates: checkCertificates,
  webhooks: checkWebhooks,
  conversion: checkConversion,
  settings: checkSettings,
  leader: checkLeader,
};

const limitSeconds = 60;
/** Enough that dry runs which hang on a dead webhook leave connections for the other checks. */
const maxConnections = 48;

/** Runs every check side by side. Fails if a problem is found, and throws if nothing could be checked. */
export async function runDoctor(operator: Operator, command: Command, { output }: DoctorFlags): Promise<Outcome> {
  // A check that ran out of time may still be reading at the end.
  const finished = new AbortController();
  setMaxListeners(0, finished.signal);
  const diagnose = (client: Client): Promise<CheckResult[]> =>
    findInstallation(client.until(finished.signal), operator, command)
      .then(runChecks)
      .finally(() => finished.abort());
  const results = await withCluster(operator, optionsOf(command, operator), diagnose, maxConnections);
  await print(output === "json" ? checksAsJson(results) : checksAsText(results, painter(process.stdout)));
  if (results.every(({ status }) => status === "not-checked")) throw new Error("nothing could be checked");
  return results.every(({ status }) => status !== "problem") ? "passed" : "failed";
}

async function runChecks(installation: Installation): Promise<CheckResult[]> {
  const { assembly, client, now } = installation;
  const context = { cluster: liveReader(client), controllers: assembly.controllers.map(({ name }) => name), now };
  const own = Object.entries(assembly.doctorChecks).map(([name, run]) => [name, async () => run(context)] as const);
  const late = (): Error => new Error(`it did not finish in ${limitSeconds} s`);
  const results = [...Object.entries(generalChecks), ...own].map(async ([check, run]) => {
    const found = await within(limitSeconds * 1000, run(installation), late).catch(couldNotCheck);
    return [found].flat().map((diagnosis) => ({ ...diagnosis, check }));
  });
  return (await Promise.all(results)).flat();
}
