import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { pause } from "../../../runtime/base/timing.ts";
import { ApiError } from "../../../runtime/client/api-error.ts";
import { runElection } from "../../../runtime/reconcile/leader-election.ts";
import { recordedLog } from "../../support/recorded-log.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const pass = (ms: number) => vi.advanceTimersByTimeAsync(ms);
const failure = (reason: string) => new ApiError(reason, { status: reason === "Unreachable" ? 0 : 409, reason });
/** Each way. */
const latencyMs = 20;

/** How a candidate's calls fare: `unanswered` writes land, but their answers are lost. */
type Link = "up" | "refused" | "silent" | "unanswered";

/** Candidates around one Lease, which takes writes by compare-and-swap. */
function arena(first?: object) {
  const world = { lease: first && ({ metadata: { resourceVersion: 0 }, spec: first } as any), working: 0, overlaps: 0 };
  let version = 0;

  function join(identity: string, windDownMs = 0) {
    const stop = new AbortController();
    const self = { link: "up" as Link, calls: 0, terms: [] as { from: number; to?: number }[] };
    const client = (signal: AbortSignal) => {
      async function call(isWrite: boolean, act: () => unknown): Promise<any> {
        self.calls++;
        await pause(self.link === "silent" ? 1e9 : latencyMs, signal);
        if (signal.aborted || self.link === "refused") throw failure("Unreachable");
        const answer = structuredClone(act());
        await pause(isWrite && self.link === "unanswered" ? 1e9 : latencyMs, signal);
        if (signal.aborted) throw failure("Unreachable");
        return answer;
      }
      const write = (_kind: unknown, { metadata, spec }: any) =>
        call(true, () => {
          if (metadata.resourceVersion !== world.lease?.metadata.resourceVersion) throw failure("Conflict");
          return (world.lease = { metadata: { ...metadata, resourceVersion: ++version }, spec });
        });
      return { get: () => call(false, () => world.lease), create: write, update: write };
    };
    async function lead(lost: AbortSignal) {
      const term: (typeof self.terms)[number] = { from: performance.now() };
      self.terms.push(term);
      if (++world.working > 1) world.overlaps++;
      await pause(1e9, AbortSignal.any([lost, stop.signal]));
      await pause(windDownMs, lost);
      world.working--;
      term.to = performance.now();
    }
    const lease = { namespace: "system", name: "leader" };
    const done = runElection({ client, lease, identity, log: recordedLog().log, lead }, stop.signal);
    const isLeading = () => self.terms.some(({ to }) => to === undefined);
    return Object.assign(self, { done, isLeading, stop: () => stop.abort() });
  }

  async function leaderAndFollower(followAfterMs = 500, windDownMs = 0) {
    const leader = join("a", windDownMs);
    await pass(followAfterMs);
    const follower = join("b");
    await pass(10_000);
    return { leader, follower };
  }
  return { world, join, leaderAndFollower };
}

test("of five that start together, one leads, and goes on leading", async () => {
  const { world, join } = arena();
  const candidates = ["a", "b", "c", "d", "e"].map((name) => join(name));
  await pass(600_000);
  expect(candidates.flatMap(({ terms }) => terms)).toEqual([{ from: expect.any(Number) }]);
  expect(world.lease.spec).toMatchObject({ leaseTransitions: 0, leaseDurationSeconds: 15 });
  expect(world.lease.spec.renewTime).toMatch(/\.\d{6}Z$/);
});

const phases = [100, 600, 1100, 1600].flatMap((offset) => [0, 250, 1000, 1900].map((delay) => ({ offset, delay })));

test.each((["refused", "silent"] as const).flatMap((link) => phases.map((phase) => ({ link, ...phase }))))(
  "a leader whose calls are $link stops 5 s before another leads, within 17 s (phase $offset, $delay)",
  async ({ link, offset, delay }) => {
    const { world, leaderAndFollower } = arena();
    const { leader, follower } = await leaderAndFollower(offset);
    await pass(delay);
    leader.link = link;
    await pass(17_000);
    expect([leader.isLeading(), follower.isLeading()]).toEqual([false, true]);
    expect(follower.terms[0]!.from - leader.terms[0]!.to!).toBeGreaterThanOrEqual(5000);
    expect(world.lease.spec).toMatchObject({ holderIdentity: "b", leaseTransitions: 1 });
  },
);

