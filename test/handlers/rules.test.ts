import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { jsonPatch } from "../../runtime/base/json-patch.ts";
import { jsonObjects, seeded } from "../support/arbitraries.ts";
import {
  allowing,
  asDefault,
  cloudResource,
  configuration,
  context,
  defaulting,
  moduleUrl,
  namespace,
  policy,
  provider,
  revision,
} from "../support/objects.ts";
import { expectFindings, review } from "../support/review.ts";

// What test/scenarios does not cover: flags, the wording that names the cause, and states that admission keeps out.

const gold = { namespace: { matchLabels: { tier: "gold" } } };
const inputs = (...list: object[]) =>
  revision("r", "queue", "1.0.0", { inputs: list.map((input) => ({ description: "x", ...input })) });

const versionsOff = { "enable-terraform-versions": false };
const pinned = (terraformVersion?: string, more = {}) => configuration("c", { terraformVersion, ...more });

test.each<[string, any, ...string[]]>([
  [
    "a pinned version, versions off",
    { object: pinned("1.5"), flags: versionsOff },
    "deny configuration/terraform-version",
  ],
  [
    "a changed pin, versions off",
    { object: pinned("1.6"), oldObject: pinned("1.5"), flags: versionsOff },
    "deny configuration/terraform-version",
  ],
  [
    "a kept pin, versions off",
    { object: pinned("1.5", { tfVars: "a = 1" }), oldObject: pinned("1.5"), flags: versionsOff },
  ],
  ["a removed pin, versions off", { object: pinned(), oldObject: pinned("1.5"), flags: versionsOff }],
  [
    "auto-approval, allowed",
    { object: configuration("c", { enableAutoApproval: true }), flags: { "enable-auto-approval": true } },
  ],
  ["no spec at all", { object: { ...provider("p"), spec: undefined } }, "deny provider/cloud", "deny provider/source"],
  [
    "a missing Namespace",
    { object: configuration("c", {}, { namespace: "gone" }) },
    "deny configuration/namespace-exists",
  ],
  [
    "an empty context beside a secret",
    { object: configuration("c", { variables: { a: 1 }, valueFrom: [{ context: "", secret: "s", key: "k" }] }) },
    "deny configuration/value-from",
  ],
  [
    "two default Providers, and another fault",
    {
      object: configuration("c", { providerRef: undefined, auth: {} }),
      cluster: [provider("a", {}, asDefault), provider("b", {}, asDefault)],
    },
    "deny configuration/default-provider several default Providers: a, b",
    "deny configuration/auth",
  ],
  [
    "a typo, near one Provider it may use and one it may not",
    {
      object: configuration("c", { providerRef: { name: "prod-eu" } }),
      cluster: [provider("prod-e", { selector: gold }), provider("prod-us")],
    },
    "warn configuration/provider-exists Did you mean prod-us?",
  ],
  [
    "a stored Policy that cannot be parsed",
    { object: configuration("c"), cluster: [defaulting("broken", { a: 1 }, { modules: ["("] })] },
    "deny configuration/policies-valid Policy broken",
  ],
  [
    "a stored Provider selector that cannot be parsed",
    {
      object: configuration("c", { providerRef: { name: "odd" } }),
      cluster: [provider("odd", { selector: { resource: { matchLabels: { "a b": "" } } } })],
    },
    "deny configuration/provider-selector not a label key",
  ],
  [
    "a nested value replaced and another removed",
    {
      object: configuration("c", { variables: { tags: { a: 1, b: 2, c: 3 } } }),
      cluster: [defaulting("house", { tags: { a: 9, b: null, c: 3 } })],
    },
    "warn configuration/policy-defaults spec.variables.tags.a: Policy house replaced",
    "warn configuration/policy-defaults spec.variables.tags.b: Policy house removed",
  ],
  [
    "a new Policy, over Configurations it refuses, allows and does not select",
    {
      object: allowing("fence", ["^good"], gold),
      cluster: [
        configuration("bad", {}, { namespace: "gold" }),
        configuration("good", { module: "good" }, { namespace: "gold" }),
        configuration("far"),
      ],
    },
    "warn policy/refuses-existing refuse Configuration gold/bad at",
  ],
  [
    "a new Policy, when another still allows",
    { object: allowing("fence", ["^x"]), cluster: [allowing("open", ["^https"]), configuration("c")] },
  ],
  [
    "deleting the Policy that allowed it",
    {
      operation: "delete",
      object: allowing("open", ["^https"]),
      cluster: [allowing("open", ["^https"]), allowing("fence", ["^x"]), configuration("c")],
    },
    "warn policy/refuses-existing default/c",
  ],
  [
    "a Policy over many",
    { object: allowing("fence", []), cluster: Array.from({ length: 217 }, (_, index) => configuration(`c${index}`)) },
    "warn policy/refuses-existing 217 Configurations (default/c0, default/c1, default/c10, default/c100, default/c101 and 212 more)",
  ],
  [
    "unanchored and anchored patterns",
    { object: allowing("p", ["^a", "(?i)^b", "c"]) },
    "warn policy/pattern-anchored allowed[2]",
  ],
  [
    "an unanchored alternative",
    { object: allowing("p", ["^a|\\Ab", "^(a|b)[|]", "^a|b"]) },
    "warn policy/pattern-anchored allowed[2]",
  ],
  [
    "an empty half in Checkov's selector",
    { object: policy("p", { constraints: { checkov: { selector: { namespace: {} } } } }) },
    "warn policy/selector-empty",
  ],
  [
    "a template with a bad output",
    {
      object: revision("r", "queue", "1", {
        configuration: { module: "m", writeConnectionSecretToRef: { name: "s", keys: ["url:"] } },
      }),
    },
    "warn revision/template spec.configuration.writeConnectionSecretToRef.keys[0]",
  ],
  [
    "an order under a stored Policy that cannot be parsed",
    { object: cloudResource("o"), cluster: [revision("r"), defaulting("broken", { a: 1 }, { modules: ["("] })] },
    "warn cloudresource/configuration-admissible Policy broken",
  ],
  [
    "releasing a Configuration that plan labels would bring under a Policy",
    {
      oldObject: configuration(
        "c",
        { plan: { name: "queue", revision: "1" } },
        { deletionTimestamp: "now", finalizers: ["a"] },
      ),
      object: configuration("c", { plan: { name: "queue", revision: "1" } }, { deletionTimestamp: "now" }),
      cluster: [allowing("p", [], { resource: { matchLabels: { "terraform.appvia.io/plan": "queue" } } })],
    },
  ],
  ["an empty half in a Policy", { object: allowing("p", ["^a"], { resource: {} }) }, "warn policy/selector-empty"],
  [
    "empty secrets as a default's only content",
    { object: policy("p", { defaults: [{ selector: {}, secrets: [] }] }) },
    "deny policy/defaults-content",
  ],
  [
    "narrowing a Provider",
    {
      object: provider("aws", { selector: gold }),
      oldObject: provider("aws"),
      cluster: [configuration("out"), configuration("in", {}, { namespace: "gold" })],
    },
    "warn provider/refuses-existing refuse Configuration default/out at",
  ],
  [
    "a Provider with an empty half",
    { object: provider("p", { selector: { namespace: {} } }) },
    "warn provider/selector-empty",
  ],
  [
    "deleting a Provider that an order uses through its Revision",
    { operation: "delete", object: provider("aws"), cluster: [revision("r"), cloudResource("order")] },
    "deny provider/in-use CloudResource default/order",
  ],
  [
    "deleting an orphaned Provider in use",
    {
      operation: "delete",
      object: provider("aws", {}, { annotations: { "terraform.appvia.io/orphan": "true" } }),
      cluster: [configuration("c")],
    },
  ],
  [
    "dropping a Context key that is read, and one that is not",
    {
      object: context("x", { variables: {} }),
      oldObject: context("x", { variables: { zone: {}, idle: {} } }),
      cluster: [configuration("c", { valueFrom: [{ context: "x", key: "zone" }] })],
    },
    "warn context/key-in-use spec.variables.zone",
  ],
  [
    "editing a Revision in use, protection off",
    { object: revision("r", "queue", "2.0.0"), oldObject: revision("r"), cluster: [cloudResource("o")] },
  ],
  [
    "renumbering a Revision in use, protection on",
    {
      object: revision("r", "queue", "2.0.0"),
      oldObject: revision("r"),
      cluster: [cloudResource("o")],
      flags: { "enable-revision-update-protection": true },
    },
    "deny revision/update-in-use default/o",
  ],
  [
    "a Revision that is being deleted",
    { object: cloudResource("o"), cluster: [revision("r", "queue", "1.0.0", {}, { deletionTimestamp: "now" })] },
    "deny cloudresource/revision-exists",
  ],
  [
    "no Provider anywhere",
    {
      object: cloudResource("o"),
      cluster: [revision("r", "queue", "1.0.0", { configuration: { module: moduleUrl } })],
    },
    "deny cloudresource/provider-ref",
  ],
  [
    "a Policy that selects the order's own labels, which its Configuration will not have",
    {
      object: cloudResource("o", {}, { labels: { a: "b" } }),
      cluster: [revision("r"), allowing("p", [], { resource: { matchLabels: { a: "b" } } })],
    },
  ],
  [
    "a Namespace with only a CloudResource, protection on",
    {
      operation: "delete",
      object: namespace("default"),
      cluster: [cloudResource("o")],
      flags: { "enable-namespace-protection": true },
    },
    "deny namespace/holds-resources CloudResource default/o",
  ],
  ["the same, protection off", { operation: "delete", object: namespace("default"), cluster: [cloudResource("o")] }],
])("%s", (_name, given, ...expected) => expectFindings(given, expected));

