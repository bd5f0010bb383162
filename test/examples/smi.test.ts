import fc from "fast-check";
import { Check } from "typebox/schema";
import { describe, expect, test } from "vitest";
import { savedAnnotation } from "../../examples/smi/lossless.ts";
import { SmiController, smiKinds } from "../../examples/smi/sdk.ts";
import { wholeWeights } from "../../examples/smi/weights.ts";
import { convert } from "../../runtime/admission/conversion.ts";
import { parseJson, stringifyJson } from "../../runtime/base/json.ts";
import type { DefinedKind } from "../../runtime/kube/kind.ts";
import type { OpenApiSchema } from "../../runtime/kube/schema.ts";

type Name = keyof typeof smiKinds;
const kindOf = (name: string) => smiKinds[name as Name] as unknown as DefinedKind;
const objectOf = (kind: Name, version: string, fields: object): any => ({
  apiVersion: `${smiKinds[kind].group}/${version}`,
  kind,
  metadata: { name: "it" },
  ...fields,
});
const fieldsOf = ({ apiVersion: _apiVersion, kind: _kind, metadata: _metadata, ...fields }: any) => fields;

/** Converts by way of JSON text, as the API server does. */
function as(version: string, object: any): any {
  const kind = kindOf(object.kind);
  return parseJson(stringifyJson(convert(kind, object, `${kind.group}/${version}`)));
}

// Few distinct values, so that items often share an identity.
const word = fc.constantFrom("a", "b", "", "a#0", "__proto__", "constructor", 'é"\n');
const quantity = fc.constantFrom<string | number>(0, 1, 1000, -2, "1", "500m", "0.5", "+.25", "1k", "1Ki", "1e3", "5u");

function arbitraryOf(schema: OpenApiSchema): fc.Arbitrary<unknown> {
  if (schema["x-kubernetes-int-or-string"]) return quantity;
  if (schema.type === "string") return word;
  if (schema.type === "integer") return fc.constantFrom(0, 1, 80, 1000, -1);
  if (schema.items) return fc.array(arbitraryOf(schema.items), { maxLength: 3 });
  if (schema.additionalProperties) return fc.dictionary(word, word, { maxKeys: 2 });
  const fields = Object.entries(schema.properties ?? {}).map(([key, field]) => [key, arbitraryOf(field)]);
  return fc.record(Object.fromEntries(fields), { requiredKeys: (schema.required ?? []) as never[] });
}

describe.each(Object.keys(smiKinds) as Name[])("%s", (name) => {
  const { version: hub, definition } = kindOf(name);
  const served = [...definition.spokes, { version: hub, schema: definition.schema }];
  const objects = ({ version, schema }: (typeof served)[0]) =>
    fc
      .tuple(arbitraryOf(schema), fc.constantFrom({}, { annotations: { team: "a" }, labels: { tier: "b" } }))
      .map(([fields, more]) => objectOf(name, version, { ...(fields as object), metadata: { name: "it", ...more } }))
      .map((object) => JSON.parse(JSON.stringify(object)));
  const anyVersion = fc.constantFrom(...served.map(({ version }) => version));
  const pairs = served.flatMap((from) => served.filter((to) => to !== from).map((to) => ({ from, to })));

  test.each(pairs)("$from.version to $to.version is valid, and comes back whole by any route", ({ from, to }) => {
    const roundTrips = fc.property(objects(from), fc.array(anyVersion, { maxLength: 3 }), (object, detour) => {
      const converted = as(to.version, object);
      expect(Check(to.schema, converted)).toBe(true);
      expect(as(from.version, converted)).toEqual(object);
      const travelled = detour.reduce((last, version) => as(version, last), converted);
      expect(as(from.version, travelled)).toEqual(object);
    });
    fc.assert(roundTrips, { seed: 6, numRuns: 200 });
  });

  test.each(pairs)("$to.version keeps what is visible under any annotation from $from.version", ({ from, to }) => {
    const saved = fc.oneof(
      objects(from).map((other) => as(to.version, other).metadata.annotations?.[savedAnnotation] ?? "{"),
      fc.json(),
    );
    const visibleWins = fc.property(objects(to), saved, (object, annotation) => {
      const annotated = { ...object, metadata: { name: "it", annotations: { [savedAnnotation]: annotation } } };
      const converted = as(from.version, annotated);
      expect(Check(from.schema, converted)).toBe(true);
      expect(fieldsOf(as(to.version, converted))).toEqual(fieldsOf(object));
    });
    fc.assert(visibleWins, { seed: 6, numRuns: 100 });
  });

  test("has the versions of the specification", () => {
    const all = ["v1alpha1", "v1alpha2", "v1alpha3", "v1alpha4"];
    const expected = name === "UDPRoute" ? all.slice(3) : name === "TrafficTarget" ? all.slice(0, 3) : all;
    expect(served.map(({ version }) => version)).toEqual(expected);
  });
});

