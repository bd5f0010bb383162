import { allowing, configuration, defaulting } from "../../support/objects.ts";
import { bystanderTable, flooding, repeating, type Offence } from "../bystander.ts";
import type { Tenant } from "../callers.ts";
import { timed, type StartOptions } from "../rig.ts";
import { fixed, type Section } from "../section.ts";
import { benchConfiguration, benchPolicy, times, workloads } from "../workloads.ts";

interface Load extends StartOptions {
  name: string;
  /** Created after the bystander's quiet median is taken, and deleted after the load. */
  given?: object[];
  offence: (offender: Tenant) => Offence;
}

const pastLimit = /^422 .*which is the limit/;
const notAllowed = /^422 .*spec\.module/;
const costly = (more: object) => benchConfiguration("costly", 1, more);
const variables = (count: number) => Object.fromEntries(times(count, (index) => [`v${index}`, index]));

const openPatterns = [
  allowing(
    "open",
    times(50, (index) => `^https://.*/org/repo-${index}\\.git.*$`),
  ),
];
/** It holds every pattern's plain text, so that each must be run to the end, and matches none. */
const longModule = (length: number) =>
  `https://host${times(50, (index) => `/org/repo-${index}.git`).join("")}`.padEnd(length - 2, "/org/repo-") + "\nx";
const defaults = times(20, (index) => defaulting(`defaults-${index}`, { [`default${index}`]: { on: true } }));
const groupedPatterns = times(101, (team) =>
  allowing(
    `grouped-${team}`,
    times(100, (index) => `^(git::)?https://git\\.example\\.test/group-${team}/module-${index}\\.git`),
  ),
);

// A load that passes a limit is refused before it costs much, so the largest load within that limit is here too.
const loads: Load[] = [
  {
    name: "Creates with a 1.4 MB `valueFrom` key",
    offence: ({ creating }) =>
      repeating(creating(costly({ valueFrom: [{ secret: "s", key: "k".repeat(1_400_000) }] })), pastLimit),
  },
  {
    name: "Dry runs with 900,000 empty output keys",
    offence: ({ dryRunning }) =>
      repeating(
        dryRunning(costly({ writeConnectionSecretToRef: { name: "s", keys: Array(900_000).fill("") } })),
        pastLimit,
      ),
  },
  {
    name: "Six 1 MB modules at once, against 50 patterns with `.*`",
    given: openPatterns,
    offence: ({ dryRunning }) => repeating(dryRunning(costly({ module: longModule(1e6) })), pastLimit, { callers: 6 }),
  },
  {
    name: "The same with 16 kB modules, which are within the limit",
    given: openPatterns,
    offence: ({ dryRunning }) =>
      repeating(dryRunning(costly({ module: longModule(16_384) })), notAllowed, { callers: 6 }),
  },
  {
    name: "80,000 variables under 20 Policy defaults",
    given: defaults,
    offence: ({ dryRunning }) => repeating(dryRunning(costly({ variables: variables(80_000) })), pastLimit),
  },
  {
    name: "The same with 19,000 variables, which are within the limit",
    given: defaults,
    offence: ({ dryRunning }) => repeating(dryRunning(costly({ variables: variables(19_000) })), /^201/),
  },
  {
    name: "Denials by 10,100 patterns that begin with `^(git::)?`, with a 512 MiB heap",
    heapMiB: 512,
    given: groupedPatterns,
    offence: ({ dryRunning }) => repeating(dryRunning(configuration("denied")), notAllowed),
  },
  {
    name: "A flood of denials while nobody reads standard output",
    hasUnreadLog: true,
    offence: () => flooding(workloads.faultyProvider, 16),
  },
];

/** Loads that are costly in any cluster, each on a new replica. */
export const tenants: Section = async (rig, report, settings) => {
  const [offender, bystander] = [await rig.addTenant("offender"), await rig.addTenant("bystander")];
  await rig.removeWebhooks();
  await rig.api.given(benchPolicy(0));
  const measureQuiet = bystanderTable(report, bystander);
  for (const { name, given = [], offence, ...options } of loads.filter((load) => settings.loads.test(load.name))) {
    const service = await rig.startService(options);
    const measureLoad = await measureQuiet(service);
    await rig.api.given(...given);
    await measureLoad(name, offence(offender));
    let endedOnSigterm = false;
    const stopMs = await timed(async () => (endedOnSigterm = await service.stop()));
    if (options.hasUnreadLog) {
      const measured = endedOnSigterm ? `Exits in ${fixed(stopMs / 1000, 1)} s` : "Does not exit cleanly";
      report.target("SIGTERM while nobody reads standard output", "Exits", measured, endedOnSigterm);
    }
    if (given.length > 0) await rig.removeWebhooks();
    for (const object of given) await rig.api.delete(object);
  }
};
