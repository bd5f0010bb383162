import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { apiOf, type Api } from "../support/api.ts";
import { startBalancer } from "../support/balancer.ts";
import { eventually } from "../support/eventually.ts";
import { asDefault, cloudResource, home, plan, provider, revision } from "../support/objects.ts";
import { metricValue, startService, type Service } from "../support/service-process.ts";

let plane: ControlPlane;
let balancer: Awaited<ReturnType<typeof startBalancer>>;
let replicas: Service[];
let api: Api;

beforeAll(async () => {
  plane = await startControlPlane();
  balancer = await startBalancer();
  replicas = await Promise.all(
    [1, 2].map(() => startService({ kubeconfig: plane.kubeconfig, webhookUrl: balancer.url })),
  );
  balancer.backends.push(...replicas.map(({ ports }) => ports.webhooks));
  api = apiOf(plane);
});
afterEach(() => api.clear());
afterAll(async () => {
  await Promise.all(replicas.map((replica) => replica.stop()));
  balancer.close();
  await plane.stop();
});

const times = (count: number) => Array.from({ length: count }, (_, index) => index);
const lease = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata: { namespace: home } };
const claims = async () => (await api.list(lease)).filter(({ metadata }) => metadata.name.includes("-claim-"));

describe.each([
  { kind: "default Providers", holder: (name: string) => provider(name, {}, asDefault), rule: "provider/one-default" },
  { kind: "Revisions of one version", holder: (name: string) => revision(name), rule: "revision/one-per-version" },
])("$kind", ({ holder, rule }) => {
  test("20 at once leave exactly one, in 10 rounds of 10, and deleting it frees the key at once", async () => {
    for (const round of times(10)) {
      const answers = await Promise.all(times(20).map((index) => api.create(holder(`round-${round}-${index}`))));

      const stored = await api.list(holder(""));
      expect(stored).toHaveLength(1);
      expect(answers.filter(({ message }) => message.includes(`[${rule}]`))).toHaveLength(19);

      await api.delete(stored[0]);
      await api.given(holder("successor"));
      await api.delete(holder("successor"));
    }
    const webhook = `/validate/terraform.appvia.io/${holder("").kind.toLowerCase()}s`;
    for (const replica of replicas) {
      expect(
        metricValue(await replica.metrics(), "controller_runtime_webhook_requests_total", { webhook }),
      ).toBeGreaterThan(0);
    }
    await eventually(async () => expect(await claims()).toEqual([]));
  });

  test("dry runs leave nothing behind, and see the holder", async () => {
    const answers = await Promise.all(times(20).map((index) => api.dryRun(holder(`dry-${index}`))));
    expect(answers.filter(({ ok }) => ok)).toHaveLength(20);
    expect(await claims()).toEqual([]);

    await api.given(holder("real"));
    expect((await api.dryRun(holder("dry"))).message).toContain("real is already");
  });
});

test("20 updates that each make a Provider the default leave exactly one, and it can hand over at once", async () => {
  await api.given(...times(20).map((index) => provider(`p-${index}`)));
  const answers = await Promise.all(
    times(20).map((index) => api.patch(provider(`p-${index}`), { metadata: asDefault })),
  );
  const winners = answers.filter(({ ok }) => ok);
  expect(winners).toHaveLength(1);

  await api.patch(winners[0]!.body, { metadata: { annotations: null } });
  await api.given(provider("next", {}, asDefault));
});

test("a claim whose write never landed blocks others by name, lets its own retry through, and expires", async () => {
  // A second webhook refuses the write after ours has admitted it.
  const refuser = {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: "refuser" },
    webhooks: [
      {
        name: "refuser.example.test",
        admissionReviewVersions: ["v1"],
        sideEffects: "None",
        objectSelector: { matchLabels: { doomed: "yes" } },
        clientConfig: { url: `${balancer.url}/untrusted` },
        rules: [
          { apiGroups: ["terraform.appvia.io"], apiVersions: ["*"], resources: ["providers"], operations: ["CREATE"] },
        ],
      },
    ],
  };
  const doomed = provider("doomed", {}, { ...asDefault, labels: { doomed: "yes" } });
  await api.given(refuser);
  await eventually(async () => expect((await api.dryRun(doomed)).ok).toBe(false));
  await api.create(doomed);

  expect((await api.create(provider("other", {}, asDefault))).message).toContain(
    "doomed is being written as the default Provider",
  );
  await api.given(provider("doomed", {}, asDefault));
  await api.delete(doomed);

  await api.create(doomed);
  const [claim] = await claims();
  await api.patch({ ...lease, metadata: claim.metadata }, { spec: { acquireTime: "2020-01-01T00:00:00.000000Z" } });
  await api.given(provider("other", {}, asDefault));
  await api.delete(refuser);
});

