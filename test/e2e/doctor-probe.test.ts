import { afterAll, beforeAll, expect, test } from "vitest";
import {
  defineHandler,
  defineKind,
  defineOperator,
  defineSpoke,
  kinds,
  schema,
  start,
  subresourceOf,
  type Kind,
  type RunningOperator,
} from "kube-gatehouse";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { breakages, doctorOf } from "../support/doctor.ts";
import { eventually } from "../support/eventually.ts";
import { kubectl } from "../support/workload.ts";

const names = { group: "acme.example", version: "v1", scope: "Namespaced" } as const;
const backupFields = {
  spec: schema.object({
    tier: schema.enum(["gold", "tin"]),
    keep: schema.integer({ minimum: 7 }),
    since: schema.string({ format: "date-time" }),
    targets: schema.array(schema.string({ minLength: 3 }), { minItems: 2, "x-kubernetes-list-type": "set" }),
  }),
};
const Backup = defineKind({
  ...names,
  kind: "Backup",
  plural: "backups",
  fields: backupFields,
  spokes: [
    defineSpoke<any, typeof backupFields>({
      version: "v1beta1",
      fields: backupFields,
      toHub: (o) => o,
      fromHub: (o) => o,
    }),
  ],
});
const Ticket = defineKind({
  ...names,
  kind: "Ticket",
  plural: "tickets",
  fields: { spec: schema.object({ code: schema.string({ pattern: "^T-[0-9]{4}$" }) }) },
});
const { ConfigMap, ...otherBuiltins } = kinds;

/** What the rules were shown, which is how the tests know that a webhook was really called. */
const seen: { kind: string; operation: string; dryRun: boolean }[] = [];
const watching = (kind: Kind, on: ("create" | "delete")[], refuses = false) =>
  defineHandler(kind, {
    skipNamespaces: kind === kinds.Pod ? ["default"] : kind === ConfigMap ? ["kube-system"] : [],
    rules: [
      {
        id: `${kind.plural}/seen`,
        description: "Notes each request.",
        on,
        check({ operation, dryRun }) {
          seen.push({ kind: kind.kind, operation, dryRun });
          return refuses ? { field: "spec", message: "never" } : undefined;
        },
      },
    ],
  });
const idle = (id: string) => ({ id, description: "Refuses nothing.", check() {} });
const created = [Backup, Ticket, ...Object.values(otherBuiltins)] as Kind[];
const acme = defineOperator({
  name: "acme",
  defaultNamespace: "acme",
  handlers: [
    ...created.map((kind) => watching(kind, ["create"], kind === Backup)),
    watching(ConfigMap, ["delete"]),
    defineHandler(kinds.Secret, {
      name: "labelled",
      objectSelector: { matchLabels: { a: "b" }, matchExpressions: [{ key: "team", operator: "Exists" }] },
      rules: [idle("secrets/labelled")],
    }),
    defineHandler(subresourceOf(kinds.Deployment, "scale"), { rules: [idle("deployments/scale")] }),
    defineHandler(subresourceOf(kinds.Pod, "exec"), { rules: [idle("pods/exec")] }),
  ],
  doctorChecks: {
    store: async ({ cluster }) => ({
      status: (await cluster.get(kinds.Namespace, { name: "acme" })) ? "fine" : "problem",
      message: "its Namespace\u001b[2J",
    }),
    broken: () => {
      throw new Error("a bug in the check");
    },
  },
});

let plane: ControlPlane;
let running: RunningOperator;
const { add, change } = breakages(() => plane, "acme");
const doctor = () => doctorOf(acme, plane.kubeconfig);

/** The status and message for one webhook, once the API server has caught up with the test's changes. */
const expectWebhook = (plural: string, line: RegExp) =>
  eventually(async () => {
    const { status, message } = (await doctor()).checks.find(({ message }) =>
      message.startsWith(`validating webhook ${plural}.`),
    )!;
    expect(`${status} ${message}`).toMatch(line);
  });
const changeWebhook = (plural: string, fields: object) =>
  change("validatingwebhookconfiguration/acme", ({ webhooks }) =>
    Object.assign(
      webhooks.find(({ name }: any) => name.startsWith(`${plural}.`)),
      fields,
    ),
  );

