import fc from "fast-check";
import { expect, test } from "vitest";
import { Configuration } from "../../../apis/configuration.ts";
import { Store } from "../../../runtime/cache/store.ts";
import { unabridged } from "../../../runtime/cache/unabridged.ts";
import { abridgeIfLarge, isAbridged } from "../../../runtime/kube/abridged.ts";
import { defineKind } from "../../../runtime/kube/kind.ts";
import { byName, keyOf } from "../../../runtime/kube/object.ts";
import { defineIndex, matchesQuery } from "../../../runtime/kube/reader.ts";
import { slim } from "../../../runtime/kube/slim.ts";
import { configuration } from "../../support/objects.ts";

const many = <T>(count: number, make: (index: number) => T) => Array.from({ length: count }, (_, index) => make(index));
const mapOf = (count: number, prefix = "") => Object.fromEntries(many(count, (index) => [`${prefix}k${index}`, "v"]));

test.for([
  { holding: "1,900 labels", metadata: { labels: mapOf(1900) } },
  { holding: "50,000 labels, stored past the limit", metadata: { labels: mapOf(50_000) } },
  { holding: "finalizers", metadata: { finalizers: many(1900, (index) => `a.example/${index}`) } },
  { holding: "owners", metadata: { ownerReferences: many(300, (index) => ({ name: `o${index}`, uid: "u" })) } },
  { holding: "annotations like ours", metadata: { annotations: mapOf(5000, "kube-gatehouse/") } },
  { holding: "a long module", spec: { module: "m".repeat(16_000) } },
  { holding: "500 keys of Contexts", spec: { valueFrom: many(500, (index) => ({ context: "c", key: `k${index}` })) } },
])("a cache keeps under 300 bytes of text for a Configuration with $holding", ({ spec, metadata }) => {
  const kept = abridgeIfLarge(Configuration, slim(Configuration, configuration("large", spec, metadata)));
  expect(JSON.stringify(kept).length).toBeLessThan(300);
});

test("an ordinary Configuration is kept", () => {
  const spec = { valueFrom: many(10, (index) => ({ context: "c", key: `k${index}` })), variables: mapOf(5000) };
  const trimmed = slim(Configuration, configuration("ordinary", spec, { labels: mapOf(20, "app.kubernetes.io/") }));
  expect(abridgeIfLarge(Configuration, trimmed)).toBe(trimmed);
});

const Note = defineKind<any>({
  group: "a.example",
  version: "v1",
  kind: "Note",
  plural: "notes",
  scope: "Namespaced",
  maxCachedBytes: 2000,
});
const tagged = defineIndex(Note, ({ tags }) => tags);
const note = (name: string, tags: string[], bytes: number, metadata = {}) => ({
  apiVersion: "a.example/v1",
  kind: "Note",
  metadata: { name, namespace: "a", ...metadata },
  tags,
  text: "x".repeat(bytes),
});

function cacheOf(objects: any[]) {
  const store = new Store<any>();
  for (const object of objects) store.put(object.metadata, abridgeIfLarge(Note, object));
  const reads: string[] = [];
  const list = (query: any) =>
    unabridged(Note, store.list(query), query, async (ref) => {
      reads.push(ref.name);
      return objects.findLast(({ metadata }) => keyOf(metadata) === keyOf(ref));
    });
  return { list, reads };
}

test("every query has the answer that it would have if all were kept", async () => {
  const letter = fc.constantFrom("a", "b", "c");
  const tags = fc.oneof(fc.array(letter), fc.constant([...many(1200, String), "a"]));
  const notes = fc.array(
    fc
      .tuple(fc.nat(12), tags, fc.constantFrom(0, 5000), letter, letter)
      .map(([number, given, bytes, namespace, team]) =>
        note(`n${number}`, given, bytes, { namespace, labels: { team } }),
      ),
  );
  const undeclared = (value: string) => ({ values: (object: any) => object.tags.slice(0, 1), value });
  const where = fc.oneof(letter.map(tagged), letter.map(undeclared));
  const labels = letter.map((team) => ({ matchLabels: { team } }));
  const queries = fc.record({ namespace: letter, labels, where }, { requiredKeys: [] });
  await fc.assert(
    fc.asyncProperty(notes, queries, async (written, query) => {
      const stored = [...new Map(written.map((object) => [keyOf(object.metadata), object])).values()];
      expect(await cacheOf(written).list(query)).toEqual(
        stored.filter((object) => matchesQuery(object, query)).sort(byName),
      );
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("of 1,500 large objects, an index reads those that it files, and a search for clashes five", async () => {
  const { list, reads } = cacheOf(many(1500, (index) => note(`n${index}`, ["all", `only-${index}`], 50_000)));
  expect([await list({ where: tagged("none") }), await list({ namespace: "b" }), reads]).toEqual([[], [], []]);
  expect([await list({ where: tagged("only-7") }), reads.splice(0)]).toMatchObject([
    [{ tags: ["all", "only-7"] }],
    ["n7"],
  ]);
  const users = await list({ where: tagged("all"), expect: "none" });
  expect([users.length, users.filter(isAbridged).length, reads.length]).toEqual([1500, 1495, 5]);
  await expect(list({})).rejects.toThrow("over 32 MiB of notes that are too large to cache");
});
