import { execFileSync } from "node:child_process";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { startApiProxy, type ApiProxy } from "../support/api-proxy.ts";
import { apiOf, type Api } from "../support/api.ts";
import { eventually } from "../support/eventually.ts";
import {
  cloudResource,
  configuration,
  context,
  home,
  namespace,
  policy,
  provider,
  revision,
  secret,
} from "../support/objects.ts";
import { openReportsCrds } from "../support/open-reports.ts";
import { kubeconfigUnder } from "../support/service-account.ts";
import { spawnService, startService, type Service } from "../support/service-process.ts";
import { applyAnnotation, terranetesController, type TerranetesController } from "../support/terranetes-controller.ts";
import { terranetesRuns, type TerranetesRuns } from "../support/terranetes-runs.ts";

const module = `
variable "name" { default = "db" }
variable "region" { default = "eu-west-1" }
variable "acl" { default = "private" }
variable "public" {
  type    = bool
  default = true
}
variable "gb" {
  type    = number
  default = 1000
}
variable "password" {
  default   = ""
  sensitive = true
}
resource "terraform_data" "db" {
  input            = { region = var.region, acl = var.acl, public = var.public, gb = var.gb, password = var.password }
  triggers_replace = var.name
}`;

const own = (kind: string, name: string, spec: object) => ({
  apiVersion: "kube-gatehouse.io/v1alpha1",
  kind,
  metadata: { name },
  spec,
});
const inStage = (stage: string) => ({ namespaceSelector: { matchLabels: { stage } } });
const databases = own("Guardrail", "databases", {
  match: inStage("prod"),
  rules: [
    {
      name: "size",
      expression: "terraform.variables.?gb.orValue(0) <= 100",
      message: "it is over 100 GB",
      fix: "Set gb.",
    },
    {
      name: "region",
      expression: "terraform.variables.?region.orValue('eu-').startsWith('eu-')",
      message: "it is abroad",
      fix: "Stay in the EU.",
    },
  ],
  planRules: [
    {
      name: "private",
      resources: ["terraform_*"],
      expression: "!change.after.input.public",
      message: "it is public",
      fix: "Set public to false.",
    },
    {
      name: "kept",
      resources: ["terraform_data"],
      actions: ["delete", "replace"],
      expression: "false",
      message: "this would destroy it",
    },
    {
      name: "budget",
      expression: "terraform.plan.monthlyCost <= 500.0",
      message: "it costs over $500 a month",
      fix: "Choose a smaller one.",
    },
  ],
});
const leaking = own("Guardrail", "leaking", {
  match: inStage("leak"),
  planRules: [
    "'it is ' + terraform.variables.password",
    "'it is ' + change.after.input.password",
    "'it is %s'.format([change.after.input])",
    "'it is ' + terraform.plan.changes[0].after.input.password.upperAscii()",
    "'it is ' + terraform.variables.acl",
  ]
    .map((messageExpression, at) => ({ name: `told-${at}`, expression: "false", messageExpression }))
    .concat(
      [
        "int(change.after.input.password) > 0",
        "{'a': true}[terraform.variables.password]",
        "'a'.matches('(' + terraform.variables.password)",
      ].map((expression, at): any => ({ name: `failed-${at}`, expression })),
    )
    .map((rule) => ({ ...rule, resources: ["*"], message: "no" })),
});
const reviewed = own("Guardrail", "reviewed", { match: inStage("reviewed"), approval: { notByAuthor: true } });

let plane: ControlPlane;
let proxy: ApiProxy;
let service: Service;
let api: Api;
let controller: TerranetesController;
let runs: TerranetesRuns;
const args = ["--enable-auto-approval", "--audit-interval=1h"];
let kubeconfig: string;

beforeAll(async () => {
  plane = await startControlPlane();
  api = apiOf(plane);
  await api.given(namespace(home), ...["prod", "leak", "reviewed", "free"].map((stage) => namespace(stage, { stage })));
  await api.given(...openReportsCrds);
  const rbac = execFileSync(process.execPath, ["dist/main.js", "manifests", "rbac", ...args], { encoding: "utf8" });
  proxy = await startApiProxy({ ...plane, kubeconfig: await kubeconfigUnder(plane, rbac) });
  kubeconfig = proxy.kubeconfig;
  service = await startService({ kubeconfig, args });
  await eventually(() => api.given(secret("keys")));
  await api.given(provider("aws"), databases, leaking, reviewed);
  controller = await terranetesController(plane);
  runs = await terranetesRuns(controller.api, module);
});
afterAll(async () => {
  await service.stop();
  runs.close();
  proxy.close();
  await plane.stop();
});

