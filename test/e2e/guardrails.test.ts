import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { folderWith, runBuilt, runInProcess } from "../cli/run-command.ts";
import { apiOf, type Api } from "../support/api.ts";
import { gatehouse } from "../support/built-operator.ts";
import { objectsIn } from "../support/chart.ts";
import { eventually } from "../support/eventually.ts";
import {
  cloudResource,
  configuration,
  context,
  home,
  namespace,
  provider,
  revision,
  secret,
} from "../support/objects.ts";
import { kubeconfigUnder } from "../support/service-account.ts";
import { metricValue, startService, type Service } from "../support/service-process.ts";
import { applyAnnotation, terranetesController, type TerranetesController } from "../support/terranetes-controller.ts";
import { kubectl } from "../support/workload.ts";

const daysAhead = (days: number) => new Date(Date.now() + days * 86_400_000).toISOString().replace(/\.\d+/, "");
const expires = daysAhead(14);
const onThePage = [...readFileSync("docs/guardrails.md", "utf8").matchAll(/```yaml\n(.*?)```/gs)].map(
  ([, text]) => text!,
);
const policies = [...onThePage, readFileSync("test/support/everyday-guardrails.yaml", "utf8")]
  .flatMap((text) => objectsIn(text.replace(/(?<=expires: ").*(?=")/, expires)))
  .filter(({ kind }) => kind !== "Test");
const flags = ["--enable-access-checks", "--enable-auto-approval", "--controllers="];

const module = "https://git.example.com/platform/db.git?ref=v1";
const inputs = ["region", "public", "storage.gb", "password"].map((key) => ({ key, description: key }));
const offer = (version: string, region: string, template = {}) =>
  revision(`db-${version}`, "db", version, {
    configuration: { module, providerRef: { name: "aws" }, ...template },
    inputs: inputs.map((input) => (input.key === "region" ? { ...input, default: { value: region } } : input)),
  });
const platform = [
  namespace("pay", { stage: "prod" }),
  secret("keys"),
  provider("aws"),
  context("site", { variables: { abroad: { description: "Far away", value: "us-east-1" } } }),
  offer("1.0.0", "eu-west-1"),
  offer("2.0.0", "us-east-1"),
  offer("3.0.0", "eu-west-1", { writeConnectionSecretToRef: { name: "inherited" } }),
];
const inPay = { namespace: "pay", labels: { "cost-centre": "42" } };
const order = (name: string, spec = {}, version = "1.0.0", metadata = {}) =>
  cloudResource(name, { plan: { name: "db", revision: version }, ...spec }, { ...inPay, ...metadata });
const direct = (name: string, spec = {}, metadata = {}) =>
  configuration(name, { module, variables: { region: "eu-west-1" }, ...spec }, { ...inPay, ...metadata });

let plane: ControlPlane;
let service: Service;
let api: Api;
let terranetes: TerranetesController;

const users = { dev: ["--as=dev"], lead: ["--as=kim", "--as-group=pay-leads"] };
/** Runs kubectl in the namespace pay, and gives the ids of the rules that refused. */
async function refusals(user: keyof typeof users, args: string, input?: object) {
  const { code, stderr } = await plane.kubectl(
    [...users[user], "-n", "pay", ...args.split(" ")],
    JSON.stringify(input),
  );
  const ids = stderr.replace(/^Warning: .*$/gm, "").match(/(?<=\[)[a-z]+(?:\/[a-z-]+)+(?=\])/g) ?? [];
  if (code !== 0 && ids.length === 0) throw new Error(stderr);
  return [...new Set(ids)].sort();
}

async function command(...args: string[]) {
  const { stdout } = await runInProcess(gatehouse, [...args, ...flags.slice(0, 2), "-o", "json"]);
  return JSON.parse(stdout).findings as any[];
}

beforeAll(async () => {
  plane = await startControlPlane({ controllerManager: true });
  api = apiOf(plane);
  await api.given(namespace(home));
  const kubeconfig = await kubeconfigUnder(plane, (await runBuilt(["manifests", "rbac", ...flags])).stdout);
  service = await startService({ kubeconfig, args: flags });
  terranetes = await terranetesController(plane);
  await api.given(...platform);
  await kubectl(plane, "apply -f -", { apiVersion: "v1", kind: "List", items: policies });
  const verbs = "get,list,create,update,patch,delete,deletecollection";
  await kubectl(plane, `-n pay create role tenant --verb=${verbs} --resource=configurations,cloudresources`);
  await kubectl(plane, "-n pay create rolebinding tenant --role=tenant --group=system:authenticated");
});
afterAll(async () => {
  await service.stop();
  await plane.stop();
});

