import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { stringify } from "yaml";
import type { ControlPlane } from "kube-gatehouse/testing";
import { folderWith, runBuilt } from "../cli/run-command.ts";
import { apiOf } from "../support/api.ts";
import { eventually } from "../support/eventually.ts";
import { startForwardProxy } from "../support/forward-proxy.ts";
import { home, policy } from "../support/objects.ts";
import { spawnService } from "../support/service-process.ts";

// A lazy import can work from source and fail in the bundle, and nothing shows it until that line runs. So each test
// here uses one in the built command, V8 records what ran, and the last test fails for any lazy import that did not.

const coverage = mkdtempSync(join(tmpdir(), "gatehouse-coverage-"));
let dev: ReturnType<typeof spawnService>;
let kubeconfig: string;
const printed = () => dev.logs.map((entry) => entry["text"] ?? "").join("\n");

beforeAll(async () => {
  vi.stubEnv("NODE_V8_COVERAGE", coverage);
  dev = spawnService(["dev", "--audit-interval=1h"]);
  await eventually(() => expect(printed(), dev.stderr.join("\n")).toContain("Ctrl-C"), 150_000);
  kubeconfig = /^export KUBECONFIG=(.+)$/m.exec(printed())![1]!;
});
afterAll(async () => {
  await dev.stop();
  vi.unstubAllEnvs();
  rmSync(coverage, { recursive: true });
});

const api = () => apiOf({ kubeconfig } as ControlPlane);
const core = (kind: string, name: string) => ({ apiVersion: "v1", kind, metadata: { name, namespace: home } });

test("dev starts, and issues a certificate", async () => {
  const { body } = await api().get(core("Secret", "gatehouse-certificates"));
  expect(atob(body.data["tls.crt"])).toContain("BEGIN CERTIFICATE");
});

test("the live setting rules is parsed", async () => {
  await api().given({ ...core("ConfigMap", "gatehouse-settings"), data: { rules: "provider/one-default: warn" } });
  await eventually(() =>
    expect(dev.logs).toContainEqual(expect.objectContaining({ rules: { "provider/one-default": "warn" } })),
  );
});

test("a Guardrail is compiled", async () => {
  const spec = { rules: [{ name: "broken", expression: "true &&", message: "m" }] };
  const guardrail = { apiVersion: "kube-gatehouse.io/v1alpha1", kind: "Guardrail", metadata: { name: "g" }, spec };
  expect((await api().dryRun(guardrail)).message).toContain("at column 8");
});

test("the background audit reports a finding", async () => {
  await api().given(policy("loose", { constraints: { modules: { allowed: ["unanchored"] } } }));
  await eventually(async () =>
    expect(await api().list({ apiVersion: "v1", kind: "Event" })).toContainEqual(
      expect.objectContaining({ reason: "RuleViolated" }),
    ),
  );
});

/** Runs audit with the cluster's kubeconfig, after `edit` has changed its one user and one cluster. */
async function expectAuditConnects(edit: (user: any, cluster: any) => unknown) {
  const config = JSON.parse(readFileSync(kubeconfig, "utf8"));
  await edit(config.users[0].user, config.clusters[0].cluster);
  const path = join(folderWith({ config: stringify(config) }), "config");
  expect(await runBuilt(["audit", `--kubeconfig=${path}`])).toMatchObject({ code: 0, stderr: "" });
}

test("audit logs in with a tokenFile", () =>
  expectAuditConnects((user) => {
    user.tokenFile = join(folderWith({ token: user.token }), "token");
    delete user.token;
  }));

test("audit logs in through an auth-provider", () =>
  expectAuditConnects(async (user) => {
    // A ServiceAccount's token is an unexpired JWT, so the provider sends it without calling any issuer.
    await api().given(core("ServiceAccount", "auditor"), {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRoleBinding",
      metadata: { name: "auditor" },
      roleRef: { kind: "ClusterRole", name: "cluster-admin" },
      subjects: [{ kind: "ServiceAccount", name: "auditor", namespace: home }],
    });
    const { body } = await api().call("POST", `/api/v1/namespaces/${home}/serviceaccounts/auditor/token`, {});
    user["auth-provider"] = { name: "oidc", config: { "id-token": body.status.token } };
    delete user.token;
  }));

test("audit connects through a proxy", async () => {
  let asked: string[] = [];
  await expectAuditConnects(async (_user, cluster) => {
    ({ url: cluster["proxy-url"], asked } = await startForwardProxy(
      Number(new URL(cluster.server).port),
      onTestFinished,
    ));
  });
  expect(asked).toContain("127.0.0.1");
});

test("manifests prints", async () => {
  expect((await runBuilt(["manifests", "rbac"])).stdout).toContain("kind: ServiceAccount");
});

test("doctor runs its checks", async () => {
  expect((await runBuilt(["doctor", `--kubeconfig=${kubeconfig}`])).stdout).toContain("terranetes-webhooks");
});

test("test runs a Test that is named by an absolute path", async () => {
  const { stderr } = await runBuilt(["test", join(process.cwd(), "cli/init/templates/extend/examples")]);
  // The given file has been found and read by then.
  expect(stderr).toContain("there is no rule acme/module-pinned");
});

test("init writes a project", async () => {
  expect((await runBuilt(["init", join(folderWith({}), "acme")])).stdout).toContain("Wrote acme.");
});

test("the tests above ran every lazy import in dist/", async () => {
  // A process writes its coverage as it exits.
  expect(await dev.stop()).toBe(0);
  const scripts = readdirSync(coverage).flatMap(
    (file) => JSON.parse(readFileSync(join(coverage, file), "utf8")).result,
  );
  const imports = readdirSync("dist", { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".js"))
    .flatMap((file) => {
      const runs = scripts.filter(({ url }) => url === pathToFileURL(join("dist", file)).href);
      // Dependencies have `import('…')` in their comments too. The bundler writes real ones with double quotes.
      return [
        ...readFileSync(join("dist", file), "utf8").matchAll(/\bimport\("[^"]+"\)|(?<=\bawait )import\([^)]*\)/g),
      ].map(({ 0: code, index }) => ({
        code: `${file}: ${code}`,
        hasRun: runs.some((script) => countAt(script, index) > 0),
      }));
    });
  expect(imports.length).toBeGreaterThan(0);
  expect(
    imports.flatMap(({ code, hasRun }) => (hasRun ? [] : code)),
    "add a test above that uses each",
  ).toEqual([]);
});

/** How often the code at an offset ran. V8's ranges nest, and the innermost one has the count. */
function countAt({ functions }: any, offset: number): number {
  const around = functions
    .flatMap(({ ranges }: any) => ranges)
    .filter(({ startOffset, endOffset }: any) => startOffset <= offset && offset < endOffset);
  return around.sort((a: any, b: any) => a.endOffset - a.startOffset - (b.endOffset - b.startOffset))[0]?.count ?? 0;
}
