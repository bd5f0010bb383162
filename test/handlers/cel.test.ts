import { expect, test } from "vitest";
import { Compiler } from "../../handlers/cel/expression.ts";
import { Unknown } from "../../index.ts";
import { configuration } from "../support/objects.ts";

const variables = [
  { name: "all", expression: "terraform.variables" },
  { name: "region", expression: "terraform.variables.region" },
  { name: "moved", expression: "oldTerraform.variables.region != variables.region" },
];
const compile = (text: string): any => new Compiler(variables).condition(text);

test.each([
  ["true && nope", 1, 9, "Unknown variable: nope"],
  ["true &&\n  terraform.module == 1", 2, 13, "no such overload"],
  ["has(terraform.modul)", 1, 15, "modul"],
  ["terraform.source.rev == ''", 1, 18, "host, path, subdirectory, ref"],
  ["(true) && terraform.module.matches('(')", 1, 36, "missing closing )"],
  ["true && 'a'.formt([])  == ''", 1, 9, "string.formt("],
  ["sets.contains(1, 2)", 1, 1, "sets.contains(int, int)"],
  ["9223372036854775808 > 0", 1, 1, "overflow"],
  ["variables.nope", 1, 1, "variables.nope is not among"],
  ["1 + 1", 1, 1, "gives a int"],
  ["", 1, 1, "quote one that starts with !"],
])("%j is refused at its place", (text, line, column, message) => {
  expect(compile(text)).toEqual({ line, column, message: expect.stringContaining(message) });
});

test.each<[string, object]>([
  ["true", { parts: [], variableNames: [], isAboutWrite: false }],
  [
    "terraform.source.ref != '' && has(terraform.variables.a)",
    { parts: ["module", "variables"], variableNames: ["a"] },
  ],
  ["namespaceObject.metadata.name == '' || terraform.?provider.hasValue()", { parts: ["namespace", "provider"] }],
  ["[terraform].size() == 1", { parts: ["module", "variables", "provider"], variableNames: undefined }],
  ["terraform.variables['a-b'].c == terraform.variables.?d.orValue(1)", { variableNames: ["a-b", "d"] }],
  ["terraform.variables[object.kind]", { variableNames: undefined }],
  ["'a' in terraform.variables", { variableNames: ["a"] }],
  ["variables.all.a", { variableNames: undefined }],
  ["variables.moved", { variableNames: ["region"], oldParts: ["variables"], isAboutWrite: true, readsUser: false }],
  ["request.userInfo.username == ''", { isAboutWrite: true, readsUser: true }],
  ["[{'a': true}].all(request, request.a)", { isAboutWrite: false }],
])("%s reads %j", (text, reads) => expect(compile(text)).toMatchObject(reads));

test.each([
  ["object.spec.modul == ''", "modul"],
  ["has(object.spec.enableAutoAproval)", "enableAutoAproval"],
  ["object.?spec.?providerRef.?nmae.hasValue()", "nmae"],
  ["object.metadata['lables'] == {}", "lables"],
  ["object.spec.?valueFrom.orValue([]).all(from, !has(from.secrt))", "secrt"],
  ["object.spec.valueFrom[0].secrt == ''", "secrt"],
  ["has(namespaceObject.metadata.anotations)", "anotations"],
  ["has(oldObject.spc)", "spc"],
  ["terraform.?modul.hasValue()", "modul"],
  ["has(object.spec.tfVars) || has(object.status.configurationName) || has(object.spec.plan.revision)", undefined],
  ["object.spec.variables.any.thing == object.metadata.labels.team", undefined],
  ["object.metadata.ownerReferences.all(owner, owner.kind == namespaceObject.status.phase)", undefined],
])("in %s, the misspelt field is %s", (text, field) => {
  expect(compile(text).misspelt.map(({ message }: any) => /no field (\w+)/.exec(message)![1])).toEqual(
    field ? [field] : [],
  );
});

test("expressions that share a view each see the fields of the object that they read", () => {
  const view = { object: configuration("c") };
  const texts = [
    "object.metadata.labels == {}",
    "has(object.spec) && !has(object.status) && !has(object.constructor)",
    "object['kind'] == 'Configuration'",
    "object.size() == 4",
  ];
  expect(texts.map((text) => compile(text).evaluate(view))).toEqual([true, true, true, true]);
});

test("further variables can be declared, and given with a budget", () => {
  const compiler = new Compiler([{ name: "size", expression: "change.size" }], {
    values: { change: {} },
    terraform: { plan: {} },
  });
  const expression: any = compiler.condition("variables.size < terraform.plan.most && terraform.module == 'm'");
  const judge = (size: unknown, budget?: number) =>
    expression.evaluate({ module: "m" }, { values: { change: { size } }, terraform: { plan: { most: 5 } }, budget });
  expect([judge(1), judge(9), judge(new Unknown("later"))]).toEqual([true, false, { unknown: "later" }]);
  expect(judge(1, 3)).toEqual({ error: expect.stringContaining("over 3 steps") });
});