const region = "guardrail/regions/offered";
const from = (source: object, name: string) => ({ valueFrom: [{ ...source, name }] });
const creates: [string, any, string[]][] = [
  ["a good order", order("a"), []],
  ["a good Configuration", direct("a"), []],
  ["another region", order("a", { variables: { region: "us-east-1" } }), [region]],
  ["a waived region", order("ledger", { variables: { region: "us-east-1" } }), []],
  [
    "a large database",
    direct("a", { variables: { region: "eu-west-1", storage: { gb: 501 } } }),
    ["guardrail/databases/size"],
  ],
  [
    "a size and a boolean as text",
    direct("a", { variables: { region: "eu-west-1", storage: { gb: "9" }, public: "false" } }),
    [],
  ],
  ["no label", order("a", {}, "1.0.0", { labels: undefined }), ["guardrail/hygiene/cost-centre"]],
  ["a plain password", order("a", { variables: { password: "x" } }), ["guardrail/hygiene/no-plain-passwords"]],
  ["a password from a Secret", order("a", from({ secret: "db", key: "password" }, "password")), []],
  [
    "an approval in advance",
    order("a", {}, "1.0.0", { annotations: { [applyAnnotation]: "yes" } }),
    ["cloudresource/may-approve"],
  ],
  ["a way round: tfVars", direct("a", { tfVars: "public = true" }), ["guardrail/databases/private"]],
  ["a harmless tfVars", direct("a", { tfVars: 'name = "a"' }), []],
  ["a way round: a Secret", order("a", from({ secret: "sly", key: "k" }, "region")), [region]],
  ["a way round: a Context", order("a", from({ context: "site", key: "abroad" }, "region")), [region]],
  [
    "a way round: a Context's missing key",
    order("a", from({ context: "site", key: "later" }, "public")),
    ["guardrail/databases/private"],
  ],
  ["a way round: a Revision's default", order("a", {}, "2.0.0"), [region]],
  ["a way round: a dotted key", order("a", { variables: { "storage.gb": 501 } }), ["guardrail/databases/size"]],
];

test.each(creates)("%s: the API server and check agree", async (_name, object, expected) => {
  expect(await refusals("dev", "create --dry-run=server -f -", object)).toEqual(expected);
  const files = folderWith({
    "all.json": [...platform, ...policies, object].map((one) => JSON.stringify(one)).join("\n"),
  });
  const findings = await command("check", "--complete", "--as=dev", files);
  // With no cluster, check cannot ask RBAC, and says so.
  const refusing = findings.filter(({ severity }) => severity !== "warn");
  expect(refusing.map(({ rule }): string => rule).sort()).toEqual(expected);
});

test("a Waiver takes a date as people type it, and empty names never mean the namespace", async () => {
  const applying = (names: string) =>
    plane.kubectl(
      ["apply", "--dry-run=server", "-f", "-"],
      `apiVersion: kube-gatehouse.io/v1alpha1
kind: Waiver
metadata: { name: typed }
spec:
  rules: [${region}]
  namespace: pay
  reason: A move
  expires: ${expires.slice(0, 10)}
  names: ${names}
`,
    );
  expect(await applying('["ledger-*"]')).toMatchObject({ code: 0, stderr: "" });
  expect((await applying("")).stderr).toContain("[waiver/names]");
});

test("an unknown value says why", async () => {
  const { message } = await api.dryRun(direct("a", { tfVars: "public = !false" }));
  expect(message).toContain(
    "spec.variables.public: this rule cannot be checked, since variable public is unknown: spec.tfVars sets it to an expression",
  );
});

