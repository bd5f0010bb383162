import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { extendGatehouse, type TerraformRule } from "kube-gatehouse/terraform";
import { admit } from "kube-gatehouse/testing";
import { assemble } from "../../runtime/operator/operator.ts";
import { folderWith, runInProcess } from "../cli/run-command.ts";
import { gatehouse } from "../support/built-operator.ts";
import {
  allowing,
  cloudResource,
  configuration,
  context,
  defaulting,
  namespace,
  provider,
  revision,
} from "../support/objects.ts";
import { expectFindings } from "../support/review.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["Date"], now: new Date("2030-01-01T00:00:00Z") }));
afterEach(() => void vi.useRealTimers());

const own = (kind: string, name: string, spec: object): any => ({
  apiVersion: "kube-gatehouse.io/v1alpha1",
  kind,
  metadata: { name },
  spec,
});
const guardrail = (expression: string, spec = {}) =>
  own("Guardrail", "g", { rules: [{ name: "r", expression, message: "No." }], ...spec });
const waiver = (spec = {}) =>
  own("Waiver", "w", {
    rules: ["guardrail/g/r"],
    namespace: "default",
    names: ["*"],
    reason: "Why not",
    expires: "2030-01-15T00:00:00Z",
    ...spec,
  });
const denied = "deny guardrail/g/r";
const site = context("site", { variables: { zone: { description: "d", value: "far" } } });

describe("terraform.variables", () => {
  const offer = revision("r", "queue", "1.0.0", {
    configuration: {
      module: "m",
      providerRef: { name: "aws" },
      variables: { a: "template", b: "template", c: "template", d: "template" },
    },
    inputs: ["b", "c", "d", "e"].map((key) => ({ key, description: key, default: { value: "default" } })),
  });

  test("each source beats the one before", () => {
    const order = cloudResource("o", {
      variables: { c: "own", d: "own", e: "own" },
      valueFrom: [{ context: "site", key: "zone", name: "e" }],
    });
    const expression =
      "terraform.variables == {'a': 'template', 'b': 'default', 'c': 'own', 'd': 'policy', 'e': 'far'}";
    const cluster = [offer, site, defaulting("p", { d: "policy", e: "policy" })];
    return Promise.all([
      expectFindings({ object: order, cluster: [...cluster, guardrail(expression)] }, []),
      expectFindings({ object: order, cluster: [...cluster, guardrail(`!(${expression})`)] }, [denied]),
    ]);
  });

  const fromSecret = { variables: { y: 2 }, valueFrom: [{ secret: "s", key: "k", name: "x" }] };
  const optional = { variables: { y: 2 }, valueFrom: [{ secret: "s", key: "k", name: "x", optional: true }] };
  test.each<[string, object, string[]]>([
    ["terraform.variables.x == 1", { ...fromSecret, variables: { x: 1 } }, [`${denied} it comes from Secret s`]],
    ["has(terraform.variables.x)", fromSecret, []],
    ["has(terraform.variables.x)", optional, [`${denied} it comes from Secret s`]],
    ["has(terraform.variables.x)", { ...optional, variables: { x: 1 } }, []],
    ["terraform.variables.y == 1 || terraform.variables.x == 1", { ...fromSecret, variables: { y: 1 } }, []],
    ["terraform.variables.x == 1 || terraform.variables.y == 1", { ...fromSecret, variables: { y: 1 } }, []],
    ["terraform.variables.?x.orValue(1) == 1", fromSecret, [`${denied} is unknown`]],
    ["terraform.variables.x == 1", { tfVars: "x = 2", variables: { x: 1 } }, []],
    ["!('x' in terraform.variables)", { tfVars: "y = 1 + 1" }, []],
    ["terraform.variables.all(name, name != 'x')", { tfVars: "x = 1 + 1" }, [`${denied} to an expression`]],
    ["!('x' in terraform.variables)", { tfVars: " \n" }, []],
    ["terraform.variables.zone == 'far'", { variables: { y: 2 }, valueFrom: [{ context: "site", key: "zone" }] }, []],
    [
      "terraform.variables.x == 1",
      { variables: { y: 2 }, valueFrom: [{ context: "gone", key: "x" }] },
      [`${denied} Context gone, which has no x`],
    ],
    ["terraform.variables.x == 1", {}, [`${denied} No (the expression failed:`]],
    ["terraform.provider.spec.provider == 'aws' && namespaceObject.metadata.annotations.size() == 0", {}, []],
  ])("%s with %j", (expression, spec, expected) =>
    expectFindings({ object: configuration("c", spec), cluster: [site, guardrail(expression)] }, expected),
  );
});

