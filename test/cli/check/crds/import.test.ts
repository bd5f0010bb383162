import fc from "fast-check";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { defineController, defineHandler } from "kube-gatehouse";
import { admit } from "kube-gatehouse/testing";
import { docComment, literal } from "../../../../cli/import/typescript-text.ts";
import { stringifyJson } from "../../../../runtime/base/json.ts";
import { folderWith, runInProcess } from "../../run-command.ts";
import { compiledProject } from "../../../support/compiled-project.ts";
import { checkText } from "../run-check.ts";
import { widget, widgetCases, widgetsCrd, widgetsFile, widgetsText } from "./widgets.ts";

const run = (...args: string[]) => runInProcess({ name: "acme" }, ["import", ...args]);
const fileWith = (content: string | Buffer) => join(folderWith({ "in.yaml": content }), "in.yaml");

/** Compiles the files strictly, and loads `kinds.ts`. */
async function load(files: Record<string, string>) {
  const strictest = {
    declaration: true,
    isolatedDeclarations: true,
    exactOptionalPropertyTypes: true,
    verbatimModuleSyntax: true,
  };
  const folder = await compiledProject(files, strictest);
  return import(pathToFileURL(join(folder, "kinds.js")).href);
}

test("an imported kind has its types, defaults and schema, and its CRD is not registered", async () => {
  const { stdout, code } = await run(widgetsFile);
  expect(code).toBe(0);
  expect(stdout).toContain(
    "/**\n * A widget.\n * It has two lines.\n */\nexport interface Widget extends KubeObject {",
  );
  const wrong = [
    "size: 'huge'",
    "port: true",
    "code: null",
    "labels: { a: 1 }",
    "marker: { a: 1 }",
    "sise: 1",
    "template: {}",
    "values: { debug: 1 }",
  ];
  const { Widget } = await load({
    "kinds.ts": stdout,
    "use.ts": `
      import { manifestOf } from "kube-gatehouse";
      import { Widget } from "./kinds.js";
      manifestOf(Widget, {
        metadata: { name: "one" },
        spec: {
          size: "small", port: "http", note: null, anything: [1], values: { debug: true, more: 1 }, open: { a: 1 },
          template: { apiVersion: "v1", kind: "Pod", metadata: { labels: {} }, spec: {} },
        },
      });
      // @ts-expect-error
      manifestOf(Widget, { metadata: { name: "one" }, spec: {} });
      const spec = (_: Partial<Widget["spec"]>): void => {};
      ${wrong.map((field) => `// @ts-expect-error\nspec({ ${field} });`).join("\n")}`,
  });
  expect(Widget).toMatchObject({
    apiVersion: "parts.example/v1",
    plural: "widgets",
    scope: "Namespaced",
    hasStatus: true,
  });

  const handler = defineHandler(Widget, { rules: [{ id: "any", description: "Passes.", check: () => [] }] });
  expect((await admit<any>(handler, { object: widget({}) })).object.spec).toEqual({
    size: "small",
    replicas: 2,
    serial: 9007199254740993n,
    retry: { limit: 3 },
  });
  const operator = {
    name: "acme",
    kinds: [Widget],
    handlers: [handler],
    controllers: [defineController(Widget, { name: "widget", reconcile() {} })],
  };
  const { findings } = await checkText(
    operator,
    widgetCases.map(([spec], index) => widget(spec, `w${index}`)),
  );
  expect(findings.map(({ field }) => field)).toEqual(widgetCases.flatMap(([, field]) => field ?? []));
  expect((await runInProcess(operator, ["manifests", "crds"])).stdout).not.toContain("widgets");
  expect((await runInProcess(operator, ["manifests", "rbac"])).stdout).not.toContain("customresourcedefinitions");
});

const crdOf = (kind: string, openAPIV3Schema: object) => {
  const crd = widgetsCrd();
  crd.spec.names.kind = kind;
  crd.spec.versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema } }];
  return `--- ${stringifyJson(crd)}\n`;
};