describe("Plans", () => {
  const stored = async (object: any) => (await api.get(object)).body;

  test("10 Revisions created together all reach the Plan, which goes with the last of them", async () => {
    const versions = [
      "0.9",
      "1.0.0",
      "1.2.0",
      "v1.3",
      "1.9.0",
      "1.10.0",
      "2.0.0-alpha",
      "2.0.0-rc.2",
      "2.0.0-rc.10",
      "2.0.0",
    ];
    const all = versions.map((version, index) => revision(`r${9 - index}`, "bucket", version));
    await Promise.all(all.map((object) => api.given(object)));

    await eventually(async () => {
      const { spec, status } = await stored(plan("bucket"));
      expect(spec.revisions.map((entry: any) => entry.revision)).toEqual(versions);
      expect(status).toMatchObject({
        latest: { name: "r0", revision: "2.0.0" },
        conditions: [{ type: "Ready", status: "True" }],
      });
    });

    await api.delete(all.at(-1));
    await eventually(async () => expect((await stored(plan("bucket"))).status.latest.revision).toBe("2.0.0-rc.10"));
    await api.delete(plan("bucket"));
    await eventually(async () => expect((await stored(plan("bucket"))).spec?.revisions).toHaveLength(9));
    await api.clear();
    await eventually(async () => expect((await api.get(plan("bucket"))).status).toBe(404));
  });

  test("a Revision's inUse follows its CloudResources", async () => {
    const inUse = (count: number | undefined) =>
      eventually(async () => {
        const { status } = await stored(revision("r"));
        expect([status?.conditions?.[0].status, status?.inUse]).toEqual(["True", count]);
      });
    await api.given(revision("r"), revision("newer", "queue", "2.0.0"), cloudResource("a"), cloudResource("b"));
    await inUse(2);
    await api.patch(cloudResource("a"), { spec: { plan: { revision: "2.0.0" } } });
    await inUse(1);
    await api.delete(cloudResource("b"));
    await inUse(undefined);
  });

  test("a Revision that moves to another plan leaves the first", async () => {
    await api.given(revision("stays", "left", "1.0.0"), revision("moves", "left", "2.0.0"));
    await api.patch(revision("moves"), { spec: { plan: { name: "right" } } });
    await eventually(async () => {
      expect((await stored(plan("left"))).spec?.revisions).toEqual([{ name: "stays", revision: "1.0.0" }]);
      expect((await stored(plan("right"))).spec?.revisions).toEqual([{ name: "moves", revision: "2.0.0" }]);
    });
  });

  test("Terranetes's finalizers do not keep a Revision or its Plan from going", async () => {
    await api.given(revision("old", "legacy", "1.0.0", {}, { finalizers: ["revision.terraform.appvia.io"] }));
    await eventually(async () => {
      expect((await api.patch(plan("legacy"), { metadata: { finalizers: ["plan.terraform.appvia.io"] } })).ok).toBe(
        true,
      );
    });
    await api.delete(revision("old"));
    await eventually(async () =>
      expect([(await api.get(revision("old"))).status, (await api.get(plan("legacy"))).status]).toEqual([404, 404]),
    );
  });

  test("a Revision and its CloudResource in one kubectl apply are admitted, 20 times in 20", async () => {
    for (const round of times(20)) {
      const order = cloudResource(`order-${round}`, {
        plan: { name: `plan-${round}`, revision: round % 2 ? "1.0.0" : undefined },
      });
      const file = [revision(`r-${round}`, `plan-${round}`), order].map((object) => `---\n${JSON.stringify(object)}\n`);
      expect(await plane.kubectl(["apply", "-f", "-"], file.join(""))).toMatchObject({
        code: 0,
        stderr: expect.not.stringMatching(/error/i),
      });
    }
  });
});
