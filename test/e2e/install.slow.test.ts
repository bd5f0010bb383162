import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, expect, test } from "vitest";
import { followTutorial, startDev } from "../support/tutorial.ts";

const root = mkdtempSync(join(tmpdir(), "install-"));
// Packing builds, and a build empties dist/, which other tests are running from.
const clone = join(root, "clone");
afterAll(() => rmSync(root, { recursive: true }));

function run(cwd: string, program: string, ...args: string[]) {
  // Under a Git hook or an npm script, these would point the command back at the checkout.
  const own = Object.entries(process.env).filter(([name]) => !/^(GIT_|npm_(?!config_(cache|registry)$))/.test(name));
  const env = { ...Object.fromEntries(own), npm_config_offline: "true", npm_config_audit: "false" };
  return new Promise<string>((resolve, reject) => {
    execFile(program, args, { cwd, env }, (error, stdout) =>
      error ? reject(new Error(`${error.message}${stdout}`)) : resolve(stdout),
    );
  });
}

beforeAll(async () => {
  const files = (await run(".", "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")).split("\0");
  for (const file of files.filter(existsSync)) cpSync(file, join(clone, file));
  await run(clone, "git", "init", "--quiet");
  await run(clone, "git", "add", "--all");
  const settings = ["user.name=test", "user.email=test@localhost", "commit.gpgsign=false"];
  await run(clone, "git", ...settings.flatMap((setting) => ["-c", setting]), "commit", "--no-verify", "-qm", "Test");
});

async function tarball() {
  symlinkSync(resolve("node_modules"), join(clone, "node_modules"));
  const [{ filename }] = JSON.parse(await run(clone, "npm", "pack", "--json"));
  return join(clone, filename);
}

/**
 * npm is kept offline, on what `npm ci` left in its cache. That has no version lists, so the checkout's versions are
 * offered as a lockfile. npm keeps only those that the package asks for.
 */
function offerVersions(folder: string) {
  const { packages } = JSON.parse(readFileSync("package-lock.json", "utf8"));
  const lock = { lockfileVersion: 3, packages: { ...packages, "": {} } };
  writeFileSync(join(folder, "package-lock.json"), JSON.stringify(lock));
}

const typedUse = `
import * as lib from "kube-gatehouse";
import { admit } from "kube-gatehouse/testing";

export const handler = lib.defineHandler(lib.kinds.Service, {
  // @ts-expect-error: a Service has no such field
  rules: [{ id: "a/b", description: "", check: ({ object }) => ({ field: "spec", message: String(object.spec.nope) }) }],
});
export const verdict = await admit(handler, { object: { metadata: { name: "a" }, spec: {} } });
// @ts-expect-error: nor has a verdict
console.log(verdict.allowed, verdict.nope);

const names = { group: "a.example", version: "v1", kind: "A", plural: "as" };
export const A = lib.defineKind({ ...names, scope: "Cluster", fields: { size: lib.schema.integer() } });
export const everyReturnType = [
  lib.defineSpoke({ version: "v2", fields: {}, toHub: (a) => a, fromHub: (a) => a }),
  lib.defineController(A, { name: "a", filter: lib.when.generationChanged, reconcile() {} }),
  lib.defineTrigger(A, { affects: () => [] }),
  lib.defineIndex(A, () => []),
  lib.defineWatcher(A, { name: "a", parse() {}, onChange() {} }),
  lib.defineOperator({ name: "a" }),
  lib.when.named("a"),
  lib.schema.enum(["a"]),
] as const;
`;

test.each([
  ["a tarball", tarball],
  ["a Git URL", async () => `git+${pathToFileURL(clone).href}`],
])("installed from %s, it serves, has types, and follows the tutorial", { timeout: 600_000 }, async (_from, source) => {
  const folder = mkdtempSync(join(root, "user-"));
  await run(folder, "npm", "init", "--yes");
  await run(folder, "npm", "pkg", "set", "type=module");
  offerVersions(folder);
  await run(folder, "npm", "install", await source());
  expect(["vitest", "esbuild", "typescript"].filter((name) => existsSync(join(folder, "node_modules", name)))).toEqual(
    [],
  );

  const dev = await startDev(folder, join(folder, "node_modules", ".bin", "gatehouse"), []);
  expect(await dev.shell("kubectl get crd -o name")).toContain("providers.terraform.appvia.io");
  const provider = { apiVersion: "terraform.appvia.io/v1alpha1", kind: "Provider", metadata: { name: "aws" } };
  writeFileSync(join(folder, "bad.json"), JSON.stringify({ ...provider, spec: { provider: "aws", source: "secret" } }));
  expect(await dev.shell("kubectl create -f bad.json")).toContain("[provider/");
  expect(await dev.stop()).toBe(0);

  await followTutorial(folder);

  writeFileSync(join(folder, "typed.ts"), typedUse);
  const strict = ["--strict", "--declaration", "--module", "nodenext", "--types", "node", "--outDir", "out"];
  await run(folder, process.execPath, resolve("node_modules/typescript/bin/tsc"), ...strict, "typed.ts", "operator.ts");
  expect(await run(folder, process.execPath, "out/typed.js")).toBe("false undefined\n");
  expect(existsSync(join(folder, ".gatehouse"))).toBe(false);
});
