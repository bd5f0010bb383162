import { cloudResource, context, provider, revision } from "../../support/objects.ts";
import { bystanderTable, repeating, type Write } from "../bystander.ts";
import type { Answer, Tenant } from "../callers.ts";
import { median, residentMiB } from "../load.ts";
import { startRig, tenAtATime, timed, type Rig, type Service } from "../rig.ts";
import { beside, fixed, type Report, type Section } from "../section.ts";
import { benchConfiguration, benchPolicy } from "../workloads.ts";

const [small, large] = [20, 2000];
const [revisionsAPlan, configurationsARevision, policies, providers] = [20, 10, 200, 100];

// A real cluster's Revisions have the labels that admission gave them.
function storedRevision(index: number, version = `1.${index % revisionsAPlan}.0`) {
  const plan = `plan-${Math.floor(index / revisionsAPlan)}`;
  const labels = { "terraform.appvia.io/plan": plan, "terraform.appvia.io/revision-name": version };
  const configuration = { module: benchConfiguration("", 1).spec.module + version, providerRef: { name: "aws" } };
  return revision(`${plan}-${version}`, plan, version, { configuration }, { labels });
}

const storedConfiguration = (index: number) =>
  benchConfiguration(`c-${index}`, policies, {
    valueFrom: [{ context: index < 10 ? "used" : `context-${index % 100}`, key: "zone" }],
  });
const order = (name: string, plan = "plan-0") => cloudResource(name, { plan: { name: plan, revision: "1.0.0" } });

/** Each is timed through the API server. `undo` keeps the cluster's size, and is not timed. */
const operations: { name: string; status: number; run: Write; undo?: Write }[] = [
  {
    name: "A Revision create",
    status: 201,
    run: (tenant, name) => tenant.create(storedRevision(0, `2.0.0-${name}`)),
    undo: (tenant, name) => tenant.delete(storedRevision(0, `2.0.0-${name}`)),
  },
  { name: "A mistyped plan", status: 422, run: (tenant, name) => tenant.dryRunning(order(name, "plna-0"))() },
  { name: "An in-use check that allows", status: 200, run: (tenant) => tenant.delete(context("free"), "?dryRun=All") },
  { name: "An in-use check that refuses", status: 403, run: (tenant) => tenant.delete(context("used"), "?dryRun=All") },
];

interface Cluster {
  service: Service;
  tenant: Tenant;
}

/** The clusters take turns, call by call, so that a change in the machine's speed meets both alike. */
async function costsOf({ name, status, run, undo }: (typeof operations)[number], clusters: Cluster[]) {
  const [warmUp, counted] = [20, 60];
  const times = clusters.map((): number[] => []);
  const cpuSeconds = () => Promise.all(clusters.map(({ service }) => service.metric("process_cpu_seconds_total")));
  let cpuBefore: number[] = [];
  for (const { service } of clusters) await service.untilIdle();
  function check(answer: Answer) {
    if (answer.status !== status) throw new Error(`${name} gave ${answer.status}: ${answer.text}`);
  }
  for (let count = 0; count < warmUp + counted; count++) {
    if (count === warmUp) cpuBefore = await cpuSeconds();
    for (const [index, { tenant }] of clusters.entries()) {
      times[index]!.push(await timed(() => run(tenant, `timed-${count}`).then(check)));
      await undo?.(tenant, `timed-${count}`);
    }
  }
  return (await cpuSeconds()).map((after, index) => ({
    ms: median(times[index]!.slice(warmUp)),
    cpuMs: ((after - cpuBefore[index]!) * 1000) / counted,
  }));
}