const good = { public: false, gb: 20 };
const auto = { enableAutoApproval: true };
async function given(name: string, spec: object, inside = "prod") {
  const object = configuration(name, spec, { namespace: inside });
  await api.given(object);
  return object;
}
const tenantSecret = (name: string, values: Record<string, string>, inside = "prod") => ({
  ...secret(name, values),
  metadata: { name, namespace: inside },
});
const approve = (object: any, value = "true", as = api) =>
  as.patch(object, { metadata: { annotations: { [applyAnnotation]: value } } });
const eventsOf = async ({ kind, metadata }: any, reason: string): Promise<string[]> =>
  (await api.list({ apiVersion: "v1", kind: "Event", metadata }))
    .filter(
      (event) =>
        event.involvedObject.name === metadata.name && event.involvedObject.kind === kind && event.reason === reason,
    )
    .map(({ message }) => message);
const expectEvent = (object: any, reason: string, ...texts: string[]) =>
  eventually(async () => {
    const all = await eventsOf(object, reason);
    expect(
      all.filter((message) => texts.every((text) => message.includes(text))),
      all.join("\n"),
    ).toHaveLength(1);
  });
const planAgain = (name: string) =>
  `kubectl -n prod annotate --overwrite configuration ${name} terraform.appvia.io/retry=$(date +%s)`;

