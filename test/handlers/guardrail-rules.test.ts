import { afterEach, describe, expect, test, vi } from "vitest";
import { requestFor } from "../../runtime/admission/request.ts";
import { validate } from "../../runtime/admission/validate.ts";
import { assemble } from "../../runtime/operator/operator.ts";
import { MemoryReader } from "../../runtime/testing/memory-reader.ts";
import { folderWith, runInProcess } from "../cli/run-command.ts";
import { gatehouse } from "../support/built-operator.ts";
import { configuration, namespace, provider } from "../support/objects.ts";
import { expectFindings, review } from "../support/review.ts";

const guardrail = (expression: string, rule = {}, spec = {}): any => ({
  apiVersion: "kube-gatehouse.io/v1alpha1",
  kind: "Guardrail",
  metadata: { name: "g" },
  spec: { rules: [{ name: "r", expression, message: "No.", ...rule }], ...spec },
});
const denied = "deny guardrail/g/r";
const having = (variables: object, metadata = {}) => configuration("c", { variables }, metadata);
const numbers = (length: number) => Array.from({ length }, (_, index) => index);

describe("on a replica so busy that each look at the clock takes a second", () => {
  const slowDown = (now = 0) => vi.spyOn(performance, "now").mockImplementation(() => (now += 1000));
  afterEach(() => void vi.restoreAllMocks());
  const loops = numbers(10)
    .map(() => "terraform.variables.items.all(item, item >= 0)")
    .join(" && ");
  const items = numbers(2000);

  test("50 valid manifests at once pass ten loops over 2,000 items", async () => {
    slowDown();
    const cluster = [guardrail(loops)];
    const verdicts = await Promise.all(numbers(50).map(() => review({ object: having({ items }), cluster })));
    expect(verdicts.flatMap(({ findings }) => findings)).toEqual([]);
  });

  test("a review that is out of time gets no verdict", async () => {
    slowDown();
    const handler = assemble(gatehouse, {}).handlers.find(({ kind }) => kind.kind === "Configuration")!;
    const deadline = new AbortController();
    const ticket = { user: "dev", arrived: 0, signal: deadline.signal };
    const reader = Object.assign(new MemoryReader([guardrail("true"), namespace("default"), provider("aws")]), {
      ticket,
    });
    const set: any = handler.plan.rules.create.find(({ id }) => id === "guardrail/*/*");
    const load = (...args: unknown[]) => set.load(...args).finally(() => deadline.abort(new Error("late")));
    const context: any = { reader: () => reader, ticket };
    await expect(validate([{ ...set, load }], requestFor(having({})), context)).rejects.toThrow("failed: late");
  });

  test("a label edit that a rule refuses is refused all 60 times", async () => {
    slowDown();
    const cluster = [guardrail(`${loops} && object.metadata.labels.tier == 'low'`)];
    const [oldObject, object] = ["low", "high"].map((tier) => having({ items }, { labels: { tier } }));
    const verdicts = await Promise.all(numbers(60).map(() => review({ object, oldObject, cluster })));
    expect(verdicts.map(({ findings }) => findings)).toMatchObject(
      numbers(60).map(() => [{ severity: "deny", message: "No" }]),
    );
  });
});

test.each<[string, object, string]>([
  ["terraform.variables.absent", { labels: { a: "b" } }, denied],
  [
    "terraform.variables.items.all(a, terraform.variables.items.all(b, true))",
    { labels: { a: "b" } },
    `${denied} too costly`,
  ],
  ["terraform.variables.absent", { finalizers: ["a/b"] }, "warn guardrail/g/r"],
  ["false", { labels: { a: "b" } }, "warn guardrail/g/r"],
])("%s, which the stored object does not pass either, on an update of %j", (expression, metadata, expected) => {
  const variables = { items: numbers(2000) };
  return expectFindings(
    { object: having(variables, metadata), oldObject: having(variables), cluster: [guardrail(expression)] },
    [expected],
  );
});

test.each([
  ["terraform.variables.region == ''", "variable region is not set, so set it in spec.variables"],
  ["terraform.variables.storage.gb < 5", "variable storage.gb is not set"],
  ["int(1e19) > 0", "the expression failed"],
  ["string(1000000.0) == '1e+06'", undefined],
  ["terraform.source.host == 'git.example.com' && semver(terraform.source.ref, true).major() == 2", undefined],
  [
    "!known(terraform.variables.password) && !known(terraform.variables) && known(terraform.variables.storage)",
    undefined,
  ],
])("%s says %s", (expression, message) => {
  const object = configuration("c", {
    module: "git::https://Git.example.com/db.git?ref=v2.3",
    variables: { storage: {} },
    valueFrom: [{ secret: "keys", key: "k", name: "password" }],
  });
  return expectFindings({ object, cluster: [guardrail(expression)] }, message ? [`${denied} ${message}`] : []);
});

