import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { apiOf, type Api } from "../support/api.ts";
import { chart, helm, lacksHelm } from "../support/chart.ts";
import { eventually } from "../support/eventually.ts";
import { buildImage, type Image } from "../support/image.ts";
import { rowsIn } from "../support/markdown.ts";
import { allowing } from "../support/objects.ts";
import { metricsIn, namesIn } from "../support/prometheus.ts";
import { scenarios } from "../support/scenarios.ts";
import { metricValue } from "../support/service-process.ts";
import { canServe, kubectl, runWorkload, stored, type Workload } from "../support/workload.ts";

const [namespace, terraformNamespace] = ["gatehouse-system", "terraform-system"];
const apiVersion = "terraform.appvia.io/v1alpha1";
const configurations = "mutatingwebhookconfigurations,validatingwebhookconfigurations";
// As documented, unless this user may not listen on port 443.
const installed = { terraformNamespace, ...(!(await canServe(443)) && { service: { port: 8443 } }) };
const cannotRun = lacksHelm || !(await canServe(8443));

let folder: string;
let plane: ControlPlane;
let image: Image;
let api: Api;
let workload: Workload;

const release = (command: string, values?: object) =>
  helm([...command.split(" "), `--namespace=${namespace}`], {
    values: values && { ...installed, ...values },
    kubeconfig: plane.kubeconfig,
  });
const install = () => release(`install admission ${chart} --create-namespace`, {});
const upgrade = (values: object) => release(`upgrade admission ${chart} --reset-values`, values);

const storedWebhooks = async () => (await stored(plane, configurations)).items.flatMap(({ webhooks }: any) => webhooks);
const bundles = async () => [
  ...new Set((await storedWebhooks()).map(({ clientConfig }: any) => clientConfig.caBundle)),
];
const provider = (name: string, spec: object) => ({
  apiVersion,
  kind: "Provider",
  metadata: { name },
  spec: { provider: "aws", ...spec },
});
const faulty = provider("faulty", { source: "injected" });
const readiness = async (object: object) =>
  (await api.get(object)).body.status.conditions.find(({ type }: any) => type === "Ready");

async function expectScenario(id: string) {
  const { given, op, object, expect: expected } = scenarios.find((scenario) => scenario.id === id)!;
  await api.given(...given);
  const answer = await (op === "DELETE" ? api.delete(object) : api.create(object));
  expect(answer.status, answer.message).toBe(expected.allowed ? 201 : op === "DELETE" ? 403 : 422);
  for (const text of [expected.field ?? "", ...(expected.mentions ?? [])]) expect(answer.message).toContain(text);
  for (const { path, value } of expected.set ?? []) {
    expect(path.reduce((parent, key) => parent?.[key], answer.body)).toEqual(value);
  }
  await api.clear();
}

function expectNoTrouble() {
  for (const pod of workload.pods) expect(pod.output()).not.toMatch(/forbidden|RBAC|"level":"(error|fatal)"/i);
}