test.each<[string, any, object, string[]]>([
  ["mode warn", guardrail("false", { mode: "warn" }), {}, ["warn guardrail/g/r"]],
  [
    "another Namespace",
    guardrail("false", { match: { namespaceSelector: { matchLabels: { tier: "gold" } } } }),
    {},
    [],
  ],
  [
    "its Namespace",
    guardrail("false", { match: { namespaceSelector: { matchLabels: { tier: "gold" } } } }),
    { namespace: "gold" },
    [denied],
  ],
  ["an empty selector", guardrail("false", { match: { objectSelector: {} } }), {}, [denied]],
  ["another module", guardrail("false", { match: { modules: ["^ssh"] } }), {}, []],
  ["stored broken", guardrail("1 +"), {}, [`${denied} Guardrail g cannot be applied: at column 4`]],
  ["stored broken, matching others", guardrail("1 +", { match: { modules: ["^ssh"] } }), {}, []],
  [
    "a stored broken pattern",
    guardrail("true", { match: { modules: ["("] } }),
    {},
    [`${denied} spec.match.modules[0]`],
  ],
])("a Guardrail: %s", (_name, stored, metadata, expected) =>
  expectFindings({ object: configuration("c", {}, metadata), cluster: [stored] }, expected),
);

test.each(["^git::https://git", "^https://git"])("a module pattern that begins %s matches every spelling", (start) => {
  const stored = guardrail("false", { match: { modules: [`${start}\\.example\\.test/platform/queue$`] } });
  const object = configuration("c", { module: "git@GIT.example.test:platform/queue.git" });
  return expectFindings({ object, cluster: [stored] }, [denied]);
});

test.each<[string, object, string[]]>([
  ["a finalizer is ratcheted", { finalizers: ["a/b"], labels: { tier: "data" } }, ["warn guardrail/g/r"]],
  ["an approval is not", { labels: { tier: "data" }, annotations: { "terraform.appvia.io/apply": "true" } }, [denied]],
])("%s", (_name, metadata, expected) => {
  const oldObject = configuration("c", {}, { labels: { tier: "data" } });
  return expectFindings(
    { object: configuration("c", {}, metadata), oldObject, cluster: [guardrail("false")] },
    expected,
  );
});

test("a label that brings an object under a Guardrail is judged in full", () => {
  const cluster = [guardrail("false", { match: { objectSelector: { matchLabels: { tier: "data" } } } })];
  return expectFindings(
    { object: configuration("c", {}, { labels: { tier: "data" } }), oldObject: configuration("c"), cluster },
    [denied],
  );
});

test.each<[any, string[]]>([
  [guardrail("true &&"), ["deny guardrail/expressions-valid at column 8"]],
  [guardrail("true &&\n  terraform.modul == ''"), ["deny guardrail/expressions-valid at line 2, column"]],
  [guardrail("terraform.module"), ["deny guardrail/expressions-valid spec.rules[0].expression"]],
  [guardrail("true", { match: { modules: ["("] } }), ["deny guardrail/match-valid not an RE2 pattern"]],
  [
    guardrail("object.metadata.name != 'c'"),
    ["warn guardrail/refuses-existing would refuse Configuration default/c at"],
  ],
  [waiver(), []],
  [
    waiver({ rules: ["configuration/module-alowed"] }),
    ["deny waiver/rules Did you mean configuration/module-allowed?"],
  ],
  [waiver({ rules: ["regions/offered"] }), ["deny waiver/rules Did you mean guardrail/regions/offered?"]],
  [waiver({ rules: ["configuration/limits"] }), ["deny waiver/rules always enforced"]],
  [waiver({ rules: ["guardrail/*/*"] }), ["deny waiver/rules Name one rule"]],
  [waiver({ rules: ["provider/source"] }), ["warn waiver/rules has no effect"]],
  [
    waiver({ rules: ["guardrail/g/x", "guardrail/x/r"] }),
    ["warn waiver/guardrail-exists no rule x", "warn waiver/guardrail-exists no Guardrail x"],
  ],
  [waiver({ names: undefined }), ['deny waiver/names write names: ["*"]']],
  [waiver({ names: ["a-*", "*-a"] }), ["deny waiver/names spec.names[1]"]],
  ...["2030-02-30", "2030-02-01 10:00", "2030-02-01T10:00:00", "02/01/2030", "soon"].map((expires): [any, string[]] => [
    waiver({ expires }),
    ["deny waiver/expiry Write it as 2030-01-15, or"],
  ]),
  [waiver({ expires: "2030-02-01" }), []],
  [waiver({ expires: "2030-04-01T00:00:00Z" }), []],
  [waiver({ expires: "2030-04-01T00:00:01Z" }), ["deny waiver/expiry more than 90d away"]],
  [waiver({ expires: "2029-12-31T00:00:00Z" }), ["warn waiver/expired"]],
])("admitting a Guardrail or Waiver: %#", (object, expected) =>
  expectFindings({ object, cluster: [guardrail("true"), configuration("c"), configuration("d")] }, expected),
);

