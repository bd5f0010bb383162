import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { defineHandler, kinds, start } from "kube-gatehouse";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { runBuilt } from "../cli/run-command.ts";
import { apiOf, type Api } from "../support/api.ts";
import { eventually } from "../support/eventually.ts";
import { codeBlockIn, sectionOf } from "../support/markdown.ts";
import { allowing, configuration, home, namespace, policy, provider, secret } from "../support/objects.ts";
import { openReportsCrds } from "../support/open-reports.ts";
import { recordedLog } from "../support/recorded-log.ts";
import { kubeconfigUnder } from "../support/service-account.ts";
import { metricValue, startService, type Service } from "../support/service-process.ts";
import { kubectl } from "../support/workload.ts";

// These tests are one story, and run in order. The interval is an hour until the restart, so every finding before that
// comes from a change.

let plane: ControlPlane;
let api: Api;
let kubeconfig: string;
let service: Service;

const rule = "configuration/module-allowed";
const approved = "https://git.example.test/approved/db.git";
const ledger = configuration("ledger", {}, { namespace: "pay" });
const clean = configuration("clean", { module: approved }, { namespace: "pay" });
const serve = (interval: string) => startService({ kubeconfig, args: [`--audit-interval=${interval}`] });
const metric = async (name: string, labels = {}) =>
  metricValue(await service.metrics(), `gatehouse_audit_${name}`, labels);
const asTenant = (args: string) => kubectl(plane, `--as=dev --as-group=pay-team -n pay ${args}`);
const seen = async (resource: string): Promise<any[]> => JSON.parse(await asTenant(`get ${resource} -o json`)).items;
const results = async () =>
  (await seen("reports")).flatMap((report) => report.results.map(({ result }: any) => result));

async function expectShown(expected: string[], events: number) {
  await eventually(async () => expect([await results(), (await seen("events")).length]).toEqual([expected, events]));
}

async function afterPasses(count: number) {
  const passes = () => metric("passes_total", { resource: "configurations.terraform.appvia.io", result: "success" });
  const before = await passes();
  await eventually(async () => expect(await passes()).toBeGreaterThanOrEqual(before + count));
}

beforeAll(async () => {
  plane = await startControlPlane();
  api = apiOf(plane);
  await api.given(namespace(home), namespace("pay"), secret("keys"));
  await kubectl(plane, "apply -f -", codeBlockIn(sectionOf("docs/check.md", "Background audit"), "yaml"));
  kubeconfig = await kubeconfigUnder(plane, (await runBuilt(["manifests", "rbac", "--audit-interval=1h"])).stdout);
  service = await serve("1h");
  await api.given(provider("aws"));
  await eventually(() => api.given(ledger));
  await api.given(clean);
});
afterAll(async () => {
  await service?.stop();
  await plane?.stop();
});

test("a tenant sees a new Policy's effect as an event, with its fix, where OpenReports is not installed", async () => {
  await api.given(allowing("approved", ["^https://git\\.example\\.test/approved/"]));
  await eventually(async () => expect(await seen("events")).toHaveLength(1));
  expect(await asTenant("get events")).toMatch(
    /Warning +RuleViolated +configuration\/ledger +spec\.module: .+ Use an allowed module.+\[configuration\/module-allowed\]/,
  );
  expect(await metric("violators", { rule, result: "fail" })).toBe(1);
});

test("Reports follow once their CRDs are installed, and none is for a clean object", async () => {
  for (const crd of openReportsCrds) await kubectl(plane, "create -f -", crd);
  await expectShown(["fail"], 1);
  const { uid } = (await api.get(ledger)).body.metadata;
  const owner = { apiVersion: ledger.apiVersion, kind: "Configuration", name: "ledger", uid };
  const message = expect.stringContaining("Use an allowed module");
  expect(await seen("reports")).toMatchObject([
    {
      metadata: { ownerReferences: [owner] },
      scope: { ...owner, namespace: "pay" },
      summary: { fail: 1, warn: 0, skip: 0 },
      results: [{ source: "gatehouse", policy: rule, result: "fail", message }],
    },
  ]);
});