test.each([
  ["refused", 5000],
  ["silent", 3000],
  ["unanswered", 3000],
] as const)("a leader whose calls are %s for %i ms keeps its term", async (link, ms) => {
  const { leader, follower } = await arena().leaderAndFollower();
  leader.link = link;
  await pass(ms);
  leader.link = "up";
  await pass(60_000);
  expect([leader.terms, follower.terms]).toEqual([[{ from: expect.any(Number) }], []]);
});

test("through an outage nobody leads or spins, and afterwards one leads", async () => {
  const { world, leaderAndFollower } = arena();
  const both = Object.values(await leaderAndFollower());
  for (const candidate of both) Object.assign(candidate, { link: "refused", calls: 0 });
  await pass(120_000);
  for (const candidate of both) expect([candidate.isLeading(), candidate.calls < 80]).toEqual([false, true]);
  for (const candidate of both) candidate.link = "up";
  await pass(2500);
  expect(world).toMatchObject({ working: 1, overlaps: 0 });
});

test.each([0, 7000, 30_000])("a leader that takes %i ms to stop hands over just after that", async (windDownMs) => {
  const { world, leaderAndFollower } = arena();
  const { leader, follower } = await leaderAndFollower(500, windDownMs);
  leader.stop();
  await pass(windDownMs + 1300);
  await leader.done;
  expect([follower.isLeading(), world.overlaps]).toEqual([true, 0]);
});

test("a follower that stops leaves the Lease alone", async () => {
  const { world, leaderAndFollower } = arena();
  const { follower } = await leaderAndFollower();
  follower.stop();
  await pass(0);
  await follower.done;
  expect(world.lease.spec.holderIdentity).toBe("a");
});

test("a stop that cuts off the winning write still releases the Lease", async () => {
  const { world, join } = arena();
  const candidate = join("a");
  await pass(3.5 * latencyMs);
  expect([world.lease.spec.holderIdentity, candidate.terms]).toEqual(["a", []]);
  candidate.stop();
  await pass(1000);
  expect(world.lease.spec.holderIdentity).toBe("");
});

test("a release that meets a late renewal is tried again", async () => {
  const { world, leaderAndFollower } = arena();
  const { leader, follower } = await leaderAndFollower();
  follower.stop();
  leader.stop();
  await pass(2 * latencyMs);
  world.lease.metadata.resourceVersion = -1;
  await pass(1000);
  expect(world.lease.spec.holderIdentity).toBe("");
});

test("a stop does not wait over 5 s for a silent API server", async () => {
  const { leader } = await arena().leaderAndFollower();
  const stopped = vi.fn();
  void leader.done.then(stopped);
  leader.link = "silent";
  leader.stop();
  await pass(5100);
  expect(stopped).toHaveBeenCalled();
});

test.each([
  { renewTime: "1990-01-01T00:00:00.000000Z", leaseDurationSeconds: 15 },
  { renewTime: "2990-01-01T00:00:00.000000Z", leaseDurationSeconds: 15 },
  { renewTime: "1990-01-01T00:00:00.000000Z", leaseDurationSeconds: 60 },
])("a Lease renewed at $renewTime is honoured for $leaseDurationSeconds s of the local clock", async (spec) => {
  const candidate = arena({ holderIdentity: "gone", ...spec }).join("a");
  await pass(spec.leaseDurationSeconds * 1000);
  expect(candidate.isLeading()).toBe(false);
  await pass(200);
  expect(candidate.isLeading()).toBe(true);
});

test("a leader that finds another holder stops at its next renewal", async () => {
  const { world, leaderAndFollower } = arena();
  const { leader } = await leaderAndFollower();
  world.lease = { metadata: { resourceVersion: -1 }, spec: { holderIdentity: "c", leaseDurationSeconds: 15 } };
  await pass(2200);
  expect(leader.isLeading()).toBe(false);
});

test("a deleted Lease is made again by its leader, and nobody else takes it", async () => {
  const { world, leaderAndFollower } = arena();
  const { leader, follower } = await leaderAndFollower();
  world.lease = undefined;
  await pass(60_000);
  expect([world.lease.spec.holderIdentity, leader.terms.length, follower.terms]).toEqual(["a", 1, []]);
});
