import { expect, test } from "vitest";
import {
  defineHandler,
  defineKind,
  kinds,
  schema,
  type Mutation,
  type ObjectOf,
  type Reader,
  type Source,
} from "kube-gatehouse";
import { admit } from "kube-gatehouse/testing";

const { array, integer, object, optional, string } = schema;
const Backup = defineKind({
  group: "acme.example",
  version: "v1",
  kind: "Backup",
  plural: "backups",
  scope: "Namespaced",
  fields: {
    spec: object({
      keep: optional(integer({ default: 7 })),
      tags: optional(array(string())),
      upload: optional(object({ retries: optional(integer({ default: 3 })) })),
    }),
  },
});
const metadata = { name: "nightly", namespace: "team" };
const backup = { metadata, spec: {} };
const mutation = (id: string, mutate: Mutation<ObjectOf<typeof Backup>>["mutate"]) => ({ id, description: id, mutate });

test("rules see the defaults of the object, the old object, what a mutation added and what they look up", async () => {
  const seen: unknown[] = [];
  const handler = defineHandler(Backup, {
    mutations: [mutation("upload", ({ object: { spec } }) => void (spec.upload ??= {}))],
    rules: [
      {
        id: "look",
        description: "Looks.",
        check: async (request, cluster) =>
          void seen.push(request.object.spec, request.oldObject?.spec, (await cluster.list(Backup))[0]?.spec),
      },
    ],
  });
  const stored = { apiVersion: Backup.apiVersion, kind: "Backup", ...backup };
  const verdict = await admit(handler, {
    object: { metadata, spec: { tags: [] } },
    oldObject: backup,
    cluster: [stored],
  });
  expect(seen).toEqual([{ keep: 7, tags: [], upload: { retries: 3 } }, { keep: 7 }, { keep: 7 }]);
  expect(verdict.object.spec).toEqual(seen[0]);
  expect(backup.spec).toEqual({});
});

test("fields and nulls that the schema lacks still reach the rules", async () => {
  const spec = { keep: 1, extra: { a: 1 }, tags: null };
  const verdict = await admit(defineHandler(Backup, {}), { object: { metadata, spec: spec as never } });
  expect(verdict.object).toMatchObject({ metadata, spec });
});

test("strict names a mutation that is not idempotent, and what it changes", async () => {
  const handler = defineHandler(Backup, {
    mutations: [
      mutation("backup/keep", ({ object: { spec } }) => void (spec.keep = 1)),
      mutation("backup/tag", ({ object: { spec } }) => void (spec.tags ??= []).push("nightly")),
    ],
  });
  await expect(admit(handler, { object: backup, strict: true })).rejects.toThrow(
    "mutation backup/tag is not idempotent: a second run changes /spec/tags/1",
  );
  expect((await admit(handler, { object: backup })).object.spec.tags).toEqual(["nightly"]);
});

test("strict lets one mutation overrule another", async () => {
  const mutations = [1, 2].map((keep) => mutation(`keep-${keep}`, ({ object: { spec } }) => void (spec.keep = keep)));
  expect((await admit(defineHandler(Backup, { mutations }), { object: backup, strict: true })).object.spec.keep).toBe(
    2,
  );
});

const get = (cluster: Reader) => cluster.get(kinds.Secret, metadata);
const list = (cluster: Reader) => cluster.list(kinds.Secret, { namespace: "team" });

test.each<[Source[], (cluster: Reader) => Promise<unknown>, string | undefined]>([
  [[], get, "get secrets in team"],
  [[kinds.ConfigMap], list, "list secrets in team"],
  [[{ kind: kinds.Secret, namespace: "other" }], get, "get secrets in team"],
  [[{ kind: kinds.Secret, ...metadata }], list, "list secrets in team"],
  [[{ kind: kinds.Secret, ...metadata }], get, undefined],
  [[kinds.Secret], list, undefined],
])("strict holds a rule to its reads (%#)", async (reads, read, refused) => {
  const handler = defineHandler(Backup, {
    reads,
    namespaceSelector: { matchLabels: { guarded: "yes" } },
    rules: [{ id: "read", description: "Reads.", check: (_request, cluster) => read(cluster).then(() => []) }],
  });
  const verdict = admit(handler, {
    object: backup,
    cluster: [{ apiVersion: "v1", kind: "Namespace", metadata: { name: "team", labels: { guarded: "yes" } } }],
    strict: true,
  });
  expect(
    await verdict.then(
      ({ allowed }) => allowed,
      ({ message }) => message,
    ),
  ).toBe(refused ? `the Backup handler may not ${refused}: declare that in its "reads"` : true);
});

test("an object of another kind, or a list of handlers, is an error", async () => {
  const handler = defineHandler(Backup, {});
  await expect(admit(handler, { object: { ...backup, kind: "Pod" } as any })).rejects.toThrow("is for Backup");
  await expect(admit([handler] as any, { object: backup })).rejects.toThrow("one handler");
});