// One release, from install to uninstall: each test starts where the last ended.
describe.skipIf(cannotRun)("a release", () => {
  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), "gatehouse-image-"));
    [plane, image] = await Promise.all([startControlPlane(), buildImage(folder)]);
    api = apiOf(plane);
    await kubectl(plane, `create namespace ${terraformNamespace}`);
    await install();
    workload = await runWorkload(plane, image, namespace);
    // Nothing tells us when the API server has learnt of the webhooks and the Service.
    await eventually(async () => expect((await api.dryRun(faulty)).status).toBe(422));
  });
  afterAll(async () => {
    await workload?.stop();
    await plane?.stop();
    rmSync(folder, { recursive: true, force: true });
  });

  test("runs two replicas from an image that has only the bundle, as the Pod's user", async () => {
    expect(workload.pods).toHaveLength(2);
    expect(readdirSync(image.workdir).sort()).toEqual(["LICENSE", "dist", "package.json"]);
    const { runAsUser, runAsGroup } = (await stored(plane, `-n ${namespace} deploy/gatehouse`)).spec.template.spec
      .securityContext;
    expect(image.user).toBe(`${runAsUser}:${runAsGroup}`);
  });

  test.each([
    "provider-second-default",
    "provider-delete-in-use",
    "policy-pattern-lookahead",
    "context-delete-in-use",
    "revision-duplicate-version",
    "configuration-gets-default-provider",
    "configuration-module-policy-selects-namespace",
    "cloudresource-latest-sets-label",
  ])("passes the scenario %s", expectScenario);

  test("reconciles a Provider, records its events, and follows its Secret", async () => {
    const keyed = provider("keyed", { source: "secret", secretRef: { name: "keys", namespace: terraformNamespace } });
    await api.given(keyed);
    await eventually(async () => expect(await readiness(keyed)).toMatchObject({ reason: "ActionRequired" }));
    await eventually(async () =>
      expect(await kubectl(plane, "-n default get events")).toMatch(/ActionRequired +provider\/keyed/),
    );
    const stringData = { AWS_ACCESS_KEY_ID: "id", AWS_SECRET_ACCESS_KEY: "secret" };
    await api.given({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "keys", namespace: terraformNamespace },
      stringData,
    });
    await eventually(async () => expect(await readiness(keyed)).toMatchObject({ status: "True" }));
  });

  test("makes a Plan of a Revision, and removes it again", async () => {
    const { object: revision } = scenarios.find(({ id }) => id === "revision-version-two-parts")!;
    const plan = { apiVersion, kind: "Plan", metadata: { name: revision.spec.plan.name } };
    await api.given(revision);
    await eventually(async () => expect((await api.get(plan)).body.status.latest.name).toBe(revision.metadata.name));
    await eventually(async () => expect(await readiness(revision)).toMatchObject({ status: "True" }));
    await api.delete(revision);
    await eventually(async () => expect((await api.get(plan)).status).toBe(404));
  });

  test("answers from both replicas, of which one leads", async () => {
    await eventually(async () => {
      workload.dropConnections();
      await api.dryRun(faulty);
      const scraped = await workload.metrics();
      for (const text of scraped) expect(metricValue(text, "gatehouse_findings_total")).toBeGreaterThan(0);
      expect(
        scraped.map((text) => metricValue(text, "leader_election_master_status")).toSorted((a, b) => a - b),
      ).toEqual([0, 1]);
    });
  });

  test("audits what is stored", async () => {
    await api.given(allowing("loose", ["[a-z]"]));
    await eventually(async () => {
      const scraped = (await workload.metrics()).join("\n");
      expect(metricValue(scraped, "gatehouse_audit_violators", { rule: "policy/pattern-anchored" })).toBe(1);
      expect(metricValue(scraped, "gatehouse_audit_writes_total")).toBeGreaterThan(0);
    });
  });

  test("serves the metrics of docs/metrics.md, and no other", async () => {
    const served = metricsIn((await workload.metrics()).join("\n"));
    const rows = rowsIn(readFileSync("docs/metrics.md", "utf8").split("## Alerts")[0]!);
    const documented = rows.map(([name, type, labels]) => [
      name,
      { type, labels: labels!.split(", ").filter(Boolean).sort() },
    ]);
    expect(Object.fromEntries(served)).toEqual({
      ...Object.fromEntries(documented),
      // No event was dropped, so there is no sample to show this one's labels.
      gatehouse_events_dropped_total: expect.objectContaining({ type: "counter" }),
    });
  });

  test("serves every metric and label that the alerts and the dashboard name", async () => {
    const labelsOf = new Map<string, string[]>([["up", []]]);
    for (const [name, { type, labels = [] }] of metricsIn((await workload.metrics()).join("\n"))) {
      if (type === "histogram") labelsOf.set(`${name}_bucket`, [...labels, "le"]);
      else labelsOf.set(name, labels);
    }
    const [{ groups }, { panels, templating }] = ["alerts.yaml", "dashboard.json"].map((file) =>
      parse(readFileSync(`${chart}/files/${file}`, "utf8")),
    );
    const queries = [...groups.flatMap(({ rules }: any) => rules), ...panels.flatMap(({ targets }: any) => targets)];
    expect(queries.length).toBeGreaterThan(20);
    for (const { expr, legendFormat, annotations } of queries) {
      const { series, labels } = namesIn(expr);
      expect(series, expr).not.toEqual([]);
      expect(
        series.filter((name) => !labelsOf.has(name)),
        expr,
      ).toEqual([]);
      const shown = JSON.stringify([legendFormat, annotations]).match(/(?<=\{\{|\$labels\.)\w+/g) ?? [];
      const known = ["job", "instance", ...series.flatMap((name) => labelsOf.get(name)!)];
      expect(
        [...labels, ...shown].filter((label) => !known.includes(label)),
        expr,
      ).toEqual([]);
    }
    expect([...labelsOf.keys()]).toContain(/^label_values\((\w+), job\)$/.exec(templating.list[1].query)![1]);
  });

  test("upgrades with no conflict over caBundle, which is never absent", async () => {
    const before = await stored(plane, configurations);
    const [bundle, ...others] = await bundles();
    expect([atob(bundle as string), others]).toEqual([expect.stringContaining("BEGIN CERTIFICATE"), []]);

    await upgrade({ webhooks: { timeoutSeconds: 9 }, settings: { mode: "warn" } });

    expect(await storedWebhooks()).toMatchObject(
      before.items.flatMap(({ webhooks }: any) => webhooks.map((old: object) => ({ ...old, timeoutSeconds: 9 }))),
    );
    // A wipe and its repair would be two writes.
    const generations = ({ items }: any) => items.map(({ metadata }: any) => metadata.generation);
    expect(generations(await stored(plane, configurations))).toEqual(generations(before).map((old: number) => old + 1));
  });

  test("applies the upgrade's settings with no restart, and the defaults after a rollback", async () => {
    await eventually(async () =>
      expect((await api.dryRun(faulty)).warnings.join()).toContain("provider/service-account"),
    );
    await release("rollback admission");
    await eventually(async () => expect((await api.dryRun(faulty)).status).toBe(422));
  });

  test("gets back a caBundle that a replace has wiped, and still upgrades", async () => {
    const before = await bundles();
    const wiped = await stored(plane, "validatingwebhookconfiguration/gatehouse");
    for (const { clientConfig } of wiped.webhooks) delete clientConfig.caBundle;
    await kubectl(plane, "replace -f -", wiped);
    await eventually(async () => expect(await bundles()).toEqual(before));
    await upgrade({ webhooks: { timeoutSeconds: 8 } });
    expect(await bundles()).toEqual(before);
  });

  test("gains the Namespace webhook in one upgrade, and loses it in the next", async () => {
    const [names, before] = [async () => (await storedWebhooks()).map(({ name }: any) => name), await bundles()];
    await upgrade({ enableNamespaceProtection: true, replicas: 1, shutdownDelaySeconds: 0 });
    await eventually(async () => expect(await bundles()).toEqual(before));
    expectNoTrouble();
    await workload.roll(image);
    await eventually(async () => expect(JSON.stringify(await storedWebhooks())).not.toContain("awaits-rollout"));
    await expectScenario("namespace-delete-holding-configuration");

    expect(await names()).toContain("namespaces.terraform.appvia.io");
    await upgrade({});
    expect(await names()).not.toContain("namespaces.terraform.appvia.io");
    expect(await bundles()).toEqual(before);
    expectNoTrouble();
  });

  test.each(["healthy", "crashed"])(
    "is uninstalled while %s: the webhooks go, the CRDs and objects stay",
    async (state) => {
      const kept = provider("kept", { source: "injected", serviceAccount: "gatehouse" });
      if (state === "healthy") await api.given(kept);
      else {
        await install();
        await eventually(async () => expect((await api.dryRun(faulty)).message).toContain("failed calling webhook"));
      }

      await release("uninstall admission");
      await workload.stop("SIGTERM");

      expect(await kubectl(plane, `get ${configurations} -o name`)).toBe("");
      const owned = "clusterroles,clusterrolebindings,roles,rolebindings,deployments,services,serviceaccounts,pdb";
      expect(await kubectl(plane, `get ${owned} -A -o name`)).not.toContain("gatehouse");
      expect((await stored(plane, "crds")).items).toHaveLength(9);
      expect((await api.get(kept)).body.spec).toEqual(kept.spec);
      await eventually(async () => expect((await api.dryRun(faulty)).ok).toBe(true));
    },
  );
});
