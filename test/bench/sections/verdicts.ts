import { compare, residentMiB, type Figures, type Server } from "../load.ts";
import { tenAtATime } from "../rig.ts";
import { beside, fixed, type Section } from "../section.ts";
import { benchPolicy, workloads, type Workload } from "../workloads.ts";

const policyCounts = [10, 200];

/** The rate of verdicts, straight at the replica, beside the floor's. */
export const verdicts: Section = async (rig, report, settings) => {
  const floorServer: Server = { ...(await rig.startFloor()), allowsAll: true };
  const servers = [floorServer, await rig.startService()];
  const { peer, baseline } = settings;
  if (baseline) servers.push(await rig.startBaseline(baseline));
  if (peer) servers.push(peer.command ? await rig.startPeer(peer.url, peer.command) : { name: "peer", url: peer.url });
  const addRow = report.table("Workload", "Server", "Verdicts/s", "p50 ms", "p99 ms", "CPU µs each", "MiB after");

  async function measure(name: string, workload: Workload) {
    const all = await compare(servers, workload, settings);
    const [floor, ours] = all as [Figures, Figures];
    for (const [index, server] of servers.entries()) {
      const show = (value: number, base: number, digits = 0) =>
        index === 0 ? fixed(value, digits) : beside(value, base, digits);
      const of = (key: keyof Figures, digits = 0) => show(all[index]![key], floor[key], digits);
      const mebibytes = show(residentMiB(server.pid), residentMiB(floorServer.pid));
      addRow(
        index === 0 ? name : "",
        server.name,
        of("rate"),
        of("p50Ms", 2),
        of("p99Ms", 2),
        of("cpuMicros"),
        mebibytes,
      );
    }
    if (baseline) report.atLeast(`${name}, rate against the baseline`, 0.9, ours.rate / all[2]!.rate);
    if (workload.allowed) report.atMost(`${name}, p99 against the floor`, 3, ours.p99Ms / floor.p99Ms);
  }

  for (const [index, count] of policyCounts.entries()) {
    await tenAtATime(policyCounts[index - 1] ?? 0, count, (number) => rig.api.given(benchPolicy(number)));
    await measure(`Configuration create, ${count} Policies`, workloads.configuration(count));
    await measure(`Configuration denied, ${count} Policies`, workloads.denial);
  }
  // This comes last, since Providers that are admitted and never stored send Provider lookups live for a minute.
  await measure("Provider create", workloads.provider);
};
