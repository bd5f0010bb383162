import { setTimeout as sleep } from "node:timers/promises";
import { context, provider, secret } from "../support/objects.ts";
import { compare, median, residentMiB, round, type Figures, type Server } from "./load.ts";
import { plot } from "./plot.ts";
import { tenAtATime, timed, until, type Rig } from "./rig.ts";
import { benchConfiguration, benchPolicy, workloads } from "./workloads.ts";

export interface Settings {
  rounds: number;
  seconds: number;
  /** Flags for the service's Node, such as --cpu-prof. */
  nodeFlags: string[];
  peer?: { url: string; command: string | undefined } | undefined;
}

/** Each section runs on a control plane of its own, with the CRDs, the certificate and one good Provider in place. */
export type Section = (rig: Rig, settings: Settings) => Promise<{ table: string[][]; svg?: string }>;

const fixed = (value: number, digits = 0) =>
  Number.isNaN(value)
    ? "n/a"
    : value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
const beside = (value: number, floor: number, digits = 0) => `${fixed(value, digits)} (${fixed(value / floor, 2)})`;

const verdicts: Section = async (rig, settings) => {
  const servers: Server[] = [await rig.startFloor(), await rig.startService(settings.nodeFlags)];
  const { peer } = settings;
  if (peer) servers.push(peer.command ? await rig.startPeer(peer.url, peer.command) : { name: "peer", url: peer.url });
  await rig.serviceReady();
  const table = [["Workload", "Server", "Verdicts/s", "p50 ms", "p99 ms", "CPU µs each", "MiB after"]];
  const report = (name: string, measured: Server[], all: Figures[], floor: Figures) => {
    for (const [index, { rate, p50Ms, p99Ms, cpuMicros }] of all.entries()) {
      const show = (value: number, base: number, digits = 0) =>
        all[index] === floor ? fixed(value, digits) : beside(value, base, digits);
      const cells = [
        show(rate, floor.rate),
        show(p50Ms, floor.p50Ms, 2),
        show(p99Ms, floor.p99Ms, 2),
        show(cpuMicros, floor.cpuMicros),
      ];
      table.push([
        index === 0 ? name : "",
        measured[index]!.name,
        ...cells,
        show(residentMiB(measured[index]!.pid), residentMiB(servers[0]!.pid)),
      ]);
    }
  };
  const counts = [1, 10, 50, 200];
  const byCount: Figures[][] = [];
  for (const [index, count] of counts.entries()) {
    await tenAtATime(counts[index - 1] ?? 0, count, (number) => rig.api.given(benchPolicy(number)));
    byCount.push(await compare(servers, workloads.configuration(count), settings));
    const floor = byCount[index]![0]!;
    if (count !== 10 && count !== 200) continue;
    report(`Configuration create, ${count} Policies`, servers, byCount[index]!, floor);
    const ours = servers.slice(1, 2);
    report(
      `Configuration denied, ${count} Policies`,
      ours,
      await compare(ours, workloads.denial, { ...settings, rounds: 1 }),
      floor,
    );
  }
  // Last, since admitted Providers that are never stored send Provider lookups live for a minute.
  const ofProviders = await compare(servers, workloads.provider, settings);
  report("Provider create", servers, ofProviders, ofProviders[0]!);
  return {
    table,
    svg: plot(
      counts,
      servers.map(({ name }, index) => ({ name, rates: byCount.map((all) => all[index]!.rate) })),
    ),
  };
};

const footprint: Section = async (rig) => {
  const starts = { floor: [] as number[], service: [] as number[] };
  for (let count = 0; count < 7; count++) {
    for (const [name, start] of [
      ["floor", rig.startFloor],
      ["service", rig.startService],
    ] as const) {
      const server = await start();
      starts[name].push(server.startMs);
      await server.stop();
    }
  }
  const [floor, service] = [await rig.startFloor(), await rig.startService()];
  await sleep(30_000);
  const [floorMiB, serviceMiB] = [residentMiB(floor.pid), residentMiB(service.pid)];

  await tenAtATime(0, 10, (number) => rig.api.given(benchPolicy(number)));
  const createMs = async (prefix: string) => {
    const times: number[] = [];
    for (let index = 0; index < 1000; index++)
      times.push(await timed(() => rig.api.given(benchConfiguration(`${prefix}-${index}`, 10))));
    return median(times.slice(500));
  };
  const guardedMs = await createMs("guarded");
  await service.stop();
  await rig.removeWebhooks();
  const bareMs = await createMs("bare");
  const table = [
    ["Measure", "Floor", "gatehouse"],
    ["Start to first verdict, ms", fixed(median(starts.floor)), beside(median(starts.service), median(starts.floor))],
    ["Idle memory, MiB", fixed(floorMiB), beside(serviceMiB, floorMiB)],
    ["A real Configuration create, ms (floor: no webhooks)", fixed(bareMs, 2), beside(guardedMs, bareMs, 2)],
  ];
  return { table };
};

const eventCount = async (rig: Rig, reason: string) =>
  (await rig.api.call("GET", `/api/v1/namespaces/default/events?fieldSelector=reason=${reason}`)).body.items.length;

const providersSettle = (rig: Rig, passes: number) =>
  until(
    "the Providers are reconciled",
    async () => {
      return (
        (await rig.metric("controller_runtime_reconcile_total", { controller: "provider", result: "success" })) >=
        passes
      );
    },
    100,
  );

