import { mkdirSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { defineHandler, kinds, type Operator } from "kube-gatehouse";
import { stringify } from "yaml";
import { limits } from "../../cli/check/files/unreadable.ts";
import { sectionOf } from "../support/markdown.ts";
import {
  checkIn,
  configuration,
  group,
  manifest,
  namespace,
  platform,
  policy,
  provider,
  runIn,
  yaml,
} from "./repository.ts";
import { folderWith, runBuilt } from "./run-command.ts";

const db = yaml(configuration("db"));
const banned = yaml(configuration("db", { module: "https://elsewhere.test/db.git" }));

describe("a file in a folder that names no group of ours", () => {
  const deep = `a: ${"[".repeat(200)}`;
  test.each<[string, Record<string, string | Buffer>]>([
    ["Grafana's provisioning", { "grafana/a.yaml": "apiVersion: 1\ndatasources:\n  - user: {{ .USER }}\n" }],
    [
      "a chart",
      {
        "web/Chart.yaml": "apiVersion: v2\nname: web\n",
        "web/templates/a.yaml": "{{- if .Values.on }}\napiVersion: v1\nkind: ConfigMap\n{{- end }}\n",
        "web/templates/role.yaml": `kind: Role\nmetadata:\n  name: {{ .Release.Name }}\nrules: [{apiGroups: [${group}]}]\n`,
      },
    ],
    ["a repeated key", { "a.yaml": "apiVersion: v1\nkind: Service\nkind: Service\n" }],
    ["tabs", { "a.yaml": "apiVersion: v1\nkind: Pod\nspec:\n\ta: 1\n" }],
    ["an array of manifests", { "a.json": JSON.stringify([namespace("a")]) }],
    ["no apiVersion", { "a.yaml": "kind: Deployment\nspec: {}\n" }],
    ["a number for an apiVersion", { "a.yaml": "apiVersion: 1\nkind: Dashboard\n" }],
    ["a Namespace with a variable", { "a.yaml": yaml(namespace("${TEAM}")) }],
    ["an encrypted Secret", { "a.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata: {a: 'ENC[AES]'}\n" }],
    ["copies of a Namespace", { "a.yaml": yaml(namespace("x")), "b.yaml": yaml(namespace("x", { tier: "a" })) }],
    ["binary data", { "a.json": Buffer.from([0, 1, 2, 255]) }],
    ["deep nesting", { "a.yaml": deep }],
  ])("is quiet: %s", async (_name, files) => {
    const result = await checkIn({ ...files, "db.yaml": db, "platform.yaml": platform }, [".", "--strict"]);
    expect(result).toMatchObject({ code: 0, brief: [] });
  });

  test("gets a warning at most, even if a rule read it or it has one of our kinds", async () => {
    const files = {
      "a.yaml": yaml(namespace("shop", { public: true })),
      "b.yaml": "kind: Configuration\nspec: {}\n",
      "db.yaml": yaml(
        provider({ selector: { namespace: { matchLabels: { public: "true" } } } }),
        configuration("db", {}, { namespace: "shop" }),
      ),
    };
    const { code, brief } = await checkIn(files, [".", "--fail-on=deny"]);
    expect(code).toBe(0);
    expect(brief.filter((line) => line.startsWith("warn"))).toEqual([
      "warn a.yaml schema/type",
      "warn b.yaml manifest/kind",
    ]);
  });

  test("passes alone, and is denied when it is named", async () => {
    const files = { "a.yaml": "apiVersion: v1\nkind: a: b\n" };
    expect(await checkIn(files, ["."])).toMatchObject({ code: 0, brief: [] });
    expect(await checkIn(files, [".", "a.yaml"])).toMatchObject({ code: 1, brief: ["deny a.yaml file/syntax"] });
  });

  // kubectl applies a file with a repeated key, so none of these may pass unseen.
  const rest = "kind: Policy\nkind: Policy\n";
  test.each<[string, string | Buffer]>([
    ["plainly", `apiVersion: ${group}/v1alpha1\n${rest}`],
    ["in another document", `${db}---\n${rest}`],
    ["with escapes", `apiVersion: "t\\x65rraform\\u002eappvia.\\U00000069o/v1alpha1"\n${rest}`],
    ["over two lines", `apiVersion: "terra\\\n   form.appvia.io/v1alpha1"\n${rest}`],
    ["in base64", `apiVersion: !!binary ${btoa(`${group}/v1alpha1`)}\n${rest}`],
    ["in UTF-16 with no mark", Buffer.from(db, "utf16le")],
    ["after deep nesting", `${deep}\n---\n${db}`],
  ])("is no cover for a broken file that names our group %s", async (_name, content) => {
    const { code, brief } = await checkIn({ "a.yaml": content }, ["."]);
    expect({ code, brief }).toEqual({
      code: 1,
      brief: expect.arrayContaining([expect.stringMatching(/^deny a.yaml file/)]),
    });
  });

  test("may be of any size, and a broken link is unchecked", async () => {
    const folder = folderWith({ "a.yaml": "", "b.yaml": "" });
    for (const name of ["a.yaml", "b.yaml"]) truncateSync(join(folder, name), limits.fileBytes - 4);
    writeFileSync(join(folder, "a.yaml"), "example.com/v1", { flag: "a" });
    writeFileSync(join(folder, "b.yaml"), `${group}/v1`, { flag: "a" });
    symlinkSync("nowhere", join(folder, "c.yaml"));
    expect((await checkIn(folder, ["."])).brief).toEqual(["deny b.yaml file/limit", "unchecked c.yaml file/link"]);
  });

  test.each([
    [kinds.Pod, "apiVersion: v1\nkind: Pod", true],
    [kinds.Pod, "apiVersion: v1\nkind: PodList", true],
    [kinds.Pod, 'apiVersion: v1\nkind: "P\\x6fd"', true],
    [kinds.Pod, "apiVersion: v1\nkind: Service", false],
    [kinds.Pod, "apiVersion: policy/v1\nkind: PodDisruptionBudget", false],
    [kinds.Deployment, "apiVersion: apps/v1\nkind: Deployment", true],
    [kinds.Deployment, "kind: Kustomization\npath: ./apps/web", false],
  ])("for an operator that guards a built-in kind (%#): %j is ours: %s", async (kind, text, isOurs) => {
    const handler = defineHandler(kind as any, {
      group: "a.example",
      rules: [{ id: "r", description: "", check() {} }],
    });
    const operator: Operator = { name: "acme", handlers: [handler] };
    const { brief } = await checkIn({ "a.yaml": `${text}\na: 1\na: 2\n` }, ["."], operator);
    expect(brief).toEqual(isOurs ? ["deny a.yaml file/duplicate-key"] : []);
  });
});

test("a chart that makes our kinds is unchecked once, and a plain file in it is checked", async () => {
  const template = db.replace("name: db", "name: {{ .Release.Name }}");
  const chart = {
    "my db/Chart.yaml": "name: db\n",
    "my db/templates/a.yaml": template,
    "my db/templates/x/b.yaml": template,
  };
  const { code, findings } = await checkIn(chart, ["."]);
  expect(code).toBe(3);
  expect(findings).toMatchObject([
    {
      severity: "unchecked",
      file: "my db/Chart.yaml",
      message: expect.stringContaining("helm template 'my db' | gatehouse check -"),
    },
  ]);
  expect((await checkIn(chart, ["my db/templates/a.yaml"])).brief).toEqual([
    "deny my db/templates/a.yaml file/template",
  ]);
  const plain = { ...chart, "my db/templates/c.yaml": banned, "platform.yaml": platform };
  expect((await checkIn(plain, ["."])).brief).toContain("deny my db/templates/c.yaml configuration/module-allowed");
});

test.each([
  [
    [".", "--exclude", "old"],
    ["b.tmpl.yaml", "new/c.yaml"],
  ],
  [
    [".", "--exclude", "./apps/old/"],
    ["b.tmpl.yaml", "new/c.yaml"],
  ],
  [[".", "--exclude", "apps/*/a.yaml", "--exclude", "*.tmpl.yaml"], ["new/c.yaml"]],
  [
    ["apps", "--exclude", "new/**"],
    ["b.tmpl.yaml", "old/a.yaml"],
  ],
  [["apps/old/a.yaml", "apps/new", "--exclude", "old"], ["new/c.yaml"]],
  [
    [".", "--exclude", "./old"],
    ["b.tmpl.yaml", "new/c.yaml", "old/a.yaml"],
  ],
])("check %j reads %j", async (args, read) => {
  const broken = `${db}kind: again\n`;
  const files = { "apps/old/a.yaml": broken, "apps/b.tmpl.yaml": broken, "apps/new/c.yaml": broken };
  expect((await checkIn(files, args)).findings.map(({ file }) => file)).toEqual(read.map((file) => `apps/${file}`));
});

describe("Kustomize", () => {
  const overlay = (kustomization: object, files = {}) => ({
    "base/db.yaml": db,
    "base/kustomization.yaml": "resources: [db.yaml]\n",
    "prod/kustomization.yaml": stringify({ resources: ["../base"], ...kustomization }),
    "platform.yaml": platform,
    ...files,
  });
  const patch = (spec: object) => yaml(manifest("Configuration", { name: "db" }, spec));
  const moduleOps = JSON.stringify([{ op: "replace", path: "/spec/module", value: "https://elsewhere.test/db.git" }]);
  const withPath = (path: string) => {
    vi.stubEnv("PATH", path);
    onTestFinished(() => void vi.unstubAllEnvs());
  };
  const withKubectl = () => withPath(resolve(".gatehouse/bin"));

  test.each([
    { patches: [{ path: "size.yaml" }] },
    { patchesStrategicMerge: ["./size.yaml"] },
    { patches: [{ path: "size.yaml", target: { kind: "Config.*" } }] },
  ])("the patch of %j is no object, and -k passes", async (kustomization) => {
    const files = overlay(kustomization, { "prod/size.yaml": patch({ variables: { size: "large" } }) });
    expect(await checkIn(files, ["."])).toMatchObject({
      code: 3,
      findings: ["base", "prod"].map((folder) => ({
        severity: "unchecked",
        message: expect.stringContaining(`gatehouse check -k ${folder}`),
      })),
    });
    withKubectl();
    expect(await checkIn(files, ["-k", "prod", "--given", "platform.yaml"])).toMatchObject({ code: 0, brief: [] });
  });

  test("without -k, files are judged as they are written", async () => {
    expect(
      await checkIn(overlay({ namespace: "shop" }, { "base/db.yaml": banned }), [".", "--given", "platform.yaml"]),
    ).toMatchObject({
      code: 1,
      brief: [
        "deny base/db.yaml configuration/module-allowed",
        "unchecked base/kustomization.yaml file/template",
        "unchecked prod/kustomization.yaml file/template",
      ],
    });
  });

  test("one among the given files is unchecked too, and its files still answer lookups", async () => {
    const files = {
      "db.yaml": banned,
      "platform/a.yaml": platform,
      "platform/kustomization.yaml": "resources: [a.yaml]",
    };
    expect((await checkIn(files, ["db.yaml", "--given", "platform"])).brief.sort()).toEqual([
      "deny db.yaml configuration/module-allowed",
      "unchecked platform/kustomization.yaml file/template",
    ]);
  });

  test("a file that is also a resource is no patch", async () => {
    const files = {
      "kustomization.yaml": "resources: [a.yaml]\nnamespace: shop\n",
      "a.yaml": yaml(policy("p", "^(")),
      "b/kustomization.yaml": "patches: [{path: ../a.yaml}]\n",
    };
    expect((await checkIn(files, ["."])).brief).toContain("deny a.yaml policy/patterns-valid");
  });

  test.each<[string, object, object]>([
    ["the base", { namePrefix: "prod-" }, { "base/db.yaml": banned }],
    ["a patch", { patches: [{ path: "p.yaml" }] }, { "prod/p.yaml": patch({ module: "a" }) }],
    ["the Kustomization", { patches: [{ patch: moduleOps, target: { name: "db" } }] }, {}],
  ])("-k refuses a module that %s sets", async (_name, kustomization, files) => {
    withKubectl();
    const { code, findings } = await checkIn(overlay(kustomization, files), ["-k", "prod", "--given", "platform.yaml"]);
    expect(code).toBe(1);
    expect(findings.map(({ file, line, rule }) => `${file}:${line} ${rule}`)).toEqual([
      "prod/kustomization.yaml:1 configuration/module-allowed",
    ]);
  });

  test("a build that fails, is empty or has no program stops the run", async () => {
    const failure = async (files: Record<string, string>, folder: string) => {
      const { code, stderr } = await checkIn(files, ["-k", folder, "platform.yaml"]);
      expect(code).toBe(2);
      return stderr;
    };
    withKubectl();
    expect(await failure(overlay({ resources: ["gone.yaml"] }), "prod")).toMatch(
      /kubectl cannot build prod: .*gone\.yaml/,
    );
    expect(await failure(overlay({ resources: [], namespace: "a" }), "prod")).toContain("prod builds no manifest");
    expect(await failure(overlay({}), "nowhere")).toContain("not a folder with a kustomization.yaml");
    const empty = join(folderWith({}), "bin");
    mkdirSync(empty);
    withPath(empty);
    expect(await failure(overlay({}), "prod")).toContain("neither kustomize nor kubectl is on the PATH");
  });
});

test.each([
  [
    db.replace("name: db", "name: db-${STAGE}"),
    "schema/metadata",
    "is not valid with ${STAGE}, a variable that has not been substituted",
  ],
  [db.replace("name: db", "name: db\n  namespace: ${NS:=hunter2}"), "schema/metadata", "${NS}, a variable"],
  [db.replace("name: db", "name: db\n  labels:\n    app: ${APP}"), "schema/metadata", "${APP}, a variable"],
  [db.replace("name: db", "name: db\n  labels:\n    ${KEY}: a"), "schema/metadata", "${KEY}, a variable"],
  [db.replace("name: db", "name: ${{ values.name }}"), "schema/metadata", "${{ values.name }}, a template expression"],
  [`${db}  enableAutoApproval: \${AUTO}\n`, "schema/type", "${AUTO}, a variable"],
  [`${db}  variables: {a: \${SIZE}}\n`, "file/syntax", "${SIZE}, a variable"],
  [`${db}  variables: {a: \${{ values.a }}}\n`, "file/template", "${{ values.a }}, a template expression"],
  [db.replace(/module: .*/, "module: ${MODULE}"), "configuration/module-allowed", "${MODULE}, a variable"],
  [yaml(configuration("db-$${STAGE}")), "schema/metadata", '"db-$${STAGE}"'],
])("a placeholder is named as the cause (%#)", async (text, rule, cause) => {
  const { findings } = await checkIn({ "a.yaml": text, "platform.yaml": platform }, ["."]);
  expect(findings.filter((found) => found.rule === rule)).toMatchObject([
    { severity: "deny", message: expect.stringContaining(cause) },
  ]);
});

test("the built command reads an alias as a key, and leaves a valid placeholder alone", async () => {
  const text = `${db.replace("name: db", "name: &app db")}  variables:\n    *app:\n      size: \${SIZE}\n`;
  const { code, stdout } = await runBuilt(["check", "--strict", "-"], `${text}---\n${platform}`);
  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining("Checked 3 objects: no findings") });
});