test.each([
  ["'at most %d GB'.format([variables.limit])", "at most 100 GB"],
  ["'it is ' + terraform.variables.password", "No"],
  ["string(variables.fails)", "No"],
  ["' '", "No"],
  ["'two\\nlines'", "No"],
])("the messageExpression %s gives %s", async (messageExpression, message) => {
  const variables = [
    { name: "fails", expression: "1 / 0" },
    { name: "given", expression: "namespaceObject.metadata.annotations[?'max-gb']" },
    { name: "limit", expression: "int(variables.given.orValue('100'))" },
  ];
  const cluster = [guardrail("terraform.variables.gb <= variables.limit", { messageExpression }, { variables })];
  const object = configuration("c", {
    variables: { gb: 101 },
    valueFrom: [{ secret: "keys", key: "k", name: "password" }],
  });
  expect((await review({ object, cluster })).findings).toMatchObject([{ severity: "deny", message }]);
});

describe("a rule about a write", () => {
  const grows = "oldTerraform == null || terraform.variables.gb >= oldTerraform.variables.gb";
  const byLead = "request.operation == 'CREATE' || 'leads' in request.userInfo.groups";
  const [small, large] = [having({ gb: 1 }), having({ gb: 2 })];
  const controller = { username: "system:serviceaccount:terraform-system:terranetes-controller", groups: [] };
  const deleted = (finalizers: string[]) => having({}, { finalizers, deletionTimestamp: "2030-01-01T00:00:00Z" });
  test.each<[string, string, object, string[]]>([
    ["a create", `${grows} && oldObject == null`, { object: small }, []],
    ["growth", grows, { object: large, oldObject: small }, []],
    ["shrinking", grows, { object: small, oldObject: large }, [denied]],
    ["Terranetes's own write", grows, { object: small, oldObject: large, user: controller }, []],
    ["the old object", "oldObject.spec.variables.gb == 1", { object: large, oldObject: small }, []],
    [
      "an old object with no spec",
      grows,
      { object: small, oldObject: { ...small, spec: undefined } },
      [`${denied} has no spec`],
    ],
    ["a lead", byLead, { object: large, oldObject: small, user: { username: "a", groups: ["leads"] } }, []],
    ["no ratcheting", byLead, { object: having({ gb: 1 }, { annotations: { a: "b" } }), oldObject: small }, [denied]],
    ["the removal of a finalizer", byLead, { object: deleted([]), oldObject: deleted(["a/b"]) }, []],
    ["an audit", "oldObject != null", { object: having({}, { resourceVersion: "7" }) }, []],
  ])("%s", (_name, expression, write, expected) =>
    expectFindings({ ...write, cluster: [guardrail(expression)] }, expected),
  );

  test.each([
    ["request.operation == 'UPDATE'", [], "deny"],
    ["request.userInfo.username == 'lead'", [], "unchecked"],
    ["request.userInfo.username == 'lead'", ["--as", "dev"], "deny"],
  ])("check of %s with %j gives %s", async (expression, args, severity) => {
    const objects = [guardrail(expression), namespace("default"), provider("aws"), configuration("c")];
    const files = folderWith({ "all.json": objects.map((one) => JSON.stringify(one)).join("\n") });
    const { stdout } = await runInProcess(gatehouse, ["check", files, "--complete", "-o", "json", ...args]);
    expect(JSON.parse(stdout).findings.filter(({ rule }: any) => rule.startsWith("guardrail/"))).toMatchObject([
      { severity, name: "c" },
    ]);
  });
});

const misspelt = guardrail("!has(object.spec.enableAutoAproval)");
const early = [
  { name: "a", expression: "variables.b" },
  { name: "b", expression: "true" },
];
test.each<[string, object, string[]]>([
  ["a misspelt field is refused", { object: misspelt }, ["deny guardrail/fields-exist no field enableAutoAproval"]],
  [
    "one that is stored can be applied again",
    { object: misspelt, oldObject: misspelt },
    ["warn guardrail/fields-exist"],
  ],
  [
    "and an audit names it",
    { object: { ...misspelt, metadata: { name: "g", resourceVersion: "7" } } },
    ["deny guardrail/fields-exist"],
  ],
  ["and goes on as before", { object: configuration("c"), cluster: [misspelt] }, []],
  [
    "a message must be text",
    { object: guardrail("true", { messageExpression: "1" }) },
    ["deny guardrail/expressions-valid spec.rules[0].messageExpression"],
  ],
  [
    "a variable reads only earlier ones",
    { object: guardrail("true", {}, { variables: early }) },
    ["deny guardrail/expressions-valid spec.variables[0].expression"],
  ],
])("%s", (_name, write, expected) => expectFindings(write, expected));