async function fill(rig: Rig, revisions: number) {
  const configurations = revisions * configurationsARevision;
  const tenant = await rig.addTenant("offender");
  await rig.removeWebhooks();
  await rig.api.given(context("used"), context("free"));
  await tenAtATime(0, policies, (index) => rig.api.given(benchPolicy(index)));
  await tenAtATime(1, providers, (index) => rig.api.given(provider(`p-${index}`)));
  await tenAtATime(0, revisions, (index) => rig.api.given(storedRevision(index)));
  await tenAtATime(0, configurations, (index) => rig.api.given(storedConfiguration(index)));
  const began = performance.now();
  const service = await rig.startService();
  await service.untilCached("revisions.terraform.appvia.io", revisions);
  await service.untilCached("configurations.terraform.appvia.io", configurations);
  const syncMs = performance.now() - began;
  await service.untilReconciled("provider", providers);
  await service.untilReconciled("plan", revisions / revisionsAPlan);
  await service.untilIdle();
  return {
    service,
    tenant,
    cells: [fixed(revisions), fixed(configurations), fixed(syncMs / 1000, 1), fixed(residentMiB(service.pid))],
  };
}

/** Fills the rig as the large cluster, and gives it. The small one has a control plane of its own. */
async function compareSizes(rig: Rig, report: Report): Promise<Cluster> {
  const smallRig = await startRig([]);
  try {
    const clusters = [await fill(smallRig, small), await fill(rig, large)];
    const addSize = report.table("Revisions", "Configurations", "Start to synced, s", "MiB once reconciled");
    for (const { cells } of clusters) addSize(...cells);
    const addCost = report.table("Through the API server", "Small, ms", "Large, ms", "Small, CPU ms", "Large, CPU ms");
    for (const operation of operations) {
      const { name } = operation;
      const costs = await costsOf(operation, clusters);
      const [few, many] = [costs[0]!, costs[1]!];
      addCost(
        name,
        fixed(few.ms, 1),
        beside(many.ms, few.ms, 1),
        fixed(few.cpuMs, 1),
        beside(many.cpuMs, few.cpuMs, 1),
      );
      const ratio = Math.max(many.ms / few.ms, many.cpuMs / few.cpuMs);
      report.atMost(`${name}, large cluster against small: the worse of time and CPU`, 2, ratio);
    }
    return clusters[1]!;
  } finally {
    await smallRig.stop();
  }
}

/** What a review costs in a small cluster and a large one, and then the loads that only a large one makes costly. */
export const scale: Section = async (rig, report, { loads }) => {
  const bystander = await rig.addTenant("bystander");
  const { service, tenant: offender } = await compareSizes(rig, report);

  const createOrder: Write = (tenant, name) => tenant.create(order(name));
  const deleteContext: Write = async (tenant, name) => {
    const created = await tenant.create(context(name));
    return created.status === 201 ? tenant.delete(context(name)) : created;
  };
  const repeated = benchConfiguration("repeated", 1);
  await offender.create(repeated);
  let added = large;
  const fiveASecond = { everyMs: 200 };
  const offences = [
    [
      "2,000 Revisions; five dry runs a second with a mistyped plan",
      repeating(offender.dryRunning(order("typo", "plna-0")), /^422/, fiveASecond),
      createOrder,
    ],
    [
      "2,000 Revisions; one repeated create",
      repeating(offender.creating(storedRevision(0)), /^409/, fiveASecond),
      createOrder,
    ],
    [
      "20,000 Configurations; one repeated create",
      repeating(offender.creating(repeated), /^409/, fiveASecond),
      deleteContext,
    ],
    [
      "2,000 Revisions; twenty more created at a time",
      repeating(() => offender.create(storedRevision(added++)), /^201/, { callers: 20, everyMs: 1000 }),
      createOrder,
    ],
  ] as const;
  const measureQuiet = bystanderTable(report, bystander);
  // A repeated create leaves a pending write for a minute, so every quiet median is taken before the first load.
  const measures = new Map([
    [createOrder, await measureQuiet(service, createOrder)],
    [deleteContext, await measureQuiet(service, deleteContext)],
  ]);
  for (const [name, offence, write] of offences) if (loads.test(name)) await measures.get(write)!(name, offence);
};
