import { resolveView } from "kube-gatehouse/terraform";
import { expect, test } from "vitest";
import { Subject } from "../../handlers/resolved/subject.ts";
import { isPresent, valueOfVariable } from "../../handlers/resolved/variables.ts";
import { MemoryReader } from "../../runtime/testing/memory-reader.ts";
import { cloudResource, configuration, context, defaulting, revision } from "../support/objects.ts";
import { expectFindings } from "../support/review.ts";

const guardrail = (expression: string): any => ({
  apiVersion: "kube-gatehouse.io/v1alpha1",
  kind: "Guardrail",
  metadata: { name: "g" },
  spec: { rules: [{ name: "r", expression, message: "No." }] },
});
const holding = (name: string, values: object) =>
  context(name, {
    variables: Object.fromEntries(Object.entries(values).map(([key, value]) => [key, { description: "d", value }])),
  });
const site = holding("site", { region: "eu", tags: { a: null, b: "1" }, count: "5" });
const offering = (inputs: object[], template: object = {}) =>
  revision("r", "queue", "1.0.0", {
    configuration: { module: "m", providerRef: { name: "aws" }, ...template },
    inputs: inputs.map((input) => ({ description: "d", ...input })),
  });
const variablesOf = async (object: any, ...cluster: any[]) =>
  (await resolveView(object, new MemoryReader([site, ...cluster]) as any))!.terraform.variables;
const region = { context: "site", key: "region" };

test.each<[string, object, object]>([
  ["tfVars is the weakest", { tfVars: "a = 1\nb = { c = 1 }", variables: { b: { d: 1 } } }, { a: 1, b: { d: 1 } }],
  ["valueFrom is lost without variables", { tfVars: 'region = "ap"', valueFrom: [region] }, { region: "ap" }],
  ["or with empty ones", { variables: {}, valueFrom: [{ secret: "s", key: "k", name: "a" }] }, {}],
  ["a null is enough to keep it", { variables: { a: null }, valueFrom: [region] }, { region: "eu" }],
  [
    "it beats an expression",
    { tfVars: "region = 1 + 1", variables: { a: 1 }, valueFrom: [region] },
    { a: 1, region: "eu" },
  ],
  [
    "a missing optional key",
    { variables: { a: 1 }, valueFrom: [{ context: "site", key: "a", optional: true }] },
    { a: 1 },
  ],
  [
    "a missing optional Context",
    { variables: { a: 1 }, valueFrom: [{ context: "no", key: "a", optional: true }] },
    { a: 1 },
  ],
  ["nulls in maps", { variables: { a: null, b: { c: null }, d: [null, { e: null }] } }, { b: {}, d: [null, {}] }],
  ["a null hides tfVars", { tfVars: "a = 1\nb = null\nc = 1 + 1", variables: { a: null, c: null } }, {}],
  [
    "a Context's nulls",
    { variables: { tags: 1 }, valueFrom: [{ context: "site", key: "tags" }] },
    { tags: { b: "1" } },
  ],
])("a Configuration: %s", async (_name, spec, expected) =>
  expect(await variablesOf(configuration("c", spec))).toEqual(expected),
);

const db = "object({ name = string multi = optional(bool, true) size = optional(number) })";
test.each<[string, object[], object, object, object?]>([
  ["optional()", [{ key: "db", type: db }], { db: { name: "a", multi: null } }, { db: { name: "a", multi: true } }],
  ["no value gets no defaults", [{ key: "db", type: db }], {}, {}],
  [
    "a type",
    [
      { key: "a", type: "bool" },
      { key: "b", type: "number", default: { value: "5" } },
    ],
    { a: "1" },
    { a: true, b: 5 },
  ],
  ["what cannot be converted", [{ key: "a", type: "bool" }], { a: "yes" }, { a: "yes" }],
  ["a bare object keeps all", [{ key: "a", type: "object" }], { a: { b: 1, c: "x" } }, { a: { b: 1, c: "x" } }],
  ["a type at a path", [{ key: "a.b", type: "number" }], { "a.b": "2" }, { a: { b: 2, c: "3" } }, { a: { c: "3" } }],
  ["an index", [], { "cidrs.0": "x" }, { cidrs: ["x", "b"] }, { cidrs: ["a", "b"] }],
  ["appending", [{ key: "n.-1", type: "number" }], { "n.-1": "2" }, { n: ["1", 2] }, { n: ["1"] }],
  ["a new list", [], { "a.1.b": 1, "c.-1": 1 }, { a: [null, { b: 1 }], c: [1] }],
  ["a number in a map", [], { "ports.80": "x" }, { ports: { 80: "x" } }, { ports: {} }],
  ["an escaped dot", [], { "tags.a\\.b": 1 }, { tags: { "a.b": 1 } }],
  ["the Revision's own dots", [], { a: 1 }, { a: 1, "b.c": 1 }, { "b.c": 1 }],
])("a CloudResource: %s", async (_name, inputs, variables, expected, template) =>
  expect(await variablesOf(cloudResource("o", { variables }), offering(inputs, { variables: template }))).toEqual(
    expected,
  ),
);

