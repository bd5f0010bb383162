import fc from "fast-check";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { extendGatehouse, type TerraformRule } from "kube-gatehouse/terraform";
import { partsOf } from "../../handlers/run/json-parts.ts";
import { folderWith, runInProcess } from "../cli/run-command.ts";
import { gatehouse } from "../support/built-operator.ts";
import { cloudResource, configuration, provider, revision } from "../support/objects.ts";

async function partsIn(text: string) {
  const parts = [];
  for await (const { key, bytes } of partsOf(Buffer.from(text))) parts.push([key, JSON.parse(bytes.toString())]);
  return parts;
}

describe("cutting JSON into parts", () => {
  const tricky = fc.string({ unit: fc.constantFrom('"', "\\", ",", ":", "{", "}", "[", "]", "é", " ") });
  const value = fc.oneof(fc.jsonValue(), tricky, fc.dictionary(tricky, tricky));
  const containers = fc.oneof(fc.array(value), fc.dictionary(fc.stringMatching(/^[a-z_]{1,8}$/), value));

  test("gives what parsing it whole does, however it is indented", async () => {
    const holds = async (json: object, indent: string) => {
      const text = JSON.stringify(json, undefined, indent);
      const expected = Object.entries(JSON.parse(text)).map(([key, item]) => [Array.isArray(json) ? "" : key, item]);
      expect(await partsIn(`${text}\r\n`)).toEqual(expected);
    };
    await fc.assert(fc.asyncProperty(containers, fc.constantFrom("", "  ", "\t"), holds), { seed: 1, numRuns: 500 });
  });

  test("notices any text that is cut short", async () => {
    const holds = async (json: object, at: number) => {
      const text = JSON.stringify(json);
      await expect(partsIn(text.slice(0, at % text.length))).rejects.toThrow(SyntaxError);
    };
    await fc.assert(fc.asyncProperty(containers, fc.nat(), holds), { seed: 1, numRuns: 500 });
  });
});

const change = (type: string, actions: string[], details: object = {}, more: object = {}) => ({
  address: `${type}.x`,
  mode: "managed",
  type,
  name: "x",
  change: { actions, before: null, after: {}, ...details },
  ...more,
});
const planOf = (changes: object[], more: object = {}) =>
  JSON.stringify({ format_version: "1.2", planned_values: {}, resource_changes: changes, ...more });
const withVariable = (value: unknown, declared: object) =>
  planOf([], { variables: { x: { value } }, configuration: { root_module: { variables: { x: declared } } } });

interface Given {
  spec?: object;
  objects?: object[];
  costs?: string;
  operator?: typeof gatehouse;
}

async function check(
  plan: string | Buffer | undefined,
  { spec, objects = [configuration("db")], costs, operator = gatehouse }: Given = {},
) {
  const guardrail = spec && {
    apiVersion: "kube-gatehouse.io/v1alpha1",
    kind: "Guardrail",
    metadata: { name: "g" },
    spec,
  };
  const list = (items: unknown[]) => JSON.stringify({ apiVersion: "v1", kind: "List", items: items.filter(Boolean) });
  const folder = folderWith({
    "db.json": list(objects),
    "given.json": list([provider("aws"), revision("queue-1"), guardrail]),
    plan: plan ?? "",
    costs: costs ?? "",
  });
  const flags = Object.entries({ plan, costs }).flatMap(([name, text]) =>
    text === undefined ? [] : `--${name}=${join(folder, name)}`,
  );
  const args = [
    "check",
    join(folder, "db.json"),
    "--complete",
    "-o",
    "json",
    ...flags,
    "--given",
    join(folder, "given.json"),
  ];
  const { code, stdout, stderr } = await runInProcess(operator, args);
  const findings: any[] =
    code === 2 ? [] : JSON.parse(stdout).findings.filter(({ severity }: any) => severity !== "warn");
  return { code, messages: findings.map(({ message }) => message), stderr: stderr.replaceAll(`${folder}/`, "") };
}
const ruled = (expression: string, more: object = {}) => ({
  spec: { planRules: [{ name: "r", expression, message: "no", ...more }] },
});

