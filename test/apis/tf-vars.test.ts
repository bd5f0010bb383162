import { spawnSync } from "node:child_process";
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { computed } from "../../apis/hcl-literals.ts";
import { parseInputType } from "../../apis/input-type.ts";
import { readTfVars } from "../../apis/tf-vars.ts";
import { converted } from "../../handlers/resolved/conversion.ts";
import { parseJson } from "../../runtime/base/json.ts";
import { folderWith } from "../cli/run-command.ts";
import { seeded } from "../support/arbitraries.ts";
import { openTofu } from "../support/opentofu.ts";
import { hclAssigned } from "../support/tfvars-texts.ts";

let tofu: string;
beforeAll(async () => void (tofu = await openTofu()), 600_000);

/** The values that OpenTofu gives the variables v0, v1 and so on, which have these types. */
function valuesInOpenTofu(text: string, types: string[]): any[] | undefined {
  const cwd = folderWith({
    "main.tf": types.map((type, index) => `variable "v${index}" {\n type = ${type}\n default = null\n}\n`).join(""),
    "a.tfvars": text,
  });
  // In base64, so that nothing normalises or escapes the text again.
  const input = `base64encode(jsonencode([${types.map((_, index) => `var.v${index}`).join()}]))`;
  const { stdout, stderr } = spawnSync(tofu, ["console", "-no-color", "-var-file=a.tfvars"], {
    cwd,
    input,
    encoding: "utf8",
  });
  return stderr.includes("Error") ? undefined : (parseJson(Buffer.from(stdout, "base64").toString()) as any[]);
}

test("each value is OpenTofu's or unknown, and never another", () => {
  const texts = fc.sample(hclAssigned, { ...seeded, numRuns: 1000 });
  const text = texts.map((value, index) => `v${index} = ${value}`).join("");
  const wanted = valuesInOpenTofu(text, Array(texts.length).fill("any"))!;
  const { values, problem } = readTfVars(text);
  expect([problem, values.size, wanted.length]).toEqual([undefined, 1000, 1000]);
  const known = [...values.values()].flatMap((value, index) => (value === computed ? [] : { value, index }));
  expect(known.length).toBeGreaterThan(650);
  for (const { value, index } of known) expect(value, texts[index]).toEqual(wanted[index]);
});

test.each([
  ["a = 1\nv0 = upper(1)", "line 2, functions are not allowed"],
  ["v0 = [\n1,\nvar.secret\n]", "line 3, a string needs quotes"],
  ['v0 = "${secret}"', "line 1, a string needs quotes"],
  ["v0 = 1\n\nv0 = 2", "line 3, v0 is set twice"],
  ["v0 {\n}", "line 1, expected ="],
  ["v0: secret", "line 1, expected ="],
  ["v0 = 'secret'", "line 1, expected a value, with any string in double quotes"],
  ['{"v0": 1}', "line 1, expected a variable's name"],
  ["v0 = 1 v1 = 2", "line 1, expected a line break"],
  ["v0 = [1\n2]", "line 2, expected a comma"],
  ["v0 = { a = 1 b = 2 }", "line 1, expected a comma"],
  ["v0 =\n1", "line 1, expected a value"],
  ['v0 = "secret\nv1 = "b"', "line 1, a string is not closed"],
  ['v0 = "C:\\secret"', "line 1, a backslash"],
  ['v0 = "\\ud800"', "line 1, a backslash"],
  ["\nv0 = <<EOT\nsecret\nEOT", "line 2, a heredoc is not closed"],
  ["v0 = 1 /* secret", "line 1, expected a value"],
])("like OpenTofu, it refuses %j", (text, message) => {
  const { problem } = readTfVars(text);
  expect(problem).toEqual({ message: expect.stringContaining(message), isPastLimit: false });
  expect(problem!.message).not.toContain("secret");
  expect(valuesInOpenTofu(text, ["any"])).toBeUndefined();
});

test("a file as Windows saves it reads the same, and an expression hides only its own variable", () => {
  const { values } = readTfVars("\ufeff# a\r\na = 400 + 400\r\nb = {\r\n  c = 1 // d\r\n}\r\n");
  expect(Object.fromEntries(values)).toEqual({ a: computed, b: { c: 1 } });
});

test.each([
  [`a = "${"a".repeat(262_144)}"`, "262144 characters"],
  [`a = [${"1,".repeat(20_000)}]`, "20000 values"],
  [`a = <<E\n${"\n".repeat(20_000)}E\n`, "20000 values"],
  ...["[", "(", "{a=", '"${', "1?"].map((opening) => [`a = ${opening.repeat(10_000)}`, "64 levels"]),
])("past a limit, nothing is read: %#", (text, limit) =>
  expect(readTfVars(text)).toEqual({
    values: new Map(),
    problem: { message: `it has more than ${limit}`, isPastLimit: true },
  }),
);

test("values are converted to a type as OpenTofu converts them", () => {
  const server = 'object({ a = optional(bool, "true"), b = optional(object({ c = optional(number, -1) }), {}) })';
  const cases: [string, ...unknown[]][] = [
    ["bool", "1", "0", "true", "false", true],
    ["number", "5", "+5", "-.5", "1e3", "9007199254740993", 5],
    ["string", 5, 0.1, 1e21, 1.5e-7, true, "a"],
    ["set(string)", ["b", 1, "a", "1"]],
    ["set(number)", [10, "9", 9]],
    [
      "set(map(number))",
      [
        { a: 1, b: 2 },
        { b: "2", a: 1 },
      ],
    ],
    ["map(any)", { a: 1, b: "x", c: true }, { a: 1 }],
    ["list(any)", [1, "x"]],
    ["tuple([string, number])", [1, "1"]],
    ["any", { a: "1" }],
    [server, {}, { a: null, b: null }, { a: "0", b: { c: "2" }, extra: 1 }, null],
    [`map(list(${server}))`, { x: [{}, { a: false }] }],
  ];
  const all = cases.flatMap(([type, ...values]) => values.map((value) => ({ type, value })));
  const text = all.map(({ value }, index) => `v${index} = ${JSON.stringify(value)}\n`).join("");
  const types = all.map(({ type }) => type);
  expect(all.map(({ type, value }) => converted(value, parseInputType(type)))).toEqual(valuesInOpenTofu(text, types));
});

test("a plan's form of a type is taken as it is", () => {
  const value = converted([{ a: "1", c: 1 }], ["list", ["object", { a: "bool", b: "string" }, ["b"]]]);
  expect(value).toEqual([{ a: true }]);
});
