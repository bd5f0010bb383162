import { expect, test } from "vitest";
import { compile } from "../../handlers/cel/expression.ts";
import { configuration } from "../support/objects.ts";

const evaluate = (text: string, known: object) =>
  (compile(text) as any).evaluate({
    object: configuration("c"),
    variables: { known, unknown: new Map(), hasTfVars: false },
  });

test.each([
  ["true && nope", 1, 9, "Unknown variable: nope"],
  ["true &&\n  terraform.module == 1", 2, 3, "no such overload"],
  ["has(terraform.modul)", 1, 15, "modul"],
  ["(true) && terraform.module.matches('(')", 1, 36, "missing closing )"],
  ["true && 'a'.format([])  == ''", 1, 9, "format"],
  ["1 + 1", 1, 1, "gives a int"],
  ["", 1, 1, "quote one that starts with !"],
])("%j is refused at its place", (text, line, column, message) => {
  expect(compile(text)).toEqual({ line, column, message: expect.stringContaining(message) });
});

test.each([
  ["true", []],
  ["terraform.module != '' && has(terraform.variables.a)", ["module", "variables"]],
  ["namespaceObject.metadata.name == '' || terraform.?provider.hasValue()", ["namespace", "provider"]],
  ["[terraform].size() == 1", ["module", "variables", "provider"]],
])("%s reads %j", (text, parts) => expect(compile(text)).toMatchObject({ parts }));

const items = Array.from({ length: 5000 }, (_, index) => index);
test.each([
  "terraform.variables.items.all(a, terraform.variables.items.all(b, terraform.variables.items.all(c, a + b + c >= 0)))",
  // A loop that is cut short must not give its partial answer.
  "!terraform.variables.items.exists(a, terraform.variables.items.exists(b, terraform.variables.items.exists(c, c < 0))) || true",
])("a costly expression fails, and is no pass", async (text) => {
  expect(await evaluate(text, { items })).toEqual({ error: expect.stringContaining("100 ms") });
});

test("a pattern takes linear time, on a text of bounded length", async () => {
  const text = "terraform.variables.text.matches('^(a+)+$')";
  expect(await evaluate(text, { text: `${"a".repeat(100)}!` })).toBe(false);
  expect(await evaluate(text, { text: "a".repeat(300_000) })).toEqual({ error: expect.stringContaining("262144") });
});

test("expressions that share a view each see the fields of the object that they read", () => {
  const view = { object: configuration("c") };
  const texts = [
    "object.metadata.labels == {}",
    "has(object.spec) && !has(object.status) && !has(object.constructor)",
    "object['kind'] == 'Configuration'",
    "object.size() == 4",
  ];
  expect(texts.map((text) => (compile(text) as any).evaluate(view))).toEqual([true, true, true, true]);
});
