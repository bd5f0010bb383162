import { expect, test } from "vitest";
import { defineHandler, defineKind, kinds, schema } from "kube-gatehouse";
import { admit } from "kube-gatehouse/testing";
import { runPipeline } from "../../../runtime/admission/pipeline.ts";
import { requestFor } from "../../../runtime/admission/request.ts";
import { replyTo } from "../../../runtime/admission/reply.ts";
import { MemoryReader } from "../../../runtime/testing/memory-reader.ts";

const Thing = defineKind({
  group: "example.test",
  version: "v1",
  kind: "Thing",
  plural: "things",
  scope: "Cluster",
  fields: { spec: schema.object({ size: schema.optional(schema.integer()) }) },
});
const thing = (spec: any = {}, labels?: any): any => ({
  apiVersion: Thing.apiVersion,
  kind: "Thing",
  metadata: { name: "t", labels },
  spec,
});
const rule = (id: string, check: any, more = {}) => ({ id, description: id, check, ...more });
const fault = (message = "bad") => ({ field: "spec.size", message });
const brief = (findings: any[]) => findings.map(({ rule: id, severity }) => `${severity} ${id}`);
const fails = () => Promise.reject(new Error("no answer"));
const review = (handler: any, object: any, context: any) =>
  runPipeline([handler], requestFor(object), { reader: () => new MemoryReader([]), ...context });
const run = async (rules: any[], context: any = {}) =>
  (await review(defineHandler(Thing, { rules }), thing(), context)).findings;

test("findings come in the order of the rules, however long each takes", async () => {
  const slow = () => new Promise((resolve) => setImmediate(resolve, fault()));
  const found = await run([
    rule("slow", slow),
    rule("quick", () => [fault(), { ...fault(), warning: true }]),
    rule("quiet", () => {}),
  ]);
  expect(brief(found)).toEqual(["deny slow", "deny quick", "warn quick"]);
});

test("a failure is an error, unless it could only have warned or the verdict is known without it", async () => {
  await expect(run([rule("a", fails)])).rejects.toThrow("no answer");
  expect(await run([rule("a", fails, { severity: "warn" })])).toMatchObject([
    { severity: "warn", message: "not checked: no answer" },
  ]);
  expect(brief(await run([rule("a", fails), rule("b", () => fault())]))).toEqual(["warn a", "deny b"]);
});

test.each([
  ["deny", ["deny plain", "warn advice", "deny fixed"]],
  ["warn", ["warn plain", "warn advice", "deny fixed"]],
  ["off", ["deny fixed"]],
])("in mode %s", async (mode, expected) => {
  const rules = [
    rule("plain", () => fault()),
    rule("advice", () => fault(), { severity: "warn" }),
    rule("fixed", () => fault(), { alwaysEnforced: true }),
  ];
  expect(brief(await run(rules, { modeOf: () => mode }))).toEqual(expected);
});

test("a denial that rests on a cache is decided again live, in rules and in mutations", async () => {
  const blocker = { apiVersion: "v1", kind: "Namespace", metadata: { name: "blocker" } };
  const reader = (purpose: string) =>
    purpose === "confirmation" ? new MemoryReader([]) : Object.assign(new MemoryReader([blocker]), { usedCache: true });
  const check = async (_request: any, cluster: any) =>
    (await cluster.get(kinds.Namespace, { name: "blocker" })) ? fault() : undefined;
  expect(await run([rule("a", check)], { reader })).toEqual([]);
  const handler = defineHandler(Thing, { mutations: [{ id: "m", description: "m", mutate: check }] });
  expect((await review(handler, thing(), { reader })).findings).toEqual([]);
});