describe("weights", () => {
  test.each([
    [["1", "500m"], "1000,500"],
    [["50m", "50m"], "50,50"],
    [[100, "1k", "1Ki", "1e3", "2E1"], "100,1000,1024,1000,20"],
    [["0.5", "-.25", "+3."], "500,-250,3000"],
    [["1000m", "1.5Ki"], "1,1536"],
    [[1, "1u"], "1000000,1"],
    [[undefined, "1E"], "0,1000000000000000000"],
  ])("%j become %s", (given, expected) => expect(wholeWeights(given).join()).toBe(expected));

  test.each([
    [["1e99"], "spec.backends[0].weight: 1e99 is too large"],
    [["1n", "1E"], "spec.backends[1].weight: 1E is too large"],
    [["half"], '"half" is not a quantity'],
  ])("%j are refused", (given, message) => expect(() => wholeWeights(given)).toThrow(message));

  test("a weight that a double would round survives every version", () => {
    const spec = { service: "s", backends: [{ service: "a", weight: 9007199254740993n }], matches: [] };
    const hub = objectOf("TrafficSplit", "v1alpha4", { spec });
    expect(as("v1alpha4", as("v1alpha1", as("v1alpha2", hub)))).toEqual(hub);
  });
});

const account = (name: string, port?: number) => ({ kind: "ServiceAccount", name, port });
const target = objectOf("TrafficTarget", "v1alpha1", {
  destination: account("shop", 8080),
  sources: [account("a", 1), account("b", 2)],
  specs: [{ kind: "TCPRoute", name: "all" }],
});
const backend = (service: string, weight?: number | string) => ({ service, weight });
const split = objectOf("TrafficSplit", "v1alpha1", { spec: { backends: [backend("a", "1"), backend("b", "500m")] } });
const matches = [{ kind: "HTTPRouteGroup", name: "canary" }];
const matched = objectOf("TrafficSplit", "v1alpha4", { spec: { service: "s", backends: [backend("a", 1)], matches } });
const [home, api] = ["home", "api"].map((name) => ({ name, headers: { [name]: "1" } }));
const routes = objectOf("HTTPRouteGroup", "v1alpha4", { spec: { matches: [home, api] } });

test.each([
  [target, "v1alpha2", { spec: { destination: target.destination, sources: target.sources, rules: target.specs } }],
  [
    target,
    "v1alpha3",
    { spec: { destination: account("shop"), sources: [account("a"), account("b")], rules: target.specs } },
  ],
  [
    { ...target, destination: account("shop", 0), sources: [], specs: [] },
    "v1alpha2",
    { spec: { destination: account("shop"), sources: [], rules: [] } },
  ],
  [
    objectOf("TrafficTarget", "v1alpha3", { spec: { destination: account("shop") } }),
    "v1alpha1",
    { destination: account("shop"), sources: [], specs: [] },
  ],
  [split, "v1alpha4", { spec: { service: "", backends: [backend("a", 1000), backend("b", 500)] } }],
  [{ ...split, spec: { backends: [{}] } }, "v1alpha4", { spec: { service: "", backends: [backend("", 0)] } }],
  [{ ...split, spec: {} }, "v1alpha3", { spec: { service: "", backends: [] } }],
  [matched, "v1alpha2", { spec: { service: "s", backends: [backend("a", 1)] } }],
  [routes, "v1alpha1", { matches: [{ name: "home" }, { name: "api" }] }],
  [routes, "v1alpha2", { matches: [home, api] }],
  [objectOf("HTTPRouteGroup", "v1alpha1", {}), "v1alpha3", { spec: {} }],
  [objectOf("TCPRoute", "v1alpha4", { spec: { matches: { ports: [80] } } }), "v1alpha3", { spec: {} }],
  [objectOf("TCPRoute", "v1alpha4", { spec: { matches: { ports: [80] } } }), "v1alpha1", {}],
])("mapping %#: $kind of $apiVersion", (object, version, expected) => {
  expect(fieldsOf(as(version, object))).toEqual(expected);
});

