import { describe, expect, test } from "vitest";
import { defineHandler, definePodHandlers, kinds, type Reader } from "kube-gatehouse";
import { limits } from "../../../cli/check/files/unreadable.ts";
import { objectsIn } from "../../support/chart.ts";
import { checkIn, configuration, manifest, namespace, platform, policy, provider, runIn, yaml } from "../repository.ts";
import { runInProcess } from "../run-command.ts";

const banned = configuration("db", { module: "https://elsewhere.test/db.git" });
const own = (kind: string, name: string, spec: object) => {
  return { apiVersion: "kube-gatehouse.io/v1alpha1", kind, metadata: { name }, spec };
};
const guardrail = (expression: string) =>
  own("Guardrail", "g", { rules: [{ name: "r", expression, message: "refused" }] });
const service = yaml({ apiVersion: "v1", kind: "Service", metadata: { name: "web" } });

describe("with no flag", () => {
  const template = yaml(banned).replace("name: db", "name: {{ .Release.Name }}");
  test.each<[string, Record<string, string>, string]>([
    ["no Policy", { "a.yaml": yaml(banned, configuration("b"), configuration("c")) }, "--given PATH or --cluster"],
    ["a Kustomization", { "a.yaml": platform, "kustomization.yaml": "resources: [a.yaml]" }, "gatehouse check -k ."],
    ["a base that was not read", { "a.yaml": service, "kustomization.yaml": "resources: [.a]", ".a": "" }, "-k ."],
    ["a chart", { "db/Chart.yaml": "name: db", "db/templates/a.yaml": template }, "helm template db | gatehouse"],
  ])("%s exits 3, with one line that says what to add", async (_name, files, advice) => {
    const { code, stdout } = await runIn(files, ["check", "."]);
    expect([code, ...stdout.trimEnd().split("\n")]).toEqual([
      3,
      expect.stringMatching(/^Checked .* unchecked rule/),
      expect.stringContaining(advice),
    ]);
    expect((await runIn(files, ["check", ".", "--fail-on=deny"])).code).toBe(0);
    expect((await runIn(files, ["check", ".", "--strict"])).stdout).toContain(": unchecked: ");
  });

  test("a repository with nothing of ours passes in silence", async () => {
    const files = {
      "base/a.yaml": service,
      "base/kustomization.yaml": "resources: [a.yaml, 'https://git.example.test/base']",
      "prod/kustomization.yaml": "resources: [../base]",
    };
    expect(await checkIn(files, ["."])).toMatchObject({ code: 0, brief: [] });
  });

  test.each([
    ["warn", 0],
    ["deny", 3],
  ] as const)("an unchecked rule that could %s exits %i", async (severity, code) => {
    const check = async (_request: unknown, cluster: Reader) => cluster.list(kinds.Node).then(() => []);
    const handler = defineHandler(kinds.Service, { rules: [{ id: "r", description: "", severity, check }] });
    const result = await checkIn({ "a.yaml": service }, ["."], { name: "acme", handlers: [handler] });
    expect(result).toMatchObject({ code, brief: ["unchecked a.yaml r"] });
  });

  test("a guarded kind in another version is unchecked", async () => {
    const rules = [{ id: "any", description: "", check() {} }];
    const operator = { name: "acme", handlers: [defineHandler(kinds.HorizontalPodAutoscaler, { rules })] };
    const older = { apiVersion: "autoscaling/v1", kind: "HorizontalPodAutoscaler", metadata: { name: "a" } };
    expect(await checkIn({ "a.yaml": yaml(older) }, ["."], operator)).toMatchObject({
      code: 3,
      brief: ["unchecked a.yaml manifest/conversion"],
    });
  });
});

describe("an object that passes only thanks to the team's own", () => {
  const expires = new Date(Date.now() + 86_400_000).toISOString();
  const waiver = { rules: ["configuration/module-allowed"], namespace: "default", names: ["db"], reason: "x", expires };
  const run = (objects: object[], given = platform) =>
    checkIn({ "app.yaml": yaml(...objects), "platform.yaml": given }, ["app.yaml", "--given", "platform.yaml"]);

  test.each<[string, object[], string?]>([
    ["Policy mine", [banned, policy("mine", "^https://")]],
    ["Policy fence", [banned, policy("fence", "^https://")]],
    ["Waiver mine", [banned, own("Waiver", "mine", waiver)]],
    ["Guardrail g", [configuration("db"), guardrail("true")], `${platform}---\n${yaml(guardrail("false"))}`],
  ])("%s is unchecked", async (title, objects, given) => {
    const { code, findings } = await run(objects, given);
    const message = expect.stringContaining(`passes only thanks to policy among the checked files (${title})`);
    expect(code).toBe(3);
    expect(findings.filter(({ severity }) => severity === "unchecked")).toMatchObject([{ name: "db", message }]);
  });

  test("Policy is not one that would pass anyway", async () => {
    expect((await run([configuration("db"), policy("mine", "^https://")])).code).toBe(0);
  });
});

