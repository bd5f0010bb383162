import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { acme, backup, core, vault } from "./check/acme.ts";
import { runIn } from "./repository.ts";
import { sarifErrors, sarifPlaces } from "./sarif-schema.ts";
import { folderWith, runBuilt, runInProcess, spawnBuilt } from "./run-command.ts";

const yaml = (...objects: object[]) => objects.map((object) => stringify(object)).join("---\n");
const closed = vault("shut", { region: "closed" });

/** Checks the files, and names them in the output as if they were in the current folder. */
async function check(files: Record<string, string>, ...flags: string[]) {
  const folder = folderWith(files);
  const result = await runInProcess(acme, ["check", ...flags, folder]);
  return { ...result, stdout: result.stdout.replaceAll(`${folder}/`, "") };
}

describe("exit codes", () => {
  const warned = [vault("v", { secret: "s" }), core("Secret", "s")];
  const unchecked = [backup("b", { vault: "v" })];

  test.each<[string, object[], string[], number]>([
    ["clean", [vault("v")], ["--strict"], 0],
    ["only other kinds", [core("Pod", "p")], ["--strict"], 0],
    ["a denial", [closed], [], 1],
    ["a warning", warned, [], 0],
    ["a warning", warned, ["--strict"], 1],
    ["an unchecked rule", unchecked, ["--strict=false"], 3],
    ["an unchecked rule", unchecked, ["--fail-on=deny"], 0],
    ["an unchecked rule beside a denial", [closed, ...unchecked], [], 1],
    ["an unchecked rule", unchecked, ["--strict"], 1],
    ["a warning", warned, ["--fail-on=deny,unchecked"], 0],
    ["a warning", warned, ["--fail-on=deny", "--fail-on=warn"], 1],
    ["an unchecked rule", unchecked, ["--fail-on=deny,warn"], 0],
    ["an unchecked rule", unchecked, ["--fail-on", "deny, unchecked"], 1],
    ["an unchecked rule", unchecked, ["--fail-on=deny", "--strict"], 1],
    ["a denial", [closed], ["--fail-on=warn"], 0],
    ["a missing object", unchecked, ["--complete"], 1],
    ["the operator's own flag", [vault("v"), backup("b", { vault: "v", keep: 11 })], ["--most-copies=11"], 0],
  ])("%s", async (_name, objects, flags, code) => {
    expect(await check({ "a.yaml": yaml(...objects) }, ...flags)).toMatchObject({ code, stderr: "" });
  });

  test.each<[Record<string, string>, string]>([
    [{ "a.txt": "" }, "no .yaml, .yml or .json file is there"],
    [{ "a.yaml": "# nothing\n---\n", "values.yaml": "a: 1" }, "a manifest has an apiVersion and a kind"],
    [{ "kustomization.yaml": "resources: [../base]" }, ".*must be built.*: acme check -k .*"],
  ])("no manifest in %j", async (files, hint) => {
    const { code, stdout, stderr } = await check(files);
    expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
    expect(stderr).toMatch(new RegExp(`^acme: found no manifest in .*: ${hint}\n$`));
  });

  test.each(["", "deny,error"])("--fail-on=%s is a usage error", async (value) => {
    const stderr = expect.stringContaining("Use one or more of deny, warn and unchecked");
    expect(await check({ "a.yaml": yaml(closed) }, `--fail-on=${value}`)).toMatchObject({ code: 2, stderr });
  });

  test("a path that is not there", async () => {
    const stderr = "acme: cannot read no/such.yaml: no such file or directory\n";
    expect(await runInProcess(acme, ["check", "no/such.yaml"])).toEqual({ code: 2, stdout: "", stderr });
  });
});

test.each([
  ["a.yaml", yaml({ apiVersion: "kustomize.config.k8s.io/v1beta1", kind: "Kustomization" })],
  ["kustomization.yaml", "resources: [b.yaml]"],
])("the Kustomization in %s is unchecked, which fails a strict run", async (name, text) => {
  const { code, stdout } = await check({ [name]: text, "b.yaml": yaml(vault("v")) }, "--strict");
  expect(code).toBe(1);
  expect(stdout).toContain(`${name}:1:1: unchecked: not checked: this Kustomization must be built`);
});

