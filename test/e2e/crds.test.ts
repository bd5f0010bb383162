import { afterAll, beforeAll, expect, test } from "vitest";
import { defineController, defineHandler, defineKind, kinds, schema, start, type Cluster } from "kube-gatehouse";
import { reconcile, startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { stringifyJson } from "../../runtime/base/json.ts";
import { folderWith, runInProcess } from "../cli/run-command.ts";
import { widget, widgetCases, widgetsCrd, widgetsFile, widgetsText } from "../cli/check/crds/widgets.ts";
import { checkText, lookupProbe, probeManifest } from "../cli/check/run-check.ts";
import { apiOf } from "../support/api.ts";
import { eventually } from "../support/eventually.ts";
import { kubeconfigUnder } from "../support/service-account.ts";

// What check and the test kit make of CRDs, against a real API server.

const Widget = defineKind<any>({
  group: "parts.example",
  version: "v1",
  kind: "Widget",
  plural: "widgets",
  scope: "Namespaced",
});
const guard = defineHandler(Widget, {
  rules: [
    {
      id: "widget/replicas",
      description: "Has replicas.",
      check: ({ object }) => (object.spec.replicas ? undefined : { field: "spec.replicas", message: "is required" }),
    },
  ],
});

let plane: ControlPlane;
beforeAll(async () => {
  plane = await startControlPlane();
  expect((await plane.kubectl(["create", "-f", widgetsFile])).stderr).toBe("");
  await eventually(async () => expect((await apiOf(plane).dryRun(widget({}))).message).toBe(""));
});
afterAll(() => plane.stop());

test("the API server agrees with the table of cases, and stores what check does", async () => {
  const probe = lookupProbe(Widget);
  for (const [spec, refusedAt] of widgetCases) {
    const { ok, message, body } = await apiOf(plane).create(widget(spec), "?dryRun=All&fieldValidation=Strict");
    expect.soft(ok, `${stringifyJson(spec)} ${message}`).toBe(!refusedAt);
    if (!ok) continue;
    const files = [widget(spec), probeManifest].map((item) => `--- ${stringifyJson(item)}\n`).join("");
    await checkText({ name: "acme", handlers: [probe.handler] }, widgetsText + files, {
      complete: true,
      args: ["--namespace=operator"],
    });
    expect.soft(probe.found()?.spec).toEqual(body.spec);
  }
});

test.each([
  ["guards", [guard]],
  ["does not know", []],
])("check --cluster applies the cluster's CRD to a kind that the operator %s", async (_how, handlers) => {
  const unknown = { ...widget({}), apiVersion: "nowhere.example/v1" };
  const args = ["--cluster", `--kubeconfig=${plane.kubeconfig}`];
  const { brief } = await checkText({ name: "acme", handlers }, [widget({}), widget({ sise: 1 }, "two"), unknown], {
    args,
  });
  expect(brief).toEqual(["deny two schema/unknown-field"]);
});

test("an account that may not read CRDs is told so", async () => {
  const operator = { name: "reader", permissions: [{ kind: kinds.Namespace, verbs: ["get" as const] }] };
  const kubeconfig = await kubeconfigUnder(plane, (await runInProcess(operator, ["manifests", "rbac"])).stdout);
  const folder = folderWith({ "one.json": stringifyJson(widget({ sise: 1 })) });
  expect(await runInProcess(operator, ["check", folder, "--cluster", `--kubeconfig=${kubeconfig}`])).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/could not use the cluster's CRD of Widget .*forbidden/),
  });
});

test("a CRD as the cluster prints it imports as its file does", async () => {
  const { stdout } = await plane.kubectl(["get", "crd", widgetsCrd().metadata.name, "-o", "yaml"]);
  const linesOf = async (path: string) => (await runInProcess({ name: "acme" }, ["import", path])).stdout.split("\n");
  const typeLines = (lines: string[]) => lines.filter((line) => line.endsWith(";")).sort();
  const expected = typeLines(await linesOf(widgetsFile));
  expect(expected.length).toBeGreaterThan(30);
  expect(typeLines(await linesOf(folderWith({ "crd.yaml": stdout })))).toEqual(expected);
});

