import { setTimeout as sleep } from "node:timers/promises";
import { median, residentMiB } from "../load.ts";
import { tenAtATime, timed } from "../rig.ts";
import { beside, fixed, type Section } from "../section.ts";
import { benchConfiguration, benchPolicy } from "../workloads.ts";

/** The time to start, memory at rest, and what the webhooks add to one create. */
export const footprint: Section = async (rig, report) => {
  const addRow = report.table("Measure", "Floor", "gatehouse");
  const starts: [number[], number[]] = [[], []];
  for (let count = 0; count < 5; count++) {
    for (const [index, start] of [rig.startFloor, rig.startService].entries()) {
      const server = await start();
      starts[index]!.push(server.startMs);
      await server.stop();
    }
  }
  const [floorMs, serviceMs] = [median(starts[0]), median(starts[1])];
  addRow("Start to first verdict, ms", fixed(floorMs), beside(serviceMs, floorMs));
  report.atMost("Start to first verdict, against the floor", 3, serviceMs / floorMs);

  const [floor, service] = [await rig.startFloor(), await rig.startService()];
  await sleep(30_000);
  const [floorMiB, serviceMiB] = [residentMiB(floor.pid), residentMiB(service.pid)];
  addRow("Idle memory, MiB", fixed(floorMiB), beside(serviceMiB, floorMiB));
  report.atMost("Idle memory, against the floor", 1.4, serviceMiB / floorMiB);

  await tenAtATime(0, 10, (number) => rig.api.given(benchPolicy(number)));
  async function createMs(prefix: string) {
    const times: number[] = [];
    for (let index = 0; index < 500; index++)
      times.push(await timed(() => rig.api.given(benchConfiguration(`${prefix}-${index}`, 10))));
    return median(times.slice(250));
  }
  const guardedMs = await createMs("guarded");
  await service.stop();
  await rig.removeWebhooks();
  const bareMs = await createMs("bare");
  addRow("A real Configuration create, ms (floor: no webhooks)", fixed(bareMs, 2), beside(guardedMs, bareMs, 2));
};
