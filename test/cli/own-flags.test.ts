import { afterEach, describe, expect, test, vi } from "vitest";
import { parseAllDocuments } from "yaml";
import { defineController, defineHandler, defineKind, kinds, schema, type Operator } from "kube-gatehouse";
import { folderWith, runInProcess } from "./run-command.ts";

afterEach(() => vi.unstubAllEnvs());

const rule = { id: "map/refused", description: "Refuses.", check: () => ({ field: "data", message: "is refused" }) };
const handlers = [defineHandler(kinds.ConfigMap, { rules: [rule] })];
const controllers = [defineController(kinds.Node, { name: "node", reconcile() {} })];
const manifests = () =>
  folderWith({ "map.yaml": "{ apiVersion: v1, kind: ConfigMap, metadata: { name: a, namespace: b } }" });

/** Runs a command of an operator with these flags, and also gives the values that the operator saw. */
async function run(defaults: Record<string, string | boolean>, args: string[]) {
  const flags = Object.entries(defaults).map(([name, preset]) => [name, { description: "", default: preset }]);
  let seen: unknown;
  const operator: Operator<any> = {
    name: "acme",
    version: "1.0.0",
    flags: Object.fromEntries(flags),
    configure({ flags, metrics }) {
      metrics.counter({ name: "acme_total", help: "Fails if a flag has replaced the registry." });
      seen = flags;
      return { handlers, controllers };
    },
  };
  return { ...(await runInProcess(operator, args)), seen };
}

/** Read from the help, so that flags and commands that are added later are covered too. */
async function builtInFlags() {
  const commands = (await run({}, ["--help"])).stdout.match(/(?<=^ {2})[a-z]+(?= \[options])/gm)!;
  const names = new Set(["version", "metrics", "log", "flags", "o", "no-strict", "no-leader-elect", "tlsDir"]);
  for (const command of commands) {
    const { stdout } = await run({}, [command, "--help"]);
    for (const name of stdout.match(/(?<=^ {2}(?:-\w, )?--)[\w-]+/gm)!) names.add(name);
  }
  return { commands, names: [...names] };
}

describe("an operator's own flag wins over any built-in flag of its name", () => {
  test.each([
    ["text", "preset", "=given", "given"],
    ["switch turned on", false, "", true],
    ["switch turned off", true, "=false", false],
  ])("as a %s, changing nothing else", async (_, preset, suffix, given) => {
    vi.stubEnv("KUBECONFIG", "/no/such/kubeconfig");
    const { commands, names } = await builtInFlags();
    expect(names).toEqual(expect.arrayContaining(["output", "cluster", "namespace", "kubeconfig", "help"]));
    const defaults = Object.fromEntries(names.map((name) => [name, preset]));
    const seen = Object.fromEntries(names.map((name) => [name, given]));
    for (const args of [
      ["check", manifests()],
      ["manifests", "rbac"],
      ["manifests", "webhooks"],
      ["audit"],
      ["serve"],
    ]) {
      const plain = await run({}, args);
      expect(await run(defaults, args)).toEqual({ ...plain, seen: defaults });
      expect(await run(defaults, [...args, ...names.map((name) => `--${name}${suffix}`)])).toEqual({ ...plain, seen });
    }
    for (const command of commands) expect(await run(defaults, [command, "-h"])).toMatchObject({ code: 0, stderr: "" });
  });

  test("and the built-in flag keeps its short form, its variable and its other spellings", async () => {
    const checked = await run({ output: "" }, ["check", manifests(), "--output", "mine", "-o", "json"]);
    expect([checked.seen, JSON.parse(checked.stdout).findings.length]).toEqual([{ output: "mine" }, 1]);
    expect((await run({ output: "" }, ["check", "-h"])).stdout).toMatch(/^ {2}-o <format> /m);
    expect((await run({ version: "" }, ["--version"])).stdout).toBe("1.0.0\n");

    vi.stubEnv("KUBE_NAMESPACE", "home");
    const own = { namespace: "", "no-leader-elect": false };
    const { stdout, seen } = await run(own, ["manifests", "rbac", "--namespace=mine", "--leader-elect=false"]);
    expect(seen).toEqual({ ...own, namespace: "mine" });
    expect([stdout.includes("namespace: home"), stdout.includes("leases")]).toEqual([true, false]);
  });

  test("and over the negation of another of its own", async () => {
    const { seen } = await run({ cache: true, "no-cache": false }, ["manifests", "crds", "--no-cache"]);
    expect(seen).toEqual({ cache: true, "no-cache": true });
  });
});

test.each<[object, string[]]>([
  [{ handlers: [] }, ["handlers"]],
  [{ handlers: undefined, controllers: [], setup() {} }, ["handlers", "controllers", "setup"]],
  [{ handlers: [...handlers], watchers: [] }, []],
])("configure() returning %o warns of the top-level parts that it drops", async (configured, dropped) => {
  const operator = { name: "acme", handlers, controllers, setup() {}, configure: () => configured };
  const { code, stderr } = await runInProcess(operator, ["manifests", "rbac"]);
  const warning = (part: string) =>
    `acme: warning: the operator's top-level "${part}" is ignored, because configure() returns "${part}" too\n`;
  expect([code, stderr]).toEqual([0, dropped.map(warning).join("")]);
});

test("a trimmed copy of a kind is the same declaration, and a second definition is not", async () => {
  const names = { group: "acme.example", version: "v1", kind: "Note", plural: "notes", scope: "Cluster" } as const;
  const [Note, Rival] = [
    defineKind({ ...names, fields: {} }),
    defineKind({ ...names, fields: { a: schema.string() } }),
  ];
  const crds = (kind: any) => {
    const controller = defineController(kind, { name: "note", reconcile() {} });
    return runInProcess({ name: "acme", kinds: [Note], controllers: [controller] }, ["manifests", "crds"]);
  };
  expect(parseAllDocuments((await crds({ ...Note, trim: (note: any) => note })).stdout)).toHaveLength(1);
  expect((await crds(Rival)).stderr).toContain("two declarations of notes.acme.example");
});