test.each([
  ["number", "3", true],
  ["number", 9007199254740993n, true],
  ["number", true, false],
  ["string", 3, true],
  ["string", [], false],
  ["bool", "yes", false],
  ["list(number)", [1, "x"], false],
  ["map(list(string))", { a: ["x"] }, true],
  ["object({a = string})", [], false],
  ["any", {}, true],
])("type %s fits %o: %s", async (type, value, fits) => {
  const { findings } = await review({
    object: cloudResource("o", { variables: { v: value } }),
    cluster: [inputs({ key: "v", type })],
  });
  expect(findings.map(({ rule }: any) => rule)).toEqual(fits ? [] : ["cloudresource/input-type"]);
});

describe("Policy defaults", () => {
  const applied = (object: any) => object.metadata.annotations?.["terraform.appvia.io/defaults"];

  test("apply in order of name, and each Policy is listed once", async () => {
    const twice = policy("a", {
      defaults: [
        { selector: {}, variables: { x: 1, y: 1 } },
        { selector: {}, variables: { y: 2 } },
      ],
    });
    const { object } = await review({ object: configuration("c"), cluster: [defaulting("b", { x: 3 }), twice] });
    expect([object.spec.variables, applied(object)]).toEqual([{ x: 3, y: 2 }, "a,b"]);
  });

  test("an update that leaves the spec alone gains none, and cannot hide those it has", async () => {
    const stored = configuration(
      "c",
      { variables: { x: 1 } },
      { annotations: { "terraform.appvia.io/defaults": "a" } },
    );
    const cluster = [defaulting("a", { x: 1 }), defaulting("b", { y: 1 })];
    const { object } = await review({ object: configuration("c", stored.spec), oldObject: stored, cluster });
    expect(object).toEqual(stored);
  });

  test("a second pass changes nothing, whatever the values", async () => {
    const values = jsonObjects({ keys: ["a", "b", "__proto__"] });
    await fc.assert(
      fc.asyncProperty(
        fc.option(values, { nil: undefined }),
        fc.array(values, { maxLength: 3 }),
        async (variables, defaults) => {
          const cluster = defaults.map((each, index) => defaulting(`p${index}`, each));
          const once = await review({ object: configuration("c", { variables }), cluster });
          const twice = await review({ object: once.object, cluster });
          expect(jsonPatch(once.object, twice.object)).toEqual([]);
          expect(twice.findings).toEqual([]);
        },
      ),
      seeded,
    );
  });
});
