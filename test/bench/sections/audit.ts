import { setTimeout as sleep } from "node:timers/promises";
import { allowing, namespace } from "../../support/objects.ts";
import { openReportsCrds } from "../../support/open-reports.ts";
import { sendReview } from "../callers.ts";
import { residentMiB } from "../load.ts";
import { tenAtATime, timed, until, type Rig, type Service } from "../rig.ts";
import { beside, fixed, type Section } from "../section.ts";
import { benchConfiguration, benchPolicy, workloads } from "../workloads.ts";

const [configurations, namespaces, rounds] = [2000, 100, 3];
const passes = ["gatehouse_audit_passes_total", { resource: "configurations.terraform.appvia.io" }] as const;
const reportWrites = ["gatehouse_audit_writes_total", { resource: "reports.openreports.io" }] as const;
const p99 = (values: number[]) => values.toSorted((a, b) => a - b)[Math.floor(values.length * 0.99)]!;

function storedConfiguration(index: number) {
  const name = `c-${index}`;
  const object = benchConfiguration(name, 1, { writeConnectionSecretToRef: { name } });
  return { ...object, metadata: { name, namespace: `team-${index % namespaces}` } };
}

/** Asking the API server for one object and a count keeps the cost of asking out of the figure. */
async function count({ api }: Rig, path: string): Promise<number> {
  const { items, metadata } = (await api.call("GET", `${path}?limit=1`)).body;
  return items.length + (metadata.remainingItemCount ?? 0);
}

/** The times of reviews sent straight to the replica, one after another, until `work` is over. */
async function reviewsDuring(service: Service, work: Promise<unknown>): Promise<number[]> {
  const [times, workload] = [[] as number[], workloads.configuration(2)];
  let isOver = false;
  const review = async () => {
    const { status, text } = await sendReview(service.url, workload);
    if (status !== 200) throw new Error(`a review gave ${status}: ${text}`);
  };
  const reviewing = async () => {
    for (; !isOver; await sleep(2)) times.push(await timed(review));
  };
  await Promise.all([work.finally(() => (isOver = true)), reviewing()]);
  return times;
}

/** One Policy refuses every stored Configuration. Edits that refuse no more then cause passes with no news. */
export const audit: Section = async (rig, report) => {
  const { api } = rig;
  await rig.removeWebhooks();
  for (const crd of openReportsCrds) await api.create(crd);
  await tenAtATime(0, namespaces, (index) => api.given(namespace(`team-${index}`)));
  await tenAtATime(0, configurations, (index) => api.given(storedConfiguration(index)));
  const service = await rig.startService({ flags: ["--audit-interval=1h"] });
  const untilPasses = (least: number) =>
    until("a pass ends", async () => (await service.metric(...passes)) >= least, 250);
  await untilPasses(1);

  const began = performance.now();
  const secondsUntil = async (reports: number) => {
    const isDone = async () => (await count(rig, "/apis/openreports.io/v1alpha1/reports")) >= reports;
    await until(`there are ${reports} Reports`, service.holds(isDone), 250);
    return (performance.now() - began) / 1000;
  };
  const policy = allowing("banning", benchPolicy(1).spec.constraints.modules.allowed);
  await api.given(policy);
  const [first, all] = [await secondsUntil(1), await secondsUntil(configurations)];
  await until("the events are written", async () => (await count(rig, "/api/v1/events")) >= configurations, 250);

  const writesBefore = await service.metric(...reportWrites);
  const [quiet, busy] = [[] as number[], [] as number[]];
  await reviewsDuring(service, sleep(4000));
  for (let round = 0; round < rounds; round++) {
    quiet.push(...(await reviewsDuring(service, sleep(3000))));
    const before = await service.metric(...passes);
    await api.patch(policy, { spec: { summary: `Edit ${round}` } });
    busy.push(...(await reviewsDuring(service, untilPasses(before + 1))));
    await sleep(1000);
  }
  const writes = (await service.metric(...reportWrites)) - writesBefore;

  const heading = ["First Report, s", "All Reports, s", "Quiet p99 ms", "p99 ms in a pass", "Peak MiB"];
  const peak = fixed(residentMiB(service.pid, "VmHWM"));
  const addRow = report.table("Configurations refused", ...heading);
  addRow(
    fixed(configurations),
    fixed(first, 1),
    fixed(all, 1),
    fixed(p99(quiet), 1),
    beside(p99(busy), p99(quiet), 1),
    peak,
  );
  report.atMost("Seconds from a Policy's creation to its last Report", 30, all);
  report.target("Reports written by passes with no news", "0", fixed(writes), writes === 0);
  report.atMost("Reviews' p99 during an audit pass, to their quiet p99", 3, p99(busy) / p99(quiet));
};
