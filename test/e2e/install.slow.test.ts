import { execFile } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { stripVTControlCharacters } from "node:util";
import { startControlPlane } from "kube-gatehouse/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { eventually } from "../support/eventually.ts";
import { startForwardProxy } from "../support/forward-proxy.ts";
import { buildImage } from "../support/image.ts";
import { followCommands, followTutorial, startDev } from "../support/tutorial.ts";
import { canServe, kubectl, runWorkload } from "../support/workload.ts";

const root = mkdtempSync(join(tmpdir(), "install-"));
// Packing builds, and a build empties dist/, which other tests are running from.
const clone = join(root, "clone");
afterAll(() => rmSync(root, { recursive: true }));

function run(cwd: string, program: string, ...args: string[]) {
  // Under a Git hook or an npm script, these would point the command back at the checkout.
  const own = Object.entries(process.env).filter(
    ([name]) => !/^(GIT_|VITEST|KUBE|npm_(?!config_(cache|registry)$))/.test(name),
  );
  const env = { ...Object.fromEntries(own), npm_config_offline: "true", npm_config_audit: "false" };
  return new Promise<string>((resolve, reject) => {
    execFile(program, args, { cwd, env, maxBuffer: 2 ** 26 }, (error, stdout) =>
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

/** A new folder that has installed the package, and its `gatehouse` command. Each source is installed once. */
const installed = new Map<() => Promise<string>, Promise<{ folder: string; command: string }>>();
function installedFrom(source: () => Promise<string>) {
  async function install() {
    const folder = mkdtempSync(join(root, "user-"));
    await run(folder, "npm", "init", "--yes");
    await run(folder, "npm", "pkg", "set", "type=module");
    offerVersions(folder);
    await run(folder, "npm", "install", await source());
    return { folder, command: join(folder, "node_modules", ".bin", "gatehouse") };
  }
  if (!installed.has(source)) installed.set(source, install());
  return installed.get(source)!;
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
  const { folder, command } = await installedFrom(source);
  expect(["vitest", "esbuild", "typescript"].filter((name) => existsSync(join(folder, "node_modules", name)))).toEqual(
    [],
  );

  const dev = await startDev(folder, command, ["dev"]);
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

  // A new project gets the package that is installed here, whatever that came from.
  await run(folder, command, "init", "made");
  await run(folder, "tar", "-xzf", join("made/vendor", readdirSync(join(folder, "made/vendor"))[0]!));
  await run(folder, "diff", "-r", "-x", ".built", "package/dist", "node_modules/kube-gatehouse/dist");
});

const servicePort = (await canServe(443)) ? 443 : 8443;
const servesAtClusterIp = await canServe(servicePort);

/** A project that the tarball's `init` wrote, with its packages installed. */
async function newProject(name: string, ...flags: string[]) {
  await run(root, (await installedFrom(tarball)).command, "init", name, ...flags);
  offerVersions(join(root, name));
  await run(join(root, name), "npm", "install");
  return join(root, name);
}

async function expectTestedAndBuilt(project: string, tests: number) {
  expect(stripVTControlCharacters(await run(project, "npm", "test"))).toContain(`${tests} passed (${tests})`);
  await run(project, "npm", "run", "build");
  expect(readdirSync(join(project, "dist"))).toEqual(["main.js"]);
}

/** Builds the project's image, and runs it as `manifests install` says, in a namespace that allows only restricted Pods. */
async function installInCluster(project: string, name: string, namespace: string) {
  const image = await buildImage(mkdtempSync(join(root, "image-")), project, (cwd, args) => run(cwd, "npm", ...args));
  const plane = await startControlPlane();
  onTestFinished(() => plane.stop());
  const labels = { "pod-security.kubernetes.io/warn": "restricted" };
  await kubectl(plane, "create -f -", { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace, labels } });
  const args = ["manifests", "install", "--image=registry.example/operator:1", `--service-port=${servicePort}`];
  const manifests = await run(project, process.execPath, "dist/main.js", ...args);
  await kubectl(plane, "apply --validate=strict --warnings-as-errors -f -", manifests);
  const workload = await runWorkload(plane, image, namespace, name);
  onTestFinished(() => workload.stop());
  const output = () => workload.pods.map((pod) => pod.output()).join("");
  return {
    plane,
    kubectl: (command: string) => kubectl(plane, command.replaceAll("examples/", `${project}/examples/`)),
    expectNoTrouble: () => expect(output()).not.toMatch(/forbidden|"level":"error"/i),
  };
}

describe("the project that init writes", { timeout: 600_000 }, () => {
  let project: string;
  beforeAll(async () => void (project = await newProject("shop-backups")), 600_000);

  test("passes its tests, and builds one file", () => expectTestedAndBuilt(project, 3));

  test.skipIf(!servesAtClusterIp)("installed, refuses a bad object and reconciles a good one", async () => {
    const cluster = await installInCluster(project, "shop-backups", "shop-backups");
    await eventually(() =>
      expect(cluster.kubectl("apply --dry-run=server -f examples/backup.yaml")).rejects.toThrow(
        "[backup/claim-exists]",
      ),
    );
    await cluster.kubectl("apply -f examples/claim.yaml -f examples/backup.yaml");
    await cluster.kubectl("wait backup/nightly --for=condition=Ready --timeout=60s");
    expect(await cluster.kubectl("get configmap/nightly -o jsonpath={.data.claim}")).toBe("data");
    cluster.expectNoTrouble();

    // The login and the proxy agents are lazy imports of CommonJS packages, which have now been bundled twice.
    const config = JSON.parse(readFileSync(cluster.plane.kubeconfig, "utf8"));
    const [{ cluster: server }] = config.clusters;
    const proxy = await startForwardProxy(Number(new URL(server.server).port), onTestFinished);
    const token = (await cluster.kubectl("create token shop-backups -n shop-backups")).trim();
    server["proxy-url"] = proxy.url;
    config.users[0].user = { "auth-provider": { name: "oidc", config: { "id-token": token } } };
    const kubeconfig = join(root, "kubeconfig");
    writeFileSync(kubeconfig, JSON.stringify(config));
    const audit = await run(project, process.execPath, "dist/main.js", "audit", `--kubeconfig=${kubeconfig}`);
    expect([audit, proxy.asked[0]]).toEqual([expect.stringContaining("1 object: no findings"), "127.0.0.1"]);
  });

  test("under npm start, follows the tutorial, restarts on a save, and outlives a compile error", async () => {
    const dev = await startDev(project, "npm", ["start"]);
    await followCommands(dev, "dist/main.js");
    async function save(file: string, text: string, expected: string) {
      const before = dev.output().length;
      writeFileSync(join(project, "src", file), text);
      await eventually(() => expect(dev.output().slice(before)).toContain(expected), 60_000);
    }
    const refusal = () => dev.shell("sed 's/data$/lost/' examples/backup.yaml | kubectl apply --dry-run=server -f -");
    const handler = readFileSync(join(project, "src/handler.ts"), "utf8");
    const [restarted, kept] = ["shop-backups has restarted.", "the last good version keeps running"];

    await save("handler.ts", handler.replace("there is no claim named", "nobody has heard of"), restarted);
    expect(await refusal()).toContain("nobody has heard of lost");
    expect(await dev.shell("kubectl get backups -o name")).toBe("backup.acme.example/nightly\n");

    await save("handler.ts", `${handler}\nconst = 1;`, kept);
    await save("handler.ts", handler.replace("name: spec.claim", "name: spec.clam"), kept);
    expect(dev.output()).toContain("Property 'clam' does not exist");
    expect(await refusal()).toContain("nobody has heard of lost");

    await save("handler.ts", handler.replace("reads: [kinds.PersistentVolumeClaim],", ""), restarted);
    await eventually(async () =>
      expect(await refusal()).toMatch(/get PersistentVolumeClaim .*not in the handler's .?"reads.?", add it/),
    );
    // A file that is not in the bundle can also stop the build, so saving it must start one.
    await save("unused.ts", "export const size: number = '';", kept);
    await save("unused.ts", "export const size: number = 1;", restarted);
    expect(await dev.stop()).toBe(0);
  });
});

describe("the project that init --extend writes", { timeout: 600_000 }, () => {
  let project: string;
  beforeAll(async () => void (project = await newProject("shop-gatehouse", "--extend")), 600_000);

  test("passes its tests, and builds one file", () => expectTestedAndBuilt(project, 4));

  test.skipIf(!servesAtClusterIp)("installed, refuses by its own rule and reconciles as gatehouse does", async () => {
    const cluster = await installInCluster(project, "gatehouse", "terraform-system");
    await cluster.kubectl("create serviceaccount terranetes-executor -n terraform-system");
    await eventually(() => cluster.kubectl("apply -f examples/provider.yaml"));
    await eventually(() =>
      expect(cluster.kubectl("apply --dry-run=server -f examples/unpinned.yaml")).rejects.toThrow(
        "[acme/module-pinned]",
      ),
    );
    expect(await cluster.kubectl("apply -f examples/pinned.yaml")).toContain("created");
    await cluster.kubectl("wait provider/aws --for=condition=Ready --timeout=60s");
    cluster.expectNoTrouble();
  });
});
