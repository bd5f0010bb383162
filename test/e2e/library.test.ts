import { afterAll, beforeAll, expect, test } from "vitest";
import { defineController, defineHandler, defineKind, kinds, schema, start, when } from "kube-gatehouse";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { eventually } from "../support/eventually.ts";
import { recordedLog } from "../support/recorded-log.ts";

const Backup = defineKind({
  group: "acme.example",
  version: "v1",
  kind: "Backup",
  plural: "backups",
  scope: "Namespaced",
  fields: {
    spec: schema.object({ claim: schema.string() }),
    status: schema.optional(schema.object({ seen: schema.optional(schema.string()) })),
  },
});

let plane: ControlPlane;
beforeAll(async () => void (plane = await startControlPlane()));
afterAll(() => plane.stop());

test("an operator refuses, admits, reconciles and repairs its children", async () => {
  const handler = defineHandler(Backup, {
    rules: [
      {
        id: "backup/claim-named",
        description: "The claim has a name.",
        check: ({ object }) => (object.spec.claim ? undefined : { field: "spec.claim", message: "is empty" }),
      },
    ],
  });
  const controller = defineController(Backup, {
    name: "backup",
    filter: when.generationChanged,
    owns: [kinds.ConfigMap],
    async reconcile({ spec }, { updateStatus, setChildren }) {
      await setChildren([{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: spec.claim } }]);
      await updateStatus({ seen: spec.claim });
    },
  });
  const { log } = recordedLog();
  const running = await start(
    { name: "acme", handlers: [handler], controllers: [controller] },
    { ...(await plane.startOptions()), log },
  );
  const { cluster } = plane;
  const metadata = { namespace: "default", name: "nightly" };
  const child = (name: string) => cluster.get(kinds.ConfigMap, { namespace: "default", name });

  await expect(cluster.create(Backup, { metadata, spec: { claim: "" } })).rejects.toThrow("[backup/claim-named]");
  await cluster.create(Backup, { metadata, spec: { claim: "one" } });
  await eventually(async () => expect((await cluster.get(Backup, metadata))?.status).toEqual({ seen: "one" }));

  await cluster.delete(kinds.ConfigMap, { namespace: "default", name: "one" });
  await eventually(async () =>
    expect((await child("one"))?.metadata.ownerReferences).toMatchObject([{ name: "nightly" }]),
  );

  await cluster.patch(Backup, metadata, { spec: { claim: "two" } });
  await eventually(async () =>
    expect([await child("one"), await child("two")]).toEqual([undefined, expect.anything()]),
  );
  await Promise.all([running.stop(), running.stop()]);
});
