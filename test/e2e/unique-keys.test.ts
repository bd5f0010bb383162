import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { afterAll, afterEach, beforeAll, describe, expect, test, type TestContext } from "vitest";
import { defineHandler, kinds, start, type Operator } from "kube-gatehouse";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { microTime } from "../../runtime/kube/object.ts";
import { Lease, ValidatingWebhooks } from "../../runtime/kube/system-kinds.ts";
import { runInProcess } from "../cli/run-command.ts";
import { checkText } from "../cli/check/run-check.ts";
import { startApiProxy } from "../support/api-proxy.ts";
import { apiOf, type Api } from "../support/api.ts";
import { startBalancer } from "../support/balancer.ts";
import { eventually } from "../support/eventually.ts";
import { recordedLog } from "../support/recorded-log.ts";
import { metricValue } from "../support/service-process.ts";

const rule = "ingress/one-per-host";
/** Writes here skip the webhook, as those admitted by some other replica do. */
const unreviewed = "kube-public";
const operator: Operator = {
  name: "hosts",
  defaultNamespace: "hosts",
  handlers: [
    defineHandler(kinds.Ingress, {
      skipNamespaces: [unreviewed],
      unique: [
        {
          id: rule,
          description: "No two Ingresses share a host.",
          field: "spec.rules",
          key: ({ spec }) =>
            spec?.rules?.map(({ host }, index) =>
              host ? { key: `serving ${host}`, field: `spec.rules[${index}].host` } : undefined,
            ),
        },
      ],
    }),
  ],
};

let plane: ControlPlane;
let api: Api;
beforeAll(async () => void (api = apiOf((plane = await startControlPlane()))));
afterAll(() => plane.stop());

const collection = (namespace = "default") => `/apis/networking.k8s.io/v1/namespaces/${namespace}/ingresses`;
const rulesOf = (hosts: (string | undefined)[]) => ({ rules: hosts.map((host) => ({ host })) });
const ingress = (name: string, hosts: (string | undefined)[], namespace = "default") => ({
  apiVersion: "networking.k8s.io/v1",
  kind: "Ingress",
  metadata: { name, namespace },
  spec: rulesOf(hosts),
});
const create = (object: any, query = "") => api.call("POST", collection(object.metadata.namespace) + query, object);
const times = (count: number) => Array.from({ length: count }, (_, index) => index);
const stored = () => plane.cluster.list(kinds.Ingress);
const claims = async () =>
  (await plane.cluster.list(Lease, { namespace: "hosts" })).filter(({ metadata }) => metadata.name.includes("-claim-"));

async function replica(given: object) {
  const options = { ...(await plane.startOptions()), log: recordedLog().log, ...given };
  const running = await start(operator, options);
  const metrics = async () => (await fetch(`http://127.0.0.1:${options.metricsPort}/metrics`)).text();
  return { ...running, options, metrics };
}

const untilGuarded = () =>
  eventually(async () => {
    const tooMany = ingress(
      "probe",
      times(101).map((n) => `h${n}.test`),
    );
    expect((await create(tooMany, "?dryRun=All")).message).toContain("may have at most 100");
  });

