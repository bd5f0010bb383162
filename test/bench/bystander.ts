// Measures what one tenant's load does to another tenant's writes.
import { setTimeout as sleep } from "node:timers/promises";
import { sendReview, type Answer, type Tenant } from "./callers.ts";
import { median, residentMiB, round } from "./load.ts";
import { timed, type Service } from "./rig.ts";
import { beside, fixed, type Report } from "./section.ts";
import { benchConfiguration, workloads, type Workload } from "./workloads.ts";

/** One valid write, which must be given a name that is new. */
export type Write = (bystander: Tenant, name: string) => Promise<Answer>;
/** Runs a load to its end, and says how the offender was answered. */
export type Offence = (service: Service) => Promise<{ answers: string; gotVerdicts: boolean }>;

/** The first of the benchmark's Policies allows this Configuration. */
export const createConfiguration: Write = (bystander, name) => bystander.create(benchConfiguration(name, 1));

export const loadSeconds = 4;
const betweenWritesMs = 40;
let writes = 0;

/** So many callers each repeat a call until the time is up. `expected` must match the status and text of each answer. */
export function repeating(send: () => Promise<Answer>, expected: RegExp, { callers = 1, everyMs = 0 } = {}): Offence {
  return async () => {
    const counts = new Map<number, number>();
    let unexpected: Answer | undefined;
    const end = performance.now() + loadSeconds * 1000;
    async function caller() {
      while (performance.now() < end) {
        const [answer] = await Promise.all([send(), sleep(everyMs)]);
        counts.set(answer.status, (counts.get(answer.status) ?? 0) + 1);
        if (!expected.test(`${answer.status} ${answer.text}`)) unexpected ??= answer;
      }
    }
    await Promise.all(Array.from({ length: callers }, caller));
    if (unexpected) console.error("The offender got", unexpected);
    const answers = [...counts].map(([status, count]) => `${fixed(count)} × ${status}`).join(", ");
    return { answers, gotVerdicts: !unexpected };
  };
}

/** Reviews sent straight to the replica, faster than an API server on the same cores could. Some may be shed. */
export function flooding(workload: Workload, callers: number): Offence {
  return (service) =>
    round(service, { ...workload, mayShed: true }, loadSeconds, callers).then(
      ({ verdicts, shed }) => ({
        answers: `${fixed(verdicts)} verdicts, ${fixed(shed)} shed`,
        gotVerdicts: verdicts > 0,
      }),
      (error: Error) => ({ answers: error.message, gotVerdicts: false }),
    );
}

/** Starts the table of loads. Each load is then measured in two steps: the quiet before it, and the load itself. */
export function bystanderTable(report: Report, bystander: Tenant, mostMiB = 300) {
  const heading = ["The offender gets", "Bystander's writes failed", "Its median ms", "One review alone, ms"];
  const addRow = report.table("Load", ...heading, "Peak MiB");

  /** Each write through the API server is followed by a review sent straight to the replica, to tell whose a delay is. */
  async function watch(service: Service, write: Write, goesOn: (count: number) => boolean, pauseMs = betweenWritesMs) {
    const [writeMs, reviewMs, failures] = [[] as number[], [] as number[], [] as Answer[]];
    const check = (answer: Answer) => (answer.status >= 200 && answer.status < 300) || failures.push(answer);
    do {
      writeMs.push(await timed(() => write(bystander, `bystander-${writes++}`).then(check)));
      await sleep(pauseMs / 2);
      reviewMs.push(await timed(() => sendReview(service.url, workloads.configuration(1), bystander)));
      await sleep(pauseMs / 2);
    } while (goesOn(writeMs.length));
    return { count: writeMs.length, failures, writeMs: median(writeMs), reviewMs: median(reviewMs) };
  }

  return async function measureQuiet(quietService: Service, write = createConfiguration) {
    await watch(quietService, write, (count) => count < 40, 0);
    const quiet = await watch(quietService, write, (count) => count < 15);
    if (quiet.failures[0]) throw new Error(`a write fails with no load: ${quiet.failures[0].text}`);

    return async function measureLoad(name: string, offence: Offence, service = quietService) {
      let isOver = false;
      const [{ answers, gotVerdicts }, { count, failures, writeMs, reviewMs }] = await Promise.all([
        offence(service).finally(() => (isOver = true)),
        watch(service, write, () => !isOver),
      ]);
      if (failures[0]) console.error("The bystander got", failures[0]);
      const peakMiB = service.isAlive() ? residentMiB(service.pid, "VmHWM") : Infinity;
      const [failed, peak] = [`${failures.length} of ${count}`, service.isAlive() ? fixed(peakMiB) : "died"];
      addRow(name, answers, failed, beside(writeMs, quiet.writeMs, 1), beside(reviewMs, quiet.reviewMs, 1), peak);
      const slowdown = writeMs / quiet.writeMs;
      report.target(
        name,
        `Verdicts; 0 failed; 5 times; ${mostMiB} MiB`,
        `${gotVerdicts ? "Verdicts" : "Errors"}; ${failures.length} failed; ${fixed(slowdown, 1)} times; ${peak} MiB`,
        gotVerdicts && failures.length === 0 && slowdown <= 5 && peakMiB <= mostMiB,
      );
    };
  };
}