test("a CRD's text stays text, and every kind gets a name that compiles", async () => {
  const texts = [
    '*/ throw new Error("ran"); /*',
    "@ts-expect-error",
    "one\n@ts-expect-error",
    '"; ${process.exit(1)} `\\',
    "a\u2028b\u001b[2J\u202e\r",
    "**//",
    "__proto__",
    "constructor",
    "new",
    "",
  ];
  const field = (text: string) => ({ type: "string", description: text, enum: [text], default: text });
  const properties = Object.fromEntries(texts.map((text) => [text, field(text)]));
  const described = {
    type: "object",
    description: texts.join("\n"),
    "x-kubernetes-preserve-unknown-fields": true,
    properties,
  };
  const others = ["Kind", "KubeObject", "Partial", "Object", "default", "two-words"];
  const escapedForYaml = (text: string) =>
    text.replace(/[\u2028\u202e]/g, (found) => `\\u${found.charCodeAt(0).toString(16)}`);
  const { stdout } = await run(
    fileWith(escapedForYaml(crdOf("Odd", described)) + others.map((kind) => crdOf(kind, { type: "object" })).join("")),
  );
  expect(stdout).toMatch(/^[\n -~]+$/);
  const loaded = await load({ "kinds.ts": stdout });
  expect(Object.keys(loaded).sort()).toEqual([
    "Default",
    "KindResource",
    "KubeObjectResource",
    "Object",
    "Odd",
    "PartialResource",
    "TwoWords",
  ]);
  const { object } = await admit<any>(defineHandler(loaded.Odd, {}), { object: { metadata: { name: "a" } } });
  expect(texts.map((text) => Object.getOwnPropertyDescriptor(object, text)?.value)).toEqual(texts);
});

test("any value, under any comment, reads back as itself", () => {
  const text = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.string({ unit: fc.constantFrom(...'*/\\\n\r\u2028"`@ a'.split("")) }),
  );
  const value = fc.oneof(fc.jsonValue({ stringUnit: "binary" }), fc.dictionary(text, text));
  const readsBack = (comment: string, given: unknown) => {
    expect(JSON.stringify(runInNewContext(`(${docComment(comment).join("\n")}${literal(given)})`))).toBe(
      JSON.stringify(given),
    );
  };
  fc.assert(fc.property(text, value, readsBack), { seed: 17, numRuns: 300 });
});

test.each(["v1beta1", "parts.example/v1beta1"])("--api-version %s picks that version", async (version) => {
  const { stdout } = await run(widgetsFile, "--api-version", version);
  expect(stdout).toContain("version: 'v1beta1'");
  expect(stdout).toContain("colour?: string;");
});

test("--kind picks one CRD of several", async () => {
  const { stdout } = await run(fileWith(widgetsText + crdOf("Gadget", { type: "object" })), "--kind=gadget");
  expect(stdout.match(/^export const \w+/gm)).toEqual(["export const Gadget"]);
});

test.each([
  ["CRLF and a byte-order mark", `\ufeff${widgetsText.replaceAll("\n", "\r\n")}`],
  ["UTF-16", Buffer.from(`\ufeff${widgetsText}`, "utf16le")],
])("a file with %s gives the same module", async (_form, content) => {
  expect(await run(fileWith(content))).toEqual(await run(widgetsFile));
});

const edited = (from: string, to: string) => widgetsText.replace(from, to);

test.each([
  ["", [], /found no CustomResourceDefinition in .*in\.yaml/],
  [`${widgetsText}---\na: [`, [], /in\.yaml:\d+:\d+: /],
  [edited("k8s.io/v1", "k8s.io/v1beta1"), [], /in\.yaml:7:1: apiVersion must be apiextensions.k8s.io\/v1/],
  [edited("kind: Widget,", 'kind: "A; b()",'), [], /in\.yaml:14:12: spec.names.kind is not a name/],
  [edited("  scope: Namespaced\n", ""), [], /spec.scope is required/],
  [edited("^[A-Z]+$", "(?=a)"), [], /code.allOf\[1\].pattern is not a valid pattern/],
  [edited("marker: { type: object }", "marker: { $ref: a }"), [], /marker.\$ref is not allowed/],
  [edited("marker: { type: object }", "marker: { type: map }"), [], /marker.type must be object or array/],
  [widgetsText, ["--api-version=v1alpha1"], /has no served version v1alpha1, only v1 and v1beta1|only v1, v1beta1/],
  [widgetsText, ["--kind=Gadget"], /has no CRD of Gadget, only of Widget/],
  [`${widgetsText}---\n${widgetsText}`, [], /an earlier CRD, widgets.parts.example, is also named Widget/],
])("bad input prints nothing, and names its cause (%#)", async (content, args, message) => {
  expect(await run(fileWith(content), ...args)).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(message),
  });
});
