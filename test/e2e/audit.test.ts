import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { stringify } from "yaml";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { folderWith, runBuilt, runInProcess } from "../cli/run-command.ts";
import { sarifPlaces } from "../cli/sarif-schema.ts";
import { checkText, lookupProbe, probeManifest } from "../cli/check/run-check.ts";
import { startApiProxy, type ApiProxy } from "../support/api-proxy.ts";
import { apiOf, type Api } from "../support/api.ts";
import { gatehouse } from "../support/built-operator.ts";
import { eventually } from "../support/eventually.ts";

// No webhook runs here, so the cluster can hold what admission would refuse.

const apiVersion = "terraform.appvia.io/v1alpha1";
const isDefault = { "terranetes.appvia.io/default-provider": "true" };
const provider = (name: string, annotations = {}) => {
  const spec = { provider: "aws", source: "injected", serviceAccount: "runner" };
  return { apiVersion, kind: "Provider", metadata: { name, annotations }, spec };
};
const policy = (...allowed: string[]) => {
  return { apiVersion, kind: "Policy", metadata: { name: "fence" }, spec: { constraints: { modules: { allowed } } } };
};
const configuration = (
  namespace: string,
  name: string,
  module: string,
  spec: object = { providerRef: { name: "main" } },
) => {
  return { apiVersion, kind: "Configuration", metadata: { namespace, name }, spec: { module, ...spec } };
};
const core = (kind: string, name: string, namespace?: string) => ({
  apiVersion: "v1",
  kind,
  metadata: { name, namespace },
});
const yaml = (objects: object[]) => objects.map((object) => stringify(object)).join("---\n");

let plane: ControlPlane;
let api: Api;
let proxy: ApiProxy;

beforeAll(async () => {
  plane = await startControlPlane();
  [api, proxy] = [apiOf(plane), await startApiProxy(plane)];
});
beforeEach(() => {
  proxy.requests.length = 0;
  proxy.intercept = undefined;
});
afterAll(() => {
  proxy.close();
  return plane.stop();
});

/** Runs the built command through the proxy, which must see nothing but reads. */
async function run(args: string[], objects: object[] = [], kubeconfig = proxy.kubeconfig) {
  const result = await runBuilt([...args, "--kubeconfig", kubeconfig, "--output", "json"], yaml(objects));
  expect(proxy.requests.filter(({ method }) => method !== "GET")).toEqual([]);
  const findings: any[] = result.stdout ? JSON.parse(result.stdout).findings : [];
  return { ...result, findings, brief: findings.map(({ severity, name, rule }) => `${severity} ${name} ${rule}`) };
}

function editedKubeconfig(edit: (config: any) => void) {
  const config = JSON.parse(readFileSync(proxy.kubeconfig, "utf8"));
  edit(config);
  return join(folderWith({ kubeconfig: JSON.stringify(config) }), "kubeconfig");
}

async function kubeconfigOf(namespace: string, account: string) {
  const { stdout } = await plane.kubectl(["create", "token", account, "-n", namespace]);
  return editedKubeconfig((config) => (config.users[0].user.token = stdout.trim()));
}

const check = (...objects: object[]) => run(["check", "--cluster", "-"], objects);

test("on a cluster without the CRDs, audit cannot run and check sees creates", async () => {
  expect(await run(["audit"])).toMatchObject({ code: 2, stderr: expect.stringContaining("has none of the kinds") });
  expect(await check(policy("^good/"), configuration("default", "a", "bad/a"))).toMatchObject({
    code: 1,
    brief: ["deny a configuration/module-allowed", "warn a configuration/provider-exists"],
  });
});

