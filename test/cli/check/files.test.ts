import fc from "fast-check";
import { symlinkSync, truncateSync } from "node:fs";
import { join, relative } from "node:path";
import { describe, expect, test } from "vitest";
import { kinds } from "kube-gatehouse";
import { stringify } from "yaml";
import { GuardedKinds } from "../../../cli/check/files/guarded.ts";
import { manifestsIn as guardedManifestsIn } from "../../../cli/check/files/manifests.ts";
import { readFiles } from "../../../cli/check/files/read-files.ts";
import { SourceFile } from "../../../cli/check/files/source.ts";
import { limits } from "../../../cli/check/files/unreadable.ts";
import { folderWith } from "../run-command.ts";

const head = "apiVersion: v1\nkind: Thing\n";
const clean = `${head}metadata:\n  name: café\nspec:\n  text: |\n    a\n    b\n  size: 3\n`;
const thing = { apiVersion: "v1", kind: "Thing", metadata: { name: "café" }, spec: { text: "a\nb\n", size: 3 } };
const json = JSON.stringify(thing);

const guarded = new GuardedKinds([{ ...kinds.Pod, kind: "Thing" }]);
const manifestsIn = (sources: Parameters<typeof guardedManifestsIn>[0]) => guardedManifestsIn(sources, guarded);
const read = (text: string) => manifestsIn([new SourceFile("f", text)]);
const specOf = async (text: string) => {
  const { manifests, faults } = await read(head + text);
  expect(faults).toEqual([]);
  return manifests[0]!.value["spec"];
};

describe("files as people save them", () => {
  test.each<[string, string | Buffer, number?]>([
    ["CRLF", clean.replaceAll("\n", "\r\n")],
    ["CR", clean.replaceAll("\n", "\r")],
    ["a BOM", `\ufeff${clean}`],
    [
      "files with a BOM, joined",
      `\ufeff${clean}---\n\ufeff${clean}--- # c\r\n\ufeff# d\n${clean}---\n\ufeff${json}`,
      4,
    ],
    ["an array that holds no manifest", stringify([{ op: "add", path: "/a", value: thing }]), 0],
    ["UTF-16 LE", Buffer.from(`\ufeff${clean}`, "utf16le")],
    ["UTF-16 BE", Buffer.from(`\ufeff${clean}`, "utf16le").swap16()],
    ["comments and empty documents", `# {{ a }}\n---\n---\n# b\n--- # c\n${clean}...\n---\n`],
    ["a comment right after the dashes", `${clean}---#c\n${clean}`, 2],
    ["a directive", `%YAML 1.1\n---\n${clean}`],
    ["helm's output", `---\n# Source: a/templates/a.yaml\n${clean}---\n# Source: a/templates/b.yaml\n${clean}`, 2],
    [
      "a List",
      stringify({ apiVersion: "v1", items: [thing, thing], kind: "List", metadata: { resourceVersion: "" } }),
      2,
    ],
    ["an empty List", "apiVersion: v1\nkind: List\nitems:\n", 0],
    [
      "a typed list",
      stringify({ apiVersion: "v1", kind: "ThingList", items: [{ metadata: thing.metadata, spec: thing.spec }] }),
    ],
    ["JSON", json],
    ["JSON with tabs", JSON.stringify(thing, undefined, "\t")],
    ["JSON with escapes", json.replace("é", "\\u00e9")],
    ["JSON objects in a row", `${json}\n${json}${JSON.stringify(thing, undefined, 2)}\n`, 3],
    ["a chart's other files", "apiVersion: v2\nname: chart\n---\nreplicas: 2\n---\n- a\n---\ntext", 0],
  ])("%s", async (_name, content, count = 1) => {
    const { manifests, faults } = await manifestsIn(readFiles([folderWith({ "a.yaml": content })]));
    expect(faults).toEqual([]);
    expect(manifests.map(({ value }) => value)).toEqual(Array(count).fill(thing));
  });
});

