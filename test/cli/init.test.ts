import { execFile } from "node:child_process";
import { cpSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { operatorNameFor } from "../../cli/init/init.ts";
import { folderWith, runInProcess } from "./run-command.ts";
import fc from "fast-check";

function init(cwd: string, args: string[], { env = process.env, main = resolve("dist/main.js") } = {}) {
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((done) =>
    execFile(process.execPath, [main, "init", ...args], { cwd, env }, (error, stdout, stderr) =>
      done({ code: error?.code ?? 0, stdout, stderr }),
    ),
  );
}

const pathsIn = (folder: string) => readdirSync(folder, { recursive: true, encoding: "utf8" }).sort();

test.each([
  ["acme-backups", "acme-backups"],
  ["My Operator (v2)", "my-operator-v2"],
  ["Crème_brûlée.js", "creme-brulee-js"],
  ["2048", "operator-2048"],
  ["備份", "operator"],
  ["", "operator"],
  [`${"a".repeat(39)}-b`, "a".repeat(39)],
])("the folder %j gives the name %s", (folder, name) => {
  expect(operatorNameFor(folder)).toBe(name);
});

test("any folder gives a name that an operator and a Service can have", () => {
  const folders = fc.oneof(fc.string({ maxLength: 80, size: "max" }), fc.string({ unit: "grapheme" }));
  fc.assert(
    fc.property(folders, (folder) => /^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$/.test(operatorNameFor(folder))),
    { seed: 1 },
  );
});

test("init writes a project beside other files, and it depends on the tarball that it holds", async () => {
  const cwd = folderWith({ "Bob's $(shop)/notes.txt": "mine" });
  const project = join(cwd, "Bob's $(shop)");
  expect(await init(cwd, ["Bob's $(shop)"])).toEqual({
    code: 0,
    stdout: `Wrote bob-s-shop. To run it:\n\ncd 'Bob'\\''s $(shop)'\nnpm install\nnpm start\n`,
    stderr: "",
  });
  const read = (path: string) => readFileSync(join(project, path), "utf8");
  const { dependencies, devDependencies } = JSON.parse(read("package.json"));
  const [tarball] = readdirSync(join(project, "vendor"));
  expect(dependencies).toEqual({ "kube-gatehouse": `file:vendor/${tarball}` });
  expect(Object.keys(devDependencies)).toEqual(["@types/node", "esbuild", "typescript", "vitest"]);
  expect(pathsIn(project)).toEqual(expect.arrayContaining([".dockerignore", ".gitignore", "Dockerfile", "README.md"]));
  expect(read("notes.txt")).toBe("mine");
  expect(read("src/main.ts")).toContain('name: "bob-s-shop"');
  expect(read("README.md")).not.toContain("acme-backups");
}, 60_000);

test.each<[string, Record<string, string>, string]>([
  ["files of the project", { "a/README.md": "", "a/src/main.ts": "" }, "a already has README.md, src/main.ts"],
  ["a file where a folder goes", { "a/src": "" }, "a file is in the way of a/src"],
  ["a file of the folder's name", { a: "" }, "a file is in the way of a,"],
])("given %s, init writes nothing", async (_name, files, message) => {
  const cwd = folderWith(files);
  const before = pathsIn(cwd);
  expect(await init(cwd, ["a"])).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(message) });
  expect(pathsIn(cwd)).toEqual(before);
});

test("init does not write through a link whose target is missing", async () => {
  const cwd = folderWith({});
  symlinkSync("elsewhere", join(cwd, "Dockerfile"));
  expect((await init(cwd, ["."])).stderr).toContain("already has Dockerfile");
  expect(pathsIn(cwd)).toEqual(["Dockerfile"]);
});

test("without npm, init says so and writes nothing", async () => {
  const cwd = folderWith({});
  expect((await init(cwd, ["a"], { env: { PATH: cwd } })).stderr).toMatch(
    /cannot pack kube-gatehouse with npm.*ENOENT/,
  );
  expect(pathsIn(cwd)).toEqual([]);
});

test("with only the files of the container image, init says what it lacks", async () => {
  const cwd = folderWith({});
  for (const path of ["package.json", "dist/main.js", "dist/chunks"])
    cpSync(path, join(cwd, path), { recursive: true });
  expect((await init(cwd, ["a"], { main: "dist/main.js" })).stderr).toContain("init needs the whole npm package");
});

test("another operator has no init", async () => {
  expect(await runInProcess({ name: "acme" }, ["init", "a"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("unknown command 'init'"),
  });
});