test("a waived finding is skipped, and returns when the Waiver expires", async () => {
  const expires = new Date(Date.now() + 15_000).toISOString();
  const spec = { rules: [rule], namespace: "pay", names: ["*"], reason: "moving", expires };
  await api.given({ apiVersion: "kube-gatehouse.io/v1alpha1", kind: "Waiver", metadata: { name: "pay" }, spec });
  await expectShown(["skip"], 0);
  await expectShown(["fail"], 1);
});

test("the live settings count", async () => {
  const metadata = { name: "gatehouse-settings", namespace: home };
  const settings = { apiVersion: "v1", kind: "ConfigMap", metadata, data: { rules: `${rule}: warn` } };
  await api.given(settings);
  await expectShown(["warn"], 1);
  await api.delete(settings);
  await expectShown(["fail"], 1);
});

test("a cluster-scoped object gets a ClusterReport, which goes with it", async () => {
  const loose = policy("loose", { constraints: { modules: { allowed: ["never-used"] } } });
  const reports = async () => {
    const all = await api.list({ apiVersion: "openreports.io/v1alpha1", kind: "ClusterReport" });
    return all.filter(({ scope }) => scope.name === "loose");
  };
  await api.given(loose);
  await eventually(async () =>
    expect(await reports()).toMatchObject([{ results: [{ policy: "policy/pattern-anchored", result: "warn" }] }]),
  );
  await api.delete(loose);
  await eventually(async () => expect(await reports()).toEqual([]));
});

test("a restart, and passes with no news, write nothing", async () => {
  await afterPasses(0);
  const before = [await seen("reports"), await seen("events")];
  await service.stop();
  service = await serve("1s");
  await afterPasses(3);
  expect([await seen("reports"), await seen("events")]).toEqual(before);
  expect([
    await metric("writes_total", { resource: "reports.openreports.io" }),
    await metric("violators", { rule }),
  ]).toEqual([0, 1]);
});

test.each([
  ["edited", (report: any) => api.patch(report, { results: [{ policy: rule, result: "pass" }] })],
  ["stripped of its labels", (report: any) => api.patch(report, { metadata: { labels: null }, results: [] })],
  ["deleted", (report: any) => api.delete(report)],
])("a Report that is %s is put right", async (_what, tamper) => {
  const [report] = await seen("reports");
  expect((await tamper(report)).ok).toBe(true);
  await eventually(async () =>
    expect(await seen("reports")).toMatchObject([
      { metadata: { labels: report.metadata.labels }, results: report.results },
    ]),
  );
});

test("the findings go when the object is mended", async () => {
  await service.stop();
  service = await serve("1h");
  await eventually(async () => expect(await metric("violators", { rule })).toBe(1));
  const passes = () => metric("passes_total", { resource: "configurations.terraform.appvia.io" });
  const before = await passes();
  expect((await api.patch(ledger, { spec: { module: approved } })).message).toBe("");
  await expectShown([], 0);
  expect([await metric("violators", { rule }), await passes()]).toEqual([0, before]);
  expect(service.logs.filter(({ level }) => level === "warn" || level === "error")).toEqual([]);
});

test("any operator can audit a built-in kind, under its namespace selector", async () => {
  await api.given(namespace("shop"), { ...secret("keys"), metadata: { name: "keys", namespace: "shop" } });
  const handler = defineHandler(kinds.Secret, {
    namespaceSelector: { matchLabels: { audited: "true" } },
    rules: [{ id: "secret/none", description: "No Secrets.", check: () => ({ field: "", message: "no\nSecrets" }) }],
  });
  const options = { ...(await plane.startOptions()), auditIntervalMs: 3_600_000, log: recordedLog("warn").log };
  const running = await start({ name: "acme", handlers: [handler] }, options);
  onTestFinished(() => running.stop());
  await eventually(async () => {
    const text = await (await fetch(`http://127.0.0.1:${running.ports.metrics}/metrics`)).text();
    expect(metricValue(text, "gatehouse_audit_passes_total", { result: "success" })).toBe(1);
  });
  const events = () => api.list({ apiVersion: "v1", kind: "Event", metadata: { namespace: "shop" } });
  expect(await events()).toEqual([]);
  await api.patch(namespace("shop"), { metadata: { labels: { audited: "true" } } });
  await eventually(async () => expect(await events()).toMatchObject([{ message: "no\\nSecrets. [secret/none]" }]));
});