test.each([
  ["an old fault, spec unchanged", thing({ size: 9 }), thing({ size: 9 }, { a: "b" }), ["warn big"]],
  ["an old fault, spec changed", thing({ size: 9 }), thing({ size: 8 }), ["deny big"]],
  ["a new fault, spec unchanged", thing({ size: 9 }), thing({ size: 9 }, { bad: "" }), ["warn big", "deny label"]],
])("an update with %s", async (_name, oldObject, object, expected) => {
  const rules = [
    rule("big", ({ object: { spec } }: any) => (spec.size > 5 ? fault() : undefined)),
    rule("label", ({ object: { metadata } }: any) => (metadata.labels?.bad === "" ? fault() : undefined)),
  ];
  expect(brief((await admit(defineHandler(Thing, { rules }), { object, oldObject })).findings)).toEqual(expected);
});

const stamping = defineHandler(Thing, {
  mutations: [
    {
      id: "stamp",
      description: "",
      mutate({ object }) {
        object.metadata.labels = { stamped: "yes" };
        object.spec = { size: 1 };
      },
    },
  ],
});

test("a mutation that edits the spec is not applied, even in part, when the update leaves the spec alone", async () => {
  expect((await admit(stamping, { object: thing(), oldObject: thing() })).object).toEqual(thing());
});

test("mutations run in every mode, and not on a value of the wrong type", async () => {
  const context = { reader: () => new MemoryReader([]), modeOf: () => "off" as const };
  expect((await review(stamping, thing(), context)).object).toEqual(thing({ size: 1 }, { stamped: "yes" }));
  expect((await review(stamping, thing({ size: "x" }), context)).object).toEqual(thing({ size: "x" }));
});

test("a mutation's denial brings the other faults with it", async () => {
  const handler = defineHandler(Thing, {
    mutations: [{ id: "m", description: "", mutate: () => fault() }],
    rules: [rule("same-field", () => fault("again")), rule("other", () => ({ field: "metadata.name", message: "x" }))],
  });
  expect(brief((await admit(handler, { object: thing() })).findings)).toEqual(["deny m", "deny other"]);
});

test("a reply has one cause a finding, and is cut short when there are very many", () => {
  const many = (severity: any) =>
    Array.from({ length: 312 }, () => ({ ...fault(), rule: "r", severity, fix: "Fix it." }));
  const { response } = JSON.parse(
    replyTo({ uid: "u", request: requestFor(thing()) }, "validate", [...many("deny"), ...many("warn")]),
  );
  expect(response.status).toMatchObject({ code: 422, reason: "Invalid", details: { kind: "Thing", name: "t" } });
  expect(response.status.details.causes[0]).toMatchObject({ field: "spec.size", message: "bad. Fix it. [r]" });
  expect(response.status.message).toMatch(/spec.size: bad. Fix it. \[r\].*and 212 more faults$/);
  expect(response.warnings.at(-1)).toBe("and 292 more warnings");
});

const responseTo = (findings: any[], phase: any = "validate", object = thing()) =>
  JSON.parse(replyTo({ uid: "u", request: requestFor(object) }, phase, findings)).response;

test("a generator is run only as far as the cap, and the reply says that there are more", async () => {
  let built = 0;
  const found = await run([
    rule("endless", function* () {
      for (;;) yield fault(`number ${++built}`);
    }),
  ]);
  expect(built).toBe(1001);
  expect(responseTo(found).status.message).toMatch(/number 100\. \[endless\]; and over 900 more faults$/);
});

test("a denial that follows very many warnings still denies", async () => {
  const faults = [...Array.from({ length: 2000 }, () => ({ ...fault(), warning: true })), fault()];
  expect(responseTo(await run([rule("late", () => faults)])).allowed).toBe(false);
});

test("the warnings of both phases fit the API server's allowance, each with its fix and id", () => {
  const long = (id: string) => ({
    rule: id,
    severity: "warn",
    field: "f".repeat(999),
    message: "m".repeat(999),
    fix: "Fix.",
  });
  const findings = [...Array.from({ length: 50 }, () => long("noisy")), long("quiet")];
  const [first, second] = ["mutate", "validate"].map((phase) => responseTo(findings, phase).warnings as string[]);
  expect([...first!, ...second!].join("").length).toBeLessThanOrEqual(4096);
  expect(second!.map((line) => line.replace(/^.*…/, ""))).toEqual([
    ...Array.from({ length: 4 }, () => ". Fix. [noisy]"),
    ". Fix. [quiet]",
    "and 46 more warnings",
  ]);
});

