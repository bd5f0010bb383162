import { secret } from "../../support/objects.ts";
import { bystanderTable, flooding } from "../bystander.ts";
import { tenAtATime } from "../rig.ts";
import type { Section } from "../section.ts";
import { benchConfiguration, benchPolicy, workloads } from "../workloads.ts";

const floods = [
  { name: "600 callers, with 2 kB reviews that are denied", workload: workloads.denial, callers: 600 },
  { name: "40 callers, with 3 MB reviews that are denied", workload: workloads.largeDenial(3e6), callers: 40 },
  {
    name: "40 callers, with denied reviews of 900,000 empty maps",
    workload: workloads.denialWithMaps(9e5),
    callers: 40,
  },
];

/** As `kubectl apply` stores it, with a second copy of its spec in an annotation. */
function applied(index: number) {
  const object = benchConfiguration(`applied-${index}`, 1, { variables: { script: `${index}`.padEnd(100_000, "x") } });
  object.metadata.annotations = { "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify(object) };
  return object;
}

const withLongKey = (index: number) =>
  benchConfiguration(`long-${index}`, 1, { valueFrom: [{ context: "c", key: `${index}`.padEnd(1_400_000, "k") }] });
const state = (index: number) => secret(`state-${index}`, { tfstate: "x".repeat(400_000) });

// These are stored while no webhook is registered, and each stays for the starts after it.
const configurations = "configurations.terraform.appvia.io";
const starts = [
  { name: "A start beside 500 applied Configurations of 100 kB", count: 500, make: applied },
  { name: "The same, and 89 stored with a 1.4 MB `valueFrom` key", count: 89, make: withLongKey },
  { name: "The same, and 500 Secrets of 400 kB", count: 500, make: state },
];

/** Loads that could fill a replica's memory, beside 200 Policies. */
export const memory: Section = async (rig, report, { loads }) => {
  const bystander = await rig.addTenant("bystander");
  await rig.removeWebhooks();
  await tenAtATime(0, 200, (index) => rig.api.given(benchPolicy(index)));
  const measureQuiet = bystanderTable(report, bystander);
  for (const { name, workload, callers } of floods.filter((flood) => loads.test(flood.name))) {
    const service = await rig.startService();
    await (
      await measureQuiet(service)
    )(name, flooding(workload, callers));
    await service.stop();
  }

  const chosen = starts.filter(({ name }) => loads.test(name));
  if (chosen.length === 0) return;
  const quiet = await rig.startService();
  const measureLoad = await measureQuiet(quiet);
  await quiet.stop();
  for (const { name, count, make } of chosen) {
    await rig.removeWebhooks();
    await tenAtATime(0, count, (index) => rig.api.given(make(index)));
    const service = await rig.startService();
    async function untilSynced() {
      // A cache shows no object until its first list is complete.
      await service.untilCached(make === state ? "secrets" : configurations, count);
      await service.untilCached(configurations, 1);
      return { answers: "", gotVerdicts: true };
    }
    await measureLoad(name, untilSynced, service);
    await service.stop();
  }
};
