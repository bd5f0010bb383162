import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { defineKind, kinds, matchesSelector } from "kube-gatehouse";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { seeded } from "../support/arbitraries.ts";

let plane: ControlPlane;
beforeAll(async () => void (plane = await startControlPlane()));
afterAll(() => plane.stop());

const at = (name: string, namespace = "default") => ({ namespace, name });

test("a list follows every page, whole or as metadata", async () => {
  await Promise.all(
    Array.from({ length: 520 }, (_, index) =>
      plane.cluster.create(kinds.Secret, { metadata: at(`s-${index}`), data: { a: "YQ==" } }),
    ),
  );
  const [whole, metadata] = [await plane.cluster.list(kinds.Secret), await plane.cluster.listMetadata(kinds.Secret)];
  expect([whole.length, metadata.length]).toEqual([520, 520]);
  expect(whole[0]).toMatchObject({ kind: "Secret", data: { a: "YQ==" } });
  expect(metadata[0]).not.toHaveProperty("data");
});

test("apply removes what it no longer sets, and leaves others' fields", async () => {
  const metadata = at("applied", "kube-public");
  await plane.cluster.apply(kinds.ConfigMap, { metadata, data: { a: "1", b: "2" } });
  await plane.cluster.apply(kinds.ConfigMap, { metadata, data: { c: "3" } }, "someone-else");
  expect((await plane.cluster.apply(kinds.ConfigMap, { metadata, data: { a: "1" } })).data).toEqual({ a: "1", c: "3" });
});

test("errors are typed, and a missing kind is not a missing object", async () => {
  const Absent = defineKind({
    group: "example.test",
    version: "v1",
    kind: "Absent",
    plural: "absents",
    scope: "Cluster",
  });
  const stale = { metadata: { resourceVersion: "1" }, data: { z: "" } };
  await expect(plane.cluster.patch(kinds.ConfigMap, at("applied", "kube-public"), stale)).rejects.toMatchObject({
    status: 409,
    reason: "Conflict",
  });
  await expect(plane.cluster.get(Absent, { name: "a" })).rejects.toMatchObject({ reason: "KindNotInstalled" });
  for (const name of ["missing", "", "..", "../secrets/s-1", "a%2Fb", "a?b", "a\nb"]) {
    expect(await plane.cluster.get(kinds.ConfigMap, at(name))).toBeUndefined();
  }
});

test.each([undefined, ""])("a namespaced kind with the namespace %j is an error in every call", async (namespace) => {
  const { cluster } = plane;
  const metadata = { name: "nowhere", namespace };
  const calls = [
    cluster.get(kinds.ConfigMap, metadata),
    cluster.live.get(kinds.ConfigMap, metadata),
    cluster.delete(kinds.ConfigMap, metadata),
    cluster.patch(kinds.ConfigMap, metadata, {}),
    cluster.create(kinds.ConfigMap, { metadata }),
    cluster.apply(kinds.ConfigMap, { metadata }),
  ];
  const messages = await Promise.all(calls.map((call) => call.catch((error) => error.message)));
  expect(messages).toEqual(calls.map(() => 'ConfigMap "nowhere" needs a namespace: its kind is namespaced'));
});

test("selectors choose what the API server chooses", async () => {
  const [key, value] = [fc.constantFrom("a", "b", "x.test/c"), fc.constantFrom("", "1", "2")];
  const labels = fc.dictionary(key, value, { maxKeys: 3 });
  const expression = fc.oneof(
    fc.record({ key, operator: fc.constantFrom("In", "NotIn"), values: fc.uniqueArray(value, { minLength: 1 }) }),
    fc.record({ key, operator: fc.constantFrom("Exists", "DoesNotExist") }),
  );
  const selectors = fc.record({
    matchLabels: fc.dictionary(key, value, { maxKeys: 1 }),
    matchExpressions: fc.array(expression, { maxLength: 2 }),
  });
  for (const [index, own] of fc.sample(labels, { ...seeded, numRuns: 30 }).entries()) {
    await plane.cluster.create(kinds.ConfigMap, { metadata: { ...at(`c-${index}`), labels: own } });
  }
  const all = await plane.cluster.listMetadata(kinds.ConfigMap, { namespace: "default" });
  await fc.assert(
    fc.asyncProperty(selectors, async (selector) => {
      const chosen = await plane.cluster.listMetadata(kinds.ConfigMap, { namespace: "default", labels: selector });
      expect(all.filter(({ metadata }) => matchesSelector(selector, metadata.labels))).toEqual(chosen);
    }),
    { ...seeded, numRuns: 150 },
  );
});
