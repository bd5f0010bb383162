import { afterAll, beforeAll, expect, test } from "vitest";
import { kinds } from "kube-gatehouse";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { Claims } from "../../runtime/uniqueness/claims.ts";
import { requestFor } from "../../runtime/admission/request.ts";
import { Client } from "../../runtime/client/client.ts";
import { loadCredentials } from "../../runtime/client/credentials.ts";
import { Transport } from "../../runtime/client/transport.ts";
import { Lease } from "../../runtime/kube/system-kinds.ts";
import { eventually } from "../support/eventually.ts";
import { recordedLog } from "../support/recorded-log.ts";

// Real Leases, with writes held in flight for as long as a test likes by never making them.

let plane: ControlPlane;
let transport: Transport;
let claims: Claims;

beforeAll(async () => {
  plane = await startControlPlane();
  transport = new Transport(await loadCredentials(plane.kubeconfig), 1);
  claims = new Claims(new Client(transport, "test"), {
    operator: "test",
    namespace: "default",
    log: recordedLog().log,
  });
});
afterAll(async () => {
  transport.close();
  await plane.stop();
});

const kind = kinds.ConfigMap;
const unique = { id: "one", description: "", field: "data.key", key: (object: any) => object.data?.key };
const draft = (name: string, uid: string): any => ({ metadata: { namespace: "default", name, uid } });
const store = (name: string, key?: string) =>
  plane.cluster.apply(kind, { metadata: { namespace: "default", name }, data: { key } });
const take = (key: string, object: any, oldObject?: any) =>
  claims.take(kind, unique, key, requestFor(object, { oldObject }));
const show = (object: any) => claims.observe(kind, { old: undefined, object });
const leases = async (key: string) =>
  (await plane.cluster.list(Lease, { namespace: "default" })).filter((lease) =>
    JSON.stringify(lease).includes(`one: ${key}"`),
  );

async function expectRivalWaits(key: string) {
  // Twice, so that a release begun in the background has gone through the one connection.
  for (const uid of ["r1", "r2"])
    expect(await take(key, draft("rival", uid))).toMatchObject([
      { message: expect.stringContaining("is being written") },
    ]);
}

test("an update's claim outlasts late events, doomed writes under its name, and a stale hand-back", async () => {
  const [older, current] = [await store("a"), await store("a", "before")];
  await take("k1", current, current);

  show(older);
  show(current);
  await expectRivalWaits("k1");
  await take("k1", draft("a", "doomed"));
  await expectRivalWaits("k1");
  await take("k1", older, older);
  await expectRivalWaits("k1");
  await claims.giveUp(unique, "k1", older);
  await expectRivalWaits("k1");

  show(await store("a", "k1"));
  await eventually(async () => expect(await leases("k1")).toEqual([]));
});

test("a create's claim outlasts an earlier namesake's event, and goes when either of two attempts lands", async () => {
  await take("k2", draft("b", "first"));
  await take("k2", draft("b", "second"));
  show(draft("b", "long-gone"));
  await expectRivalWaits("k2");

  await claims.giveUp(unique, "k2", draft("b", "first"));
  expect(await leases("k2")).toEqual([]);
});

test("the sweep deletes only expired claims", async () => {
  await take("old", draft("c", "c"));
  await take("new", draft("d", "d"));
  const [old] = await leases("old");
  await plane.cluster.patch(Lease, old!.metadata, { spec: { acquireTime: "2020-01-01T00:00:00.000000Z" } });
  await claims.sweep();
  expect([(await leases("old")).length, (await leases("new")).length]).toEqual([0, 1]);
});