test("of Configurations that are created at once with one Secret, at most one can run", async () => {
  for (const enableAutoApproval of [true, false]) {
    const spec = { enableAutoApproval, writeConnectionSecretToRef: { name: `raced-${enableAutoApproval}` } };
    const waiting = { annotations: { [applyAnnotation]: "false" } };
    const racers = Array.from({ length: 8 }, (_, index) => direct(`racer-${index}`, spec, waiting));
    const replies = await Promise.all(racers.map((one) => api.create(one)));
    const stored = racers.filter((_, index) => replies[index]!.ok).map(({ metadata }) => metadata.name);
    expect(stored.length).toBeGreaterThan(0);
    if (enableAutoApproval) expect(stored).toHaveLength(1);
    for (const name of stored) {
      expect(await refusals("lead", `annotate configuration ${name} --overwrite ${applyAnnotation}=true`)).toEqual(
        stored.length > 1 ? ["configuration/one-secret-writer"] : [],
      );
    }
    await kubectl(plane, "-n pay delete configurations --all --wait=false");
    await terranetes.settle();
    expect(await api.list(direct("any"))).toEqual([]);
  }
});

describe("the life cycle beside Terranetes", () => {
  const generatedFor = async (name: string) =>
    (await api.list(direct("any"))).find(({ metadata }) => metadata.ownerReferences?.[0]?.name === name);
  const approve = (name: string) => `annotate cloudresource ${name} --overwrite ${applyAnnotation}=true`;

  test("orders are planned, the waived one too", async () => {
    for (const one of [order("orders", {}, "3.0.0"), order("ledger", { variables: { region: "us-east-1" } })]) {
      expect(await refusals("dev", "apply -f -", one)).toEqual([]);
    }
    await terranetes.settle();
    expect((await generatedFor("ledger")).metadata.annotations[applyAnnotation]).toBe("false");
    expect(await refusals("dev", "apply -f -", order("orders", {}, "3.0.0"))).toEqual([]);
  });

  test("a second writer of an inherited Secret is refused, naming the first", async () => {
    for (const second of [
      order("twin", {}, "3.0.0"),
      direct("twin", { writeConnectionSecretToRef: { name: "inherited" } }),
    ]) {
      expect((await api.dryRun(second)).message).toMatch(
        /is also written by CloudResource pay\/orders\. .*one-secret-writer/,
      );
    }
  });

  test("a way round: a forged owner reference gains neither the owner's labels nor its Waiver", async () => {
    const { apiVersion, kind, metadata } = (await api.get(order("ledger"))).body;
    const ownerReferences = [{ apiVersion, kind, name: "ledger", uid: metadata.uid, controller: true }];
    const forged = direct("forged", { variables: { region: "us-east-1" } }, { labels: undefined, ownerReferences });
    expect(await refusals("lead", "create --dry-run=server -f -", forged)).toEqual([
      "guardrail/hygiene/cost-centre",
      region,
    ]);
    const owned = direct("owned", {}, { ownerReferences });
    expect(await refusals("dev", "create --dry-run=server -f -", owned)).toEqual(["configuration/may-destroy"]);
  });

  test.each([
    [approve("orders"), "may-approve"],
    [`annotate cloudresource orders ${applyAnnotation}-`, "may-approve"],
    ["delete cloudresource orders", "may-destroy"],
    ["delete --raw /apis/terraform.appvia.io/v1alpha1/namespaces/pay/cloudresources", "may-destroy"],
  ])("a developer may not %s", async (args, id) =>
    expect(await refusals("dev", args)).toEqual([`cloudresource/${id}`]),
  );

  test("deleting the Namespace needs destroy too", async () => {
    await kubectl(plane, "create clusterrole remover --verb=delete --resource=namespaces");
    await kubectl(plane, "create clusterrolebinding remover --clusterrole=remover --group=system:authenticated");
    const deletion = "delete namespace pay --dry-run=server";
    await eventually(async () =>
      expect(await refusals("dev", deletion)).toEqual([
        "namespace/may-destroy-cloudresources",
        "namespace/may-destroy-configurations",
      ]),
    );
    expect(await refusals("lead", deletion)).toEqual([]);
  });

  test("the lead approves, and an update is planned again", async () => {
    for (const name of ["orders", "ledger"]) expect(await refusals("lead", approve(name))).toEqual([]);
    await terranetes.settle();
    expect(terranetes.runs.map(({ action }) => action)).toEqual(["apply", "apply"]);
    expect(await refusals("dev", "apply -f -", order("orders", { variables: { "storage.gb": 400 } }, "3.0.0"))).toEqual(
      [],
    );
    await terranetes.settle();
    expect((await generatedFor("orders")).metadata.annotations[applyAnnotation]).toBe("false");
  });

  test("audit agrees with the Waiver, and shows what its expiry will refuse", async () => {
    const audit = async (...args: string[]) =>
      (await command("audit", "--kubeconfig", plane.kubeconfig, ...args)).map(
        ({ severity, kind, rule }) => `${severity} ${kind} ${rule}`,
      );
    expect(await audit()).toEqual([`warn Configuration ${region}`, `warn CloudResource ${region}`]);
    expect(await audit("--at", daysAhead(15))).toEqual([
      `deny Configuration ${region}`,
      `deny CloudResource ${region}`,
    ]);
  });

  test("an edit of a Revision or a Context names the orders that it breaks", async () => {
    const warningsOn = async (object: object) =>
      (await plane.kubectl(["apply", "--dry-run=server", "-f", "-"], JSON.stringify(object))).stderr;
    const named = `${region} would refuse CloudResource pay/orders at`;
    expect(await warningsOn(offer("3.0.0", "cn-north-1"))).toContain(named);
    const where = (value: string) => context("where", { variables: { region: { description: "d", value } } });
    const reader = direct("reader", from({ context: "where", key: "region" }, "region"));
    await api.given(where("eu-west-2"), reader);
    expect(await warningsOn(where("cn-north-1"))).toContain(`${region} would refuse Configuration pay/reader at`);
    await kubectl(plane, "-n pay delete configuration reader --wait=false");
    await terranetes.settle();
  });

  test("a tighter Guardrail names what it would refuse, and blocks its approval", async () => {
    const tighter = structuredClone(policies.find(({ metadata }) => metadata.name === "databases"));
    tighter.spec.rules[0].expression = tighter.spec.rules[0].expression.replace("500", "100");
    for (const dryRun of ["server", "none"]) {
      const { stderr } = await plane.kubectl(["apply", `--dry-run=${dryRun}`, "-f", "-"], JSON.stringify(tighter));
      expect(stderr).toContain(" would refuse CloudResource pay/orders at");
      expect(stderr).toMatch(/spec\.rules\[0\]: guardrail\/\S+ would refuse/);
    }
    expect(await refusals("lead", approve("orders"))).toEqual(["guardrail/databases/size"]);
    const counted = { rule: "guardrail/databases/size", severity: "deny" };
    expect(metricValue(await service.metrics(), "gatehouse_findings_total", counted)).toBeGreaterThan(0);
  });

  test("the lead destroys violators, and none of Terranetes's writes was refused", async () => {
    await kubectl(plane, "delete waiver pay-migration");
    expect(await refusals("lead", "delete cloudresources --all --wait=false")).toEqual([]);
    await terranetes.settle();
    expect([await api.list(order("any")), await api.list(direct("any"))]).toEqual([[], []]);
    expect(terranetes.refused).toEqual([]);
  });
});

test("where the two CRDs are missing, the service starts and works, and then notices them", async () => {
  await service.stop();
  await kubectl(plane, "delete validatingwebhookconfiguration gatehouse");
  await kubectl(plane, "delete crd guardrails.kube-gatehouse.io waivers.kube-gatehouse.io");
  service = await startService({ kubeconfig: plane.kubeconfig, args: [...flags, "--register-crds=false"] });
  const abroad = direct("a", { variables: { region: "us-east-1" } });
  await eventually(async () => expect((await api.dryRun(direct("a", { module: "" }))).status).toBe(422));
  expect(await api.dryRun(abroad)).toMatchObject({ ok: true, warnings: [] });
  const lookups = { resource: "guardrails.kube-gatehouse.io" };
  expect(metricValue(await service.metrics(), "gatehouse_watch_restarts_total", lookups)).toBe(0);
  expect(await runBuilt(["audit", "--kubeconfig", plane.kubeconfig])).toMatchObject({ code: 0, stderr: "" });

  await kubectl(plane, "apply -f -", (await runBuilt(["manifests", "crds"])).stdout);
  await eventually(() => api.given(policies[0]));
  await eventually(async () => expect((await api.dryRun(abroad)).message).toContain(region));
});
