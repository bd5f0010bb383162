// Runs two replicas under churn and broken connections, and fails if a change is missed or a resource grows.
// Usage: npm run soak [-- MINUTES]
import { cpus } from "node:os";
import { kinds } from "kube-gatehouse";
import { startControlPlane } from "kube-gatehouse/testing";
import { messageOf } from "../../runtime/base/text.ts";
import { pause } from "../../runtime/base/timing.ts";
import { startApiProxy } from "../support/api-proxy.ts";
import { startBalancer } from "../support/balancer.ts";
import { providersIn } from "../support/providers.ts";
import { metricValue, startService } from "../support/service-process.ts";

const minutes = Number(process.argv[2] ?? 30);
if (!(minutes >= 2 && minutes <= 600)) throw new Error("give the length in minutes, from 2 to 600");
const [providerCount, writeEveryMs, roundMs, convergeMs] = [200, 50, 10_000, 60_000];
/** From the middle of the run to its end. The first half lets the heap reach its working size, and bounded maps fill. */
const allowedGrowth = { "heap MiB": 2, "RSS MiB": 20, descriptors: 5 };
const periods = 10;

// Only a collection tells a leak from garbage that is yet to be collected.
const collectOnSignal = `import v8 from "node:v8"; import vm from "node:vm"; v8.setFlagsFromString("--expose-gc");
const gc = vm.runInNewContext("gc"); process.on("SIGUSR2", () => gc());`;
process.env["NODE_OPTIONS"] = `--import=data:text/javascript,${encodeURIComponent(collectOnSignal)}`;

const plane = await startControlPlane({ onProgress: (line) => console.error(line) });
const [proxy, balancer] = [await startApiProxy(plane), await startBalancer()];
const options = { kubeconfig: proxy.kubeconfig, webhookUrl: balancer.url, args: ["--ca-rotation-pause=10s"] };
const replicas = [await startService(options), await startService(options)];
balancer.backends.push(...replicas.map(({ ports }) => ports.webhooks));
const providers = providersIn(plane.cluster);
const totals = { writes: 0, "failed writes": 0, "missed changes": 0, faults: 0, "slowest catch-up ms": 0 };
type Reading = Record<keyof typeof allowedGrowth, number>;
const tracks = replicas.map((replica) => ({ replica, readings: [] as Reading[], rss: 0 }));

let seed = 1;
const random = (below: number) => (seed = (seed * 48_271) % 2_147_483_647) % below;

const rotate = (what: string) => () =>
  plane.cluster.patch(
    kinds.Secret,
    { namespace: "terraform-system", name: "gatehouse-certificates" },
    { metadata: { annotations: { "kube-gatehouse/rotate": what } } },
  );
// Changes made during the silence reach the replicas only by a resumed watch, or by a new list.
const afterSilence = (end: () => void) => () => {
  proxy.silenceWatches();
  return pause(2000).then(end);
};
const expired = { type: "ERROR", object: { code: 410, message: "too old resource version" } };
const faults = [
  afterSilence(proxy.resetWatches),
  afterSilence(() => proxy.endWatchesWith(expired)),
  proxy.resetConnections,
  rotate("leaf"),
  afterSilence(proxy.resetConnections),
  afterSilence(() => proxy.endWatchesWith(expired)),
  rotate("ca"),
];

// A name is never used again once its Provider is deleted, so that anything kept by name would pile up.
const names = Array.from({ length: providerCount }, (_, index) => `first-${index}`);

async function write(work: Promise<unknown>) {
  totals.writes++;
  await work.catch((error: unknown) => {
    totals["failed writes"]++;
    console.error(messageOf(error));
  });
}

async function churn() {
  const index = random(providerCount);
  const [name, choice] = [names[index]!, random(10)];
  if (choice < 5) return write(providers.setSecret(name, (["good", "broken", "absent"] as const)[random(3)]!));
  if (choice < 8) return write(providers.put(name, `edit ${totals.writes}`));
  await write(providers.delete(name));
  await write(providers.setSecret(name, "absent"));
  await write(providers.put((names[index] = `later-${totals.writes}`)));
}