describe("a run that the manifest could not show is refused, with an event that says why and what to do", () => {
  test("the module's defaults make a public database of 1,000 GB", async () => {
    const db = await given("defaults", auto);
    await runs.plan(db, 10);
    const findings = [
      "it is over 100 GB. Set gb. [guardrail/databases/size]",
      "terraform_data.db: it is public. Set public to false. [guardrail/databases/private]",
    ];
    const [{ refusal }, again] = [await runs.apply(db), await runs.apply(db)];
    for (const finding of findings) expect(refusal).toContain(finding);
    expect(again.refusal).toBe(refusal);
    await expectEvent(db, "PlanRefused", ...findings);
  });

  test("a key of the spec.auth Secret replaces the variables", async () => {
    await api.given(
      tenantSecret("auth", { "variables.tfvars.json": JSON.stringify({ ...good, region: "ap-south-1" }) }),
    );
    const db = await given("auth", { ...auto, variables: { ...good, region: "eu-west-1" }, auth: { name: "auth" } });
    await runs.plan(db, 10);
    expect((await runs.apply(db)).refusal).toContain("[guardrail/databases/region]");
    await expectEvent(db, "PlanRefused", "it is abroad. Stay in the EU.");
  });

  test("a Context is edited under auto-approval, after the plan and before one", async () => {
    const place = (value: string) => context("place", { variables: { region: { description: "Where", value } } });
    await api.given(place("eu-west-2"));
    const db = await given("context", { ...auto, variables: good, valueFrom: [{ context: "place", key: "region" }] });
    await runs.plan(db, 10);
    await api.patch(place(""), { spec: place("cn-north-1").spec });
    expect((await runs.apply(db)).refusal).toContain("[run/variables-unchanged]");
    await runs.plan(db, 10);
    expect((await runs.apply(db)).refusal).toContain("[guardrail/databases/region]");
    await expectEvent(db, "PlanRefused", "it is abroad. Stay in the EU.");
  });

  test.for([
    { name: "edited", change: { acl: btoa("public-read-write") } },
    { name: "emptied", change: { acl: null } },
  ])("the tenant's Secret is $name after the approval", async ({ name, change }) => {
    await api.given(tenantSecret(name, { acl: "bucket-owner-read" }));
    const db = await given(name, {
      variables: good,
      valueFrom: [{ secret: name, key: "acl", name: "acl", optional: true }],
    });
    expect((await approve(db, await runs.plan(db, 10))).message).toBe("");
    await api.patch(tenantSecret(name, {}), { data: change });
    expect((await runs.apply(db)).refusal).toContain("these variables have changed since the plan: acl.");
    await expectEvent(db, "PlanRefused", planAgain(name), "[run/variables-unchanged]");
  });

  test("a variable that no file sets may come from a Policy's Secret", async () => {
    const defaults = [{ selector: { modules: ["^elsewhere"] }, secrets: ["environment"] }];
    await api.given(secret("environment", { TF_VAR_name: "shared" }), policy("environment", { defaults }));
    await api.given(tenantSecret("login", { "variables.tfvars.json": JSON.stringify({ ...good, name: "shared" }) }));
    const db = await given("environment", { ...auto, variables: good, auth: { name: "login" } });
    await runs.plan(db, 10);
    // The plan now has a value that is in no file, as it would have from the Job's environment.
    await api.patch(tenantSecret("login", {}), { data: null });
    expect((await runs.apply(db)).refusal).toBeUndefined();
  });

  test("$9,000 a month is approved while the plan still runs, or after it", async () => {
    const db = await given("costly", { variables: good });
    await runs.plan(db, 10);
    await runs.beginPlan(db);
    expect((await approve(db)).message).toContain("there is no finished plan: it is still running");
    await runs.finishPlan(db, 9000);
    expect((await approve(db)).message).toContain("[guardrail/databases/budget]");
    await expectEvent(db, "PlanRefused", "it costs over $500 a month. Choose a smaller one.");
    await runs.plan(db);
    expect((await approve(db)).message).toContain("this plan has no cost report");
  });

  test("an old approval is used again for a new value, after the Jobs have expired", async () => {
    await api.given(tenantSecret("reused", { acl: "private" }, "free"));
    const db = await given(
      "reused",
      { variables: good, valueFrom: [{ secret: "reused", key: "acl", name: "acl" }] },
      "free",
    );
    await runs.plan(db);
    await approve(db);
    expect((await runs.apply(db)).applied).toMatchObject({ acl: "private" });
    await api.patch(tenantSecret("reused", {}, "free"), { data: { acl: btoa("public-read") } });
    expect((await runs.apply(db)).refusal).toContain("[run/variables-unchanged]");
    await expectEvent(db, "PlanRefused", "changed since the plan: acl", "terraform.appvia.io/retry");
  });

  test("doctor names them", async () => {
    const doctor = spawnService(["doctor"], { KUBECONFIG: plane.kubeconfig });
    await doctor.exited;
    const text = doctor.logs
      .map((line) => line.text)
      .join(" ")
      .replace(/\s+/g, " ");
    expect(text).toContain("Configuration prod/defaults (guardrail/databases/size)");
    expect(text).toContain("Configuration free/reused (run/variables-unchanged)");
  });
});

