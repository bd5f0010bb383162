import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import https from "node:https";
import { connect, createServer } from "node:net";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { defineHandler, defineKind, defineSpoke, kinds, schema } from "kube-gatehouse";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { pause } from "../../runtime/base/timing.ts";
import { crdOf, type DefinedKind } from "../../runtime/kube/crd.ts";
import { Crd, Event, Lease, ValidatingWebhooks } from "../../runtime/kube/system-kinds.ts";
import { freePort } from "../../runtime/testing/processes.ts";
import { acmeSite, type AcmeSite } from "../support/acme-site.ts";
import { eventually } from "../support/eventually.ts";
import { provider, reviewOf } from "../support/objects.ts";
import { spawnService } from "../support/service-process.ts";

let plane: ControlPlane;
beforeAll(async () => void (plane = await startControlPlane()));
afterAll(() => plane.stop());

/** Keeps reviews in flight until the result is called. */
function holdReviews({ hooks }: AcmeSite) {
  let release = () => {};
  hooks.hold = new Promise((resolve) => (release = resolve));
  return () => {
    hooks.hold = undefined;
    release();
  };
}

describe.concurrent("stopping", () => {
  test("fails readiness first, goes on answering with Connection: close, and finishes what is in flight", async (context) => {
    const site = await acmeSite(plane, context);
    const replica = await site.replica({ shutdownDelayMs: 5000 });
    const agent = new https.Agent({ keepAlive: true });
    const before = await replica.review("data", { agent });
    expect([await replica.probe("/readyz"), before.headers.connection]).toEqual([200, "keep-alive"]);

    const stopped = replica.stop();
    expect([await replica.probe("/readyz"), await replica.probe("/healthz")]).toEqual([503, 200]);
    expect(await replica.review("data", { agent })).toMatchObject({ status: 200, headers: { connection: "close" } });
    const release = holdReviews(site);
    const inFlight = replica.review("data", { agent });
    const isClosed = () => once(connect(replica.ports.webhooks!, "127.0.0.1").end(), "connect");
    // Vitest would charge a failed try of `rejects` to whichever concurrent test is ending.
    await eventually(async () => expect(await isClosed().catch(String)).toContain("ECONNREFUSED"));
    release();
    expect((await inFlight).body).toContain('"allowed":true');
    await stopped;
  });

  test("releases the Lease, and a follower takes over", async (context) => {
    const site = await acmeSite(plane, context);
    const holder = async () => (await plane.cluster.get(Lease, site.ref(`${site.name}-leader`)))?.spec;
    const first = await site.replica();
    await eventually(() => expect(first.messages()).toContain("leading"));
    const second = await site.replica();
    await site.create("data", "data");
    await eventually(async () => expect(await site.valueOf("data")).toBe("absent"));
    const passes = "controller_runtime_reconcile_total";
    expect([await second.metric("leader_election_master_status"), await second.metric(passes)]).toEqual([0, 0]);

    const { holderIdentity } = (await holder())!;
    await first.stop();
    expect((await holder())?.holderIdentity).not.toBe(holderIdentity);
    await site.setValue("data", "new");
    await eventually(async () => expect(await site.valueOf("data")).toBe("new"));
    await second.stop();
    expect(await holder()).toMatchObject({ holderIdentity: "", leaseTransitions: 1 });
  });

  test("does not bring back a configuration that an uninstall deleted", async (context) => {
    const site = await acmeSite(plane, context);
    const replica = await site.replica({ shutdownDelayMs: 2000 });
    await Promise.all([replica.stop(), plane.cluster.delete(ValidatingWebhooks, { name: site.name })]);
    expect(await site.configuration()).toBeUndefined();
  });
});