// test/e2e/check-parity.test.ts compares many more with kubectl itself.
test.each<[string, unknown]>([
  ["[yes, No, on, OFF, y, n, True, yEs]", [true, false, true, false, true, false, true, "yEs"]],
  ["[~, null, NULL, nil]", [null, null, null, "nil"]],
  ["[0755, 0o755, 0x1F, 0b11, 1_000, +1, 08]", [493, 493, 31, 3, 1000, 1, 8]],
  ["[1.0, 1e3, .5, 1.10, 1.2.3, 1e999]", [1, 1000, 0.5, 1.1, "1.2.3", "1e999"]],
  ["[2024-01-01, 12:30:45, '1', \"yes\"]", ["2024-01-01", "12:30:45", "1", "yes"]],
  ["[9007199254740993, -9223372036854775808]", [9007199254740993n, -9223372036854775808n]],
  ["[!!str 1, !!int '1', !!binary aGk=, !custom 1]", ["1", 1, "hi", "1"]],
  ["{on: a, 1: b, '<<': c}", { true: "a", 1: "b", "<<": "c" }],
  ["{__proto__: {a: 1}}", JSON.parse('{"__proto__":{"a":1}}')],
  ["'{{ text }}'", "{{ text }}"],
  ["{a: &x {p: 1, q: 1}, b: {<<: *x, q: 2}, c: *x}", { a: { p: 1, q: 1 }, b: { p: 1, q: 2 }, c: { p: 1, q: 1 } }],
  ["{<<: [{p: 1}, {p: 2, q: 2}]}", { p: 1, q: 2 }],
  ["{p: 1, <<: {p: 2}}", { p: 2 }],
  ['{\n"a": [\n\t1\n]\n}\nother: |\n  x', { a: [1] }],
  ["\n  a: &x p\n  *x:\n    q: {*x: 1, r: {*x:2}}", { a: "p", p: { q: { p: 1, r: { p: 2 } } } }],
  ["[-, a:, {b:, c: 1}]", ["-", "a:", { "b:": null, c: 1 }]],
  [`"a\\'b\\\\'"`, "a'b\\'"],
  ["\n>-\n  a\nother: 1", "a"],
  ["[!!omap [a: 1], !!set {a}, {!!merge <<: {b: 1}}]", [[{ a: 1 }], { a: null }, { b: 1 }]],
  ["\n  a: 1 # c\u2028  b: 2\x85  c: 3", { a: 1, b: 2, c: 3 }],
  ["'a\u2028b'", "a\u2028b"],
  ['"a\n\tb"', "a b"],
  ['"a\nb"# c\nother: 1', "a b"],
])("spec: %s", async (text, value) => expect(await specOf(`spec: ${text}`)).toEqual(value));

test("any JSON value is read back from JSON and from YAML", async () => {
  const values = fc.jsonValue({ stringUnit: "grapheme" }).map((value) => {
    return JSON.parse(JSON.stringify(value), (key, item) =>
      key === "<<" ? undefined : Math.abs(item) > 2 ** 53 ? 1 : item,
    );
  });
  const roundTrip = fc.asyncProperty(values, async (spec) => {
    expect(await specOf(`spec: ${JSON.stringify(spec)}`)).toEqual(spec);
    expect(await specOf(stringify({ spec }, { defaultStringType: "QUOTE_SINGLE" }))).toEqual(spec);
  });
  await fc.assert(roundTrip, { seed: 1, numRuns: 300 });
});

test("no damage to a file makes the reader throw", async () => {
  const damage = fc.array(
    fc.tuple(
      fc.nat(clean.length),
      fc.constantFrom(..."\t\n:-?&*!|>'\"{}[],#%@\\".split(""), "<<: ", "---", "&a ", "*a"),
    ),
  );
  const survives = fc.asyncProperty(damage, async (edits) => {
    const text = edits.reduce((so, [at, added]) => so.slice(0, at) + added + so.slice(at), clean);
    for (const { location } of (await read(text)).faults)
      expect(location!.line).toBeLessThanOrEqual(text.split("\n").length);
  });
  await fc.assert(survives, { seed: 1, numRuns: 1000 });
});

