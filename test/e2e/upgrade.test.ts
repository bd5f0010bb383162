import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { runInProcess } from "../cli/run-command.ts";
import { buildRelease } from "../released/build.ts";
import { apiOf, type Answer, type Api } from "../support/api.ts";
import { gatehouse } from "../support/built-operator.ts";
import { chart, helm, lacksHelm, program } from "../support/chart.ts";
import { doctorOf } from "../support/doctor.ts";
import { eventually } from "../support/eventually.ts";
import { sectionOf } from "../support/markdown.ts";
import { allowing, configuration, home, namespace, provider, revision, secret } from "../support/objects.ts";
import { duringWrites } from "../support/steady-writes.ts";
import { canServe, kubectl, runWorkload, stored, type Workload } from "../support/workload.ts";

const folder = mkdtempSync(join(tmpdir(), "gatehouse-upgrade-"));
const today = { root: folder, workdir: process.cwd(), user: "", entrypoint: ["node", "dist/main.js"] };
const values = { service: { port: 8443 }, enableAccessChecks: true, enableAutoApproval: true, shutdownDelaySeconds: 1 };

let released: Awaited<ReturnType<typeof buildRelease>>;
let plane: ControlPlane;
let api: Api;
let [workload, moved]: (Workload | undefined)[] = [];
let automatic: any;
const written: string[] = [];

const inHome = (command: string, given?: object) =>
  helm([...command.split(" "), `--namespace=${home}`], { values: given, kubeconfig: plane.kubeconfig });
const problems = async () =>
  (await doctorOf(gatehouse, plane.kubeconfig)).unwell.filter((line) => /^problem (?!endpoints|leader)/.test(line));

const guardrail = (name: string, spec: object) => ({
  apiVersion: "kube-gatehouse.io/v1alpha1",
  kind: "Guardrail",
  metadata: { name },
  spec: { match: { namespaceSelector: { matchLabels: { stage: "prod" } } }, ...spec },
});
const rules = [{ name: "never", expression: "false", message: "not in production" }];

function applyJob(uid: string) {
  const short = { stage: "apply", configuration: "automatic", namespace: "default", "configuration-uid": uid };
  const labels = Object.fromEntries(Object.entries(short).map(([key, value]) => [`terraform.appvia.io/${key}`, value]));
  const spec = { template: { spec: { restartPolicy: "Never", containers: [{ name: "terraform", image: "tofu" }] } } };
  return { apiVersion: "batch/v1", kind: "Job", metadata: { generateName: "apply-", namespace: home, labels }, spec };
}
const untilGated = () =>
  eventually(async () => expect((await api.dryRun(applyJob("another"))).message).toContain("[run/plan-finished]"));

/** Runs `work` under writes to old and new webhooks. Each must get its verdict, and each that was stored must stay. */
async function underWrites(work: () => Promise<unknown>) {
  const must = async (status: number, request: Promise<Answer>) => {
    const answer = await request;
    if (answer.status !== status) throw new Error(`${answer.status} for ${status}: ${answer.message}`);
  };
  const writes = [
    async () => {
      const name = `db-${written.length}`;
      await must(201, api.create(configuration(name)));
      written.push(name);
    },
    () => must(201, api.create(applyJob(automatic.metadata.uid))),
    () => must(422, api.create(configuration("refused", {}, { namespace: "prod" }))),
    () => must(200, api.call("DELETE", "/api/v1/namespaces/spare?dryRun=All")),
    () => must(201, api.create(revision(`r${written.length}`, "queue", `1.0.${written.length}`))),
  ];
  expect(await duringWrites((n) => writes[(n - 1) % writes.length]!(), work)).toEqual([]);
  const names: string[] = (await api.list(automatic)).map(({ metadata }) => metadata.name);
  expect(names.sort()).toEqual(["automatic", ...written].sort());
}

/** Runs commands of the manual. No controller runs here, so nothing can be waited for. */
function shell(script: string) {
  const path = [dirname(resolve(program!)), dirname(plane.binaries.kubectl), process.env["PATH"]].join(delimiter);
  const args = ["--norc", "-eo", "pipefail", "-c", script.replaceAll(/ --wait| --cascade=foreground/g, "")];
  return promisify(execFile)("bash", args, {
    cwd: join(folder, "shell"),
    env: { PATH: path, HOME: folder, KUBECONFIG: plane.kubeconfig },
  });
}

