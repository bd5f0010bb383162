import { describe, expect, test } from "vitest";
import { CloudResource } from "../../apis/cloud-resource.ts";
import { Configuration } from "../../apis/configuration.ts";
import { Context } from "../../apis/context.ts";
import { Policy } from "../../apis/policy.ts";
import { Provider } from "../../apis/provider.ts";
import { Revision } from "../../apis/revision.ts";
import { abridgeIfLarge } from "../../runtime/kube/abridged.ts";
import { roughBytes } from "../../runtime/base/json.ts";
import { slim } from "../../runtime/kube/slim.ts";
import {
  allowing,
  cloudResource,
  configuration,
  context,
  defaulting,
  policy,
  provider,
  revision,
} from "../support/objects.ts";
import { expectFindings, review } from "../support/review.ts";

const x = (length: number) => "x".repeat(length);
const many = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));
const keyed = (length: number, value: unknown = "") =>
  Object.fromEntries(many(length, (index) => [`k${index}`, value]));
const outputs = (keys: string[]) => ({ writeConnectionSecretToRef: { name: "s", keys } });
const applied = (names: string) => ({ annotations: { "terraform.appvia.io/defaults": names } });
const offering = (spec: object) => revision("r", "queue", "1.0.0", spec);
const input = (index: number) => ({ key: `k${index}`, description: "x" });
const huge = x(1_400_000);
const fence = allowing("fence", ["^elsewhere"]);

// Each row builds an object of a given size, and states the largest size that is allowed.
test.each<[string, number, (size: number) => any]>([
  ["spec.module", 16_384, (n) => configuration("c", { module: x(n) })],
  ["spec.providerRef.name", 253, (n) => configuration("c", { providerRef: { name: x(n) } })],
  ["spec.plan.name", 253, (n) => cloudResource("o", { plan: { name: x(n), revision: "1" } })],
  ["spec.writeConnectionSecretToRef.keys", 1000, (n) => configuration("c", outputs(many(n, () => "a")))],
  ["spec.writeConnectionSecretToRef.keys[0]", 512, (n) => cloudResource("o", outputs([x(n)]))],
  ["spec.valueFrom", 500, (n) => configuration("c", { valueFrom: many(n, () => ({ context: "a", key: "k" })) })],
  ["spec.valueFrom", 64, (n) => configuration("c", { valueFrom: many(n, (i) => ({ context: `c${i}`, key: "k" })) })],
  ["spec.valueFrom", 256, (n) => configuration("c", { valueFrom: many(n, () => ({ context: "a", key: x(245) })) })],
  ["spec.valueFrom[0].key", 253, (n) => configuration("c", { valueFrom: [{ context: "a", key: x(n) }] })],
  ["spec.variables", 20_000, (n) => configuration("c", { variables: keyed(n) })],
  ["spec.variables", 20_000, (n) => configuration("c", { variables: { a: [many(n - 2, () => ({}))] } })],
  ["spec.variables", 253, (n) => cloudResource("o", { variables: { [x(n)]: 1 } })],
  [
    "spec.variables",
    200,
    (n) => cloudResource("o", { variables: Object.fromEntries(many(n, (i) => [i + ".a".repeat(99), 1])) }),
  ],
  [
    "metadata.annotations[terraform.appvia.io/defaults]",
    256,
    (n) => configuration("c", {}, applied(many(n, String).join())),
  ],
  ["metadata.annotations[terraform.appvia.io/defaults]", 16_384, (n) => configuration("c", {}, applied(x(n)))],
  ["metadata", 2000, (n) => configuration("c", {}, { labels: keyed(n) })],
  ["metadata", 32_768, (n) => context("x", {}, { finalizers: [x(n)] })],
  ["spec.configuration.module", 16_384, (n) => offering({ configuration: { module: x(n) } })],
  ["spec.inputs", 1000, (n) => offering({ inputs: many(n, input) })],
  ["spec.dependencies", 1000, (n) => offering({ dependencies: many(n, () => ({})) })],
  ["spec", 255, (n) => offering({ inputs: [{ key: "k", description: x(n * 1024) }] })],
  ["spec", 255, (n) => provider("p", { summary: x(n * 1024) })],
  ["spec", 255, (n) => context("x", { variables: { a: { description: "", value: x(n * 1024) } } })],
  ["spec", 1023, (n) => policy("p", { summary: x(n * 1024) })],
  [
    "spec",
    12_000,
    (n) =>
      allowing(
        "p",
        many(n, () => "^a"),
      ),
  ],
  ["spec.constraints.modules.allowed[0]", 4096, (n) => allowing("p", [x(n)])],
  ["spec.defaults[0].variables", 20_000, (n) => defaulting("p", keyed(n))],
])("%s has a limit of %i (row %#)", async (field, limit, make) => {
  const rule = `${make(2).kind.toLowerCase()}/limits`;
  const within = await review({ object: make(limit) });
  expect(within.findings.map((found: any) => found.rule)).not.toContain(rule);
  const past = await review({ object: make(limit + 1), cluster: [fence] });
  expect(past.findings).toMatchObject([{ rule, field, severity: "deny" }]);
});

