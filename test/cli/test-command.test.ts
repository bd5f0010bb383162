import { describe, expect, test } from "vitest";
import { extendGatehouse } from "kube-gatehouse/terraform";
import { admit } from "kube-gatehouse/testing";
import { modulePinned } from "../../cli/init/templates/extend/src/module-pinned.ts";
import { checkIn, configuration, manifest, namespace, platform, runIn, yaml } from "./repository.ts";

const own = (kind: string, name: string, spec: object) => {
  return { apiVersion: "kube-gatehouse.io/v1alpha1", kind, metadata: { name }, spec };
};
const expressions = {
  size: "terraform.variables.gb <= 500",
  grows: "oldTerraform == null || terraform.variables.gb >= oldTerraform.variables.gb",
  who: "!('interns' in request.userInfo.groups)",
};
const guardrail = (given: object = expressions) =>
  own("Guardrail", "db", {
    rules: Object.entries(given).map(([name, expression]) => ({ name, expression, message: `breaks ${name}` })),
  });
const sized = (gb: number, name = "db", metadata = {}) => configuration(name, { variables: { gb } }, metadata);
const denies = (...rules: string[]) => ({ denied: rules.map((rule) => `guardrail/db/${rule}`) });
const testOf = (cases: object[], given = ["db.yaml", "../platform"]) =>
  own("Test", "db", { given, cases: cases.map((one, index) => ({ name: `case ${index}`, ...one })) });
const filesWith = (written: object, more = {}) => ({
  "platform/a.yaml": platform,
  "rules/db.yaml": yaml(guardrail()),
  "rules/small.yaml": yaml(sized(10)),
  "rules/large.yaml": yaml(sized(900, "large")),
  "rules/test.yaml": yaml(written),
  ...more,
});
const run = (cases: object[], more = {}, ...args: string[]) =>
  runIn(filesWith(testOf(cases), more), ["test", "rules", ...args]);
const admitted = { object: "small.yaml", expect: denies() };

test("creates, updates and users that hold exit 0", async () => {
  const cases = [
    { object: "small.yaml", expect: { denied: [], warned: [] } },
    { object: "large.yaml", expect: denies("size") },
    { object: "small.yaml", oldObject: "large.yaml", expect: denies("grows") },
    { object: sized(20), oldObject: sized(10), expect: denies() },
    { object: sized(900), user: { name: "dev", groups: ["interns"] }, expect: denies("who", "size") },
    {
      object: sized(900, "db", { labels: { a: "b" } }),
      oldObject: sized(900),
      expect: { denied: [], warned: ["guardrail/db/size"] },
    },
    { object: configuration("db", { modul: "a" }), expect: { denied: ["schema/unknown-field", "guardrail/db/size"] } },
  ];
  const failure = "the expression failed: variable gb is not set, so set it in spec.variables";
  const stdout = `db: case 6: breaks size (${failure}) [guardrail/db/size]\n7 passed, 0 failed.\n`;
  expect(await run(cases)).toEqual({ code: 0, stdout, stderr: "" });
});

test("a case that does not hold exits 1, with what was expected and got, and idle rules are listed", async () => {
  const { code, stdout } = await run([admitted, { object: "large.yaml", expect: denies("grows") }]);
  expect([code, ...stdout.split("\n")]).toEqual([
    1,
    "rules/test.yaml:14: FAIL db: case 1",
    "  deny: expected [guardrail/db/grows], got [guardrail/db/size]",
    expect.stringMatching(/^  deny: Configuration default\/large: .*breaks size \[guardrail\/db\/size\]$/),
    "",
    "1 passed, 1 failed.",
    "No case made these refuse: guardrail/db/grows, guardrail/db/who",
    "",
  ]);
});

test.each<[string, object, object?]>([
  ["a warning that did not come", { ...admitted, expect: { denied: [], warned: ["guardrail/db/size"] } }],
  ["a Namespace that is not given", { ...admitted, object: sized(1, "db", { namespace: "pay" }) }],
  ["a rule that could not run", admitted, { "platform/b.yaml": platform.replace("git", "other") }],
])("%s fails its case", async (_name, one, more) => expect((await run([one], more)).code).toBe(1));

test("at is the time that Waivers are judged at", async () => {
  const spec = { rules: ["guardrail/db/size"], namespace: "pay", names: ["db"], reason: "moving" };
  const waiver = own("Waiver", "pay", { ...spec, expires: "2099-01-01T00:00:00Z" });
  const object = sized(900, "db", { namespace: "pay" });
  const cases = [
    { object, at: "2098-12-31", expect: denies() },
    { object, at: "2099-01-01T00:00:01Z", expect: denies("size") },
  ];
  expect((await run(cases, { "platform/b.yaml": yaml(waiver, namespace("pay")) })).code).toBe(0);
});

