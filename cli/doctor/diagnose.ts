import { setMaxListeners } from "node:events";
import type { Operator } from "../../runtime/operator/operator.ts";
import { within } from "../../runtime/base/timing.ts";
import type { Client } from "../../runtime/client/client.ts";
import { liveReader } from "../../runtime/client/live-reader.ts";
import { checkCertificates } from "./checks/certificates.ts";
import { checkConversion } from "./checks/conversion.ts";
import { checkCrds } from "./checks/crds.ts";
import { checkEndpoints } from "./checks/endpoints.ts";
import { checkLeader } from "./checks/leader.ts";
import { checkNetworkPolicies } from "./checks/network-policy.ts";
import { checkRegistration } from "./checks/registration.ts";
import { checkSettings } from "./checks/settings.ts";
import { checkWebhooks } from "./checks/webhooks.ts";
import { couldNotCheck, type CheckResult, type Diagnosis } from "./diagnosis.ts";
import { findInstallation, type FlagSources, type Installation } from "./installation.ts";

type Check = (installation: Installation) => Promise<Diagnosis | readonly Diagnosis[]>;

/** In the order of the report, which gives causes before their effects. A check that does not apply gives nothing. */
const generalChecks: Record<string, Check> = {
  flags: async ({ flags }) => flags,
  crds: checkCrds,
  registration: checkRegistration,
  endpoints: checkEndpoints,
  "network-policy": checkNetworkPolicies,
  certificates: checkCertificates,
  webhooks: checkWebhooks,
  conversion: checkConversion,
  settings: checkSettings,
  leader: checkLeader,
};

const limitSeconds = 60;

/** Runs every check side by side. It stores nothing, and throws only if the cluster cannot be used at all. */
export async function diagnose(operator: Operator, client: Client, sources: FlagSources): Promise<CheckResult[]> {
  const finished = new AbortController();
  setMaxListeners(0, finished.signal);
  try {
    const installation = await findInstallation(client.until(finished.signal), operator, sources);
    const checks = [...Object.entries(generalChecks), ...ownChecks(installation)];
    return (await Promise.all(checks.map(([name, check]) => run(name, check, installation)))).flat();
  } finally {
    // A check that ran out of time may still be reading.
    finished.abort();
  }
}

function ownChecks({ assembly, client, now }: Installation): [name: string, check: Check][] {
  const context = { cluster: liveReader(client), controllers: assembly.controllers.map(({ name }) => name), now };
  return Object.entries(assembly.doctorChecks).map(([name, check]) => [name, async () => check(context)]);
}

async function run(name: string, check: Check, installation: Installation): Promise<CheckResult[]> {
  const late = (): Error => new Error(`it did not finish in ${limitSeconds} s`);
  const found = await within(limitSeconds * 1000, check(installation), late).catch(couldNotCheck);
  return [found].flat().map((diagnosis) => ({ ...diagnosis, check: name }));
}
