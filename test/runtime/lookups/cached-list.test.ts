import fc from "fast-check";
import { expect, test } from "vitest";
import { CachedList } from "../../../runtime/lookups/cached-list.ts";
import { LookupReader } from "../../../runtime/lookups/lookup-reader.ts";
import { PendingWrites } from "../../../runtime/lookups/pending-writes.ts";
import { requestFor } from "../../../runtime/admission/request.ts";
import { Store } from "../../../runtime/cache/store.ts";
import { byName, keyOf } from "../../../runtime/kube/object.ts";
import { matchesQuery } from "../../../runtime/kube/reader.ts";
import { seeded } from "../../support/arbitraries.ts";

const values = ({ spec }: any) => [spec.uses];
const object = (name: string, uses = "x", { version = 1, namespace = "a", labelled = true } = {}): any => ({
  metadata: { name, namespace, uid: name, resourceVersion: String(version), labels: labelled ? { uses } : {} },
  spec: { uses },
});
const many = (count: number, ...rest: any[]) =>
  Array.from({ length: count }, (_, n) => object(`n${String(n).padStart(4, "0")}`, ...rest));
const usingX = { where: { values, value: "x" } };
const labelledX = { where: { values, value: "x", labels: { uses: "x" } } };

/** A cache that holds `cached`, beside an API server that holds `stored`. */
function listOf(cached: any[], stored: any[], query: any = usingX) {
  const store = new Store<any>();
  for (const one of cached) store.put(one.metadata, one);
  const reads = { get: 0, list: 0, versions: 0, listed: 0 };
  function within(scope: any) {
    const found = stored.filter((one) => matchesQuery(one, scope));
    reads.listed += found.length;
    return found;
  }
  const list = new CachedList(store, query, {
    get: async (ref) => (reads.get++, structuredClone(stored.find(({ metadata }) => keyOf(metadata) === keyOf(ref)))),
    list: async (scope) => (reads.list++, structuredClone(within(scope))),
    async versions(scope) {
      reads.versions++;
      return new Map(within(scope).map(({ metadata }) => [keyOf(metadata), metadata.resourceVersion]));
    },
  });
  return { list, store, reads };
}

function pendingOf(objects: any[]) {
  const pending = new PendingWrites((admitted) => admitted);
  for (const admitted of objects) pending.admit(requestFor(admitted));
  return pending;
}

test("a confirmed list that has not changed is the cache's own array, and no object is read", async () => {
  const { list, store, reads } = listOf(many(200), [...many(200)], {});
  await list.compare();
  expect(list.objects).toBe(store.list());
  expect(reads).toEqual({ get: 0, list: 0, versions: 1, listed: 200 });
});

test("a pending write that never landed costs one read, and leaves the array as it is", async () => {
  const { list, store, reads } = listOf(many(200), many(200));
  await list.addPending(pendingOf([object("n0001"), object("elsewhere", "y")]));
  expect(list.objects).toBe(store.list(usingX));
  expect(reads).toEqual({ get: 1, list: 0, versions: 0, listed: 0 });
});

test("one namespace's flood of failed writes costs a comparison of that namespace alone", async () => {
  const stored = [...many(500, "y"), object("own", "y", { namespace: "noisy" })];
  const { list, reads } = listOf(stored, stored);
  await list.addPending(pendingOf(many(3000, "x", { namespace: "noisy" })));
  expect([list.objects, reads]).toEqual([[], { get: 0, list: 0, versions: 1, listed: 1 }]);
});

test.each([
  ["warning", 32, 32],
  ["warning", 33, 0],
  ["warning", 1001, 0],
  ["verdict", 33, 1],
] as const)("the list of a %s beside %i pending writes makes %i live reads", async (purpose, count, expected) => {
  let reads = 0;
  const live: any = { get: async () => (reads++, undefined), versions: async () => (reads++, new Map()) };
  const cached = { store: new Store<any>(), pending: pendingOf(many(count)), completeAsOf: 0 };
  const sources = { cached: () => cached, live: () => live, refuseDuringLongList() {}, countCached() {} };
  const reader = new LookupReader(sources, purpose);
  await reader.list({} as any, { ...usingX, namespace: "a" });
  expect(reads).toBe(expected);
});

const [unlabelled, a, b] = [object("old", "x", { labelled: false }), object("a"), object("b")];

test.each([
  ["nothing differs", [a], [a], { get: 0, listed: 1 }],
  ["our cache missed a create and a delete", [a], [b], { get: 1, listed: 1 }],
  ["our cache missed an update", [object("a", "y", { version: 0 })], [a], { get: 1, listed: 1 }],
  ["our cache missed a create", [a], [a, b], { get: 1, listed: 2 }],
])("labels narrow a comparison, and keep older objects, when %s", async (_name, ours, truth, expected) => {
  const beside = (objects: any[]) => [...objects, unlabelled, ...many(500, "y")];
  const { list, reads } = listOf(beside(ours), beside(truth), labelledX);
  await list.compare();
  expect(list.objects).toEqual([...truth, unlabelled]);
  expect(reads).toMatchObject(expected);
});

test.each([
  ["all still there", 0, { get: 5, versions: 0 }],
  ["the first three gone", 3, { get: 8, versions: 0 }],
  ["all gone", 100, { get: 35, versions: 1 }],
])("confirming 100 users, %s", async (_name, gone, expected) => {
  const { list, reads } = listOf(many(100), many(100).slice(gone));
  await list.confirmFirst();
  expect(list.objects).toEqual(many(100).slice(gone));
  expect(reads).toMatchObject(expected);
});

test("after any writes, both corrections give what the API server has", async () => {
  const state = fc.option(fc.constantFrom("x", "y"), { nil: undefined });
  const histories = fc.array(
    fc.record({ namespace: fc.constantFrom("a", "b"), before: state, after: state, isWritten: fc.boolean() }),
    { maxLength: 200, size: "max" },
  );
  const queries = fc.constantFrom<any>(
    {},
    usingX,
    labelledX,
    { ...usingX, namespace: "a" },
    { labels: { matchLabels: { uses: "x" } } },
  );
  await fc.assert(
    fc.asyncProperty(histories, queries, async (history, query) => {
      const [cached, stored, written]: [any[], any[], any[]] = [[], [], []];
      for (const [n, { namespace, before, after, isWritten }] of history.entries()) {
        const old = before && object(`n${n}`, before, { namespace });
        const next = isWritten ? after && object(`n${n}`, after, { namespace, version: 2 }) : old;
        if (old) cached.push(old);
        if (next) stored.push(next);
        if (isWritten && (next ?? old)) written.push(next ?? old);
      }
      const [compared, overlaid] = [listOf(cached, stored, query).list, listOf(cached, stored, query).list];
      await Promise.all([compared.compare(), overlaid.addPending(pendingOf(written))]);
      const truth = stored.filter((one) => matchesQuery(one, query)).sort(byName);
      expect([compared.objects, overlaid.objects]).toEqual([truth, truth]);
    }),
    { ...seeded, numRuns: 100 },
  );
});
