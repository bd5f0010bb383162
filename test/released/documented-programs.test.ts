import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { folderWith } from "../cli/run-command.ts";
import { compiledProject } from "../support/compiled-project.ts";
import { configuration } from "../support/objects.ts";
import { printedBy } from "./names.ts";

const fixtures = "test/released/fixtures/programs";
const pod = (image: string) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { namespace: "shop", name: "a" },
  spec: { containers: [{ name: "a", image }] },
});
const shop = { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop", labels: { stage: "prod" } } };
const claim = { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name: "data" } };
const backup = { apiVersion: "acme.example/v1", kind: "Backup", metadata: { name: "a" }, spec: { claim: "data" } };

/** A program, its rule, objects that break the rule, and objects that keep it. */
const checks: [string, string, object[], object[]][] = [
  ["tutorial.js", "backup/claim-exists", [backup], [claim, backup]],
  ["guard.js", "pod/registry", [shop, pod("other.example/a")], [shop, pod("registry.example/a")]],
  [
    "guardrails.js",
    "acme/module-pinned",
    [configuration("a", { module: "https://git.example.test/a.git" })],
    [configuration("a")],
  ],
];

test("the programs in the release's docs compile, and work as those docs say", { timeout: 120_000 }, async () => {
  const files = readdirSync(fixtures).map((name) => [name, readFileSync(join(fixtures, name), "utf8")]);
  const folder = await compiledProject(Object.fromEntries(files));
  const run = (...args: string[]) => promisify(execFile)(process.execPath, args, { cwd: folder });

  for (const module of ["exports.js", "library.js", "replicas.js", "commands.js", "tokens.js"]) await run(module);
  expect((await run("--test-reporter=tap", "site.test.js")).stdout).toMatch(/^# pass 3\n# fail 0$/m);

  for (const [program, rule, breaking, keeping] of checks) {
    const check = (objects: object[]) => {
      const given = folderWith({ "a.yaml": objects.map((object) => stringify(object)).join("---\n") });
      return printedBy(join(folder, program), "check", "--complete", given).catch(({ stdout }) => stdout);
    };
    expect(await check(breaking)).toContain(`[${rule}]`);
    expect(await check(keeping)).toMatch(new RegExp(`^(?![^]*${rule})[^]*Checked`));
  }
});
