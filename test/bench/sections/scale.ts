import { cloudResource, context, provider, revision } from "../../support/objects.ts";
import { bystanderTable, repeating, type Write } from "../bystander.ts";
import type { Answer, Tenant } from "../callers.ts";
import { median, residentMiB } from "../load.ts";
import { tenAtATime, timed, type Rig, type Service } from "../rig.ts";
import { beside, fixed, type Section } from "../section.ts";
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

async function costOf({ name, status, run, undo }: (typeof operations)[number], service: Service, tenant: Tenant) {
  const [warmUp, counted] = [20, 60];
  const times: number[] = [];
  let cpuBefore = 0;
  await service.untilIdle();
  function check(answer: Answer) {
    if (answer.status !== status) throw new Error(`${name} gave ${answer.status}: ${answer.text}`);
  }
  for (let count = 0; count < warmUp + counted; count++) {
    if (count === warmUp) cpuBefore = await service.metric("process_cpu_seconds_total");
    const unique = `timed-${service.pid}-${count}`;
    times.push(await timed(() => run(tenant, unique).then(check)));
    await undo?.(tenant, unique);
  }
  const cpuMs = (((await service.metric("process_cpu_seconds_total")) - cpuBefore) * 1000) / counted;
  return { ms: median(times.slice(warmUp)), cpuMs };
}

async function growTo(rig: Rig, from: number, revisions: number) {
  const configurations = revisions * configurationsARevision;
  await rig.removeWebhooks();
  await tenAtATime(from, revisions, (index) => rig.api.given(storedRevision(index)));
  await tenAtATime(from * configurationsARevision, configurations, (index) =>
    rig.api.given(storedConfiguration(index)),
  );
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
    cells: [fixed(revisions), fixed(configurations), fixed(syncMs / 1000, 1), fixed(residentMiB(service.pid))],
  };
}

/** What a review costs in a small cluster and a large one, and then the loads that only a large one makes costly. */
export const scale: Section = async (rig, report, { loads }) => {
  const [offender, bystander] = [await rig.addTenant("offender"), await rig.addTenant("bystander")];
  await rig.removeWebhooks();
  await rig.api.given(context("used"), context("free"));
  await tenAtATime(0, policies, (index) => rig.api.given(benchPolicy(index)));
  await tenAtATime(1, providers, (index) => rig.api.given(provider(`p-${index}`)));

  const addSize = report.table("Revisions", "Configurations", "Start to synced, s", "MiB once reconciled");
  async function measure(from: number, revisions: number) {
    const { service, cells } = await growTo(rig, from, revisions);
    addSize(...cells);
    const costs = [];
    for (const operation of operations) costs.push(await costOf(operation, service, offender));
    return { service, costs };
  }
  const before = await measure(0, small);
  await before.service.stop();
  const { service, costs } = await measure(small, large);
  const addCost = report.table("Through the API server", "Small, ms", "Large, ms", "Small, CPU ms", "Large, CPU ms");
  for (const [index, { name }] of operations.entries()) {
    const [few, many] = [before.costs[index]!, costs[index]!];
    addCost(name, fixed(few.ms, 1), beside(many.ms, few.ms, 1), fixed(few.cpuMs, 1), beside(many.cpuMs, few.cpuMs, 1));
    const ratio = Math.max(many.ms / few.ms, many.cpuMs / few.cpuMs);
    report.atMost(`${name}, large cluster against small: the worse of time and CPU`, 2, ratio);
  }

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
