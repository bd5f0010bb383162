import { expect, test } from "vitest";
import { defineHandler, kinds, type Reader } from "kube-gatehouse";
import { admit } from "kube-gatehouse/testing";
import { folderWith, runInProcess } from "../../cli/run-command.ts";

const kept = {
  name: "stored",
  namespace: "team",
  uid: "1",
  resourceVersion: "2",
  generation: 3,
  deletionTimestamp: "2026-01-01T00:00:00Z",
  finalizers: ["other.example/hold"],
  ownerReferences: [{ apiVersion: "v1", kind: "Pod", name: "owner", uid: "4" }],
  labels: { team: "a" },
  annotations: { "kube-gatehouse/parent-name": "backup team/nightly" },
};
const stored = () => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { ...structuredClone(kept), annotations: { ...kept.annotations, note: "bulk" } },
  data: { key: "bulk" } as any,
});
const trimmed = { apiVersion: "v1", kind: "ConfigMap", metadata: kept };

const reading = (read: (cluster: Reader) => Promise<unknown>) =>
  defineHandler(kinds.Pod, {
    reads: [kinds.ConfigMap],
    rules: [{ id: "pod/reads", description: "Reads.", check: (_, cluster) => read(cluster).then(() => undefined) }],
  });

async function listedWith(trim: (object: any) => any, given = stored()) {
  let found: unknown;
  const query = { namespace: "team", labels: { matchLabels: kept.labels } };
  const handler = reading(async (cluster) => (found = await cluster.list({ ...kinds.ConfigMap, trim }, query)));
  await admit(handler, { object: { metadata: { name: "pod" } }, cluster: [given] });
  return found;
}

function editInPlace(object: any) {
  object.metadata.finalizers.pop();
  delete object.metadata.labels.team;
  delete object.metadata.annotations;
  delete object.data.key;
  delete object.data;
  return object;
}

test.each([
  ["returns nothing of the object", () => ({}), trimmed],
  ["keeps only the name", ({ metadata: { name } }: any) => ({ metadata: { name } }), trimmed],
  [
    "gives other values",
    () => ({ kind: "X", metadata: { name: "x", finalizers: [], labels: { team: "b" } } }),
    trimmed,
  ],
  ["edits its argument", editInPlace, trimmed],
  ["edits its argument and throws", (object: any) => editInPlace(object).data.key, stored()],
  ["returns undefined", () => undefined, stored()],
])("the runtime's metadata outlives a trim that %s", async (_, trim, expected) => {
  const given = stored();
  expect(await listedWith(trim, given)).toEqual([expected]);
  expect(given).toEqual(stored());
});

test("an object nested as deeply as the API server allows is still trimmed", async () => {
  const data = JSON.parse("[".repeat(9990) + "]".repeat(9990));
  expect(await listedWith(() => ({}), { ...stored(), data })).toEqual([trimmed]);
});

test("a rule's read of a namespaced kind with no namespace fails, in admit and in check", async () => {
  const answers: unknown[] = [];
  const handler = reading(async (cluster) =>
    answers.push(await cluster.get(kinds.ConfigMap, { name: "stored" }).catch((error) => error.message)),
  );
  await admit(handler, { object: { metadata: { name: "pod" } }, cluster: [stored()] });
  const folder = folderWith({ "pod.yaml": "{ apiVersion: v1, kind: Pod, metadata: { name: pod, namespace: team } }" });
  await runInProcess({ name: "reader", handlers: [handler] }, ["check", folder]);
  expect(answers).toEqual(Array(2).fill('ConfigMap "stored" needs a namespace: its kind is namespaced'));
});
