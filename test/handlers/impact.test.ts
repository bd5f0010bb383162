import { expect, test } from "vitest";
import { assemble } from "../../runtime/operator/operator.ts";
import { MemoryReader } from "../../runtime/testing/memory-reader.ts";
import { gatehouse } from "../support/built-operator.ts";
import { cloudResource, configuration, context, defaulting, revision } from "../support/objects.ts";
import { expectFindings } from "../support/review.ts";

const own = (kind: string, spec: object): any => ({
  apiVersion: "kube-gatehouse.io/v1alpha1",
  kind,
  metadata: { name: "g" },
  spec,
});
const rules = [{ name: "r", expression: "terraform.variables.region == 'eu'", message: "No." }];
const guardrail = (spec = {}) => own("Guardrail", { rules, ...spec });
const waiver = (names: string[], expires = "2999-01-01T00:00:00Z") =>
  own("Waiver", { rules: ["guardrail/g/r"], namespace: "default", names, reason: "r", expires });
const site = (region: string, other = 1) =>
  context("site", {
    variables: { region: { description: "d", value: region }, other: { description: "d", value: other } },
  });
const reading = { variables: { a: 1 }, valueFrom: [{ context: "site", key: "region" }] };
const offer = (region: string, template = {}) =>
  revision("r", "queue", "1.0.0", {
    configuration: { module: "m", providerRef: { name: "aws" }, ...template },
    inputs: [{ key: "region", description: "d", default: { value: region } }],
  });
const inRegion = (name: string, region: string, metadata = {}) =>
  configuration(name, { variables: { region } }, metadata);
const order = { ...cloudResource("o", {}, { uid: "u" }), status: { configurationName: "o-abc" } };
const ownerReferences = [{ apiVersion: order.apiVersion, kind: "CloudResource", name: "o", uid: "u" }];
const edit = (oldObject: any, object: any, ...cluster: any[]) => ({
  object,
  oldObject,
  cluster: [guardrail(), ...(oldObject ? [oldObject] : []), ...cluster],
});
const breaks = (kind: string, who: string) => `warn ${kind}/breaks-guardrails guardrail/g/r would refuse ${who} at`;
const reader = configuration("c", reading);

test.each<[string, object, ...string[]]>([
  [
    "a Context's reader",
    edit(site("eu"), site("cn"), reader, inRegion("d", "us")),
    breaks("context", "Configuration default/c"),
  ],
  ["another key", edit(site("eu"), site("eu", 2), reader)],
  ["one that was refused before", edit(site("us"), site("cn"), reader)],
  ["a waived one", edit(site("eu"), site("cn"), reader, waiver(["c"]))],
  ["a Guardrail that only warns", edit(site("eu"), site("cn"), reader, guardrail({ mode: "warn" }))],
  [
    "a new Context, for an optional entry",
    edit(
      undefined,
      site("cn"),
      configuration("c", { variables: { region: "eu" }, valueFrom: [{ ...reading.valueFrom[0], optional: true }] }),
    ),
    breaks("context", "Configuration default/c"),
  ],
  [
    "an order that reads a Context",
    edit(site("eu"), site("cn"), offer("eu"), cloudResource("o", reading)),
    breaks("context", "CloudResource default/o"),
  ],
  [
    "an order whose Revision reads it, named once",
    edit(site("eu"), site("cn"), offer("eu", reading), order, configuration("o-abc", reading, { ownerReferences })),
    breaks("context", "CloudResource default/o"),
  ],
  [
    "a Revision's default",
    edit(offer("eu"), offer("cn"), order, cloudResource("p", { variables: { region: "eu" } })),
    breaks("revision", "CloudResource default/o"),
  ],
  [
    "a Revision's module, into a Guardrail's match",
    edit(offer("cn"), offer("cn", { module: "db" }), order, guardrail({ match: { modules: ["^db"] } })),
    breaks("revision", "CloudResource default/o"),
  ],
  [
    "a new Policy",
    edit(undefined, defaulting("p", { region: "cn" }), offer("eu"), order, inRegion("c", "eu")),
    breaks("policy", "CloudResource default/o and Configuration default/c"),
  ],
  [
    "one for other modules",
    edit(undefined, defaulting("p", { region: "cn" }, { modules: ["^x"] }), inRegion("c", "eu")),
  ],
  [
    "one that a later Policy overrides",
    edit(undefined, defaulting("p", { region: "cn" }), defaulting("q", { region: "eu" }), inRegion("c", "eu")),
  ],
  [
    "a deleted Policy",
    {
      operation: "delete",
      object: defaulting("p", { region: "eu" }),
      cluster: [guardrail(), defaulting("p", { region: "eu" }), offer("cn"), order],
    },
    breaks("policy", "CloudResource default/o"),
  ],
  [
    "a new Guardrail leaves out the waived",
    { object: guardrail(), cluster: [inRegion("c", "us"), inRegion("d", "us"), waiver(["c"])] },
    "warn guardrail/refuses-existing would refuse Configuration default/d at",
  ],
  [
    "but not under an expired Waiver",
    { object: guardrail(), cluster: [inRegion("c", "us"), waiver(["c"], "2001-01-01T00:00:00Z")] },
    "warn guardrail/refuses-existing",
  ],
  [
    "a match that selects nothing",
    { object: guardrail({ match: { modules: ["platfrom"] } }), cluster: [inRegion("c", "us")] },
    "warn guardrail/matches-something matches nothing",
  ],
  ["in an empty cluster", { object: guardrail({ match: { modules: ["platfrom"] } }) }],
])("%s", (_name, given, ...expected) => expectFindings(given, expected));

test.each([
  ["small objects", 3000, site("eu"), 500],
  [
    "objects that read a large value",
    100,
    context("site", { variables: { region: { value: Array(5000).fill(1) } } }),
    8,
  ],
])("among many %s, the search reads a fixed number, and says so", async (_name, count, stored, reads) => {
  const readers = Array.from({ length: count }, (_, index) => configuration(`c${index}`, reading));
  const memory = new MemoryReader([guardrail(), stored, ...readers]);
  let wholeReads = 0;
  const cluster: any = {
    get: (kind: any, ref: any) => ((wholeReads += Number(kind.kind === "Configuration")), memory.get(kind, ref)),
    list: memory.list.bind(memory),
  };
  const all = assemble(gatehouse, {}).handlers.flatMap(({ plan }) => plan.rules.update);
  const rule: any = all.find(({ id }) => id === "context/breaks-guardrails");
  const object = reads === 8 ? stored : site("cn");
  const faults = await rule.check({ operation: "update", oldObject: site("eu", 2), object }, cluster);
  expect([wholeReads, faults.at(-1).message]).toEqual([reads, expect.stringContaining("too many objects")]);
});