describe("our kind under another group", () => {
  const under = (group: string, object: object) => yaml({ ...object, apiVersion: `${group}/v1alpha1` });
  const runs = async (text: string) => {
    const files = { "app.yaml": yaml(configuration("db")), "platform/a.yaml": platform, "platform/b.yaml": text };
    return [await checkIn(files, ["app.yaml", "--given", "platform"]), await checkIn(files, ["."])] as const;
  };

  test.each<[string, object, string]>([
    ["gatehouse.io", guardrail("false"), "kube-gatehouse.io"],
    ["kubegatehouse.io", guardrail("false"), "kube-gatehouse.io"],
    ["kube-gatehouse.dev", guardrail("false"), "kube-gatehouse.io"],
    ["terraform.appvia.io", guardrail("false"), "kube-gatehouse.io"],
    ["kube-gatehouse.io", policy("p", "^a"), "terraform.appvia.io"],
    ["terranetes.appvia.io", policy("p", "^a"), "terraform.appvia.io"],
    ["terraform.io", policy("p", "^a"), "terraform.appvia.io"],
  ])("%s is never dropped", async (group, object, right) => {
    const [given, checked] = await runs(under(group, object));
    expect(given).toMatchObject({ code: 2, stderr: expect.stringContaining(`is in the group ${right}`) });
    expect(checked).toMatchObject({ code: 3, brief: ["unchecked platform/b.yaml manifest/kind"] });
  });

  test.each<[string, object]>([
    ["kyverno.io", policy("p")],
    ["audit.k8s.io", policy("p")],
    ["terraform.core.oam.dev", banned],
    ["pkg.crossplane.io", provider()],
  ])("%s is another project's", async (group, object) => {
    expect(await runs(under(group, object))).toMatchObject(Array(2).fill({ code: 0, brief: [] }));
  });
});

test.each([
  "!has(terraform.variables.public) && terraform.variables.gb <= 500",
  "! has(terraform.variables.public)",
  "!has(terraform.variables.public)",
  "!terraform.variables.public || true",
  "!(terraform.variables.gb > 500)",
  "!['a'].exists(x, x == terraform.module)",
  "!true && false",
])("the unquoted expression %s is refused, and passes in quotes", async (expression) => {
  const written = (text: string) => ({ "a.yaml": yaml(guardrail("HERE")).replace("HERE", text) });
  expect(await checkIn(written(expression), ["."])).toMatchObject({
    code: 1,
    findings: [{ rule: "file/syntax", line: 8, message: expect.stringContaining("quote it") }],
  });
  expect((await checkIn(written(JSON.stringify(expression)), ["."])).code).toBe(0);
});

test.each<[object, object, string[]]>([
  [{ valueFrom: null }, {}, ["spec.valueFrom"]],
  [{ enableDriftDetection: null }, {}, ["spec.enableDriftDetection"]],
  [{ providerRef: { name: "main", namespace: null } }, {}, ["spec.providerRef.namespace"]],
  [{ variables: { a: null } }, { labels: null, creationTimestamp: null }, []],
])("the nulls in %j and %j are refused at %j, unless the object is given", async (spec, metadata, fields) => {
  const files = { "a.yaml": yaml({ ...configuration("db", spec, metadata), status: null }), "b.yaml": platform };
  const { findings } = await checkIn(files, ["a.yaml", "--given", "b.yaml"]);
  expect(findings).toMatchObject(fields.map((field) => ({ severity: "deny", rule: "schema/type", field })));
  const lax = yaml(manifest("Policy", { name: "lax" }, { defaults: null }), namespace("a"));
  expect((await checkIn({ ...files, "c.yaml": lax }, ["b.yaml", "--given", "a.yaml", "c.yaml"])).code).toBe(0);
});

test.each([
  ["objects", `{"kind":"List","items":[${"{},".repeat(4_000_000)}{}]}`],
  ["objects", "--- {}\n".repeat(limits.objects + 1)],
  ["values", `--- {"a":[[${"0,".repeat(200_000)}0]]}\n`.repeat(10)],
])("a file of too many %s is refused clearly (%#)", { timeout: 120_000 }, async (what, text) => {
  expect(await checkIn({ "a.yaml": text }, ["a.yaml"])).toMatchObject({
    code: 1,
    findings: [{ rule: "file/limit", message: expect.stringMatching(`^the file has more than [\\d,]+ ${what}$`) }],
  });
});

test("a flood of schema faults ends the run clearly", async () => {
  const text = JSON.stringify(configuration("db", { valueFrom: Array(101_000).fill(0) }));
  const stderr = "gatehouse: stopped at a.json, after 100,000 schema faults\n";
  expect(await checkIn({ "a.json": text }, ["a.json"])).toMatchObject({ code: 2, stderr });
});

describe("a Pod guard whose author named no namespace", () => {
  const handlers = definePodHandlers({
    rules: [{ id: "no", description: "", check: () => ({ field: "", message: "no" }) }],
  });
  const pod = yaml({ apiVersion: "v1", kind: "Pod", metadata: { name: "a" } });

  test.each([{ handlers }, { configure: () => ({ handlers }) }])(
    "guards default, and runs in its own (%#)",
    async (parts) => {
      const operator = { name: "guard", ...parts };
      expect((await checkIn({ "a.yaml": pod }, ["."], operator)).brief).toEqual(["deny a.yaml no"]);
      const args = ["manifests", "install", "-i", "a", "--enable-webhooks-registration=false"];
      const objects = objectsIn((await runInProcess(operator, args)).stdout);
      expect(objects.find(({ kind }) => kind === "Deployment")).toMatchObject({
        metadata: { namespace: "guard" },
        spec: { template: { spec: { containers: [{ args: expect.arrayContaining(["--namespace=guard"]) }] } } },
      });
      expect(objects.at(-1).webhooks[0].namespaceSelector.matchExpressions).toMatchObject([{ values: ["guard"] }]);
    },
  );
});