test.each<{ name: string; object: any; through: string; edit: (seen: any) => unknown; expected: object }>([
  {
    name: "ports follow their sources, and a new source gets none",
    object: target,
    through: "v1alpha3",
    edit: ({ spec }) => (spec.sources = [account("c"), account("b")]),
    expected: { ...fieldsOf(target), sources: [account("c"), account("b", 2)] },
  },
  {
    name: "another destination does not inherit the port",
    object: target,
    through: "v1alpha3",
    edit: ({ spec }) => (spec.destination.name = "bank"),
    expected: { ...fieldsOf(target), destination: account("bank") },
  },
  {
    name: "a changed weight takes the fractional spellings with it, so the ratio holds",
    object: split,
    through: "v1alpha4",
    edit: ({ spec }) => (spec.backends[1].weight = 250),
    expected: { spec: { backends: [backend("a", 1000), backend("b", 250)] } },
  },
  {
    name: "a whole weight keeps its spelling beside a changed one",
    object: { ...split, spec: { backends: [backend("a", "1k"), backend("b", "2k")] } },
    through: "v1alpha4",
    edit: ({ spec }) => (spec.backends[1].weight = 3),
    expected: { spec: { backends: [backend("a", "1k"), backend("b", 3)] } },
  },
  {
    name: "a value set over a filled-in one stays",
    object: split,
    through: "v1alpha3",
    edit: ({ spec }) => (spec.service = "shop"),
    expected: { spec: { ...split.spec, service: "shop" } },
  },
  {
    name: "matches survive an edit by a client that cannot see them",
    object: matched,
    through: "v1alpha1",
    edit: ({ spec }) => spec.backends.push(backend("b", 3)),
    expected: { spec: { service: "s", backends: [backend("a", 1), backend("b", 3)], matches } },
  },
  {
    name: "headers follow a named match that is moved and edited",
    object: routes,
    through: "v1alpha1",
    edit: (seen) => (seen.matches = [{ name: "api", pathRegex: "/v2" }, { name: "new" }]),
    expected: { spec: { matches: [{ ...api, pathRegex: "/v2" }, { name: "new" }] } },
  },
  {
    name: "headers follow an unnamed match by its path",
    object: { ...routes, spec: { matches: [{ pathRegex: "/a" }, { pathRegex: "/b", headers: { b: "1" } }] } },
    through: "v1alpha1",
    edit: (seen) => seen.matches.shift(),
    expected: { spec: { matches: [{ pathRegex: "/b", headers: { b: "1" } }] } },
  },
])("$name", ({ object, through, edit, expected }) => {
  const seen = as(through, object);
  edit(seen);
  const back = as(object.apiVersion.split("/")[1], seen);
  expect(fieldsOf(back)).toEqual(expected);
});

test.each([
  ["is not JSON", "{"],
  ["holds a value of the wrong type", '{"spec":{"matches":[null,"all"]}}'],
  ["lacks a required field", '{"spec":{"matches":[null,[{"kind":"HTTPRouteGroup"}]]}}'],
  ["contradicts a visible field", '{"spec":{"service":["s","other"]}}'],
  ["holds a weight that is no quantity", '{"spec":{"backends":{"a#0":{"weight":[["1"],["1","half"]]}}}}'],
  ["is nested too deeply", "[".repeat(100_000) + "]".repeat(100_000)],
])("an annotation that %s is ignored", (_name, annotation) => {
  const spec = { service: "s", backends: [backend("a", 1)] };
  const metadata = { name: "it", annotations: { [savedAnnotation]: annotation } };
  const converted = as("v1alpha4", objectOf("TrafficSplit", "v1alpha2", { metadata, spec }));
  expect(converted).toEqual(objectOf("TrafficSplit", "v1alpha4", { spec }));
});

test("annotations in the released format are still understood", () => {
  const annotations = {
    [savedAnnotation]: '{"spec":{"service":["",null],"backends":{"a#0":{"weight":[["500"],["500","0.5"]]}}}}',
  };
  const spec = { service: "", backends: [backend("a", 500)] };
  const stored = objectOf("TrafficSplit", "v1alpha4", { metadata: { name: "it", annotations }, spec });
  expect(as("v1alpha1", stored)).toEqual({ ...split, spec: { backends: [backend("a", "0.5")] } });
});

test("stopping is safe before a start, and after one that failed", async () => {
  const smi = new SmiController();
  await smi.stop();
  await expect(smi.start({ kubeconfig: "/nowhere/kubeconfig" })).rejects.toThrow("/nowhere/kubeconfig");
  await expect(smi.stop()).resolves.toBeUndefined();
});