const reconcile: Section = async (rig, { nodeFlags }) => {
  const waiting = (index: number) =>
    provider(`p-${index}`, { secretRef: { name: "late", namespace: "terraform-system" } });
  const service = await rig.startService(nodeFlags);
  await rig.serviceReady();
  await tenAtATime(0, 1000, (index) => rig.api.given(waiting(index)));
  await until("all are waiting", async () => (await eventCount(rig, "ActionRequired")) === 1000, 500);
  const readyBefore = await eventCount(rig, "Ready");
  const passes = await rig.metric("controller_runtime_reconcile_total", { controller: "provider", result: "success" });
  const readyMs = await timed(async () => {
    await rig.api.given(secret("late"));
    await providersSettle(rig, passes + 1000);
    await until("the events are there", async () => (await eventCount(rig, "Ready")) === readyBefore + 1000);
  });
  const stored = await rig.api.list(waiting(0));
  if (stored.some(({ status }) => status.conditions[0].status !== "True")) throw new Error("a Provider is not Ready");
  await service.stop();
  const conditions = [{ ...stored[0].status.conditions[0], message: "Patched by the benchmark" }];
  const bareMs = await timed(() =>
    tenAtATime(0, 1000, async (index) => {
      const { ok, message } = await rig.api.patch(waiting(index), { status: { conditions } }, "/status");
      if (!ok) throw new Error(message);
    }),
  );
  const row = [
    "1,000 Providers to Ready, events included, s",
    fixed(bareMs / 1000, 2),
    beside(readyMs / 1000, bareMs / 1000, 2),
  ];
  return { table: [["Measure", "1,000 bare status patches", "gatehouse"], row] };
};

const scale: Section = async (rig, { seconds, nodeFlags }) => {
  const table = [
    [
      "Policies",
      "Providers",
      "Configurations",
      "Start to synced, s",
      "MiB",
      "Configuration verdicts/s",
      "Context delete, ms",
      "Refused, ms",
    ],
  ];
  await rig.removeWebhooks();
  await rig.api.given(context("used"));
  let loaded = 0;
  for (const policies of [20, 200, 2000]) {
    await rig.removeWebhooks();
    await tenAtATime(loaded, policies, (index) => rig.api.given(benchPolicy(index)));
    await tenAtATime(loaded * 5, policies * 5, (index) => rig.api.given(provider(`p-${index}`)));
    await tenAtATime(loaded * 10, policies * 10, (index) => {
      const valueFrom = [{ context: index < 10 ? "used" : `context-${index % 100}`, key: "zone" }];
      return rig.api.given(benchConfiguration(`c-${index}`, policies, { valueFrom }));
    });
    loaded = policies;
    // The first start writes each new Provider's status. The second is what a restart costs.
    const first = await rig.startService();
    await providersSettle(rig, policies * 5);
    await first.stop();
    const service = await rig.startService(policies === 2000 ? nodeFlags : []);
    const syncMs = await timed(() =>
      until("the caches are full", async () => (await rig.metric("gatehouse_cache_objects")) >= policies * 16, 50),
    );
    await providersSettle(rig, policies * 5);
    await sleep(30_000);
    const memory = residentMiB(service.pid);
    const latency = async (name: string, allowed: boolean) =>
      (await round(service, workloads.contextDelete(name, allowed), 2, 1)).p50Ms;
    const deletes = [await latency("unused", true), await latency("used", false)];
    const [verdict] = await compare([service], workloads.configuration(policies), { rounds: 1, seconds });
    const sizes = [policies, policies * 5, policies * 10].map((size) => fixed(size));
    table.push([
      ...sizes,
      fixed((service.startMs + syncMs) / 1000, 1),
      fixed(memory),
      fixed(verdict!.rate),
      ...deletes.map((ms) => fixed(ms, 2)),
    ]);
    await service.stop();
  }
  return { table };
};

const memory: Section = async (rig, { nodeFlags }) => {
  const table = [["Situation", "Peak MiB"]];
  const peakOf = async (name: string, work: (service: Server) => Promise<unknown>) => {
    const service = await rig.startService(nodeFlags);
    await rig.serviceReady();
    await work(service);
    table.push([name, fixed(residentMiB(service.pid, "VmHWM"))]);
    await service.stop();
  };
  await rig.removeWebhooks();
  await tenAtATime(0, 200, (index) => rig.api.given(benchPolicy(index)));
  await peakOf("600 callers, with 2 kB reviews that are denied", (service) =>
    round(service, workloads.flood(0), 15, 600),
  );
  await peakOf("40 callers, with 3 MB reviews that are denied", (service) =>
    round(service, workloads.flood(3e6), 15, 40),
  );
  await tenAtATime(0, 500, (index) => rig.api.given(secret(`state-${index}`, { tfstate: "x".repeat(400_000) })));
  await peakOf("Starting beside 500 Secrets of 400 kB", () =>
    until(
      "they are cached",
      async () => (await rig.metric("gatehouse_cache_objects", { resource: "secrets" })) >= 500,
      200,
    ),
  );
  return { table };
};

export const sections: Record<string, Section> = { verdicts, footprint, reconcile, scale, memory };