test("a module with an SSH key, and a large tfVars or change log, are within the limits", async () => {
  const module = `git::ssh://git@git.example.test/a.git?sshkey=${x(9000)}`;
  await expectFindings({ object: configuration("c", { module, tfVars: huge, variables: { a: huge } }) }, [
    "warn configuration/tf-vars Guardrails cannot tell",
  ]);
  await expectFindings(
    { object: offering({ plan: { name: "a", revision: "1", description: "x", changeLog: huge } }) },
    [],
  );
});

test("Policy defaults count toward the limit on variables", () =>
  expectFindings({ object: configuration("c", { variables: keyed(20_000) }), cluster: [defaulting("p", { a: 1 })] }, [
    "deny configuration/limits",
  ]));

describe("an object that was stored past a limit", () => {
  const stored = (metadata = {}, module = huge) => configuration("c", { module }, { finalizers: ["a"], ...metadata });
  const waiting = (value: string) => ({ annotations: { "terraform.appvia.io/apply": value } });
  const spaced = { finalizers: ["a", x(32_768)] };

  test.each<[string, any, any, ...string[]]>([
    ["can lose its finalizer", stored(), stored({ finalizers: [] }), "warn configuration/limits"],
    ["can be made to wait for approval", stored(), stored(waiting("false")), "warn configuration/limits"],
    ["cannot be approved", stored(waiting("false")), stored(waiting("true")), "deny configuration/limits"],
    [
      "cannot change its labels, which selectors read",
      stored(),
      stored({ labels: { a: "b" } }),
      "deny configuration/limits",
    ],
    ["cannot hide its defaults", stored(applied("p")), stored(), "deny configuration/limits"],
    ["cannot pass a second limit", stored(), stored(spaced), "warn configuration/limits", "deny configuration/limits"],
    ["is judged in full when it is made smaller", stored(), stored({}, "m"), "deny configuration/module-allowed"],
    ["can lose the finalizer that put it there", stored(spaced, "m"), stored({}, "m")],
  ])("%s", (_name, oldObject, object, ...expected) =>
    expectFindings({ oldObject, object, cluster: [fence] }, expected),
  );

  const manyContexts = many(5000, (index) => ({ context: `c${index}`, key: "k" }));
  const longKey = configuration("c", { valueFrom: [{ context: "x", key: huge }] });
  const longPlan = { name: huge, revision: "1" };
  const largeRevision = offering({ inputs: [{ key: "k", description: huge }] });
  const largeSelector = {
    namespace: { matchExpressions: [{ key: "a", operator: "NotIn", values: many(30_000, String) }] },
  };
  const largePolicy = allowing(
    "large",
    many(12_001, (index) => `^https|${index}`),
  );
  const deleting = (object: any, ...cluster: any[]) => ({ operation: "delete", object, cluster });

  test.each<[any, any]>([
    [Configuration, longKey],
    [Configuration, configuration("c", { module: huge, providerRef: { name: huge, namespace: huge } })],
    [Configuration, configuration("c", { valueFrom: [{ context: huge, secret: huge, key: "k", name: huge }] })],
    [Configuration, configuration("c", { valueFrom: manyContexts })],
    [Configuration, configuration("c", { valueFrom: many(50_000, (index) => ({ context: "x", key: `${index}` })) })],
    [Configuration, configuration("c", {}, applied(many(30_000, String).join()))],
    [CloudResource, cloudResource("o", { plan: longPlan, providerRef: { name: huge } })],
    [Revision, largeRevision],
    [
      Revision,
      offering({
        plan: { ...longPlan, description: huge, changeLog: huge },
        configuration: { module: "m", tfVars: huge },
      }),
    ],
    [Policy, largePolicy],
    [Policy, defaulting("p", { a: huge })],
    [Policy, policy("p", { summary: huge, constraints: { checkov: { checks: [huge] } } })],
    [Provider, provider("p", { configuration: { a: huge }, serviceAccount: huge })],
    [Provider, provider("p", { selector: largeSelector })],
    [Context, context("x", { variables: { a: { description: "", value: huge } } })],
  ])("takes no more of a cache than its kind may, and can be deleted (row %#)", async (kind, object) => {
    const cached = slim(kind, object, (error) => expect.unreachable(String(error)));
    expect(roughBytes(abridgeIfLarge(kind, cached))).toBeLessThanOrEqual(kind.maxCachedBytes ?? 2000);
    expect(slim(kind, cached)).toEqual(cached);
    await expectFindings(deleting(object), []);
  });

  test.each<[string, any, ...string[]]>([
    ["still holds the Context that it reads", deleting(context("x"), longKey), "deny context/in-use default/c"],
    ["holds no other Context", deleting(context("y"), longKey)],
    [
      "holds the last of too many Contexts",
      deleting(context("c4999"), configuration("c", { valueFrom: manyContexts })),
      "deny context/in-use is used by Configuration default/c",
    ],
    [
      "is named when its long key is dropped",
      { object: context("x"), oldObject: context("x", { variables: { [huge]: {} } }), cluster: [longKey] },
      "warn context/key-in-use is read by Configuration default/c",
    ],
    [
      "is named when a key is dropped, if it reads too many",
      {
        object: context("x", { variables: {} }),
        oldObject: context("x"),
        cluster: [configuration("c", { valueFrom: many(501, () => ({ context: "x", key: "zone" })) })],
      },
      "warn context/key-in-use is read by Configuration default/c",
    ],
    [
      "still holds the Policy that it lists",
      deleting(policy("p"), configuration("c", {}, applied(`${x(20_000)},p`))),
      "deny policy/in-use is used by",
    ],
    [
      "holds the last of too many Policies",
      deleting(policy("299"), configuration("c", {}, applied(many(300, String).join()))),
      "deny policy/in-use is used by",
    ],
    ["still holds its Provider", deleting(provider("aws"), stored()), "deny provider/in-use default/c"],
    [
      "still holds its Revision",
      deleting(offering({ plan: longPlan }), cloudResource("o", { plan: longPlan })),
      "deny revision/in-use default/o",
    ],
    ["is still held by its users", deleting(largeRevision, cloudResource("o")), "deny revision/in-use default/o"],
    [
      "still passes its Provider on to its orders",
      deleting(provider("aws"), largeRevision, cloudResource("o")),
      "deny provider/in-use default/o",
    ],
    [
      "cannot be ordered from, if it is a Revision",
      { object: cloudResource("o"), cluster: [largeRevision] },
      "deny cloudresource/revision-limits Revision r cannot be used",
    ],
    [
      "allows nothing, if it is a Policy",
      { object: configuration("c"), cluster: [largePolicy] },
      "deny configuration/module-allowed",
      "deny configuration/policies-valid Policy large cannot be applied: in its spec, this has more than 12,000",
    ],
    [
      "blocks nobody for a part that no rule reads",
      { object: configuration("c"), cluster: [policy("p", { summary: huge })] },
    ],
    [
      "selects nothing, if it is a Provider",
      {
        object: configuration("c", { providerRef: { name: "p" } }),
        cluster: [provider("p", { selector: largeSelector })],
      },
      "deny configuration/provider-selector Provider p cannot be used",
    ],
  ])("%s", (_name, given, ...expected) => expectFindings(given, expected));
});

test("an order is warned when it and its Revision pass a limit together", () => {
  const valueFrom = many(300, () => ({ context: "a", key: "k0" }));
  const cluster = [
    offering({ inputs: [input(0)], configuration: { module: "m", providerRef: { name: "aws" }, valueFrom } }),
  ];
  return expectFindings({ object: cloudResource("o", { valueFrom, variables: { k0: 1 } }), cluster }, [
    "warn cloudresource/configuration-admissible more than 500 entries",
  ]);
});
