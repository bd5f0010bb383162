import fc from "fast-check";
import { RE2JS } from "re2js";
import { afterEach, beforeEach, expect, test, vi, type MockInstance } from "vitest";
import { withDefaults } from "../../handlers/matching/defaults.ts";
import { gatehouse } from "../../gatehouse.ts";
import { assemble } from "../../runtime/operator/operator.ts";
import { deepFreeze } from "../../runtime/base/json.ts";
import { mergePatch } from "../../runtime/base/merge-patch.ts";
import { admit } from "../../runtime/testing/admit.ts";
import { jsonObjects, seeded } from "../support/arbitraries.ts";
import {
  allowing,
  cloudResource,
  configuration,
  defaulting,
  namespace,
  provider,
  revision,
} from "../support/objects.ts";

// These tests count work instead of timing it. They run the source, since the bundle has its own copy of RE2JS.

let compiles: MockInstance;
let tries: MockInstance;
beforeEach(() => {
  compiles = vi.spyOn(RE2JS, "compile");
  tries = vi.spyOn(RE2JS.prototype, "test");
});
afterEach(() => vi.restoreAllMocks());

const many = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));
const { handlers } = assemble(gatehouse, {});

/** Each call reads the cluster anew, as a live read does. */
async function work(object: any, ...stored: any[]) {
  for (const spy of [compiles, tries]) spy.mockClear();
  const handler = handlers.find(({ kind }) => kind.kind === object.kind)!;
  const { allowed, findings } = await admit(handler, {
    object,
    cluster: [namespace("default"), provider("aws"), ...stored],
  });
  return { allowed, faults: findings.length, compiles: compiles.mock.calls.length, tries: tries.mock.calls.length };
}

const using = (module: string) => configuration("c", { module });

test("of 10,100 patterns that begin with ^(git::)?, a verdict tries one and compiles it once", async () => {
  const policies = many(101, (team) =>
    allowing(
      `p${team}`,
      many(100, (index) => `^(git::)?https://git\\.example\\.test/team-${team}/module-${index}\\.git`),
    ),
  );
  const module = "https://git.example.test/team-100/module-99.git";
  expect(await work(using(module), ...policies)).toEqual({ allowed: true, faults: 0, compiles: 1, tries: 1 });
  expect(await work(using(`git::${module}`), ...policies)).toEqual({ allowed: true, faults: 0, compiles: 0, tries: 1 });
  expect(await work(using("https://elsewhere"), ...policies)).toEqual({
    allowed: false,
    faults: 1,
    compiles: 0,
    tries: 0,
  });
});

test("patterns that ignore case are narrowed down too", async () => {
  const policy = allowing(
    "p",
    many(100, (index) => `(?i)^https://host/Repo-${index}\\.git`),
  );
  expect(await work(using("https://HOST/repo-99.git"), policy)).toMatchObject({ allowed: true, compiles: 1, tries: 1 });
});

const withWildcard = (name: string, count: number, selector?: object) =>
  allowing(
    name,
    many(count, (index) => `^https://.*/${name}/repo-${index}\\.git.*$`),
    selector,
  );

/** It holds the plain text of all those patterns, so RE2 must try each. The line break keeps any from matching. */
const nearMiss = (...names: string[]) =>
  `https://host${names.flatMap((name) => many(50, (index) => `/${name}/repo-${index}.git`)).join("")}\n`;

test("patterns that differ only after a wildcard are narrowed down too", async () => {
  const module = using("https://host/p/repo-49.git");
  expect(await work(module, withWildcard("p", 50))).toMatchObject({ allowed: true, compiles: 1, tries: 1 });
});

test("matching stops at the first allow, and skips the Policies that do not select the object", async () => {
  const policies = [withWildcard("a", 50, { namespace: { matchLabels: { tier: "gold" } } }), withWildcard("b", 50)];
  expect(await work(using(nearMiss("a", "b").trim()), ...policies)).toMatchObject({ allowed: true, tries: 1 });
});

test("a pattern stays compiled while a Policy has it, whatever else changes, and no longer", async () => {
  const [kept, module] = [withWildcard("kept", 50), using(nearMiss("kept", "new"))];
  expect(await work(module, kept)).toMatchObject({ compiles: 50, tries: 50 });
  expect(await work(module, kept, withWildcard("new", 5))).toMatchObject({ compiles: 5, tries: 55 });
  expect(await work(withWildcard("proposed", 7), kept)).toMatchObject({ compiles: 7 });
  expect(await work(module, kept)).toMatchObject({ compiles: 0 });
  await work(module);
  expect(await work(module, kept)).toMatchObject({ compiles: 50 });
});

test.each([
  ["a module of 1 MB", using(`https://${"a".repeat(1e6)}`)],
  [
    "900,000 empty output keys",
    configuration("c", { writeConnectionSecretToRef: { name: "s", keys: Array(900_000).fill("") } }),
  ],
  [
    "80,000 variables",
    configuration("c", { variables: Object.fromEntries(many(80_000, (index) => [`v${index}`, 1])) }),
  ],
  ["a Revision's module of 1 MB", revision("r", "queue", "1", { configuration: { module: "a".repeat(1e6) } })],
  ["20,000 patterns", withWildcard("p", 20_000)],
])("%s costs one fault, and no pattern", async (_name, object) => {
  const stored = [withWildcard("any", 50), defaulting("house", { v1: 2 }, { modules: ["^.*a"] })];
  expect(await work(object, ...stored)).toEqual({ allowed: false, faults: 1, compiles: 0, tries: 0 });
});

test("rules build their faults one at a time, so that the engine can stop them", async () => {
  let reads = 0;
  const item = {
    get port() {
      return ++reads && "x";
    },
  };
  const inputs = [{ key: "v", description: "x", type: "list(object({port = number}))" }];
  const rule = handlers.flatMap(({ plan }) => plan.rules.create).find(({ id }) => id === "cloudresource/input-type")!;
  const request: any = {
    operation: "create",
    object: cloudResource("o", { variables: { v: Array(5000).fill(item) } }),
  };
  const cluster: any = { list: async () => [revision("r", "queue", "1.0.0", { inputs })] };
  const faults = (await rule.check(request, cluster)) as Iterable<unknown>;
  reads = 0;
  const [first] = faults;
  expect(first).toMatchObject({ field: "spec.variables.v[0].port" });
  expect(reads).toBeLessThan(5);
});

test("twenty Policies' defaults are all written into one copy of the variables", () => {
  const defined = vi.spyOn(Object, "defineProperty");
  const entries = many(20, (index) => ({ policy: `p${index}`, variables: { [`v${index}`]: index } }));
  const result = withDefaults({ own: true }, entries);
  const targets = defined.mock.calls.map(([target]) => target as object).filter((target) => "own" in target);
  defined.mockRestore();
  expect(targets.map((target) => target === result)).toEqual(Array(20).fill(true));
});

test("defaults merge as JSON merge patches do, and change neither side", () => {
  const values = jsonObjects({ keys: ["a", "b", "__proto__"] });
  fc.assert(
    fc.property(values, fc.array(values, { minLength: 1, maxLength: 4 }), (given, patches) => {
      const own = deepFreeze({ ...given, own: true });
      const entries = deepFreeze(patches.map((variables) => ({ policy: "p", variables })));
      expect(withDefaults(own, entries)).toEqual(patches.reduce(mergePatch, own));
    }),
    seeded,
  );
});
