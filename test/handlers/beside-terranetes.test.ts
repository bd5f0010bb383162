import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { sameRevisionSpec, sameRunSpec } from "../../apis/empty-fields.ts";
import { generatedConfiguration } from "../../apis/generated-configuration.ts";
import { deepFreeze, sameJson } from "../../runtime/base/json.ts";
import { jsonObjects, seeded } from "../support/arbitraries.ts";
import {
  allowing,
  cloudResource,
  configuration,
  defaulting,
  provider,
  revision,
  serviceAccount,
} from "../support/objects.ts";
import { expectFindings, review } from "../support/review.ts";
import { configurationFrom, encodedByGo } from "../support/terranetes-objects.ts";

const fence = allowing("fence", ["^elsewhere"]);
const gold = { namespace: { matchLabels: { tier: "gold" } } };
const long = "a".repeat(64);
const annotated = (object: any, value: string | undefined, more = {}) => ({
  ...object,
  metadata: {
    ...object.metadata,
    ...more,
    annotations: value === undefined ? {} : { "terraform.appvia.io/apply": value },
  },
});
const approving = (object: any) => ({ oldObject: annotated(object, "false"), object: annotated(object, "true") });
const preloading = (interval: string) =>
  provider("p", { preload: { cluster: "c", context: "c", region: "r", interval } });

test.each<[string, any, ...string[]]>([
  ["a name of 63 characters", { object: cloudResource(long.slice(1)), cluster: [revision("r")] }],
  ["a name of 64", { object: cloudResource(long), cluster: [revision("r")] }, "warn cloudresource/name-length 64 char"],
  ["a Revision with a long name", { object: revision(long) }, "warn revision/name-length"],
  [
    "an order for that Revision",
    { object: cloudResource("o"), cluster: [revision(long)] },
    "warn cloudresource/configuration-admissible its Revision's name has 64",
  ],
  [
    "a missing ServiceAccount beside a Secret",
    { object: provider("p", { serviceAccount: "runner" }) },
    "warn provider/credentials ServiceAccount terraform-system/runner does not exist",
  ],
  ["one that exists", { object: provider("p", { serviceAccount: "runner" }), cluster: [serviceAccount("runner")] }],
  [
    "a job label that cannot be one",
    { object: provider("p", { job: { labels: { team: "a b" } } }) },
    "warn provider/job-labels spec.job.labels[team]",
  ],
  [
    "a Revision whose module no Policy allows",
    { object: revision("r"), cluster: [fence] },
    "warn revision/module-allowed where Policy fence applies",
  ],
  ["one that a Policy allows somewhere", { object: revision("r"), cluster: [fence, allowing("p", ["^https"], gold)] }],
  [
    "one that only a Policy that selects nothing allows",
    { object: revision("r"), cluster: [fence, allowing("p", ["^https"], { namespace: {} })] },
    "warn revision/module-allowed where Policy fence applies",
  ],
  [
    "a default that does not fit its own type",
    {
      object: revision("r", "queue", "1", {
        inputs: [{ key: "k", description: "x", type: "list(number)", default: { value: [1, "x"] } }],
      }),
    },
    "warn revision/input-default-type spec.inputs[0].default.value[1]",
  ],
  [
    "a version that is new in this dry run",
    { object: cloudResource("o"), cluster: [revision("r", "queue", "0.9.0")] },
    "deny cloudresource/revision-exists earlier set",
  ],
  [
    "approving an order whose Provider has shut it out",
    {
      ...approving(cloudResource("o", { providerRef: { name: "vip" } })),
      cluster: [revision("r"), provider("vip", { selector: gold })],
    },
    "deny cloudresource/approval Provider vip",
  ],
  ["approving an order whose Revision has gone", approving(cloudResource("o")), "deny cloudresource/revision-exists"],
  [
    "approving with the defaults in place",
    {
      ...approving(configuration("c", { variables: { a: { b: 1 } } })),
      cluster: [defaulting("p", { a: { b: 1 }, c: null })],
    },
  ],
  [
    "approving after a default has changed",
    { ...approving(configuration("c", { variables: { a: { b: 1 } } })), cluster: [defaulting("p", { a: { b: 2 } })] },
    "deny configuration/defaults-applied spec.variables.a.b: the plan was made without Policy p's",
  ],
  [
    "keeping an interval that is already stored",
    { oldObject: preloading("1d"), object: annotated(preloading("1d"), "x") },
    "warn provider/preload-interval",
  ],
])("%s", (_name, given, ...expected) => expectFindings(given, expected));

test.each([
  ["false", "true", false],
  ["false", "", false],
  ["false", "False", false],
  ["false", undefined, false],
  [undefined, "true", false],
  [undefined, "false", true],
  ["true", "false", true],
  ["true", "true", true],
  ["true", undefined, true],
])("a violator's apply annotation may go from %j to %j: %s", async (before, after, allowed) => {
  for (const object of [configuration("c"), cloudResource("o")]) {
    const update = (more = {}) =>
      review({
        oldObject: annotated(object, before, more),
        object: annotated(object, after, more),
        cluster: [fence, revision("r")],
      });
    expect((await update()).allowed).toBe(allowed);
    expect((await update({ deletionTimestamp: "2026-01-01T00:00:00Z" })).allowed).toBe(true);
  }
});

test.each([
  ...["0", "-0", "6h", "1h30m", "+1.5h", ".5s", "1.s", "300ms", "1us", "1\u00b5s", "1\u03bcs", "5ns"].map((text) => [
    text,
    true,
  ]),
  ...["2562047h47m16.854775807s", "-2562047h47m16.854775808s"].map((text) => [text, true]),
  ...["", "1d", "1w", "6", "00", "h", ".s", "6H", "6 h", " 6h", "6h\n", "1h-5m", "1e3s", "1.2.3s"].map((text) => [
    text,
    false,
  ]),
  ...["2562047h47m16.854775808s", "9999999h", "PT6H", "--1h"].map((text) => [text, false]),
] as [string, boolean][])("Go decodes the interval %j: %s", (interval, decodes) =>
  expectFindings({ object: preloading(interval) }, decodes ? [] : ["deny provider/preload-interval"]),
);