describe("these go through", () => {
  test("a good run, a repeat of its apply, a drift run and a destroy", async () => {
    const db = await given("good", { variables: { public: "0" }, tfVars: "gb = 10 + 10" }, "free");
    const id = await runs.plan(db, 12.5);
    const command = `kubectl -n free annotate --overwrite configuration good ${applyAnnotation}=${id}`;
    await expectEvent(
      db,
      "PlanReady",
      `Plan ${id}: 1 to add, 0 to change, 0 to destroy. It costs 12.50 a month. To approve it: ${command}`,
    );
    expect((await plane.kubectl(command.split(" ").slice(1))).stderr).toBe("");
    for (const _ of ["first", "repeated"])
      expect(await runs.apply(db)).toMatchObject({ applied: { gb: 20, public: false } });

    const drift = await runs.plan(db);
    await expectEvent(db, "PlanReady", `Plan ${drift}: 0 to add`);
    expect((await approve(db, id)).message).toContain(`the approval is for plan ${id}, and the plan is now ${drift}`);
    expect((await approve(db, drift)).message).toBe("");
    expect((await runs.apply(db)).refusal).toBeUndefined();
    expect(await runs.destroy(db)).toEqual([]);
    expect(await eventsOf(db, "PlanReady")).toHaveLength(2);
  });

  test("a replacement, once it is waived", async () => {
    const db = await given("waived", { ...auto, variables: good });
    await runs.plan(db, 10);
    expect((await runs.apply(db)).refusal).toBeUndefined();
    await api.patch(db, { spec: { variables: { name: "other" } } });
    await runs.plan(db, 10);
    expect((await runs.apply(db)).refusal).toContain("terraform_data.db: this would destroy it");
    const expires = new Date(Date.now() + 86_400_000).toISOString();
    await api.given(
      own("Waiver", "move", {
        namespace: "prod",
        names: ["waived"],
        rules: ["guardrail/databases/kept"],
        expires,
        reason: "A move",
      }),
    );
    await eventually(async () => expect((await runs.apply(db)).refusal).toBeUndefined());
  });

  test("a CloudResource's run, with events on both, and only once it is within the rules", async () => {
    const inputs = ["public", "gb"].map((key) => ({ key, description: key }));
    const order = cloudResource(
      "orders",
      { variables: { gb: 20 } },
      { namespace: "prod", annotations: { team: "pay" } },
    );
    await api.given(revision("queue-1", "queue", "1.0.0", { inputs }), order);
    const generated = async () => {
      await controller.settle();
      return configuration((await api.get(order)).body.status.configurationName, {}, { namespace: "prod" });
    };
    const db = await generated();
    await runs.plan(db, 10);
    expect((await approve(order)).message).toContain("[guardrail/databases/private]");
    for (const object of [order, db]) await expectEvent(object, "PlanRefused", "[guardrail/databases/private]");
    await api.patch(order, { spec: { variables: good } });
    await generated();
    expect((await approve(order)).message).toContain("the last one is for an older spec");
    const id = await runs.plan(db, 10);
    for (const object of [order, db])
      await expectEvent(object, "PlanReady", `cloudresource orders ${applyAnnotation}=${id}`);
    expect((await approve(order, id)).message).toBe("");
    await generated();
    expect(await runs.apply(db)).toMatchObject({ applied: good });
  });
});

describe("an apply Job", () => {
  const relabelled = (job: any, labels: object) => ({
    ...job,
    metadata: { ...job.metadata, labels: { ...job.metadata.labels, ...labels } },
  });
  const planId = "terraform.appvia.io/plan-id";

  test("with auto-approval and no Guardrail is admitted with no Secret read", async () => {
    const db = await given("unprotected", auto, "free");
    const { uid } = (await api.get(db)).body.metadata;
    expect((await controller.api.create(relabelled(await runs.jobFor(db, "apply"), { [planId]: "any" }))).message).toBe(
      "",
    );
    expect(proxy.requests.filter(({ url }) => url.includes(uid))).toEqual([]);
  });

  test("that names no plan is refused only under a plan rule", async () => {
    const [guarded, free] = [await given("old", auto), await given("old", {}, "free")];
    expect((await controller.api.create(await runs.jobFor(guarded, "apply"))).message).toContain(
      "Upgrade Terranetes. [run/plan-readable]",
    );
    expect((await controller.api.create(await runs.jobFor(free, "apply"))).message).toBe("");
  });

  test("is refused if its plan is missing, another, unreadable or too large, or its spec is old", async () => {
    const db = await given("broken", { ...auto, variables: good });
    const { uid } = (await api.get(db)).body.metadata;
    const refusal = async (labels: object = { [planId]: "2020-01-01T00-00-00Z" }) =>
      (await controller.api.dryRun(relabelled(await runs.jobFor(db, "apply"), labels))).message;
    const storePlan = (packed: Buffer) => runs.store(`tfplan-json-${uid}`, { "plan.json": packed.toString("base64") });
    expect(await refusal()).toContain("the plan is not stored");
    await runs.plan(db, 10);
    expect(await refusal({})).toBe("");
    expect(await refusal()).toContain("the plan that is stored is not 2020-01-01T00-00-00Z");
    expect(await refusal({ "terraform.appvia.io/generation": "0" })).toContain("the spec has changed since");
    await storePlan(Buffer.from("{}"));
    expect(await refusal({})).toContain("is not a whole gzip file");
    await storePlan(Buffer.concat(Array(60).fill(gzipSync(Buffer.alloc(10e6, " ")))));
    expect(await refusal({})).toContain("the plan unpacks to over 32 MiB");
  });
});