// One installation throughout: each test starts where the last ended.
describe.skipIf(lacksHelm || !(await canServe(8443)))("2bd1cbf, installed with Helm in Terranetes's namespace", () => {
  let crds: string;
  const crdIds = () => kubectl(plane, "get crds -o jsonpath={.items[*].metadata.uid}");

  beforeAll(async () => {
    [plane, released] = await Promise.all([
      startControlPlane(),
      buildRelease("2bd1cbf", mkdtempSync(join(folder, "release-"))),
    ]);
    symlinkSync(process.cwd(), join(folder, "shell"));
    api = apiOf(plane);
    await inHome(`install gatehouse ${released.chart} --create-namespace`, values);
    workload = await runWorkload(plane, released, home);
    await api.given(namespace("prod", { stage: "prod" }), namespace("spare"), secret("keys"));
    await eventually(async () => expect((await api.dryRun(provider("bad", { source: "injected" }))).status).toBe(422));
    await api.given(
      provider("aws"),
      guardrail("plain", { rules }),
      configuration("automatic", { enableAutoApproval: true }),
    );
    automatic = (await api.get(configuration("automatic"))).body;
    crds = await crdIds();
  });
  afterAll(async () => {
    await Promise.all([workload?.stop(), moved?.stop()]);
    await plane?.stop();
    rmSync(folder, { recursive: true, force: true });
  });

  async function upgrade(beforeRollout?: () => Promise<void>) {
    await inHome(`upgrade gatehouse ${chart} --reset-then-reuse-values`);
    await beforeRollout?.();
    await workload!.roll(today);
    await untilGated();
  }

  test("is upgraded under writes, and ends with every webhook on and failing closed", async () => {
    await underWrites(upgrade);
    const { webhooks } = await stored(plane, "validatingwebhookconfiguration/gatehouse");
    expect(webhooks.filter((each: any) => each.matchConditions || each.failurePolicy !== "Fail")).toEqual([]);
    expect(await crdIds()).toBe(crds);
    expect(await problems()).toEqual([expect.stringContaining("gatehouse shares terraform-system")]);
  });

  test("is rolled back under writes, which doctor notices, and gets its plan rules back with the next upgrade", async () => {
    const planned = guardrail("planned", { rules, planRules: [{ ...rules[0], name: "on-plan" }] });
    await api.given(planned);
    await underWrites(async () => {
      await inHome("rollback gatehouse");
      await workload!.roll(released);
    });
    expect((await problems()).join("\n")).toMatch(/^problem guardrails: an older CRD hides .* planned/m);
    await underWrites(() =>
      upgrade(async () =>
        expect((await problems()).join("\n")).toMatch(/^problem guardrails: .*older replicas.* planned/m),
      ),
    );
    expect((await api.get(planned)).body.spec).toMatchObject(planned.spec);
  });

  test("moves to a namespace of its own under writes, by the manual's commands, and leaves nothing behind", async () => {
    const [move, cleanUp] = [
      ...sectionOf("docs/install.md", "Move out of Terranetes's namespace").matchAll(/```sh\n([^`]+)/g),
    ];
    const [install, redirect] = move![1]!
      .replaceAll("gatehouse.yaml", join(folder, "values.yaml"))
      .split(/^(?=helm upgrade)/m);
    const data = { rules: "configuration/module-allowed: warn" };
    await api.given({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: "gatehouse-settings", namespace: home },
      data,
    });
    await underWrites(async () => {
      await shell(install!);
      moved = await runWorkload(plane, today, "gatehouse-system");
      await shell(redirect!);
      expect(await problems()).toEqual([]);
      await workload!.stop("SIGTERM");
      await shell(cleanUp![1]!);
      await untilGated();
    });
    const left = await kubectl(plane, `-n ${home} get deploy,svc,sa,secrets,roles,clusterroles -o name`);
    expect(left.match(/^.*gatehouse.*$/gm)).toEqual(
      ["role", "clusterrole"].map((kind) => `${kind}.rbac.authorization.k8s.io/gatehouse`),
    );
    for (const pod of moved!.pods) expect(pod.output()).not.toMatch(/forbidden|"level":"error"/i);
  });

  test("there, audit and check --cluster go by its namespaces, flags and settings with no flag", async () => {
    await kubectl(plane, `-n ${home} delete configmap gatehouse-settings`);
    await api.given(allowing("fence", ["^https://elsewhere\\.example\\.test/"]));
    const file = join(folder, "manifests.json");
    const items = [provider("second"), configuration("new")];
    writeFileSync(file, JSON.stringify({ apiVersion: "v1", kind: "List", items }));
    for (const command of [["audit"], ["check", file, "--cluster"]]) {
      const { code, stdout, stderr } = await runInProcess(gatehouse, [
        ...command,
        `--kubeconfig=${plane.kubeconfig}`,
        "-o",
        "json",
      ]);
      const found: string[] = JSON.parse(stdout).findings.map(({ severity, rule }: any) => `${severity} ${rule}`);
      expect([code, stderr, [...new Set(found)].filter((line) => / (provider|configuration)\//.test(line))]).toEqual([
        0,
        "",
        ["warn configuration/module-allowed"],
      ]);
    }
  });

  test("there, an account that cannot find the installation is told so", async () => {
    await kubectl(plane, "create serviceaccount ci");
    const config = JSON.parse(readFileSync(plane.kubeconfig, "utf8"));
    config.users[0].user = { token: (await kubectl(plane, "create token ci")).trim() };
    const kubeconfig = join(folder, "ci");
    writeFileSync(kubeconfig, JSON.stringify(config));
    const { stderr } = await runInProcess(gatehouse, ["audit", `--kubeconfig=${kubeconfig}`]);
    expect(stderr).toContain("the installed flags are unknown: forbidden");
  });

  test("is uninstalled, and the CRDs and objects stay", async () => {
    await helm(["uninstall", "gatehouse", "--namespace=gatehouse-system"], { kubeconfig: plane.kubeconfig });
    expect(await crdIds()).toBe(crds);
    expect(await api.list(automatic)).toHaveLength(written.length + 1);
    expect(await api.list(guardrail("any", {}))).toHaveLength(2);
  });
});