describe("a broken document gets its line and cause, and its neighbours are read", () => {
  test.each([
    ["spec:\n\ta: 1", "file/syntax", 2, "indented with a tab"],
    ["spec:\n  a: 1\n  a: 2", "file/duplicate-key", 3, 'the key "a" appears twice'],
    ["apiVersion: v1", "file/duplicate-key", 1, 'the key "apiVersion" appears twice'],
    ["spec:\n  a: {{ .Values.a }}", "file/template", 2, "has not been rendered"],
    ["spec:\n  a: {{ .Release.Name }}-db", "file/template", 2, "has not been rendered"],
    ["{{- if .Values.a }}\nspec: {}\n{{- end }}", "file/template", 1, "has not been rendered"],
    ['spec: "open', "file/syntax", 2, "Missing closing"],
    ["spec:\n  a: b\n\t\n  c: d", "file/syntax", 3, "indented with a tab"],
    ["spec: [a\nother: 1\nmore: 2", "file/syntax", 2, "end with a ]"],
    ["spec: a: b", "file/syntax", 1, "not valid YAML or JSON"],
    ["spec: *.example.com", "file/syntax", 1, "refers to no complete anchor"],
    ["spec: &a [*a]", "file/syntax", 1, "refers to no complete anchor"],
    ["spec: .inf", "file/syntax", 1, "JSON has no number .inf"],
    ["spec: {<<: 1}", "file/syntax", 1, "takes a map"],
    ["spec: {[a]: 1}", "file/syntax", 1, "a key cannot be"],
    ["spec: !!int a", "file/syntax", 1, "its tag !!int"],
  ])("%j", async (text, rule, line, message) => {
    const { manifests, faults } = await read(`${json}\n---\n${head}${text}\n---\n${clean}`);
    expect(faults).toMatchObject([{ rule, message: expect.stringContaining(message), location: { line: line + 4 } }]);
    expect(manifests.map(({ value }) => value)).toEqual([thing, thing]);
  });
});

test.each([stringify([thing]), `[null, ${json}]\n`])("an array of manifests is refused: %j", async (text) => {
  const { manifests, faults } = await read(`${json}\n---\n${text}`);
  const message = "this is an array of manifests, which kubectl refuses";
  expect(faults).toMatchObject([{ rule: "file/syntax", severity: "deny", message, location: { line: 3, column: 1 } }]);
  expect(manifests).toHaveLength(1);
});

test.each<[string, string, string, boolean]>([
  ["JSON with comments", '{\n  // Strict: always\n  "a": 1 /* b */\n  "c": {}\n}', "file/syntax", false],
  ["a repeated key", "kindly: 1\nkindly: 2", "file/duplicate-key", false],
  ["a template", "a: {{ b }}", "file/template", false],
  ["a broken file of another kind", "kind: a: b", "file/syntax", false],
  ["a broken file of a guarded kind", '{"kind": "Thing"', "file/syntax", true],
  ["a control character", "a\0:\0", "file/syntax", false],
  ["a control character beside a guarded kind", `${head}a\0:\0`, "file/syntax", true],
  ["deep nesting", "[".repeat(200), "file/limit", false],
  ["deep nesting in a guarded kind", `${head}a: ${"[".repeat(200)}`, "file/limit", true],
])("%s is a fault when named, and in a folder only if it may hide a manifest", async (_name, text, rule, isShown) => {
  const folder = folderWith({ "a.json": text });
  const rules = async (...paths: string[]) => (await manifestsIn(readFiles(paths))).faults.map((fault) => fault.rule);
  expect(await rules(folder)).toEqual(isShown ? [rule] : []);
  expect(await rules(join(folder, "a.json"))).toEqual([rule]);
  expect(await rules(folder, join(folder, "a.json"))).toEqual([rule]);
});

describe("a long List, whose items are read one at a time", () => {
  const items = Array.from({ length: 600 }, (_, n) => ({ ...thing, metadata: { name: `n${n}` } }));
  const list = { apiVersion: "v1", items, kind: "List", metadata: {} };
  const asKubectl = stringify(list, { indentSeq: false, aliasDuplicateObjects: false });

  test.each([
    ["as kubectl writes it", asKubectl],
    ["with comments", asKubectl.replaceAll("\n- ", "\n  # a\n\n# b\n- ")],
    ["with aliases", stringify(list)],
    [
      "with JSON items",
      `${head.replace("Thing", "List")}items:\n${items.map((item) => `- ${JSON.stringify(item)} # a\n`).join("")}`,
    ],
    ["as JSON", JSON.stringify(list, undefined, 4)],
    ["as JSON on one line", JSON.stringify(list)],
  ])("%s keeps every value and place", async (_name, text) => {
    const { manifests, faults } = await read(text);
    expect(faults).toEqual([]);
    expect(manifests.map(({ value }) => value)).toEqual(items);
    for (const [n, manifest] of manifests.entries()) {
      const { text: line, column } = manifest.locate("metadata.name");
      expect(line!.slice(column - 1, column + 20)).toMatch(new RegExp(`^"?name"?: ?"?n${n}\\b`));
    }
  });

  test.each(["name: a: b", "name: a\n    name: b"])("reports the fault %j in a late item", async (broken) => {
    const text = asKubectl.replace("name: n590", broken);
    const line = text.slice(0, text.indexOf(broken) + broken.length).split("\n").length;
    expect((await read(text)).faults).toMatchObject([{ location: { line } }]);
  });

  test("may hold more tokens than one document", async () => {
    const item = JSON.stringify({ ...thing, spec: "a".repeat((limits.tokens * 8) / 50) });
    const { manifests } = await read(`{"kind": "List", "items": [${Array(51).fill(item).join()}]}`);
    expect(manifests).toHaveLength(51);
  });
});