/** The object as check expects the cluster to hold it, once it is applied. */
async function predicted(object: any): Promise<any> {
  let probe!: ReturnType<typeof lookupProbe>;
  const configure = (configuration: any) => {
    const { handlers = [], ...parts } = gatehouse.configure!(configuration);
    const kind: any = handlers.find((handler) => handler.kind.kind === object.kind)!.kind;
    // A lookup would otherwise show only the fields that gatehouse's own rules read.
    if (kind.trim) vi.spyOn(kind, "trim").mockImplementation((whole) => whole);
    probe = lookupProbe(kind, object.metadata);
    return { ...parts, handlers: [...handlers, probe.handler] };
  };
  const args = ["--cluster", `--kubeconfig=${proxy.kubeconfig}`];
  await checkText({ ...gatehouse, configure }, [object, probeManifest], { args }).finally(vi.restoreAllMocks);
  return probe.found();
}

describe("with the CRDs", () => {
  beforeAll(async () => {
    await plane.kubectl(["create", "-f", "-"], (await runBuilt(["manifests", "crds"])).stdout);
    await plane.kubectl(["wait", "--for=condition=Established", "crd", "--all"]);
    await api.given(...["terraform-system", "team", "team-b"].map((name) => core("Namespace", name)));
    await api.given(core("ServiceAccount", "runner", "terraform-system"));
    await api.given(provider("main", isDefault), policy("^good/"), configuration("team", "fine", "good/a"));
  });

  test("a clean cluster passes, even strictly", async () => {
    expect(await run(["audit", "--strict"])).toMatchObject({ code: 0, findings: [], stderr: "" });
  });

  test("audit --with tells what a Policy would break", async () => {
    const { code, findings } = await run(["audit", "--with", "-"], [policy("^other/")]);
    expect(code).toBe(1);
    expect(findings).toMatchObject([
      { severity: "warn", rule: "policy/refuses-existing", file: "<stdin>" },
      { severity: "deny", rule: "configuration/module-allowed", namespace: "team", name: "fine", file: null },
    ]);
    const { stdout } = await runBuilt(
      ["audit", "--kubeconfig", proxy.kubeconfig, "--with", "-"],
      yaml([policy("^other/")]),
    );
    expect(stdout).toContain("deny (new): Configuration team/fine: spec.module:");
    // Of two new Policies, neither refuses what the other allows.
    const wider = { ...policy("^good/"), metadata: { name: "wider" } };
    expect((await check(policy("^other/"), wider)).brief).toEqual([]);
    expect(await check(policy("^other/"), configuration("team", "new", "other/a"))).toMatchObject({
      code: 3,
      brief: expect.arrayContaining(["unchecked new configuration/module-allowed"]),
    });
    const repaired = [policy("^other/"), configuration("team", "fine", "other/a")];
    expect(await run(["audit", "--with", "-"], repaired)).toMatchObject({ code: 0, findings: [] });
  });

  test("check --cluster looks up what the files lack", async () => {
    const objects = [
      configuration("team", "a", "good/a", {}),
      configuration("team", "b", "bad/b"),
      configuration("gone", "c", "good/c"),
    ];
    expect((await check(...objects)).brief).toEqual([
      "deny b configuration/module-allowed",
      "deny c configuration/namespace-exists",
    ]);
  });

  test("a stored holder keeps its key, wherever it is in the files, unless they take it away", async () => {
    const rival = provider("rival", isDefault);
    expect((await check(rival, provider("main", isDefault))).brief).toEqual(["deny rival provider/one-default"]);
    expect((await check(rival, provider("main"))).brief).toEqual([]);
  });

  test("an existing object is updated as kubectl apply would", async () => {
    const applied = configuration("team", "old", "bad/a", { terraformVersion: "1.5" });
    await plane.kubectl(["apply", "-f", "-"], yaml([applied]));
    await api.patch(applied, { spec: { providerRef: { name: "main" } } });
    const dump = (await api.get(applied)).body;
    for (const unchanged of [applied, dump]) {
      expect(await check(unchanged)).toMatchObject({ code: 0, brief: ["warn old configuration/module-allowed"] });
    }
    expect((await check(configuration("team", "old", "bad/a", {}))).brief).toEqual([
      "deny old configuration/module-allowed",
    ]);
    await api.delete(applied);
  });

  test.each([
    ["create", "apply", { ours: "a", theirs: "b" }],
    // Here kubectl drops the whole map with its last label.
    ["apply", "apply", {}],
    ["apply --server-side", "apply --server-side", { theirs: "b" }],
  ])("a Namespace from kubectl %s keeps the labels that a real apply keeps", async (first, second, kept) => {
    const name = `by-${first.replace(" -", "")}`;
    const bare = core("Namespace", name);
    await plane.kubectl(
      [...first.split(" "), "-f", "-"],
      yaml([{ ...bare, metadata: { name, labels: { ours: "a" } } }]),
    );
    await plane.kubectl(["label", "namespace", name, "theirs=b"]);
    const labels = { ...kept, "kubernetes.io/metadata.name": name };
    expect((await predicted(bare)).metadata.labels).toEqual(labels);
    await plane.kubectl([...second.split(" "), "-f", "-"], yaml([bare]));
    expect((await api.get(bare)).body.metadata.labels).toEqual(labels);
  });

  test("a bare Namespace in the files does not escape a Policy that selects it", async () => {
    const modules = { allowed: ["^vetted/"], selector: { namespace: { matchLabels: { tier: "prod" } } } };
    const strict = { ...policy(), spec: { constraints: { modules } } };
    await api.given({ ...core("Namespace", "prod"), metadata: { name: "prod", labels: { tier: "prod" } } });
    const files = [strict, core("Namespace", "prod"), configuration("prod", "a", "good/a")];
    for (const { brief } of [await check(...files), await run(["audit", "--with", "-"], files)]) {
      expect(brief).toEqual(["deny a configuration/module-allowed"]);
    }
  });

  test("an object that was applied server-side is updated as the server would", async () => {
    const apply = async (object: object) =>
      expect((await plane.kubectl(["apply", "--server-side", "-f", "-"], yaml([object]))).stderr).toBe("");
    const revisions = ["1.4.0", "1.5.0"].map((revision) => {
      const plan = { name: "queue", revision, description: "A queue" };
      const inputs = ["a", "b", "c"].map((key) => ({ key, description: key }));
      const spec = { plan, inputs, configuration: { module: "good/queue" } };
      return { apiVersion, kind: "Revision", metadata: { name: `queue-${revision}` }, spec };
    });
    const order = (spec: object) => {
      const metadata = { name: "orders", namespace: "team" };
      return { apiVersion, kind: "CloudResource", metadata, spec: { plan: { name: "queue" }, ...spec } };
    };
    await api.given(...revisions);
    const plan = { name: "queue", revision: "1.4.0" };
    await apply(order({ plan, variables: { a: 1, b: 2 }, writeConnectionSecretToRef: { name: "out" } }));
    // As if a mutation had set the version, which leaves it with no owner.
    const { managedFields } = (await api.get(order({}))).body.metadata;
    delete managedFields[0].fieldsV1["f:spec"]["f:plan"]["f:revision"];
    await api.patch(order({}), { metadata: { managedFields } });
    await api.patch(order({}), { spec: { providerRef: { name: "main" }, variables: { c: 3 } } });
    for (const [spec, variables] of [
      [{ variables: { a: 4 } }, { a: 4, c: 3 }],
      [{}, { c: 3 }],
    ]) {
      const expected = { plan, providerRef: { name: "main" }, variables };
      expect((await predicted(order(spec!))).spec).toEqual(expected);
      await apply(order(spec!));
      expect((await api.get(order({}))).body.spec).toEqual(expected);
    }
    for (const object of [order({}), ...revisions]) await api.delete(object);
  });

  test("a lookup that is forbidden is unchecked, and one that fails stops the run", async () => {
    await plane.kubectl(["create", "clusterrole", "ci", "--verb=get,list", "--resource=providers"]);
    await plane.kubectl([
      "create",
      "clusterrolebinding",
      "ci",
      "--clusterrole=ci",
      "--serviceaccount=terraform-system:runner",
    ]);
    const limited = await kubeconfigOf("terraform-system", "runner");
    await eventually(async () => {
      const result = await run(["check", "--cluster", "-"], [provider("other"), core("Secret", "s", "team")], limited);
      expect(result).toMatchObject({ code: 0, brief: ["unchecked other provider/credentials"] });
    });

    proxy.intercept = ({ url }, response) => url.includes("/policies") && Boolean(response.writeHead(500).end("down"));
    expect(await check(configuration("team", "a", "good/a"))).toMatchObject({
      code: 2,
      stdout: "",
      stderr:
        "gatehouse: rule configuration/policy-defaults failed: list policies.terraform.appvia.io: HTTP 500 down\n",
    });
  });

  test("audit warns of what a mutation would now change, and --with of what a new default will", async () => {
    const missed = configuration("team", "missed", "good/a", {});
    await api.given(missed);
    const message = 'a mutation would now set spec.providerRef.name to "main"';
    expect((await run(["audit"])).findings).toContainEqual(
      expect.objectContaining({ severity: "warn", name: "missed", rule: "configuration/default-provider", message }),
    );
    await api.delete(missed);

    const defaults = [{ selector: { modules: ["^good/"] }, variables: { region: "north" } }];
    const proposed = yaml([{ ...policy(), metadata: { name: "region" }, spec: { defaults } }]);
    const printed = (...args: string[]) =>
      runBuilt(["audit", "--kubeconfig", proxy.kubeconfig, "--with", "-", ...args], proposed);
    expect(await printed()).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/warn \(new\): Configuration team\/fine: .*set spec\.variables\.region to "north"/),
    });
    expect(sarifPlaces((await printed("-o", "sarif")).stdout)).toEqual(["cluster/team/Configuration/fine:1"]);
  });

  test("a tenant audits one namespace, and what it may not read is unchecked", async () => {
    await api.given(core("ServiceAccount", "tenant", "team"));
    await plane.kubectl(["create", "role", "tenant", "-n", "team", "--verb=get,list", "--resource=configurations"]);
    await plane.kubectl([
      "create",
      "rolebinding",
      "tenant",
      "-n",
      "team",
      "--role=tenant",
      "--serviceaccount=team:tenant",
    ]);
    const other = configuration("team-b", "other", "bad/a");
    await api.given(other);
    const tenant = await kubeconfigOf("team", "tenant");
    await eventually(async () => {
      const { code, findings, brief } = await run(["audit", "--only-namespace", "team"], [], tenant);
      expect(code).toBe(3);
      expect(brief).toEqual(
        expect.arrayContaining(["unchecked fine configuration/module-allowed", "unchecked null audit/forbidden"]),
      );
      expect(new Set(findings.map(({ severity, namespace }) => `${severity} ${namespace}`))).toEqual(
        new Set(["unchecked team"]),
      );
    });
    expect(await run(["audit", "--only-namespace", "team-b"], [], tenant)).toMatchObject({ code: 2 });
    expect(await run(["audit", "--only-namespace", "taem"])).toMatchObject({ code: 2 });
    expect(await run(["audit", "--only-namespace", "team"])).toMatchObject({ code: 0, brief: [] });
    expect((await run(["audit", "--only-namespace", "team-b"])).brief).toEqual([
      "deny other configuration/module-allowed",
    ]);
    await api.delete(other);
  });

  test("an object with no namespace is in that of the kubeconfig's context", async () => {
    const inTeam = editedKubeconfig((config) => (config.contexts[0].context.namespace = "team"));
    const objects = [configuration(undefined as any, "a", "bad/a")];
    const placed = async (...args: string[]) =>
      (await run([...args, "-"], objects, inTeam)).findings.map((found) => found.namespace);
    expect(await placed("check", "--cluster")).toEqual(["team"]);
    expect(await placed("audit", "--with")).toEqual(["team"]);
    expect(await placed("check", "--cluster", "--default-namespace=team-b")).toEqual(["team-b"]);
  });

  test("check --cluster and audit honour the live settings where they may read them", async () => {
    const settings = {
      ...core("ConfigMap", "gatehouse-settings", "terraform-system"),
      data: { rules: "configuration/module-allowed: warn" },
    };
    const banned = [configuration("team", "a", "bad/a")];
    const denied = { code: 1, brief: ["deny a configuration/module-allowed"] };
    await api.given(settings);
    expect(await check(...banned)).toMatchObject({
      code: 0,
      brief: ["warn a configuration/module-allowed"],
      stderr: "",
    });
    expect(await run(["check", "--cluster", "--settings-configmap=", "-"], banned)).toMatchObject(denied);
    await api.given(...banned);
    expect((await run(["audit"])).brief).toContain("warn a configuration/module-allowed");
    expect((await run(["audit", "--settings-configmap="])).brief).toContain("deny a configuration/module-allowed");
    await api.delete(banned[0]!);
    const { stderr } = await run(
      ["check", "--cluster", "-"],
      [provider("other")],
      await kubeconfigOf("terraform-system", "runner"),
    );
    expect(stderr).toContain("terraform-system/gatehouse-settings may not be read");
    await api.patch(settings, { data: { mode: "lax" } });
    expect(await check(...banned)).toMatchObject({ ...denied, stderr: expect.stringContaining('mode is "lax"') });
    await api.delete(settings);
  });

  test("audit names every holder of a unique key", async () => {
    await api.given(provider("twin", isDefault));
    expect((await run(["audit"])).findings).toMatchObject([
      { name: "main", rule: "provider/one-default", message: "twin is already the default Provider" },
      { name: "twin", rule: "provider/one-default", message: "main is already the default Provider" },
    ]);
    await api.delete(provider("twin"));
  });

  test("audit lists all of 1,000 violators in a stable order, a page at a time, and makes no write", async () => {
    // The API server lists team-b before team, and the names are not made in order.
    const keys = ["team", "team-b"].flatMap((namespace) =>
      Array.from({ length: 500 }, (_, n) => [namespace, `c${n}`] as const),
    );
    for (let start = 0; start < keys.length; start += 25) {
      await Promise.all(
        keys.slice(start, start + 25).map(([namespace, name]) => api.given(configuration(namespace, name, "bad/a"))),
      );
    }
    const [first, second] = [await run(["audit"]), await run(["audit"])];
    expect(first).toMatchObject({ code: 1, stderr: "" });
    expect(
      first.findings.map(({ severity, rule, namespace, name }) => `${severity} ${rule} ${namespace} ${name}`),
    ).toEqual([
      ...keys.map((key) => `deny configuration/module-allowed ${key.join(" ")}`).sort(),
      "warn policy/refuses-existing null fence",
    ]);
    expect(second.findings.slice(0, 1000)).toEqual(first.findings.slice(0, 1000));
    expect(second.brief).toEqual(first.brief);
    // Each run reads the three pages twice: to audit them, and for the Policy's own lookup.
    expect(proxy.requests.filter(({ url }) => /\/configurations\?.*limit=500/.test(url))).toHaveLength(12);
    expect(proxy.requests.length).toBeLessThan(60);

    // On a terminal, and with a clock that moves a second at each reading, the progress bar is drawn for every object.
    const { isTTY } = process.stderr;
    let now = performance.now();
    const clock = vi.spyOn(performance, "now").mockImplementation(() => (now += 1000));
    vi.stubEnv("TERM", "xterm");
    process.stderr.isTTY = true;
    onTestFinished(() => {
      process.stderr.isTTY = isTTY;
      vi.unstubAllEnvs();
      clock.mockRestore();
    });
    const { stderr } = await runInProcess(gatehouse, ["audit", "--kubeconfig", proxy.kubeconfig]);
    expect(stderr.match(/\d+\/\d+(?= configurations\.terraform\.appvia\.io)/g)).toEqual(
      Array.from({ length: 1001 }, (_, n) => `${n + 1}/1001`),
    );
  });
});