test("values from Contexts and Policies are converted too", async () => {
  const order = cloudResource("o", { valueFrom: [{ context: "site", key: "count" }] });
  const offer = offering([
    { key: "count", type: "number" },
    { key: "open", type: "bool" },
  ]);
  expect(await variablesOf(order, offer, defaulting("p", { open: "false" }))).toEqual({ count: 5, open: false });
});

test("a huge index makes no huge list", async () => {
  const variables = Object.fromEntries(Array.from({ length: 100 }, (_, index) => [`a${index}.999999999`, 1]));
  expect(Object.values(await variablesOf(cloudResource("o", { variables }), offering([]))).flat()).toHaveLength(20_100);
});

const unknown = "deny guardrail/g/r is unknown";
const huge = holding("huge", { a: "a".repeat(300_000) });
const hundred = `list(object({${Array.from({ length: 100 }, (_, index) => `a${index} = optional(number, 1)`).join()}}))`;
test.each<[string, string, any, any[], ...string[]]>([
  ["a literal in tfVars", "!has(terraform.variables.b)", configuration("c", { tfVars: "a = <<-E\n  {}\n  E\n" }), []],
  ["an expression", "terraform.variables.a == 2", configuration("c", { tfVars: "a = 1 + 1" }), [], unknown],
  [
    "text that Terraform refuses",
    "!has(terraform.variables.b)",
    configuration("c", { tfVars: "\na = 'x'" }),
    [],
    "deny configuration/tf-vars spec.tfVars: Terraform would refuse this: at line 2",
    unknown,
  ],
  [
    "text past a limit",
    "!has(terraform.variables.b)",
    configuration("c", { tfVars: "#".repeat(300_000) }),
    [],
    "warn configuration/tf-vars Guardrails cannot tell",
    unknown,
  ],
  [
    "a region that Terraform never gets",
    "terraform.variables.region == 'eu'",
    configuration("c", { tfVars: 'region = "ap"', valueFrom: [region] }),
    [],
    "warn configuration/value-from-ignored",
    "deny guardrail/g/r No",
  ],
  [
    "an order's",
    "true",
    cloudResource("o"),
    [offering([], { valueFrom: [region] })],
    "warn cloudresource/value-from-ignored",
  ],
  [
    "a Policy's default saves it",
    "true",
    cloudResource("o"),
    [offering([], { valueFrom: [region] }), defaulting("p", { a: 1 })],
  ],
  ["a null", "has(terraform.variables.a)", configuration("c", { variables: { a: null } }), [], "deny guardrail/g/r No"],
  [
    "a Context that is too large to keep",
    "terraform.variables.a == 1",
    configuration("c", { variables: { a: 1 }, valueFrom: [{ context: "huge", key: "a", optional: true }] }),
    [huge],
    unknown,
  ],
  [
    "a default that is an expression",
    "terraform.variables.a.b == 2",
    cloudResource("o", { variables: { a: {} } }),
    [offering([{ key: "a", type: "object({ b = optional(number, 1 + 1) })" }])],
    unknown,
  ],
  [
    "too many defaults",
    "terraform.variables.a.size() > 0",
    cloudResource("o", { variables: { a: Array(19_000).fill({}) } }),
    [offering([{ key: "a", type: hundred }])],
    unknown,
  ],
  ...[{}, { default: { value: 1 } }].map((more): [string, string, any, any[], string] => [
    "a null for a required input",
    "true",
    cloudResource("o", { variables: { a: null } }),
    [offering([{ key: "a", required: true, ...more }])],
    "deny cloudresource/input-required spec.variables.a",
  ]),
])("%s", (_name, expression, object, cluster, ...expected) =>
  expectFindings({ object, cluster: [site, guardrail(expression), ...cluster] }, expected),
);

test("a view has the module's parts, and its variables can be awaited though some are unknown", async () => {
  const view = await resolveView(configuration("c", { tfVars: "?" }), new MemoryReader([]) as any);
  expect(view!.terraform.source).toEqual({
    host: "git.example.test",
    path: "platform/queue",
    subdirectory: "",
    ref: "v3",
  });
  const variables = await Promise.resolve(view!.terraform.variables);
  expect(() => variables["a"]).toThrow("variable a is unknown");
});

test("resolving some variables reads only their Contexts, and leaves the others unknown", async () => {
  const [memory, read] = [new MemoryReader([site, holding("other", { a: 2 })]), [] as string[]];
  const cluster: any = { get: (kind: any, ref: any) => (read.push(ref.name), memory.get(kind, ref)) };
  const valueFrom = [region, { context: "other", key: "a", optional: true }];
  const subject = new Subject(configuration("c", { variables: { a: 1 }, valueFrom }), cluster);
  const some = (await subject.resolve(["module", "variables"], ["region"]))!;
  const [wanted, other] = ["region", "a"].map((name) => valueOfVariable(some.variables!, name));
  expect([read, wanted, isPresent(other)]).toEqual([["site"], "eu", true]);
  expect(other).toMatchObject({ reason: expect.stringContaining("Context other, which was not read") });
  expect(valueOfVariable((await subject.resolve(["variables"]))!.variables!, "a")).toBe(2);
});