const { conditions, integer, map, object, optional, string } = schema;
const Note = defineKind({
  group: "acme.example",
  version: "v1",
  kind: "Note",
  plural: "notes",
  scope: "Namespaced",
  fields: {
    spec: object({
      words: optional(map(string())),
      copies: optional(integer({ default: 1, minimum: 1 })),
      locked: optional(string({ "x-kubernetes-validations": [{ rule: "self != 'never'" }] })),
    }),
    status: optional(object({ phase: optional(string()), conditions: conditions() })),
  },
});

/** Makes a series of calls, and gives what each answered. */
async function exercise(cluster: Cluster) {
  const ref = { name: "subject", namespace: "default" };
  const condition = { type: "Ready", status: "True", reason: "Done", lastTransitionTime: "2026-01-01T00:00:00Z" };
  let first: string | undefined;
  const calls: (() => Promise<any>)[] = [
    () => cluster.patch(Note, ref, {}),
    () => cluster.create(Note, { metadata: ref, spec: { words: { a: "1" } }, status: { phase: "Ignored" } }),
    () => cluster.create(Note, { metadata: ref, spec: {} }),
    () => cluster.patch(Note, ref, { spec: { copies: 1, unknown: 1 }, status: { phase: "Ignored" } }),
    () => cluster.patch(Note, ref, { spec: { copies: 0 } }),
    () =>
      cluster.patch(Note, ref, { spec: { copies: 5 }, status: { conditions: [condition] } }, { subresource: "status" }),
    () => cluster.patch(Note, ref, { status: { conditions: [condition, condition] } }, { subresource: "status" }),
    () => cluster.patch(Note, ref, { metadata: { resourceVersion: first }, spec: { copies: 2 } }),
    () => cluster.apply(Note, { metadata: ref, spec: { words: { b: "2", c: "3" }, copies: 4 } }),
    () => cluster.apply(Note, { metadata: ref, spec: { words: { c: "3" } } }, "another"),
    () => cluster.apply(Note, { metadata: ref, spec: { words: { d: "4" } } }),
    () => cluster.patch(Note, ref, { metadata: { labels: { a: "no good" } } }),
    () => cluster.patch(Note, ref, { metadata: { finalizers: ["acme.example/a"] } }),
    () => cluster.delete(Note, { ...ref, uid: "other" }),
    () => cluster.delete(Note, ref),
    () => cluster.live.get(Note, ref),
    () => cluster.patch(Note, ref, { metadata: { finalizers: null } }).then(() => cluster.live.get(Note, ref)),
    () => cluster.delete(Note, ref),
  ];
  const answers: unknown[] = [];
  for (const call of calls) {
    const answer = await call().catch(({ reason }) => reason);
    const { metadata, spec, status } = answer ?? {};
    first ??= metadata?.resourceVersion;
    answers.push(
      metadata
        ? { spec, status, generation: metadata.generation, isDeleting: "deletionTimestamp" in metadata }
        : answer,
    );
  }
  return answers;
}

test("the cluster in memory answers as a real one does", async () => {
  const answers: unknown[][] = [];
  const controller = defineController(Note, {
    name: "note",
    scope: { namespace: "default", name: "start" },
    permissions: [
      { kind: Note, verbs: ["get", "create", "patch", "delete"] },
      { kind: Note, verbs: ["patch"], subresource: "status" },
    ],
    reconcile: (_note, { cluster }) => exercise(cluster).then((all) => void answers.push(all)),
  });
  const note = {
    apiVersion: Note.apiVersion,
    kind: "Note",
    metadata: { name: "start", namespace: "default" },
    spec: {},
  };
  await reconcile(controller, { object: note, strict: true });

  const operator = { name: "notes", controllers: [controller] };
  const kubeconfig = await kubeconfigUnder(plane, (await runInProcess(operator, ["manifests", "rbac"])).stdout);
  const running = await start(operator, { ...(await plane.startOptions()), kubeconfig, namespace: "default" });
  try {
    await apiOf(plane).given(note);
    await eventually(() => expect(answers).toHaveLength(2));
    expect(answers[0]).toEqual(answers[1]);
    expect((await apiOf(plane).dryRun({ ...note, spec: { locked: "never" } })).message).toContain("self != 'never'");
  } finally {
    await running.stop();
  }
});