describe("limits", () => {
  const nested = (depth: number) => `${head}spec: ${"[".repeat(depth - 1)}a${"]".repeat(depth - 1)}`;
  const levels = (write: (below: string) => string, count: number) =>
    `${head}l0: &l0 a\n${Array.from({ length: count }, (_, at) => `l${at + 1}: &l${at + 1} ${write(`*l${at}`)}\n`).join("")}`;

  test("the deepest nesting is read", async () => expect((await read(nested(limits.depth))).faults).toEqual([]));

  test.each([
    ["one level more", nested(limits.depth + 1), "nested more than 100"],
    ["a million brackets", nested(1e6), "nested more than 100"],
    ["block lists", `${head}spec:\n${"- ".repeat(1e5)}a`, "nested more than 100"],
    ["nesting by aliases", levels((below) => `[${below}]`, 200), "nested more than 100"],
    ["one long document", `${head}spec: [${"1,".repeat(limits.tokens / 2)}]`, "more than 500,000 tokens"],
    ["one long quoted string", `${head}spec: "${"a".repeat(limits.tokens * 8)}"`, "more than 500,000 tokens"],
    ["an alias bomb", levels((below) => `[${Array(9).fill(below).join(", ")}]`, 30), "more than 4 MiB"],
  ])("%s", async (_name, text, message) => {
    expect((await read(text)).faults).toMatchObject([
      { rule: "file/limit", message: expect.stringContaining(message) },
    ]);
  });

  test("a huge file and a binary one do not stop the others", async () => {
    const folder = folderWith({ "a.yaml": head, "b.yaml": Buffer.from(clean, "utf16le"), "c.yaml": clean });
    truncateSync(join(folder, "a.yaml"), limits.fileBytes + 1);
    const { manifests, faults } = await manifestsIn(readFiles([folder]));
    expect(faults.map(({ message }) => message)).toEqual([
      "the file is larger than 32 MiB",
      "the file holds a control character",
    ]);
    expect(manifests).toHaveLength(1);
  });
});

test("a folder gives each manifest file once, in order of name", async () => {
  const names = ["b/z.YML", "b/a.Json", "c.yaml", "a.txt", "README.md", ".git/a.yaml", "node_modules/a/package.json"];
  const folder = folderWith(Object.fromEntries(names.map((name) => [name, json])));
  symlinkSync(folder, join(folder, "b", "loop"));
  const { files } = await manifestsIn(readFiles([join(folder, "a.txt"), folder, join(folder, "c.yaml")]));
  expect(files.map((file) => relative(folder, file))).toEqual(["b/a.Json", "b/z.YML", "c.yaml", "a.txt"]);
});

test.each([
  ["", "1:1"],
  ["metadata.labels[a.b/c]", "5:5"],
  ["metadata.labels.a.b/c", "5:5"],
  ["metadata.labels[a]", "6:5"],
  ["spec.list[1]", "11:7"],
  ["spec.list[1].b", "12:7"],
  ["spec.list[1].missing.deeper", "11:7"],
  ["spec.list[9]", "9:3"],
  ["spec.merged.p", "8:16"],
])("the field %j is at %s", async (field, position) => {
  const text = `${head}metadata:\n  labels:\n    a.b/c: x\n    a: x\nspec:\n  base: &base {p: 1}\n  list:\n    - 0\n    - a: 1\n      b: 2\n  merged: {<<: *base}\n`;
  const { line, column } = (await read(text)).manifests[0]!.locate(field);
  expect(`${line}:${column}`).toBe(position);
});
