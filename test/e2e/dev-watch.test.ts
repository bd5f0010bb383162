import { existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { execFileSync } from "node:child_process";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ControlPlane } from "kube-gatehouse/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { apiOf, type Api } from "../support/api.ts";
import { eventually } from "../support/eventually.ts";
import { spawnService } from "../support/service-process.ts";

const folder = mkdtempSync(join(tmpdir(), "dev-watch-"));
const program = join(folder, "operator.mjs");
let dev: ReturnType<typeof spawnService>;
let kubeconfig: string;
let api: Api;

/** An operator whose rule looks up a Pod in the namespace `pods`, and whose controller looks up a Node. */
const source = ({ handler = "", controller = "", before = "" }) => `
import { defineController, defineHandler, defineKind, kinds, runCli, schema } from "kube-gatehouse";
${before}
const names = { group: "acme.example", version: "v1", kind: "Note", plural: "notes", scope: "Cluster" };
const Note = defineKind({ ...names, fields: { status: schema.optional(schema.raw()) } });
const check = async (_request, cluster) => void (await cluster.get(kinds.Pod, { namespace: "pods", name: "a" }));
async function reconcile(_note, { cluster, updateStatus }) {
  await updateStatus({ nodes: (await cluster.list(kinds.Node)).length });
}
process.exitCode = await runCli({
  name: "notes",
  configure() {
    console.log("configured");
    return {
      handlers: [defineHandler(Note, { rules: [{ id: "note/pod", description: "", check }], ${handler} })],
      controllers: [defineController(Note, { name: "note", reconcile, ${controller} })],
    };
  },
});`;
const readsPods = 'reads: [{ kind: kinds.Pod, namespace: "pods" }]';
const note = (name: string) => ({ apiVersion: "acme.example/v1", kind: "Note", metadata: { name } });
const printed = () => dev.logs.map((entry) => entry["text"] ?? entry["error"] ?? "").join("\n");
const running = () =>
  execFileSync("ps", ["-A", "-ww", "-o", "args="], { encoding: "utf8" })
    .split("\n")
    .filter((command) => command.includes(program));

async function save(text: string, expected = "notes has restarted.") {
  dev.logs.length = 0;
  writeFileSync(program, text);
  await eventually(() => expect(printed(), dev.stderr.join("\n")).toContain(expected), 60_000);
}

beforeAll(async () => {
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(process.cwd(), join(folder, "node_modules", "kube-gatehouse"));
  const mutations = 'mutations: [{ id: "note/none", description: "", mutate() {} }]';
  writeFileSync(program, source({ handler: `${readsPods}, ${mutations}` }));
  dev = spawnService(["dev", "--watch"], {}, program);
  await eventually(() => expect(printed(), dev.stderr.join("\n")).toContain("Ctrl-C"), 150_000);
  kubeconfig = /^export KUBECONFIG=(.+)$/m.exec(printed())![1]!;
  api = apiOf({ kubeconfig } as ControlPlane);
});
afterAll(async () => {
  await dev.stop();
  rmSync(folder, { recursive: true });
});

// One run of dev: each test starts where the last ended.

test("a controller's undeclared read is forbidden to its ServiceAccount, and the log says what to declare", async () => {
  expect(printed().match(/^configured$/gm)).toHaveLength(1);
  await api.given(note("first"));
  await eventually(() =>
    expect(printed()).toMatch(
      /"system:serviceaccount:default:notes".*"nodes".*not in the controller's "reads".*"notes manifests rbac"/,
    ),
  );
});

test("a save grants what is now declared, and keeps the objects and the kubeconfig", async () => {
  await save(source({ handler: readsPods, controller: "reads: [kinds.Node]" }));
  await eventually(async () => expect((await api.get(note("first"))).body.status).toEqual({ nodes: 0 }));
});

test("the webhook of a mutation that was removed no longer blocks writes", async () => {
  await eventually(async () => expect((await api.dryRun(note("second"))).status).toBe(201));
});

test("a save takes back what is no longer declared, and the reply says what to declare", async () => {
  await save(source({}));
  await eventually(async () =>
    expect((await api.dryRun(note("second"))).message).toMatch(/note\/pod.*get Pod.*not in the handler's .?"reads/),
  );
});

test("after a version that fails to start, the next save starts", async () => {
  const failing = source({}).replace('name: "notes",', 'name: "notes", setup() { throw new Error("no luck"); },');
  await save(failing, "notes has stopped");
  expect(dev.stderr).toContain("notes: no luck");
  await save(source({ handler: readsPods }));
});

test.each([
  ["a syntax error", source({ before: "const = 1;" })],
  ["a faulty declaration", source({}).replace('"notes",\n', '"Not a name",\n')],
])("after %s, the last good version goes on answering", async (_name, text) => {
  await save(text, "the last good version keeps running");
  await eventually(async () => expect((await api.dryRun(note("second"))).status).toBe(201));
});

test("a version that hangs as it loads gives way to the next save", async () => {
  await save(source({ before: 'console.log("spinning"); for (;;);' }), "spinning");
  await save(source({ handler: readsPods }));
  expect(running()).toHaveLength(2);
});

test("Ctrl-C stops both processes and the control plane", async () => {
  expect(await dev.stop("SIGINT")).toBe(0);
  expect([running(), existsSync(kubeconfig)]).toEqual([[], false]);
});