describe("a plan rule", () => {
  const everyKind = planOf([
    change("a_create", ["create"]),
    change("a_update", ["update"]),
    change("a_replace", ["delete", "create"]),
    change("b_replace", ["create", "delete"]),
    change("b_delete", ["delete"]),
    change("b_forget", ["forget"]),
    change("b_same", ["no-op"]),
    change("b_data", ["read"], {}, { mode: "data" }),
  ]);

  test.for([
    { resources: ["*"], expected: "a_create a_update a_replace b_replace" },
    { resources: ["a_*"], actions: ["replace", "delete"], expected: "a_replace" },
    { resources: ["b_*", "a_update"], actions: ["delete", "forget", "update"], expected: "a_update b_delete b_forget" },
    { resources: ["a_"], expected: "" },
  ])("on $resources and $actions judges $expected", async ({ expected, ...selection }) => {
    const { messages } = await check(everyKind, ruled("false", selection));
    expect(messages.map((message) => message.replace(".x: no", "")).join(" ")).toBe(expected);
  });

  const after = { public: true, unset: null, big: 0, tags: { a: "b", none: null }, list: [null, { a: 1 }] };
  const details = {
    after,
    after_unknown: { arn: true, tags: { later: true }, list: [true, {}], unset: false, empty: [] },
  };
  const one = planOf([change("db", ["create"], details)]).replace('"big":0', '"big":9007199254740993');
  test.for([
    ["change.after.public && change.before == null && change.action == 'create' && change.name == 'x'", []],
    ["!has(change.after.unset) && !has(change.after.tags.none) && !has(change.after.empty)", []],
    ["change.after.big == 9007199254740993 && change.after.tags.a == 'b' && change.after.list[1].a == 1", []],
    [
      "has(change.after.arn) && !known(change.after.arn) && !known(change.after.tags) && !known(change.after.list[0])",
      [],
    ],
    ["change.after.arn == 'a' || true", []],
    ["change.after.arn != 'a'", ["db.x: this rule cannot be checked, since arn is known only after apply"]],
    ["terraform.plan.changes.size() == 1 && terraform.plan.changes[0] .address == change.address", []],
    ["terraform.plan.monthlyCost < 1.0", ["db.x: this rule cannot be checked, since this plan has no cost report"]],
  ] as const)("%s", async ([expression, messages]) => {
    expect((await check(one, ruled(expression, { resources: ["db"] }))).messages).toEqual(messages);
  });

  test("reads a whole cost as a double", async () => {
    const costs = '{"projects":[{"totalMonthlyCost":"1"}],"totalMonthlyCost":"900"}';
    const rule = ruled("terraform.plan.monthlyCost * 0.5 < 400.0", {
      messageExpression: "'%.1f'.format([terraform.plan.monthlyCost])",
    });
    expect((await check(planOf([]), { ...rule, costs })).messages).toEqual(["900.0"]);
  });

  test("gives no finding without a plan, and judges a CloudResource's with one", async () => {
    expect(await check(undefined, ruled("false"))).toMatchObject({ code: 0, messages: [] });
    expect(await check(planOf([]), { ...ruled("false"), objects: [cloudResource("db")] })).toMatchObject({
      code: 1,
      messages: ["no"],
    });
  });

  test.for([
    [{}, "it needs rules, planRules or approval"],
    [ruled("change.type == 'a'").spec, "change"],
    [ruled("change.afetr.a", { resources: ["*"] }).spec, "afetr"],
    [ruled("true", { actions: ["delete"] }).spec, "actions need resources"],
    [ruled("oldObject == null").spec, "a plan has no oldObject"],
    [{ rules: ruled("terraform.plan.monthlyCost < 1.0").spec.planRules }, "plan"],
    [{ ...ruled("true").spec, rules: ruled("true").spec.planRules }, "two rules are named r"],
  ] as const)("is refused in %j", async ([spec, text]) => {
    const objects = [{ apiVersion: "kube-gatehouse.io/v1alpha1", kind: "Guardrail", metadata: { name: "bad" }, spec }];
    expect((await check(undefined, { objects })).messages).toEqual([expect.stringContaining(text)]);
  });
});

describe("an ordinary rule is judged on the plan's variables", () => {
  const optional = ["object", { gb: "number", tier: "string" }, ["tier"]];
  test.for([
    { value: "1", declared: { type: "bool" }, holds: "x == true" },
    { value: ["5"], declared: { type: ["list", "number"] }, holds: "x == [5]" },
    { value: "1", declared: {}, holds: "x == '1'" },
    { value: null, declared: { default: 7 }, holds: "x == 7" },
    { value: { a: null, b: 1 }, declared: {}, holds: "x == {'b': 1}" },
    { value: { gb: "20" }, declared: { type: optional }, holds: "x.gb == 20 && !known(x.tier)" },
    {
      value: { gb: 1, tier: null },
      declared: { type: optional, default: { gb: 1, tier: null } },
      holds: "!has(x.tier)",
    },
  ])("where $value under $declared has $holds", async ({ value, declared, holds }) => {
    const rule = (name: string, not: string) => ({
      name,
      message: name,
      expression: `!has(terraform.variables.x) || ${not}cel.bind(x, terraform.variables.x, ${holds})`,
    });
    const spec = { rules: [rule("holds", ""), rule("opposite", "!")] };
    expect((await check(withVariable(value, declared), { spec })).messages).toEqual(["opposite"]);
  });

  test("and a fault of both the manifest and the plan is told once", async () => {
    const spec = { rules: [{ name: "r", expression: "terraform.variables.x < 5", message: "no" }] };
    const objects = [configuration("db", { variables: { x: 7 } })];
    expect((await check(withVariable(7, {}), { spec, objects })).messages).toEqual(["no"]);
  });
});

