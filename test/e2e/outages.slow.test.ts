import { once } from "node:events";
import { Agent } from "node:https";
import { connect } from "node:net";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { defineController } from "kube-gatehouse";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { pause, within } from "../../runtime/base/timing.ts";
import { Lease } from "../../runtime/kube/system-kinds.ts";
import { electionTiming } from "../../runtime/reconcile/leader-election.ts";
import { acmeSite, type AcmeSite } from "../support/acme-site.ts";
import { startBalancer } from "../support/balancer.ts";
import { eventually } from "../support/eventually.ts";
import { providersIn } from "../support/providers.ts";
import { startService, type Service } from "../support/service-process.ts";
import { duringWrites } from "../support/steady-writes.ts";

let plane: ControlPlane;
beforeAll(async () => void (plane = await startControlPlane()));
afterAll(() => plane.stop());

const shows = (site: AcmeSite, value: string, limit?: number) =>
  eventually(async () => expect(await site.valueOf("data")).toBe(value), limit);

async function reconciled(site: AcmeSite) {
  await site.setValue("data", "before");
  await site.create("data", "data");
  await shows(site, "before");
}

describe.concurrent("while the API server is up", () => {
  test("an idle connection outlasts the 90 s for which Go's client keeps it", { timeout: 180_000 }, async (context) => {
    const replica = await (await acmeSite(plane, context)).replica();
    const agent = new Agent({ keepAlive: true });
    await replica.review("data", { agent });
    await pause(95_000);
    const idle = Object.values(agent.freeSockets).flat();
    expect(idle).toHaveLength(1);
    expect((await replica.review("data", { agent })).status).toBe(200);
    expect(idle[0]!.destroyed).toBe(false);
  });

  test.for([
    { name: "watches", silence: "silenceWatches", newCallsHangMs: 0 },
    { name: "connections", silence: "silenceConnections", newCallsHangMs: 0 },
    { name: "connections, and for 20 s its new ones,", silence: "silenceConnections", newCallsHangMs: 20_000 },
  ] as const)("a process whose $name go silent converges within 60 s, and shows it", async (row, context) => {
    const site = await acmeSite(plane, context);
    const proxy = await site.proxy();
    const replica = await site.replica({ kubeconfig: proxy.kubeconfig });
    await reconciled(site);
    proxy[row.silence]();
    proxy.requests.length = 0;
    const began = performance.now();
    proxy.intercept = () => performance.now() - began < row.newCallsHangMs;
    await site.setValue("data", "after");
    const converged = shows(site, "after", 60_000).then(() => performance.now());
    const labels = { resource: "configmaps" };
    await pause(10_000);
    expect(await replica.metric("gatehouse_watch_staleness_seconds", labels)).toBeGreaterThan(9.9);
    await context.annotate(`converged in ${Math.round((await converged) - began)} ms`);
    expect(await replica.metric("gatehouse_watch_restarts_total", labels)).toBeGreaterThan(0);
    expect(proxy.requests.some(({ url, isWatch }) => url.includes("/configmaps?") && !isWatch)).toBe(true);
    await site.create("needs-a-live-lookup");
  });

  test("a leader that cannot renew stops its workers before another starts, and goes on admitting", async (context) => {
    const site = await acmeSite(plane, context);
    const proxy = await site.proxy();
    const passes: { by: string; from: number; to?: number }[] = [];
    const lingering = (by: string) =>
      defineController(site.Backup, {
        name: "backup",
        async reconcile({ metadata }, { signal }) {
          if (metadata.name !== "data") return;
          const pass: (typeof passes)[number] = { by, from: performance.now() };
          passes.push(pass);
          await pause(by === "first" ? 100_000 : 0, signal);
          pass.to = performance.now();
        },
      });
    const first = await site.replica({ kubeconfig: proxy.kubeconfig }, { controllers: [lingering("first")] });
    await site.create("data", "data");
    await eventually(() => expect(passes).toHaveLength(1));
    await site.replica({ webhookUrl: first.options.webhookUrl }, { controllers: [lingering("second")] });
    proxy.intercept = ({ url }) => url.includes("/leases/");
    await eventually(() => expect(passes.map(({ by }) => by)).toEqual(["first", "second"]));
    expect(passes[0]!.to).toBeLessThan(passes[1]!.from);
    expect([await first.metric("leader_election_master_status"), await first.probe("/readyz")]).toEqual([0, 200]);
    await expect(site.create("")).rejects.toThrow("[backup/named]");
    await site.create();
    proxy.intercept = undefined;
  });

  test("a caller that never begins its handshake does not hold up a stop", async (context) => {
    const replica = await (await acmeSite(plane, context)).replica();
    const socket = connect(replica.ports.webhooks!, "127.0.0.1").on("error", () => {});
    await once(socket, "connect");
    await replica.review("data");
    await expect(within(30_000, replica.stop(), () => new Error("still stopping"))).resolves.toBeUndefined();
  });

  test("gatehouse loses no call in rolling restarts, and a killed leader leaves no Provider stale", async (context) => {
    const balancer = await startBalancer();
    context.onTestFinished(() => balancer.close());
    const providers = providersIn(plane.cluster);
    const replicas: Service[] = [];
    async function add() {
      const args = ["--shutdown-delay=2s"];
      const replica = await startService({ kubeconfig: plane.kubeconfig, webhookUrl: balancer.url, args });
      context.onTestFinished(() => replica.stop("SIGKILL").then(() => {}));
      replicas.push(replica);
      balancer.backends.push(replica.ports.webhooks);
    }
    const unlist = ({ ports }: Service) =>
      (balancer.backends = balancer.backends.filter((port) => port !== ports.webhooks));
    async function rollOut() {
      for (const old of replicas.splice(0)) {
        await add();
        const exited = old.stop();
        // An endpoint is withdrawn only some time after its Pod is told to stop.
        await pause(500);
        unlist(old);
        expect([await exited, old.stderr]).toEqual([0, []]);
      }
    }
    let writes = 0;
    const write = (n: number) => providers.put(`provider-${n % 20}`, `write ${++writes}`);
    const expectNoneStale = () => eventually(async () => expect(await providers.stale()).toEqual([]));
    await Promise.all([add(), add()]);
    expect(await duringWrites((n) => balancer.hangUp().then(() => write(n)), rollOut)).toEqual([]);
    await context.annotate(`0 of ${writes} writes on new connections failed`);
    writes = 0;
    expect(await duringWrites(write, rollOut, 3)).toEqual([]);
    await context.annotate(`0 of ${writes} writes on kept-alive connections failed`);
    await expectNoneStale();

    const lease = async () =>
      (await plane.cluster.get(Lease, { namespace: "terraform-system", name: "gatehouse-leader" }))!.spec!;
    const leader = await eventually(() => {
      const leaders = replicas.filter(({ logs }) => logs.some(({ msg }) => msg === "leading"));
      expect(leaders).toHaveLength(1);
      return leaders[0]!;
    });
    // Just after a renewal is the worst moment.
    const before = await lease();
    await eventually(async () => expect((await lease()).renewTime).not.toBe(before.renewTime));
    const killedAt = Date.now();
    await leader.stop("SIGKILL");
    unlist(leader);
    await balancer.hangUp();
    for (let n = 0; n < 10; n++) await providers.setSecret(`provider-${n}`, "good");
    await providers.put("made-with-no-leader");
    expect(await providers.stale()).toHaveLength(11);
    await expectNoneStale();
    const tookMs = Date.parse((await lease()).acquireTime!) - killedAt;
    await context.annotate(`replaced in ${tookMs} ms`);
    expect(tookMs).toBeGreaterThan(electionTiming.renewDeadlineMs);
    expect(tookMs).toBeLessThanOrEqual(electionTiming.leaseMs + electionTiming.retryMs);
  });
});

test("after an API server restart, the same process admits, reconciles and follows its settings", async (context) => {
  const site = await acmeSite(plane, context);
  const replica = await site.replica();
  await reconciled(site);
  const restarted = plane.restart();
  await eventually(async () => expect(await replica.metric("gatehouse_watch_restarts_total")).toBeGreaterThan(0));
  expect([await replica.probe("/healthz"), await replica.probe("/readyz")]).toEqual([200, 200]);
  await restarted;
  const began = performance.now();
  await site.setValue("data", "after");
  await shows(site, "after");
  await context.annotate(`converged in ${Math.round(performance.now() - began)} ms`);
  await expect(site.create("")).rejects.toThrow("[backup/named]");
  await plane.kubectl(["create", "configmap", `${site.name}-settings`, "-n", site.name, "--from-literal=mode=warn"]);
  await eventually(() => site.create(""));
});