test("no reply, event, log or Report holds a sensitive value, or one from a Secret", async () => {
  const planted = "planted-hunter2";
  await api.given(tenantSecret("planted", { password: planted, acl: `${planted}-acl` }, "leak"));
  const valueFrom = ["password", "acl"].map((key) => ({ secret: "planted", key, name: key }));
  const seen: unknown[] = [];
  for (const [name, spec] of Object.entries({ both: { valueFrom }, marked: { valueFrom: valueFrom.slice(0, 1) } })) {
    const db = await given(name, { ...auto, variables: good, ...spec }, "leak");
    await runs.plan(db);
    const { refusal } = await runs.apply(db);
    expect(refusal?.match(/\[guardrail\/leaking\//g)).toHaveLength(8);
    expect(refusal?.includes("it is private")).toBe(name === "marked");
    await expectEvent(db, "PlanRefused", "[guardrail/leaking/told-0]");
    seen.push(refusal);
  }
  // This gives each of the two a Report.
  await api.given(
    own("Guardrail", "noted", {
      mode: "warn",
      match: inStage("leak"),
      rules: [{ name: "a", expression: "false", message: "no" }],
    }),
  );
  const reports = () =>
    api.list({ apiVersion: "openreports.io/v1alpha1", kind: "Report", metadata: { namespace: "leak" } });
  await eventually(async () => expect(await reports()).toHaveLength(2));
  seen.push(
    await reports(),
    await api.list({ apiVersion: "v1", kind: "Event" }),
    service.logs,
    await service.metrics(),
  );
  expect(JSON.stringify(seen).toLowerCase()).not.toContain("hunter2");
});

test("under notByAuthor, only someone who has not changed the spec since the last approval may approve", async () => {
  const kubectl = (user: string, ...rest: string[]) =>
    plane.kubectl([`--as=${user}`, "--as-group=system:masters", "-n", "reviewed", ...rest], JSON.stringify(db));
  const db = configuration("two-eyes", { variables: good }, { namespace: "reviewed" });
  const annotate = async (user: string, annotation: string) =>
    (await kubectl(user, "annotate", "--overwrite", "configuration", "two-eyes", annotation)).stderr;
  const authors = async (object = db) => (await api.get(object)).body.metadata.annotations?.["kube-gatehouse/authors"];
  await kubectl("ann", "create", "-f", "-");
  await kubectl("bob", "patch", "configuration", "two-eyes", "--type=merge", "-p", '{"spec":{"variables":{"gb":30}}}');
  await runs.plan(db);
  for (const forgery of ['kube-gatehouse/authors=["eve"]', "kube-gatehouse/authors-"]) await annotate("ann", forgery);
  expect(await authors()).toBe('["ann","bob"]');
  for (const user of ["ann", "bob"]) {
    for (const approval of [`${applyAnnotation}=true`, `${applyAnnotation}-`])
      expect(await annotate(user, approval)).toContain("[guardrail/reviewed/not-by-author]");
  }
  expect([await annotate("cat", `${applyAnnotation}=true`), await authors()]).toEqual(["", undefined]);
  expect((await runs.apply(db)).refusal).toBeUndefined();
  await runs.plan(db);
  expect(await annotate("ann", `${applyAnnotation}=true`)).toBe("");

  expect((await api.patch(db, { spec: auto })).message).toContain(
    "Remove spec.enableAutoApproval. [guardrail/reviewed/not-by-author]",
  );
  expect(await authors(await given("unrecorded", {}, "free"))).toBeUndefined();
});

test("while we are down only applies wait, and a restart repeats no event", async () => {
  const db = await given("outage", { variables: good }, "free");
  await approve(db, await runs.plan(db));
  await expectEvent(db, "PlanReady", "1 to add");
  await service.stop();
  const [plan, apply, destroy] = await Promise.all(["plan", "apply", "destroy"].map((stage) => runs.jobFor(db, stage)));
  const watcher = { ...apply, metadata: { ...apply!.metadata, namespace: "free" } };
  const answers = await Promise.all([plan, destroy, watcher, apply].map((job) => api.dryRun(job)));
  expect(answers.map(({ ok }) => ok)).toEqual([true, true, true, false]);

  service = await startService({ kubeconfig, args });
  const later = await eventually(() => given("later", { variables: good }, "free"));
  await runs.plan(later);
  await expectEvent(later, "PlanReady", "1 to add");
  expect(await eventsOf(db, "PlanReady")).toHaveLength(1);
  expect((await runs.apply(db)).refusal).toBeUndefined();
});