describe("exit 2", () => {
  const badPolicy = yaml(manifest("Policy", { name: "p" }, { constraints: 1 }));
  test.each<[string, object, object?]>([
    ["denied[0]: there is no rule guardrail/db/sise", { expect: denies("sise") }],
    ["warned[0]: there is no rule nope", { expect: { denied: [], warned: ["nope"] } }],
    ["expect.warnd: is not a known field", { expect: { denied: [], warnd: [] } }],
    ["expect.warned: is empty", { expect: { denied: [], warned: null } }],
    ["expect.denied: is required", { expect: {} }],
    ["at: Use a date", { at: "01/02/2030" }],
    ["object: cannot read", { object: "gone.yaml" }],
    ["object: must be a path or an object", { object: 5 }],
    ["must hold exactly one object", { object: "../platform/a.yaml" }],
    ["is of no kind that gatehouse checks", { object: { ...sized(1), apiVersion: "a.example/v1" } }],
    ["oldObject: is of another kind", { oldObject: namespace("a") }],
    ["spec.modul: is not a known field", { oldObject: configuration("db", { modul: "a" }) }],
    ["rules/db.yaml:8:7: Guardrail db", {}, { "rules/db.yaml": yaml(guardrail({ size: "1 +" })) }],
    ["Policy p: spec.constraints: must be a map", {}, { "platform/b.yaml": badPolicy }],
    ["rules/small.yaml:", {}, { "rules/small.yaml": `${yaml(sized(1))}kind: again` }],
    ["rules/other.yaml:", {}, { "rules/other.yaml": `${yaml(testOf([admitted]))}kind: again` }],
    [
      "apiVersion: must be one of",
      {},
      { "rules/b.yaml": yaml({ ...testOf([admitted]), apiVersion: "gatehouse.io/v1" }) },
    ],
    ["kind: must be one of", {}, { "rules/b.yaml": yaml({ ...testOf([admitted]), kind: "Tests" }) }],
    ["spec.cases: must have at least 1 item", {}, { "rules/b.yaml": yaml(testOf([])) }],
    ["found no Test in rules", {}, { "rules/test.yaml": "" }],
  ])("%s", async (message, one, more) => {
    const stderr = expect.stringContaining(message);
    expect(await run([{ ...admitted, ...one }], more)).toEqual({ code: 2, stdout: "", stderr });
  });
});

test("-o junit keeps a case's text as text", async () => {
  const cases = [admitted, { name: '<a> & "b"\u0001', object: "large.yaml", expect: denies() }];
  const { code, stdout } = await run(cases, {}, "-o", "junit");
  expect([code, ...stdout.split("\n")]).toEqual([
    1,
    '<?xml version="1.0" encoding="UTF-8"?>',
    "<testsuites>",
    '<testsuite name="db" tests="2" failures="1">',
    '<testcase classname="db" name="case 0"></testcase>',
    expect.stringContaining(
      'name="&#60;a&#62; &#38; &#34;b&#34;\\u0001"><failure message="deny: expected [], got [guardrail/db/size]">',
    ),
    expect.stringMatching(/breaks size.*<\/failure><\/testcase>$/),
    "</testsuite>",
    "</testsuites>",
    "",
  ]);
});

test("check passes over a Test, checked or given", async () => {
  const files = filesWith(testOf([admitted]));
  expect(await checkIn(files, ["rules/test.yaml", "--strict"])).toMatchObject({ code: 0, brief: [] });
  expect(await checkIn(files, ["rules/small.yaml", "--given", "rules", "platform", "--as=a"])).toMatchObject({
    code: 0,
  });
});

describe("an extension", () => {
  const extended = extendGatehouse({
    rules: [{ id: "acme/never", description: "", check: () => ({ field: "spec", message: "no" }) }],
  });

  test("has its rules tested too", async () => {
    const files = filesWith(testOf([{ object: "small.yaml", expect: { denied: ["acme/never"] } }]));
    expect((await runIn(files, ["test", "."], extended)).code).toBe(0);
  });

  test("is taken by admit, with the Guardrails in the cluster", async () => {
    const given = { object: sized(900, "db", { namespace: "pay" }), cluster: [namespace("pay"), guardrail()] as any[] };
    const { findings } = await admit(extended, given);
    const denied = findings.filter(({ severity }) => severity === "deny").map(({ rule }) => rule);
    expect(denied).toEqual(["acme/never", "guardrail/db/size"]);
    await expect(admit(extended, { object: { metadata: { name: "a" } } })).rejects.toThrow("has no handler");
  });
});

test("the Test that init writes for an extension holds", async () => {
  const operator = extendGatehouse({ rules: [modulePinned] });
  const result = await runIn("cli/init/templates/extend", ["test", "examples"], operator);
  expect(result).toEqual({ code: 0, stdout: "2 passed, 0 failed.\n", stderr: "" });
});