describe("on two replicas", () => {
  let balancer: Awaited<ReturnType<typeof startBalancer>>;
  let replicas: Awaited<ReturnType<typeof replica>>[];
  beforeAll(async () => {
    balancer = await startBalancer();
    replicas = [await replica({ webhookUrl: balancer.url }), await replica({ webhookUrl: balancer.url })];
    balancer.backends.push(...replicas.map(({ options }) => options.webhooksPort));
    await untilGuarded();
  });
  afterEach(async () => {
    for (const namespace of ["default", unreviewed]) await api.call("DELETE", collection(namespace));
    await eventually(async () => expect(await claims()).toEqual([]));
  });
  afterAll(async () => {
    await Promise.all(replicas.map((running) => running.stop()));
    balancer.close();
  });

  test("of eight Ingresses that share one host at different positions, one is stored, in 20 rounds of 20", async () => {
    for (const round of times(20)) {
      // The shared host sorts into the middle, so that each loser has claims of its own to give back.
      const hostsOf = (n: number) =>
        times(8).map((at) => (at === n ? "m.test" : `${at % 2 ? "a" : "z"}${n}-${at}.test`));
      const answers = await Promise.all(times(8).map((n) => create(ingress(`r${round}-${n}`, hostsOf(n)))));

      expect(await stored()).toHaveLength(1);
      const fields = answers.map(({ ok, body }) => (ok ? [] : body.details.causes.map(({ field }: any) => field)));
      expect(fields).toEqual(answers.map(({ ok }, n) => (ok ? [] : [`spec.rules[${n}].host`])));
      await api.call("DELETE", collection());
    }
    for (const { metrics } of replicas)
      expect(metricValue(await metrics(), "controller_runtime_webhook_requests_total")).toBeGreaterThan(0);
  });

  test("of writes that want the same hosts in different orders, one is stored", async () => {
    for (const round of times(5)) {
      const rotated = (n: number) => times(4).map((at) => `h${(at + n) % 4}.test`);
      await Promise.all(times(4).map((n) => create(ingress(`r${round}-${n}`, rotated(n)))));
      expect(await stored()).toHaveLength(1);
      await api.call("DELETE", collection());
    }
  });

  test("an update takes and frees only the hosts that change, and an Ingress may repeat its own", async () => {
    const update = (name: string, hosts: string[]) =>
      api.call("PATCH", `${collection()}/${name}`, { spec: rulesOf(hosts) });
    expect((await create(ingress("a", ["one.test", undefined, "one.test", "two.test"]))).message).toBe("");
    expect((await create(ingress("b", ["three.test"]))).message).toBe("");
    expect((await update("b", ["three.test", "two.test"])).message).toContain(
      "spec.rules[1].host: default/a is already serving two.test",
    );
    expect((await update("a", ["four.test", "one.test"])).message).toBe("");
    expect((await update("b", ["three.test", "two.test"])).message).toBe("");
  });

  test("an Ingress with 100 hosts is admitted", async () => {
    expect(
      (
        await create(
          ingress(
            "wide",
            times(100).map((n) => `h${n}.test`),
          ),
        )
      ).message,
    ).toBe("");
  });

  test("a clash gives the same causes every time, and check and audit find the same fault", async () => {
    const [first, second] = [
      ingress("a", ["one.test", "two.test"]),
      ingress("b", ["three.test", "two.test"], unreviewed),
    ];
    const fault = { rule, field: "spec.rules[1].host", message: "default/a is already serving two.test" };
    await create(first);
    const generated = { ...second, metadata: { generateName: "b-", namespace: "default" } };
    const [once, again] = [await create(generated), await create(generated)];
    expect(once.message).toContain(`${fault.field}: ${fault.message}`);
    expect(again.body).toEqual(once.body);

    const checked = await checkText(operator, [first, { ...second, metadata: { name: "b", namespace: "default" } }]);
    expect(checked.findings).toMatchObject([{ name: "b", severity: "deny", ...fault }]);
    await create(second);
    const { stdout } = await runInProcess(operator, ["audit", "--output=json", `--kubeconfig=${plane.kubeconfig}`]);
    expect(JSON.parse(stdout).findings).toMatchObject([
      { name: "a", severity: "deny", ...fault, message: `${unreviewed}/b is already serving two.test` },
    ]);
  });
});