test.each<[string, object, string]>([
  ["in force", {}, "warn guardrail/g/r waived by Waiver w until 2030-01-15T00:00:00Z: No"],
  ["by name", { names: ["c"] }, "warn guardrail/g/r"],
  ["by a prefix", { names: ["d", "c*"] }, "warn guardrail/g/r"],
  ["by another prefix", { names: ["cc*"] }, denied],
  ["stored with no names", { names: undefined }, "warn guardrail/g/r"],
  ["until a date", { expires: "2030-01-02" }, "warn guardrail/g/r until 2030-01-02:"],
  ["on its date", { expires: "2030-01-01" }, denied],
  ["for another name", { names: ["d"] }, denied],
  ["in another namespace", { namespace: "gold" }, denied],
  ["of another rule", { rules: ["guardrail/g/s"] }, denied],
  ["at its expiry", { expires: "2030-01-01T01:00:00+01:00" }, denied],
  ["with no date", { expires: "soon" }, denied],
])("a Waiver %s", (_name, spec, expected) =>
  expectFindings({ object: configuration("c"), cluster: [guardrail("false"), waiver(spec)] }, [expected]),
);

test.each<[string, object, object, string[]]>([
  ["with no names can be renewed", { names: undefined }, { names: undefined, expires: "2030-02-01" }, []],
  ["cannot take that elsewhere", { names: undefined }, { names: undefined, namespace: "gold" }, ["deny waiver/names"]],
  ["cannot lose its names", { names: ["c"] }, { names: undefined }, ["deny waiver/names"]],
  ["can keep an odd name", { names: ["*c"] }, { names: ["*c", "d"] }, ["warn waiver/names"]],
])("a stored Waiver %s", (_name, before, after, expected) =>
  expectFindings({ object: waiver(after), oldObject: waiver(before), cluster: [guardrail("true")] }, expected),
);

test("a built-in rule can be waived", () => {
  const cluster = [allowing("p", ["^ssh"]), waiver({ rules: ["configuration/module-allowed"] })];
  return expectFindings({ object: configuration("c"), cluster }, ["warn configuration/module-allowed waived by"]);
});