beforeAll(async () => {
  plane = await startControlPlane();
  await kubectl(plane, "create namespace acme");
  await kubectl(plane, "label namespace --all pod-security.kubernetes.io/enforce=restricted");
  running = await start(acme, { ...(await plane.startOptions()), logLevel: "silent" });
});
afterAll(async () => {
  await running?.stop();
  await plane?.stop();
});

test("reaches the webhook of every built-in kind, and of a custom kind whose rule refuses the sample", async () => {
  await eventually(async () =>
    expect((await doctor()).unwell).toEqual([
      expect.stringMatching(/^not-checked flags: found no Deployment/),
      expect.stringMatching(/^not-checked webhooks: validating webhook tickets.*spec.code.*should match/),
      expect.stringMatching(/^not-checked webhooks: validating webhook configmaps.*none was found/),
      expect.stringMatching(/^not-checked webhooks: validating webhook scale.deployments.*none was found/),
      expect.stringMatching(/^not-checked webhooks: validating webhook exec.pods.*no safe dry run .* CONNECT/),
      "not-checked broken: a bug in the check",
    ]),
  );
  const expected = created.filter((kind) => kind !== Ticket).map(({ kind }) => kind);
  expect(new Set(seen.map(({ kind }) => kind))).toEqual(new Set(expected));
  const { code, checks, unwell } = await doctor();
  expect(code, unwell.join("\n")).toBe(0);
  expect(checks).toContainEqual({ check: "store", status: "fine", message: "its Namespace\u001b[2J", fix: null });
  expect(checks.find(({ check }) => check === "conversion")).toMatchObject({ status: "fine" });
  expect(seen.filter(({ dryRun }) => !dryRun)).toEqual([]);
  expect(await kubectl(plane, "get all,backups,secrets,nodes,namespaces,pvc,ingresses,sa -A -o name")).not.toContain(
    "doctor",
  );
});

test("copies a stored object when it cannot make up one that fits a pattern", async () => {
  const metadata = { name: "one", namespace: "default" };
  await add({ apiVersion: Ticket.apiVersion, kind: "Ticket", metadata, spec: { code: "T-1234" } });
  await expectWebhook("tickets", /^fine .* dry-run create/);
});

test("reaches a delete-only webhook with a stored object, which stays", async () => {
  await add({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "kept", namespace: "default" } });
  const before = await kubectl(plane, "-n default get configmap kept -o json");
  await expectWebhook("configmaps", /^fine .* dry-run delete/);
  expect(await kubectl(plane, "-n default get configmap kept -o json")).toBe(before);
});

test.each<[string, object, RegExp]>([
  [
    "a namespace selector that matches nothing",
    { namespaceSelector: { matchLabels: { a: "b" } } },
    /^not-checked .*no Namespace/,
  ],
  ["a match condition that holds", { matchConditions: [{ name: "all", expression: "true" }] }, /^fine/],
  [
    "a match condition that does not",
    { matchConditions: [{ name: "none", expression: "false" }] },
    /^not-checked .*matchConditions/,
  ],
  ["failurePolicy Ignore, while it is up", { failurePolicy: "Ignore" }, /^fine/],
])("goes by a stored webhook with %s", async (_what, fields, line) => {
  await changeWebhook("pods", fields);
  await expectWebhook("pods", line);
});

test("reaches a subresource's webhook by an update that changes nothing", async () => {
  const create = "-n default create deployment one --image=one";
  await add(JSON.parse(await kubectl(plane, `${create} --dry-run=client -o json`)));
  await expectWebhook("scale.deployments", /^fine .* dry-run update/);
});

test("names a CRD that has lost its conversion webhook", async () => {
  await change("crd/backups.acme.example", ({ spec }) => (spec.conversion = { strategy: "None" }));
  expect((await doctor()).unwell.join("\n")).toMatch(/^problem conversion: backups\S+ has no conversion webhook/m);
});

test("gives no receipt to a write that is not a dry run", async () => {
  const create = ["-n", "default", "create", "serviceaccount", "real", "--field-manager=kube-gatehouse-doctor"];
  expect((await plane.kubectl([...create, "--dry-run=server"])).stderr).toContain("receipt from acme");
  expect(await plane.kubectl(create)).toMatchObject({ code: 0, stderr: "" });
});

test("names the conversion webhook when the operator is down", async () => {
  await running.stop();
  const { code, unwell } = await doctor();
  expect(code).toBe(1);
  expect(unwell.join("\n")).toMatch(/^problem conversion: the conversion webhook of backups\S+ failed: .*refused/m);
});