test("with nobody reading its log, serve goes on answering, and ends on SIGTERM", async ({ onTestFinished }) => {
  const { webhookUrl, webhooksPort } = await plane.startOptions();
  const ports = [`--webhooks-port=${webhooksPort}`, "--health-port=0", "--metrics-port=0", "--shutdown-delay=0"];
  const args = ["dist/main.js", "serve", "--bind-address=127.0.0.1", `--webhook-url=${webhookUrl}`, ...ports];
  const child = spawn(process.execPath, [...args, "--enable-webhooks-registration=false"], {
    env: { KUBECONFIG: plane.kubeconfig },
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  // The line of each denial holds the review's uid.
  const review = reviewOf(provider("faulty", { source: "neither" }));
  review.request.uid = "u".repeat(100_000);
  async function deny() {
    const options = { method: "POST", headers: { "content-type": "application/json" }, rejectUnauthorized: false };
    const request = https.request(`${webhookUrl}/validate/terraform.appvia.io/providers`, options);
    const [response] = await once(request.end(JSON.stringify(review)), "response");
    expect(await text(response)).toContain('"allowed":false');
  }
  await eventually(deny, 60_000);
  for (let count = 0; count < 30; count++) await deny();
  child.kill("SIGTERM");
  expect(await once(child, "exit")).toEqual([0, null]);
});

describe.concurrent("overload", () => {
  test("past --max-in-flight, reviews are refused while the others are still held, and probes pass", async (context) => {
    const site = await acmeSite(plane, context);
    const replica = await site.replica({ maxInFlight: 4 });
    const release = holdReviews(site);
    const held = ["a", "b", "c", "d"].map((username) => replica.review("data", { username }));
    await eventually(() => expect(site.hooks.held).toBe(4));
    const agent = new https.Agent({ keepAlive: true, maxSockets: 8 });
    for (const answer of await Promise.all(Array.from({ length: 100 }, () => replica.review("data", { agent }))))
      expect(answer).toMatchObject({ status: 429, headers: { "retry-after": "1" } });
    agent.destroy();
    expect([site.hooks.held, await replica.probe("/readyz"), await replica.probe("/healthz")]).toEqual([4, 200, 200]);
    expect(await replica.metric("controller_runtime_webhook_requests_total", { code: "429" })).toBe(100);
    release();
    expect((await Promise.all(held)).map(({ status }) => status)).toEqual([200, 200, 200, 200]);
    await eventually(async () => expect(await replica.metric("controller_runtime_webhook_requests_in_flight")).toBe(0));
  });

  test.for([
    { limit: "reviews", maxInFlight: 8, size: 10, taken: 4 },
    { limit: "bytes", maxInFlight: 256, size: 2_000_000, taken: 8 },
  ])(
    "a flood through the API server is shed at half the $limit, whatever user its objects name",
    async (row, context) => {
      // A review that timed out would give its place back.
      const site = await acmeSite(plane, context, { timeoutSeconds: 30 });
      const replica = await site.replica({ maxInFlight: row.maxInFlight });
      await site.untilGuarded();
      const release = holdReviews(site);
      const forged = '"userInfo":{"username":"bystander"}';
      const flood = Array.from({ length: row.taken + 2 }, () => site.create(forged.padEnd(row.size)).catch(() => {}));
      const refusals = () => replica.metric("controller_runtime_webhook_requests_total", { code: "429" });
      await eventually(async () => expect([site.hooks.held, (await refusals()) > 0]).toEqual([row.taken, true]));
      const bystander = replica.review("data", { username: "bystander", padding: " ".repeat(row.size) });
      await eventually(() => expect(site.hooks.held).toBe(row.taken + 1));
      release();
      expect((await bystander).status).toBe(200);
      await Promise.all(flood);
    },
  );

  test("the API server retries a refused review, so a short burst fails no write", async (context) => {
    const site = await acmeSite(plane, context);
    const replica = await site.replica({ maxInFlight: 1 });
    await site.untilGuarded();
    const release = holdReviews(site);
    const held = replica.review("data");
    await eventually(() => expect(site.hooks.held).toBe(1));
    const write = site.create();
    const refusals = () => replica.metric("controller_runtime_webhook_requests_total", { code: "429" });
    await eventually(async () => expect(await refusals()).toBeGreaterThan(0));
    release();
    await held;
    await expect(write).resolves.toMatchObject({ spec: { source: "data" } });
  });

  test("bodies in flight are limited to 32 MiB", async (context) => {
    const site = await acmeSite(plane, context);
    const replica = await site.replica();
    const release = holdReviews(site);
    const agent = new https.Agent({ keepAlive: true });
    const large = { agent, padding: " ".repeat(6 * 2 ** 20) };
    const held = ["a", "b", "c", "d", "e"].map((username) => replica.review("data", { ...large, username }));
    await eventually(() => expect(site.hooks.held).toBe(5));
    expect((await replica.review("data", large)).status).toBe(429);
    release();
    await Promise.all(held);
    await eventually(async () => expect((await replica.review("data", large)).status).toBe(200));
    agent.destroy();
  });
});

describe.concurrent("live settings", () => {
  test("apply from the first review, follow edits, outlast a bad one and end with the ConfigMap", async (context) => {
    const site = await acmeSite(plane, context);
    const metadata = site.ref(`${site.name}-settings`);
    const set = (data: Record<string, string>) => plane.cluster.apply(kinds.ConfigMap, { metadata, data });
    await set({ mode: "warn" });
    const replica = await site.replica();
    const verdict = async (source: string) => {
      const { allowed, warnings = [] } = JSON.parse((await replica.review(source)).body).response;
      return allowed ? (warnings.length > 0 ? "warn" : "off") : "deny";
    };
    const verdicts = async () => (await Promise.all(["", "secret", "("].map(verdict))).join();
    const become = (expected: string) => eventually(async () => expect(await verdicts()).toBe(expected));
    expect(await verdicts()).toBe("warn,warn,deny");

    await set({ mode: "off", rules: "backup/not-secret: deny\nbackup/label: off", logLevel: "debug" });
    await become("off,deny,deny");
    expect(replica.options.log.level).toBe("debug");
    await eventually(async () => expect((await site.create("")).metadata.labels).toEqual({ seen: "true" }));

    await set({ mode: "warn", rules: "backup/parsable: off" });
    const message = 'Keeping the last good settings: rule "backup/parsable" cannot be relaxed';
    await eventually(async () =>
      expect(await plane.cluster.list(Event, { namespace: site.name })).toMatchObject([
        { type: "Warning", reason: "InvalidSettings", message, involvedObject: metadata },
      ]),
    );
    expect([await verdicts(), await replica.metric("gatehouse_settings_valid")]).toEqual(["off,deny,deny", 0]);

    await plane.cluster.delete(kinds.ConfigMap, metadata);
    await become("deny,deny,deny");
    expect([replica.options.log.level, await replica.metric("gatehouse_settings_valid")]).toEqual(["info", 1]);
  });
});

describe.concurrent("registration", () => {
  test("keeps what a cloud adds, and then writes nothing, even across a restart", async (context) => {
    const site = await acmeSite(plane, context);
    const proxy = await site.proxy();
    const first = await site.replica({ kubeconfig: proxy.kubeconfig });
    await eventually(() => expect(first.messages()).toContain("leading"));
    const namespaceSelector = { matchExpressions: [{ key: "control-plane", operator: "DoesNotExist" }] };
    const edited = await site.editConfiguration(
      { op: "replace", path: "/webhooks/0/namespaceSelector", value: namespaceSelector },
      { op: "add", path: "/webhooks/0/matchConditions", value: [{ name: "cloud", expression: "true" }] },
    );
    proxy.requests.length = 0;
    await eventually(() => expect(proxy.requests.some(({ url }) => url.includes("/secrets/"))).toBe(true));
    await first.stop();
    await site.replica(first.options);
    expect([(await site.configuration()).webhooks, proxy.writes()]).toEqual([edited.webhooks, []]);
  });

  test("stops skipping a namespace once a release no longer asks to", async (context) => {
    const site = await acmeSite(plane, context);
    const rules = [{ id: "backup/any", description: "", check() {} }];
    const skippedAfter = async (skipNamespaces: string[]) => {
      await (await site.replica({}, { handlers: [defineHandler(site.Backup, { rules, skipNamespaces })] })).stop();
      const [webhook] = (await site.configuration()).webhooks!;
      return webhook?.namespaceSelector?.matchExpressions?.flatMap(({ values }) => values) ?? [];
    };
    expect([await skippedAfter(["a"]), await skippedAfter(["b"]), await skippedAfter([])]).toEqual([["a"], ["b"], []]);
  });

  test("brings back a deleted configuration, and leaves a relaxed failurePolicy until the next start", async (context) => {
    const site = await acmeSite(plane, context);
    const replica = await site.replica();
    const policy = async () => (await site.configuration()).webhooks?.[0]?.failurePolicy;
    await plane.cluster.delete(ValidatingWebhooks, { name: site.name });
    await eventually(async () => expect(await site.create("").catch(String)).toContain("[backup/named]"));
    await site.editConfiguration({ op: "replace", path: "/webhooks/0/failurePolicy", value: "Ignore" });
    await pause(500);
    await replica.stop();
    expect(await policy()).toBe("Ignore");
    await site.replica();
    expect(await policy()).toBe("Fail");
  });
});

test("with no replica running, the runbook's loop lets writes through", async (context) => {
  const site = await acmeSite(plane, context);
  await (await site.replica()).stop();
  await eventually(() => expect(site.create()).rejects.toThrow("connection refused"));
  const [, script = ""] = /```sh\n(for kind .*?)```/s.exec(await readFile("docs/runbook.md", "utf8")) ?? [];
  const kubectl = `kubectl() { "${plane.binaries.kubectl}" --cache-dir="$KUBECONFIG.cache" "$@"; }`;
  const env = { PATH: process.env["PATH"], KUBECONFIG: plane.kubeconfig };
  await promisify(execFile)("sh", ["-ec", `${kubectl}\n${script.replaceAll("gatehouse", site.name)}`], { env });
  await eventually(() => site.create(""));
});

describe.concurrent("CRDs", () => {
  const converter = { url: "https://127.0.0.1:1/convert" };
  const withSpec = (site: AcmeSite, spec: object, more = {}) =>
    defineKind({
      ...site.names,
      scope: "Namespaced",
      fields: { ...site.fields, spec: schema.object(spec as {}) },
      ...more,
    });
  const install = (kind: object, owner: string | undefined, address: object = converter) => {
    const crd = crdOf(kind as DefinedKind, owner ?? "", address);
    return plane.cluster.create(Crd, { ...crd, metadata: owner ? crd.metadata : { name: crd.metadata.name } });
  };
  const [older, newer] = [{}, { source: schema.string(), retention: schema.string() }];

  test.for([
    { name: "our older one is updated", owner: "us", spec: older, updated: true },
    { name: "our newer one keeps its fields", owner: "us", spec: newer, updated: false },
    { name: "an unlabelled one is left alone", owner: undefined, spec: older, updated: false },
    { name: "another operator's is left alone", owner: "other", spec: older, updated: false },
    { name: "--register-crds=false updates none", owner: "us", spec: older, updated: false, registerCrds: false },
  ])("$name", async ({ owner, spec, updated, registerCrds }, context) => {
    const site = await acmeSite(plane, context);
    const before = await install(withSpec(site, spec), owner === "us" ? site.name : owner);
    await site.replica({ registerCrds });
    const expected = updated ? crdOf(site.Backup as DefinedKind, site.name, converter) : before;
    const after = await plane.cluster.get(Crd, before.metadata);
    expect([after?.spec, after?.metadata.labels]).toEqual([expected.spec, expected.metadata.labels]);
  });

  test.for(["ours", "another's"])(
    "the conversion bundle is kept only if the CRD is ours: %s",
    async (whose, context) => {
      const site = await acmeSite(plane, context);
      const same = (object: any) => object;
      const spokes = [defineSpoke({ version: "v2", fields: site.fields, toHub: same, fromHub: same })];
      const Backup = withSpec(site, { source: schema.string() }, { spokes });
      const { metadata } = await install(Backup, whose === "ours" ? site.name : undefined);
      await site.replica({ registerCrds: false }, { kinds: [Backup], handlers: [], controllers: [] });
      const { caBundle = "" } = (await plane.cluster.get(Crd, metadata))!.spec.conversion!.webhook!.clientConfig!;
      expect(atob(caBundle).includes("CERTIFICATE")).toBe(whose === "ours");
    },
  );

  test("one that is missing, or lacks our version, stops the start before any webhook is registered", async (context) => {
    const site = await acmeSite(plane, context);
    await expect(site.replica({ registerCrds: false })).rejects.toThrow(/is not installed: apply .* --register-crds$/);
    await install(withSpec(site, older, { version: "v9" }), undefined);
    await expect(site.replica()).rejects.toThrow(/does not serve v1: upgrade it/);
    expect(await site.configuration()).toBeUndefined();
  });
});

describe.concurrent("serve, when it cannot start,", () => {
  const serve = async (kubeconfig: string, ...args: string[]) => {
    const ports = [`--webhooks-port=${await freePort()}`, "--health-port=0", "--metrics-port=0"];
    return spawnService(["serve", "--bind-address=127.0.0.1", ...ports, ...args], { KUBECONFIG: kubeconfig });
  };
  async function expectOneLine(service: Awaited<ReturnType<typeof serve>>, line: RegExp) {
    expect([await service.exited, service.stderr]).toEqual([1, [expect.stringMatching(line)]]);
  }
  async function kubeconfigWith({ cluster, user }: { cluster?: object; user?: object }, from = plane.kubeconfig) {
    const config = JSON.parse(await readFile(from, "utf8"));
    Object.assign(config.clusters[0].cluster, cluster);
    Object.assign(config.users[0].user, user);
    const path = `${plane.kubeconfig}-${await freePort()}`;
    await writeFile(path, JSON.stringify(config));
    return path;
  }
  const fix = "check --kubeconfig or KUBECONFIG$";

  test("names a kubeconfig that is not there", async () => {
    await expectOneLine(await serve("/nowhere/a:/nowhere/b"), RegExp(`cannot read the kubeconfig /nowhere/a .*${fix}`));
  });

  test("names an unreachable cluster", async () => {
    const server = `https://127.0.0.1:${await freePort()}`;
    const service = await serve(await kubeconfigWith({ cluster: { server } }));
    await expectOneLine(service, RegExp(`^gatehouse: cannot reach the cluster: .*${server}.*ECONNREFUSED.*${fix}`));
  });

  test.for(["wrong", ""])("names credentials that are refused: token %j", async (token) => {
    const service = await serve(await kubeconfigWith({ user: { token } }));
    await expectOneLine(service, RegExp(`the cluster refused our credentials: .*${fix}`));
  });

  test("names a server that is something else", async (context) => {
    const proxy = await (await acmeSite(plane, context)).proxy();
    proxy.intercept = (_seen, response) => Boolean(response.writeHead(404).end("<html>\n"));
    await expectOneLine(await serve(proxy.kubeconfig), RegExp(`not a Kubernetes API server.*${fix}`));
  });

  test.for(["--webhooks-port", "--health-port", "--metrics-port"])("names a %s in use", async (flag, context) => {
    const port = await freePort();
    const squatter = createServer().listen(port, "127.0.0.1");
    context.onTestFinished(() => void squatter.close());
    const service = await serve(plane.kubeconfig, `${flag}=${port}`);
    await expectOneLine(service, RegExp(`^gatehouse: port ${port} is in use: .* ${flag}$`));
  });

  test("names a settings ConfigMap that could never exist", async () => {
    const service = await serve(plane.kubeconfig, "--settings-configmap=system/settings");
    await expectOneLine(service, /"system\/settings" is not a ConfigMap name: give --settings-configmap/);
  });

  test("names missing RBAC, though a Role allows everything in its own namespace", async (context) => {
    const { name, ref } = await acmeSite(plane, context);
    await plane.cluster.create(kinds.ServiceAccount, { metadata: ref("local") });
    const binding = ["--clusterrole=cluster-admin", `--serviceaccount=${name}:local`];
    await plane.kubectl(["create", "rolebinding", "local", "-n", name, ...binding]);
    const token = (await plane.kubectl(["create", "token", "local", "-n", name])).stdout.trim();
    const service = await serve(await kubeconfigWith({ user: { token } }), `--namespace=${name}`);
    await expectOneLine(service, /missing RBAC permissions \(.*providers\.terraform.*"gatehouse manifests rbac"/);
  });

  test("ends on SIGTERM without waiting for a silent cluster", async (context) => {
    const proxy = await (await acmeSite(plane, context)).proxy();
    proxy.intercept = () => true;
    const service = await serve(proxy.kubeconfig);
    await eventually(() => expect(proxy.requests).not.toEqual([]));
    expect([await service.stop(), service.stderr]).toEqual([0, []]);
  });
});