describe("output", () => {
  const files = { "a.yaml": yaml(closed, backup("b", { vault: "v" })), "b.yaml": "acme.example:\n\tb: 1\n" };

  test("text", async () => {
    expect((await check(files)).stdout).toBe(
      [
        "a.yaml:6:3: deny: Vault shut: spec.region: is closed [vault/region]",
        "  6 |   region: closed",
        "    |   ^",
        "  fix: Choose another region.",
        "",
        "b.yaml:2:1: deny: this line is indented with a tab [file/syntax]",
        "  2 |  b: 1",
        "    | ^",
        "  fix: Indent with spaces.",
        "",
        "Checked 2 objects: 2 denials, 1 unchecked rule.",
        "To check the rest, add --given PATH or --cluster, or --complete if nothing else exists: Vault v is not in the files",
        "",
      ].join("\n"),
    );
  });

  test("json", async () => {
    const { findings } = JSON.parse((await check(files, "--output", "json")).stdout);
    expect(Object.keys(findings[0]).join()).toBe("rule,severity,field,message,kind,name,namespace,file,line,column");
    expect(findings.map(Object.values)).toEqual([
      ["vault/region", "deny", "spec.region", "is closed", "Vault", "shut", null, "a.yaml", 6, 3],
      ["backup/vault-exists", "unchecked", "", expect.any(String), "Backup", "b", "default", "a.yaml", 8, 1],
      ["file/syntax", "deny", "", expect.any(String), null, null, null, "b.yaml", 2, 1],
    ]);
  });

  test("sarif", async () => {
    const { version, runs } = JSON.parse((await check({ "a b#.yaml": files["a.yaml"] }, "-o", "sarif")).stdout);
    expect(version).toBe("2.1.0");
    expect(runs[0].tool.driver).toMatchObject({
      name: "acme",
      rules: [{ id: "vault/region", shortDescription: { text: "The region is open." } }, { id: "backup/vault-exists" }],
    });
    const place = { artifactLocation: { uri: "file://a%20b%23.yaml" }, region: { startLine: 6, startColumn: 3 } };
    expect(runs[0].results).toMatchObject([
      { ruleId: "vault/region", ruleIndex: 0, level: "error", locations: [{ physicalLocation: place }] },
      { ruleId: "backup/vault-exists", ruleIndex: 1, level: "note" },
    ]);
  });

  test("sarif is valid, and GitHub gets paths from the root of the repository", async () => {
    const root = folderWith({ ".git/HEAD": "", "apps/a b.yaml": files["a.yaml"], "apps/b.yaml": files["b.yaml"] });
    const printed = async (format: string, path: string) =>
      (await runIn(join(root, "apps"), ["check", "-o", format, path], acme)).stdout;
    for (const path of [".", root]) {
      expect(sarifPlaces(await printed("sarif", path))).toEqual([
        "apps/a%20b.yaml:6",
        "apps/a%20b.yaml:8",
        "apps/b.yaml:2",
      ]);
      expect(await printed("github", path)).toContain("::error file=apps/b.yaml,line=2,");
    }
    expect(sarifPlaces((await check({ "a.yaml": yaml(vault("v")) }, "-o", "sarif")).stdout)).toEqual([]);
    expect(
      sarifErrors({ version: "2.1.0", runs: [{ tool: { driver: { name: "a", rules: [{ id: "a", help: "" }] } } }] }),
    ).not.toEqual([]);
  });

  test("github", async () => {
    const { stdout } = await check(
      { "a,b:c.yaml": yaml(backup("b", { vault: "100%\r\n::error::x" })) },
      "-o",
      "github",
      "--complete",
    );
    expect(stdout).toBe(
      "::error file=a%2Cb%3Ac.yaml,line=6,col=3,title=backup/vault-exists::" +
        "a,b:c.yaml:6:3: Backup default/b: spec.vault: no Vault is named 100%25%0D%0A::error::x [backup/vault-exists]\n",
    );
  });

  test("--diff", async () => {
    const mutated = {
      "a.yaml": yaml(vault("v", { isDefault: true }), backup("b", { vault: "", notes: { n: 2n ** 60n } })),
    };
    expect((await check(mutated, "--diff")).stdout.split("\n")).toEqual([
      "a.yaml:1:1: mutated: Vault v",
      '  + metadata.labels.default: "true"',
      "",
      "a.yaml:9:1: mutated: Backup default/b",
      '  - spec.vault: ""',
      '  + spec.vault: "v"',
      "",
      "Checked 2 objects: no findings. Mutations change 2 objects.",
      "",
    ]);
    expect(JSON.parse((await check(mutated, "--diff", "-o", "json")).stdout).changes[1]).toMatchObject({
      name: "b",
      patch: [{ op: "replace", path: "/spec/vault", value: "v" }],
    });
  });

  test("a long line is cut around the fault", async () => {
    const padded = { ...closed, metadata: { name: "shut", annotations: { a: "x".repeat(5000) } } };
    const [, line = "", caret = ""] = (await check({ "a.json": JSON.stringify(padded) })).stdout.split("\n");
    expect(line.length).toBeLessThan(130);
    expect(line.slice(caret.indexOf("^"))).toBe('"region":"closed"}}');
  });

  test.each(["text", "json", "sarif", "github"])(
    "%s lets no text drive a terminal, and shows no Secret",
    async (format) => {
      const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n";
      const hostile = {
        "\x1b[2J.yaml": `${JSON.stringify(backup("b", { vault: "\x1b[2J\u009b\u202e" }))}\n`,
        "s.yaml": [
          `  a: 271828`,
          `  a: hunter2\n  a: hunter2`,
          `  a: "hunter2" hunter2`,
          `  a: >hunter2`,
          `  a: !hunter2!x b`,
          `  a: "\\hunter2"`,
        ]
          .map((data) => `--- # for acme.example\n${secret}${data}\n`)
          .join(""),
      };
      const { code, stdout } = await check(hostile, "--complete", "-o", format);
      expect(code).toBe(1);
      expect(stdout.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]|hunter2|271828/u);
    },
  );
});

describe("the built command", () => {
  const provider = { apiVersion: "terraform.appvia.io/v1alpha1", kind: "Provider", metadata: { name: "p" } };

  test("reads the standard input beside files", async () => {
    const file = join(folderWith({ "a.yaml": yaml(core("Namespace", "a")) }), "a.yaml");
    const { code, stdout } = await runBuilt(
      ["check", file, "-"],
      yaml({ ...provider, spec: { provider: 1, source: "" } }),
    );
    expect(code).toBe(1);
    expect(stdout).toContain(
      "<stdin>:6:3: deny: Provider p: spec.provider: must be a string, not a number [schema/type]",
    );
    expect(stdout).toContain("Skipped 1 of another kind.");
  });

  test("keeps its exit code when its reader leaves early", async () => {
    const child = spawnBuilt(["check", "-"]);
    child.stdout.destroy();
    child.stdin.end(yaml(provider, provider));
    expect(await Promise.all([text(child.stderr), once(child, "close")])).toEqual(["", [1, null]]);
  });
});