test("--default-namespace places the objects that name none", async () => {
  const selector = { namespace: { matchLabels: { "kubernetes.io/metadata.name": "shop" } } };
  const files = { "a.yaml": yaml(provider({ selector }), namespace("shop"), configuration("db")) };
  expect((await checkIn(files, ["."])).code).toBe(1);
  expect((await checkIn(files, [".", "--default-namespace", "shop", "--complete"])).code).toBe(0);
  expect(await checkIn(files, [".", "--default-namespace", "Shop"])).toMatchObject({ code: 2 });
});

describe("--given", () => {
  const refused = ["deny app/db.yaml configuration/module-allowed"];
  const given = ["app", "--given", "platform"];

  test("answers lookups, and gets no findings, also inside a checked folder", async () => {
    const files = {
      "app/db.yaml": banned,
      "platform/a.yaml": yaml(provider(), policy("fence", "git.example.test/"), configuration("own", { module: "a" })),
    };
    expect((await checkIn(files, given)).brief).toEqual(refused);
    expect((await checkIn(files, [".", "--given", "platform"])).brief).toEqual(refused);
    expect((await checkIn(files, ["app", "--given", "."])).brief).toEqual(refused);
  });

  test("holds its unique keys, and excuses no copy of its objects", async () => {
    const annotations = { "terranetes.appvia.io/default-provider": "true" };
    const marked = (name: string) => yaml({ ...provider(), metadata: { name, annotations } });
    const files = {
      "app/a.yaml": marked("a"),
      "app/db.yaml": banned,
      "platform/a.yaml": [platform, marked("z"), banned].join("---\n"),
    };
    const denials = (await checkIn(files, given)).brief.filter((line) => line.startsWith("deny"));
    expect(denials).toEqual(["deny app/a.yaml provider/one-default", ...refused]);
  });

  test("keeps a Namespace's labels under a bare copy of it", async () => {
    const modules = { allowed: ["^vetted/"], selector: { namespace: { matchLabels: { tier: "prod" } } } };
    const strict = manifest("Policy", { name: "strict" }, { constraints: { modules } });
    const files = {
      "app/db.yaml": yaml(namespace("shop"), configuration("db", {}, { namespace: "shop" })),
      "platform/a.yaml": yaml(provider(), strict, namespace("shop", { tier: "prod" })),
    };
    expect((await checkIn(files, given)).brief).toEqual(refused);
  });

  test.each([
    ["an invalid Policy", yaml(manifest("Policy", { name: "other" }, { constraints: 1 }))],
    ["copies of a Policy that differ", yaml(policy("fence", "^other"))],
  ])("with %s leaves the rules that need it unchecked", async (_name, text) => {
    const { findings } = await checkIn(
      { "app/db.yaml": db, "platform/a.yaml": platform, "platform/b.yaml": text },
      given,
    );
    const message = expect.stringContaining("cannot use the given platform/b.yaml");
    expect(findings).toContainEqual(
      expect.objectContaining({ rule: "configuration/module-allowed", severity: "unchecked", message }),
    );
  });

  test.each<[Record<string, string>, string[], string]>([
    [{ "platform/a.yaml": `${platform}kind: again` }, given, "cannot use the given platform/a.yaml"],
    [{ "platform/a.txt": "" }, given, "found no manifest in platform"],
    [{ "platform/a.yaml": platform }, ["--given", "platform", "app"], "before --given"],
  ])("stops the run when it cannot be read (%#)", async (files, args, message) => {
    expect(await checkIn({ ...files, "app/db.yaml": db }, args)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  });
});

test("an empty standard input is an error beside other paths", async () => {
  const folder = folderWith({ "a.yaml": platform });
  for (const input of ["", "# Source: nothing\n---\n"]) {
    const stderr = expect.stringContaining("found no manifest in the standard input");
    expect(await runBuilt(["check", folder, "-"], input)).toEqual({ code: 2, stdout: "", stderr });
  }
});

test("the order of paths changes no finding", async () => {
  const files = {
    "a.yaml": yaml(policy("a", "^https://other\\.test/")),
    "b.yaml": platform,
    "c.yaml": db,
    "d.yaml": db,
  };
  const expected = await checkIn(files, ["."]);
  // The second Policy allows the module, so the first one refuses nothing.
  expect(expected.brief.filter((line) => !line.startsWith("unchecked"))).toEqual(["deny d.yaml manifest/duplicate"]);
  for (const order of ["abcd", "dcba", "bdac"]) {
    expect(
      await checkIn(
        files,
        order.split("").map((name) => `${name}.yaml`),
      ),
    ).toEqual(expected);
  }
});

test("no documented recipe passes a banned module, with or without the platform's Policy", async () => {
  const commands = sectionOf("docs/check.md", "Recipes").match(/(?<=gatehouse check ).*--given.*/g)!;
  expect(commands).toHaveLength(5);
  expect(sectionOf("docs/check.md", "Recipes").match(/gatehouse check ./g)).toHaveLength(5);
  vi.stubEnv("PATH", resolve(".gatehouse/bin"));
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const command of commands) {
    const args = command.split(" ").map((word) => (word === "-" ? "apps/prod/db.yaml" : word));
    const codeOf = async (app: string, given: string) => {
      const files = {
        "apps/prod/db.yaml": app,
        ...(args.includes("-k") && { "apps/prod/kustomization.yaml": "resources: [db.yaml]" }),
        "platform/a.yaml": given,
      };
      return (await runIn(files, ["check", ...args])).code;
    };
    const codes = [
      await codeOf(db, platform),
      await codeOf(banned, platform),
      await codeOf(banned, yaml(provider())),
      await codeOf(banned, ""),
    ];
    expect(codes, command).toEqual([0, 1, 3, 2]);
  }
});

test("a null is judged as server-side apply sends it", async () => {
  const blank = manifest("Policy", { name: "blank" }, { constraints: { selector: null } });
  expect((await checkIn({ "a.yaml": yaml(blank) }, ["."])).brief).toEqual(["deny a.yaml schema/unknown-field"]);
  const revision = (given: object) => {
    const plan = { name: "db", revision: "1.0.0", description: "A database" };
    const inputs = [{ key: "kms_key", description: "Optional", default: given }];
    const spec = { plan, configuration: configuration("db").spec, inputs };
    return { "a.yaml": yaml(manifest("Revision", { name: "db-1" }, spec)) };
  };
  expect((await checkIn(revision({ value: null }), ["."])).code).toBe(0);
  expect((await checkIn(revision({}), ["."])).code).toBe(1);
});