describe("beside a replica that deletes its claim as soon as its own cache shows the write", () => {
  /** Does what such a replica does for one create, with a claim in the first released format. */
  async function admitElsewhere(name: string, host: string) {
    const hash = createHash("sha256").update(`${rule}\nserving ${host}`).digest("hex").slice(0, 32);
    const { metadata } = await plane.cluster.create(Lease, {
      metadata: {
        namespace: "hosts",
        name: `hosts-claim-${hash}`,
        labels: { "kube-gatehouse/operator": "hosts", "kube-gatehouse/claim": "true" },
        annotations: { "kube-gatehouse/claim-uids": "u", "kube-gatehouse/claim-after-version": "" },
      },
      spec: { holderIdentity: `${unreviewed}/${name}`, acquireTime: microTime(Date.now()), leaseDurationSeconds: 60 },
    });
    expect((await create(ingress(name, [host], unreviewed))).message).toBe("");
    await plane.cluster.delete(Lease, metadata);
  }

  /** A replica whose watches of these resources open, and never deliver anything. */
  async function stalled({ onTestFinished }: TestContext, resources: RegExp) {
    await plane.cluster.delete(ValidatingWebhooks, { name: "hosts" });
    const proxy = await startApiProxy(plane);
    proxy.intercept = ({ isWatch, url }, response) =>
      isWatch && resources.test(url) && (response.writeHead(200).flushHeaders(), true);
    const running = await replica({ kubeconfig: proxy.kubeconfig });
    onTestFinished(() => running.stop().then(() => proxy.close()));
    await untilGuarded();
    await eventually(() => expect(proxy.requests.some(({ url }) => url.includes("ingresses?watch"))).toBe(true));
    const reads = () =>
      proxy.requests
        .splice(0)
        .filter(({ url, isWatch }) => !isWatch && url.includes("/ingresses"))
        .map(({ url }) => url.replace(/.*\/ingresses/, ""));
    return { proxy, reads };
  }

  test("a replica whose cache is stalled admits no duplicate, and makes no list", async (context) => {
    const { reads } = await stalled(context, /ingresses/);
    await admitElsewhere("first", "one.test");
    reads();
    expect((await create(ingress("rival", ["one.test"]))).message).toContain(`${unreviewed}/first is already`);
    expect(reads()).toEqual(["/first"]);

    await api.call("DELETE", `${collection(unreviewed)}/first`);
    expect((await create(ingress("successor", ["one.test"]))).message).toBe("");
  });

  test("nor does one whose watch of the claims is stalled too", async (context) => {
    const { reads } = await stalled(context, /ingresses|leases/);
    await admitElsewhere("second", "two.test");
    reads();
    expect((await create(ingress("rival", ["two.test"]))).message).toContain(`${unreviewed}/second is already`);
    expect(reads()).toEqual(["?limit=500", "/second"]);
  });

  test("nor does one whose watch of the claims missed some, and began again", async (context) => {
    const { proxy } = await stalled(context, /ingresses/);
    const watches = () => proxy.requests.filter(({ url }) => url.includes("leases?") && url.includes("watch=")).length;
    proxy.silenceWatches();
    await admitElsewhere("third", "three.test");
    const before = watches();
    proxy.endWatchesWith({ type: "ERROR", object: { code: 410, message: "expired" } });
    await eventually(() => expect(watches()).toBeGreaterThan(before));
    expect((await create(ingress("rival", ["three.test"]))).message).toContain(`${unreviewed}/third is already`);
  });
});

test.for([
  ["the generated Role", true, 0],
  ["a Role that cannot watch Leases, as the first release wrote it,", false, 1],
] as const)("under %s a key is held", async ([, mayWatch, lists], { onTestFinished }) => {
  await plane.cluster.delete(ValidatingWebhooks, { name: "hosts" });
  await plane.kubectl(["apply", "-f", "-"], (await runInProcess(operator, ["manifests", "rbac"])).stdout);
  const roles = "/apis/rbac.authorization.k8s.io/v1/namespaces/hosts/roles/hosts";
  const { rules } = (await api.call("GET", roles)).body;
  for (const granted of mayWatch ? [] : rules.filter(({ resources }: any) => resources.includes("leases")))
    granted.verbs = granted.verbs.filter((verb: string) => verb !== "watch");
  await api.call("PATCH", roles, { rules });
  const proxy = await startApiProxy(plane);
  const config = JSON.parse(readFileSync(proxy.kubeconfig, "utf8"));
  config.users[0].user = { token: (await plane.kubectl(["create", "token", "hosts", "-n", "hosts"])).stdout.trim() };
  writeFileSync(proxy.kubeconfig, JSON.stringify(config));
  const { log, entries } = recordedLog();
  const running = await replica({ kubeconfig: proxy.kubeconfig, log });
  onTestFinished(() => running.stop().then(() => proxy.close()));
  await untilGuarded();
  await eventually(() => expect(proxy.requests.some(({ url }) => url.includes("ingresses?watch"))).toBe(true));
  await eventually(async () => {
    proxy.requests.length = 0;
    await create(ingress("probe", ["probe.test"]), "?dryRun=All");
    expect(proxy.requests.filter(({ url }) => url.includes("ingresses?limit"))).toEqual([]);
  });

  const host = `role-${lists}.test`;
  expect((await create(ingress(`role-${lists}`, [host]))).message).toBe("");
  expect(proxy.requests.filter(({ url }) => url.includes("ingresses?limit"))).toHaveLength(lists);
  expect((await create(ingress("copy", [host]))).message).toContain("is already");
  expect(entries.filter(({ msg }) => msg.startsWith("each new unique key will cost a list"))).toHaveLength(lists);
});