const server = `list(object({
  name = string # a comment, with a ) in it
  "port": optional(number, 80)
  tags = optional(map(bool), { "a)" = true })
  /* several
     lines */ pair = optional(tuple([string, set(number)]))
}))`;

test.each<[string, unknown, ...string[]]>([
  [server, [{ name: "a" }, { name: 1, port: "80", tags: null, extra: [], pair: ["a", [1]] }]],
  [server, [{ name: "a" }, { name: "b", port: "http" }], "[1].port: the input's type needs a number"],
  [server, [{ port: 1 }], "[0].name: the input's type requires this attribute"],
  [server, [{ name: {}, tags: { x: "yes" } }], "[0].name: ", "[0].tags.x: the input's type needs a bool"],
  [server, [{ name: "a", pair: ["a"] }], "[0].pair: the input's type needs a tuple of length 2"],
  [server, [{ name: "a", pair: ["a", [1, true]] }], "[0].pair[1][1]: "],
  ["map(object({constructor = string}))", { a: {} }, ".a.constructor: the input's type requires"],
  ["object({a = any, b = Custom})", { a: [], b: 1 }],
  ["object({a = string", 1],
  ["a list of names", 1],
  ["list", "x", ": the input's type needs a list"],
  [`${"list(".repeat(2000)}string${")".repeat(2000)}`, 1],
])("input type %#", (type, value, ...places) =>
  expectFindings(
    {
      object: cloudResource("o", { variables: { v: value } }),
      cluster: [revision("r", "queue", "1.0.0", { inputs: [{ key: "v", description: "x", type }] })],
    },
    places.map((place) => `warn cloudresource/input-type spec.variables.v${place}`),
  ),
);

describe("against the stand-in for Terranetes's controller", () => {
  const some = (fields: Record<string, fc.Arbitrary<unknown>>) =>
    fc.record(fields, { requiredKeys: [], noNullPrototype: true });
  const [text, flag] = [fc.constantFrom("", "a"), fc.boolean()];
  const few = (item: fc.Arbitrary<unknown>) => fc.array(item, { maxLength: 1 });
  const runFields = {
    auth: some({ name: text, namespace: text }),
    enableAutoApproval: flag,
    enableDriftDetection: flag,
    providerRef: some({ name: text, namespace: text }),
    terraformVersion: text,
    tfVars: text,
    valueFrom: few(some({ context: text, secret: text, key: text, name: text, optional: flag })),
    variables: some({ tfVars: text }),
    writeConnectionSecretToRef: some({ name: text, keys: few(text) }),
  };
  const revisionFields = {
    configuration: some(runFields),
    dependencies: few(some({ context: some({ name: text, cloud: text }) })),
    inputs: few(some({ key: text, type: text, required: flag, default: some({ value: text }) })),
    plan: some({ description: text, categories: few(text), changeLog: text }),
  };

  test.each([
    ["Configuration", runFields, sameRunSpec],
    ["Revision", revisionFields, sameRevisionSpec],
  ])("two specs of a %s are the same exactly when Go encodes them alike", (kind, fields, same) => {
    // The specs differ in one field at most, so that both answers are common.
    for (const [field, values] of Object.entries(fields)) {
      const value = fc.option(values, { nil: undefined });
      fc.assert(
        fc.property(some(fields), value, value, (spec, left, right) => {
          const [a, b] = [left, right].map((one) => ({ kind, spec: { ...spec, [field]: one } })) as [any, any];
          expect(same(a, encodedByGo(a))).toBe(true);
          expect(same(a, b)).toBe(sameJson(encodedByGo(a), encodedByGo(b)));
        }),
        seeded,
      );
    }
  });

  test("a CloudResource becomes the same Configuration, and neither it nor its Revision is changed", () => {
    const keys = ["a", "a.b", "a.b.c", "b"];
    const inOrder = (map: object) => Object.fromEntries(Object.entries(map).sort(([a], [b]) => (a < b ? -1 : 1)));
    const variables = jsonObjects({ keys }).map(inOrder);
    const spec = some({ ...runFields, providerRef: fc.constantFrom({ name: "a" }, { name: "b" }), variables });
    fc.assert(
      fc.property(spec, spec, variables, (own, template, defaults) => {
        const inputs = Object.entries(defaults).map(([key, value]) => ({ key, default: { value } }));
        const order = deepFreeze(cloudResource("o", own, { labels: { a: "b" }, annotations: { c: "d" } }));
        const offer = deepFreeze(
          revision("r", "queue", "1.0.0", { inputs, configuration: { module: "m", ...template } }),
        );
        const { metadata, spec } = encodedByGo({ kind: "Configuration", ...generatedConfiguration(order, offer) });
        const wanted = encodedByGo(configurationFrom(order, offer));
        expect({ metadata, spec }).toEqual({
          metadata: { ...wanted.metadata, ownerReferences: undefined },
          spec: wanted.spec,
        });
      }),
      seeded,
    );
  });

  test("a dotted key cannot reach a prototype", () => {
    const order = cloudResource("o", { variables: { "__proto__.x": 1, "constructor.prototype.x": 2 } });
    const { variables } = generatedConfiguration(order, revision("r")).spec;
    expect(JSON.stringify(variables)).toBe('{"__proto__":{"x":1},"constructor":{"prototype":{"x":2}}}');
    expect({}).not.toHaveProperty("x");
  });
});