describe("an extension's rule", () => {
  const details = {
    after: { size: 9, password: "hunter2" },
    after_sensitive: { password: true },
    after_unknown: { arn: true },
  };
  const plan = planOf([change("db", ["create"], details)]);
  const telling = (tell: (after: any) => unknown): TerraformRule => ({
    id: "acme/told",
    description: "It is strong.",
    check: ({ terraform }) =>
      terraform.plan?.changes.flatMap(({ after }) => (tell(after) ? { field: "", message: String(tell(after)) } : [])),
  });
  const throwing = (text: string) => {
    throw new Error(text);
  };
  test.for([
    { reads: "a value", tell: (after: any) => `size ${after.size}`, message: "size 9" },
    {
      reads: "an unknown",
      tell: (after: any) => after.arn,
      message: "this rule cannot be checked, since arn is known only after apply",
    },
    { reads: "a sensitive value", tell: (after: any) => after.password.toUpperCase(), message: "(SENSITIVE)" },
    {
      reads: "the value that is sensitive",
      tell: (after: any) => after.password.length < 8 && after.password,
      message: "a sensitive value of the plan breaks the rule: It is strong",
    },
    {
      reads: "one, and throws it",
      tell: (after: any) => throwing(after.password),
      message: "the rule failed, as it would in the webhook: (sensitive)",
    },
  ])("that reads $reads", async ({ tell, message }) => {
    expect((await check(plan, { operator: extendGatehouse({ rules: [telling(tell)] }) })).messages).toEqual([message]);
  });
});

describe("check --plan", () => {
  const plan = planOf([change("db", ["create"], { after: { name: "é" } })]);
  const utf16 = Buffer.from(
    `\ufeff${JSON.stringify(JSON.parse(plan), undefined, 2).replaceAll("\n", "\r\n")}`,
    "utf16le",
  );
  test.for([
    { saved: "with a byte-order mark", bytes: Buffer.from(`\ufeff${plan}\r\n`) },
    { saved: "by Windows PowerShell", bytes: utf16 },
    { saved: "as big-endian UTF-16", bytes: Buffer.from(utf16).swap16() },
  ])("reads a plan saved $saved", async ({ bytes }) => {
    expect((await check(bytes, ruled("change.after.name != 'é'", { resources: ["db"] }))).messages).toEqual([
      "db.x: no",
    ]);
  });

  test.for([
    ['{"format_version":"1.0","terraform_version":"1.11.5","values":{}}', "is a state file"],
    ['{"format_version":"1.0"}', "is a state file"],
    ['{"version":4,"lineage":"a","resources":[]}', "is a state file"],
    ["PK\x03\x04\x14\x00", "is a binary plan"],
    ['{"@level":"info","@message":"OpenTofu"}\n{"@level":"info"}', 'is the log of "plan -json"'],
    [planOf([], { errored: true }), "errored"],
    [planOf([], { format_version: "2.0" }), "has a format newer than 1.x"],
    [planOf([change("db", ["explode"])]), "has a change with no address or type, or with actions"],
    [plan.slice(0, -9), "is cut short, or is not JSON"],
    [`${plan}${plan}`, "is cut short, or is not JSON"],
    ["", "is cut short, or is not JSON"],
    ["Terraform will perform the following actions:", "is cut short, or is not JSON"],
    ['{"kind":"List"}', "is not Terraform's"],
    [plan.replace('"é"', `[${"{},".repeat(200_000)}{}]`), "has over 200000 values in one resource"],
    [plan.replace('"é"', "[".repeat(5000) + "]".repeat(5000)), "is nested more than 100 levels"],
  ] as const)("says what is wrong with file %#", async ([text, problem]) => {
    expect(await check(text)).toMatchObject({ code: 2, stderr: expect.stringContaining(`plan ${problem}`) });
  });

  test.for([
    {
      given: { objects: [configuration("a"), cloudResource("b")] },
      problem: "exactly one Configuration or CloudResource, and the files hold 2",
    },
    { given: { objects: [provider("other")] }, problem: "the files hold 0" },
    { given: { costs: "{}" }, problem: "costs is no Infracost report" },
  ])("says $problem", async ({ given, problem }) => {
    expect(await check(plan, given)).toMatchObject({ code: 2, stderr: expect.stringContaining(problem) });
  });
});
