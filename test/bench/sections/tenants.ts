import { allowing, configuration, context, defaulting } from "../../support/objects.ts";
import { bystanderTable, flooding, repeating, type Offence } from "../bystander.ts";
import type { Tenant } from "../callers.ts";
import { tenAtATime, timed, type StartOptions } from "../rig.ts";
import { fixed, type Section } from "../section.ts";
import { callingFromPod, idling, inOneByteChunks, podAddress, stalling } from "../sockets.ts";
import { benchConfiguration, benchPolicy, times, workloads } from "../workloads.ts";

interface Load extends StartOptions {
  name: string;
  /** Created after the bystander's quiet median is taken, and deleted after the load. */
  given?: object[];
  /** Stored before the replica that takes the load starts, and deleted after the load. */
  stored?: () => any[];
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

const labels = Object.fromEntries(times(1900, (index) => [`label-${index}`, "v"]));
const configurations = "configurations.terraform.appvia.io";
const labelled = (count: number) => () =>
  times(count, (index) => {
    const object = benchConfiguration(`labelled-${index}`, 1);
    return { ...object, metadata: { ...object.metadata, labels } };
  });
const guardrail = (name: string, expression: string, match = {}) => ({
  apiVersion: "kube-gatehouse.io/v1alpha1",
  kind: "Guardrail",
  metadata: { name },
  spec: { match, rules: [{ name: "rule", expression, message: "no" }] },
});
const largeContexts = [
  ...times(64, (index) =>
    context(`large-${index}`, { variables: { v: { description: "d", value: "x".repeat(230_000) } } }),
  ),
  guardrail("short", "size(terraform.variables.?v7.orValue('')) < 100"),
];
const readingThemAll = costly({
  valueFrom: times(64, (index) => ({ context: `large-${index}`, key: "v", name: `v${index}` })),
});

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
  { name: "Reviews sent straight to the port by a tenant's Pod", offence: callingFromPod },
  { name: "Five connections declare 32 MiB between them, and stall", offence: () => stalling(5, 6_710_000, 8000) },
  { name: "The same, after sending all but the last byte", offence: () => stalling(5, 6_710_000, 6_709_999) },
  { name: "300 connections stall in bodies of 8 kB", offence: () => stalling(300, 8001, 8000) },
  { name: "3,000 idle TLS connections", offence: () => idling(3000) },
  { name: "Bodies of 2 MB in one-byte chunks", offence: () => inOneByteChunks(2e6) },
  ...[1, 10].map((callers): Load => ({
    name: `Refused writes that each name 64 Contexts of 230 kB, ${callers} at a time`,
    given: largeContexts,
    offence: ({ dryRunning }) => repeating(dryRunning(readingThemAll), /^422 .*guardrail\/short/, { callers }),
  })),
  {
    name: "Guardrails applied 20 at a time, beside 40 Configurations of 1,900 labels",
    stored: labelled(40),
    offence: ({ dryRunning }) =>
      repeating(dryRunning(guardrail("tried", "terraform.variables.size == 'large'")), /^201/, { callers: 20 }),
  },
  {
    name: "A start beside 1,500 Configurations of 1,900 labels",
    stored: labelled(1500),
    offence: () => async (service) => {
      await service.untilCached(configurations, 1500);
      return { answers: "", gotVerdicts: true };
    },
  },
];

/** Loads that are costly in any cluster, each on a new replica. */
export const tenants: Section = async (rig, report, settings) => {
  const [offender, bystander] = [await rig.addTenant("offender"), await rig.addTenant("bystander")];
  await rig.removeWebhooks();
  await rig.api.given(benchPolicy(0));
  const measureQuiet = bystanderTable(report, bystander);
  const pod = {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "stranger", namespace: offender.name },
    spec: { containers: [{ name: "a", image: "a" }] },
  };
  await rig.api.given(pod);
  await rig.api.patch(pod, { status: { podIP: podAddress } }, "/status");
  const chosen = loads.filter((load) => settings.loads.test(load.name));
  for (const { name, given = [], stored: toStore, offence, ...options } of chosen) {
    let service = await rig.startService(options);
    const measureLoad = await measureQuiet(service);
    const stored = toStore?.() ?? [];
    if (toStore) {
      await service.stop();
      await rig.removeWebhooks();
      await tenAtATime(0, stored.length, (index) => rig.api.given(stored[index]));
      service = await rig.startService(options);
      if (!name.startsWith("A start")) await service.untilCached(configurations, stored.length);
    }
    await rig.api.given(...given);
    await measureLoad(name, offence(offender), service);
    let endedOnSigterm = false;
    const stopMs = await timed(async () => (endedOnSigterm = await service.stop()));
    if (options.hasUnreadLog) {
      const measured = endedOnSigterm ? `Exits in ${fixed(stopMs / 1000, 1)} s` : "Does not exit cleanly";
      report.target("SIGTERM while nobody reads standard output", "Exits", measured, endedOnSigterm);
    }
    const all = [...given, ...stored];
    if (all.length > 0) await rig.removeWebhooks();
    await tenAtATime(0, all.length, (index) => rig.api.delete(all[index]));
  }
};