describe("one writer a Secret", () => {
  const writing = { writeConnectionSecretToRef: { name: "out" } };
  const offer = revision("r", "queue", "1.0.0", {
    configuration: { module: "m", providerRef: { name: "aws" }, ...writing },
  });
  const order = { ...cloudResource("first", {}, { uid: "u" }), status: { configurationName: "first-abc" } };
  const ownerReferences = [{ apiVersion: order.apiVersion, kind: "CloudResource", name: "first", uid: "u" }];
  const generated = configuration("first-abc", writing, { ownerReferences });
  const refusal = "one-secret-writer also written by CloudResource default/first Give";
  test.each<[string, any, string[]]>([
    ["the CloudResource itself", order, []],
    ["its own Configuration", generated, []],
    ["another that inherits the name", cloudResource("second"), [`deny cloudresource/${refusal}`]],
    ["another with a name of its own", cloudResource("second", { writeConnectionSecretToRef: { name: "mine" } }), []],
    ["another namespace", configuration("c", writing, { namespace: "gold" }), []],
    ["a Configuration", configuration("c", writing), [`deny configuration/${refusal}`]],
    ["one with a forged owner", configuration("c", writing, { ownerReferences }), [`deny configuration/${refusal}`]],
  ])("%s", (_name, object, expected) => expectFindings({ object, cluster: [offer, order, generated] }, expected));

  const held = { finalizers: ["a/b"], annotations: { "terraform.appvia.io/apply": "false" } };
  const [one, twin] = ["one", "twin"].map((name) => configuration(name, writing, held));
  const changed = (metadata: object) => ({
    oldObject: one,
    object: configuration("one", writing, { ...held, ...metadata }),
  });
  test.each<[string, object, string[]]>([
    ["can be deleted", { operation: "delete", object: one }, []],
    ["can lose its finalizer", changed({ finalizers: [] }), ["warn configuration/one-secret-writer"]],
    ["cannot be approved", changed({ annotations: {} }), ["deny configuration/one-secret-writer"]],
    [
      "can move on",
      { oldObject: one, object: configuration("one", { writeConnectionSecretToRef: { name: "b" } }) },
      [],
    ],
  ])("one of a stored pair %s", (_name, write, expected) =>
    expectFindings({ ...write, cluster: [one, twin] }, expected),
  );
});

describe("access checks", () => {
  const { handlers } = assemble(gatehouse, { flags: { "enable-access-checks": true } });
  const handler = handlers.filter(({ kind }) => kind.kind === "Configuration").at(-1)!;
  const marked = (value?: string, spec = {}) =>
    configuration("c", spec, { annotations: value === undefined ? {} : { "terraform.appvia.io/apply": value } });
  const owned = (uid: string) =>
    configuration("c", {}, { ownerReferences: [{ apiVersion: "v1", kind: "Pod", name: "p", uid }] });
  const as = (username: string) => ({ user: { username, groups: [] } });
  test.each<[string, any, string[]]>([
    ["a plain create", { object: marked() }, []],
    ["waiting", { object: marked("false"), oldObject: marked("true") }, []],
    ["keeping an approval", { object: marked("true", { module: "new" }), oldObject: marked("true") }, []],
    ["clearing an old approval", { object: marked(), oldObject: marked("true") }, []],
    ["False is no false", { object: marked("False"), oldObject: marked("false") }, ["approve"]],
    ["nor is an empty value", { object: marked(""), oldObject: marked("false") }, ["approve"]],
    ["auto-approval", { object: marked(undefined, { enableAutoApproval: true }), oldObject: marked() }, ["approve"]],
    ["keeping an owner", { object: owned("1"), oldObject: owned("1") }, []],
    ["pointing an owner elsewhere", { object: owned("2"), oldObject: owned("1") }, ["destroy"]],
    ["a delete", { object: marked(), operation: "delete" }, ["destroy"]],
    [
      "the garbage collector",
      { object: marked(), operation: "delete", ...as("system:serviceaccount:kube-system:generic-garbage-collector") },
      [],
    ],
    [
      "a namesake of the controller",
      { object: marked("true"), ...as("system:serviceaccount:default:terranetes-controller") },
      ["approve"],
    ],
  ])("%s", async (_name, write, verbs) => {
    const { findings } = await admit(handler, write);
    expect(findings.map(({ severity, fix }) => `${severity} ${/verbs: \[(\w+)/.exec(fix!)?.[1]}`)).toEqual(
      verbs.map((verb) => `deny ${verb}`),
    );
    expect(
      (await admit(handler, { ...write, requesterCan: ({ verb }: any) => verbs.includes(verb) })).findings,
    ).toEqual([]);
  });

  test.each<[string, string[], string[]]>([
    ["gold", [], []],
    ["default", [], ["configurations", "cloudresources"]],
    ["default", ["configurations"], ["cloudresources"]],
    ["default", ["configurations", "cloudresources"], []],
  ])("deleting the Namespace %s, with destroy on %j", async (name, granted, lacking) => {
    const { findings } = await admit(
      handlers.findLast(({ kind }) => kind.kind === "Namespace")!,
      {
        operation: "delete",
        object: namespace(name),
        cluster: [configuration("c"), cloudResource("o")],
        requesterCan: (access) =>
          access.verb === "destroy" && access.namespace === name && granted.includes(access.kind.plural),
      },
    );
    expect(findings.map(({ rule }) => rule)).toEqual(lacking.map((plural) => `namespace/may-destroy-${plural}`));
  });
});