async function expectCaughtUp() {
  const began = performance.now();
  let behind: string[] = [];
  do {
    await pause(100);
    behind = [...(await providers.stale()), ...(await wrongCaches())];
  } while (behind.length > 0 && performance.now() - began < convergeMs);
  if (behind.length > 0) console.error(`missed: ${behind.join(", ")}`);
  totals["missed changes"] += behind.length;
  totals["slowest catch-up ms"] = Math.max(totals["slowest catch-up ms"], Math.round(performance.now() - began));
}

// Status shows only what the leader saw, and never a missed delete.
async function wrongCaches() {
  const stored = (await plane.cluster.listMetadata(kinds.Secret, { namespace: "terraform-system" })).length;
  // The certificate Secret is in a second cache, of its own.
  const expected = { "providers.terraform.appvia.io": await providers.count(), secrets: stored + 1 };
  const pages = await Promise.all(replicas.map(({ metrics }) => metrics()));
  return pages.flatMap((page, replica) =>
    Object.entries(expected)
      .filter(([resource, count]) => metricValue(page, "gatehouse_cache_objects", { resource }) !== count)
      .map(([resource]) => `replica ${replica}'s cache of ${resource}`),
  );
}

const mebibytes = (page: string, name: string) => Math.round(metricValue(page, name) / 2 ** 20 / 0.1) / 10;

async function sample() {
  for (const track of tracks) {
    const page = await track.replica.metrics();
    track.rss = Math.max(track.rss, mebibytes(page, "process_resident_memory_bytes"));
  }
}

async function endPeriod() {
  // The pools grow and shrink with the load. Once they are emptied, only the watches and any leaked sockets are left.
  proxy.resetConnections();
  await pause(2000);
  for (const { replica } of tracks) process.kill(replica.pid, "SIGUSR2");
  await pause(300);
  await sample();
  for (const track of tracks) {
    const page = await track.replica.metrics();
    const [heap, descriptors] = [mebibytes(page, "nodejs_heap_size_used_bytes"), metricValue(page, "process_open_fds")];
    track.readings.push({ "heap MiB": heap, "RSS MiB": track.rss, descriptors });
    track.rss = 0;
  }
  console.error(JSON.stringify([totals, ...tracks.map(({ readings }) => readings.at(-1))]));
}

for (const name of names) await write(providers.put(name));
const began = performance.now();
const progress = () => (performance.now() - began) / (minutes * 60_000);
const sampler = setInterval(() => void sample(), 1000);
while (tracks[0]!.readings.length < periods) {
  const fault = pause(random(roundMs - 2000)).then(faults[totals.faults++ % faults.length]);
  for (const end = performance.now() + roundMs; performance.now() < end;)
    await Promise.all([churn(), pause(writeEveryMs)]);
  await fault;
  await balancer.hangUp();
  await expectCaughtUp();
  proxy.requests.length = 0;
  if (progress() * periods >= tracks[0]!.readings.length + 1) await endPeriod();
}
clearInterval(sampler);

const rows = tracks.flatMap(({ readings }, replica) =>
  Object.entries(allowedGrowth).map(([label, allowed]) => {
    const values = readings.map((reading) => reading[label as keyof Reading]);
    const growth = values.at(-1)! - Math.max(...values.slice(0, periods / 2));
    return { replica, label, "in each tenth": values.join(" "), flat: growth <= allowed };
  }),
);
for (const [replica, { metrics, logs }] of replicas.entries()) {
  const page = await metrics();
  const count = (message: string) => logs.filter(({ msg }) => msg === message).length;
  console.log(`replica ${replica}:`, {
    "terms as leader": count("leading"),
    "new certificates": count("serving a new certificate"),
    "watch restarts": metricValue(page, "gatehouse_watch_restarts_total"),
    reviews: metricValue(page, "controller_runtime_webhook_requests_total"),
    "reviews answered 500": metricValue(page, "controller_runtime_webhook_requests_total", { code: "500" }),
  });
}
console.log(`${minutes} minutes, Node ${process.version}, ${cpus().length} x ${cpus()[0]?.model}`, totals);
console.table(rows);

const exitCodes = await Promise.all(replicas.map((replica) => replica.stop()));
proxy.close();
balancer.close();
await plane.stop();
const passed =
  totals["missed changes"] === 0 && rows.every(({ flat }) => flat) && exitCodes.every((code) => code === 0);
console.log(passed ? "passed" : "FAILED");
process.exitCode = passed ? 0 : 1;