test("a generated name is in no part of a reply", () => {
  const replies = ["db-x7k2p", "db-9zzqm"].map((name) =>
    responseTo([{ rule: "r", severity: "deny", ...fault(`${name} is bad`), fix: `Mend ${name}.` }], "validate", {
      ...thing(),
      metadata: { name, generateName: "db-" },
    }),
  );
  expect(replies[0]).toEqual(replies[1]);
  expect(replies[0].status.message).toBe('Thing "db-" is invalid: spec.size: db- is bad. Mend db-. [r]');
});

test.each([
  ["takes the user apart, and does not look", ({ user: _user }: any) => fault(), "warn"],
  ["reads the groups", ({ user }: any) => (user.groups.includes("admins") ? undefined : fault()), "deny"],
  ["reads the name later", async (request: any) => (await Promise.resolve(), fault(request.user.username)), "deny"],
  ["copies the request", (request: any) => fault(structuredClone(request).user.username), "deny"],
])("on an update of metadata alone, a rule that %s", async (_name, check, severity) => {
  const handler = defineHandler(Thing, { rules: [rule("r", check)] });
  const { findings } = await admit(handler, { object: thing(), oldObject: thing({}, { a: "b" }) });
  expect(brief(findings)).toEqual([`${severity} r`]);
});

test.each([
  ["only warns", [rule("hung", () => new Promise(() => {}), { severity: "warn" })], ["warn hung"]],
  [
    "stands beside a denial",
    [rule("hung", () => new Promise(() => {})), rule("b", () => fault())],
    ["warn hung", "deny b"],
  ],
])("a hung rule that %s costs no verdict", async (_name, rules, expected) => {
  const deadline = new AbortController();
  const found = run(rules, { ticket: { signal: deadline.signal } });
  // Each rule may wait for a turn before it begins.
  for (let turn = 0; turn < 10; turn++) await new Promise(setImmediate);
  deadline.abort(new Error("too late"));
  expect(brief(await found)).toEqual(expected);
});

test.each([
  ["rule", { rules: [rule("hung", () => new Promise(() => {}))] }],
  ["mutation", { mutations: [{ id: "hung", description: "", mutate: () => new Promise<void>(() => {}) }] }],
])("a hung %s that the verdict depends on is named at the deadline", async (_name, spec) => {
  const deadline = new AbortController();
  const reviewed = review(defineHandler(Thing, spec), thing(), { ticket: { signal: deadline.signal } });
  deadline.abort(new Error("too late"));
  await expect(reviewed).rejects.toThrow("rule hung failed: too late");
});

test.each([
  ["within the limits", thing({ size: 1 }), undefined, "deny", ["deny other"], true],
  ["past them", thing({ size: 9 }), undefined, "deny", ["deny limits"], false],
  ["past them, whatever the settings say", thing({ size: 9 }), undefined, "off", ["deny limits"], false],
  ["stored past them, and left so", thing({ size: 9 }), thing({ size: 9 }, { a: "b" }), "deny", ["warn limits"], false],
])("an object that is %s", async (_name, object, oldObject, mode, expected, isMutated) => {
  const handler = defineHandler(Thing, {
    limits: { id: "limits", description: "", exceeded: ({ spec }) => ((spec?.size ?? 0) > 5 ? [fault()] : []) },
    mutations: [{ id: "m", description: "", mutate: ({ object: one }) => void (one.metadata.labels = { m: "" }) }],
    rules: [rule("other", () => fault())],
  });
  const context: any = { reader: () => new MemoryReader([]), modeOf: () => mode };
  const result = await runPipeline([handler], requestFor(object, { oldObject }), context);
  expect([brief(result.findings), result.object.metadata.labels?.["m"] === ""]).toEqual([expected, isMutated]);
});