describe("check", () => {
  const check = async (operator: any, objects: object[], ...args: string[]) => {
    const files = folderWith({ "all.json": objects.map((one) => JSON.stringify(one)).join("\n") });
    const { stdout } = await runInProcess(operator, ["check", files, "-o", "json", ...args]);
    const findings = JSON.parse(stdout).findings.filter(({ rule }: any) => /^(acme|guardrail|waiver)/.test(rule));
    return findings.map(({ severity, rule, name }: any) => `${severity} ${rule} ${name}`);
  };

  test("files with neither kind get no finding about them", async () => {
    expect(await check(gatehouse, [configuration("c")])).toEqual([]);
  });

  test("a missing object leaves unchecked only the rules that need it", async () => {
    const rules = ["terraform.provider != null", "false"].map((expression, index) => ({
      name: `r${index}`,
      expression,
      message: "m",
    }));
    expect(await check(gatehouse, [own("Guardrail", "g", { rules }), configuration("c")])).toEqual([
      "unchecked guardrail/g/r0 c",
      "deny guardrail/g/r1 c",
    ]);
  });

  test.each([
    ["no Policy", [], [], "unchecked"],
    ["no Policy, and --complete", [], ["--complete"], "deny"],
    ["a Policy that sets another variable", [defaulting("p", { other: 1 })], [], "deny"],
    ["a Policy that sets it", [defaulting("p", { region: "eu" })], [], undefined],
  ])("a rule on a variable, whatever field it points at, with %s", async (_name, more, args, severity) => {
    const rule = (name: string, isBroken: (terraform: any) => boolean): TerraformRule => ({
      id: `acme/${name}`,
      description: "",
      check: ({ terraform }) => (isBroken(terraform) ? { field: "spec.module", message: "m" } : undefined),
    });
    const operator = extendGatehouse({
      rules: [rule("region", ({ variables }) => variables.region !== "eu")],
    });
    const all = [
      guardrail("terraform.variables.region == 'eu'"),
      configuration("c"),
      provider("aws"),
      namespace("default"),
      ...more,
    ];
    const impact = severity === "unchecked" ? ["unchecked guardrail/refuses-existing g"] : [];
    expect((await check(operator, all, ...args)).sort()).toEqual(
      severity ? [`${severity} acme/region c`, `${severity} guardrail/g/r c`, ...impact] : [],
    );
    const onModule = extendGatehouse({ rules: [rule("module", ({ module }) => module !== "")] });
    expect(await check(onModule, all.slice(1), ...args)).toEqual(["deny acme/module c"]);
  });

  test("a rule in TypeScript sees the same view, refuses an unknown, and can be waived", async () => {
    const small: TerraformRule = {
      id: "acme/small",
      description: "",
      check: ({ terraform }) =>
        Number(terraform.variables["size"] ?? 0) > 5 ? { field: "spec", message: "is large" } : undefined,
    };
    const objects = [
      namespace("default"),
      provider("aws"),
      revision("r", "queue", "1.0.0", { inputs: [{ key: "size", description: "d", default: { value: 9 } }] }),
      waiver({ rules: ["acme/small"], names: ["waived"] }),
      configuration("fine"),
      cloudResource("inherits"),
      configuration("hidden", { tfVars: "size = 1 + 1" }),
      cloudResource("waived"),
    ];
    expect(await check(extendGatehouse({ rules: [small] }), objects, "--complete")).toEqual([
      "deny acme/small inherits",
      "deny acme/small hidden",
      "warn acme/small waived",
    ]);
  });
});

test.each([
  ["a rule that returns text", () => "no", "it returned a string, and not { field, message }"],
  ["JSON of unknown variables", ({ terraform }: any) => void JSON.stringify(terraform.variables), "may set any"],
])("%s is told its mistake", async (_title, rule, message) => {
  const objects = [namespace("default"), provider("aws"), configuration("c", { tfVars: "x = (" })];
  const files = folderWith({ "all.json": objects.map((one) => JSON.stringify(one)).join("\n") });
  const operator = extendGatehouse({ rules: [{ id: "acme/own", description: "", check: rule as any }] });
  expect(JSON.stringify(await runInProcess(operator, ["check", "--complete", files]))).toContain(message);
});
