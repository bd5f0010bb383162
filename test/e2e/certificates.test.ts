import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { mkdir, mkdtemp, rename, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect } from "node:tls";
import { afterAll, beforeAll, describe, expect, test, type TestContext } from "vitest";
import { kinds, type StartOptions } from "kube-gatehouse";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { issueCa, issueLeaf } from "../../certs/issue.ts";
import { fromSecretData, toSecretData } from "../../certs/rotation.ts";
import { certificatesIn, expiryOf, type KeyPair } from "../../certs/x509.ts";
import { pause } from "../../runtime/base/timing.ts";
import { MutatingWebhooks, ValidatingWebhooks } from "../../runtime/kube/system-kinds.ts";
import { acmeSite, type Replica } from "../support/acme-site.ts";
import { startBalancer } from "../support/balancer.ts";
import { eventually } from "../support/eventually.ts";
import { duringWrites } from "../support/steady-writes.ts";

let plane: ControlPlane;
beforeAll(async () => void (plane = await startControlPlane()));
afterAll(() => plane.stop());

const [day, hosts] = [86_400_000, ["127.0.0.1"]];
const idsOf = (pem: string) => certificatesIn(pem).map(({ fingerprint }) => fingerprint);
const idOf = ({ cert }: KeyPair) => idsOf(cert)[0];

async function issued(caDaysAgo = 0, leafDaysAgo = caDaysAgo) {
  const ca = await issueCa("test", Date.now() - caDaysAgo * day);
  return { ca, leaf: await issueLeaf(ca, hosts, Date.now() - leafDaysAgo * day) };
}

async function servedBy({ ports }: Replica) {
  const socket = connect({ host: "127.0.0.1", port: ports.webhooks!, rejectUnauthorized: false });
  await once(socket, "secureConnect");
  const { fingerprint } = socket.getPeerCertificate();
  socket.destroy();
  return fingerprint;
}

/** Replicas behind one address. */
async function balanced(context: TestContext) {
  const site = await acmeSite(plane, context);
  const balancer = await startBalancer();
  context.onTestFinished(() => balancer.close());
  const metadata = site.ref(`${site.name}-certificates`);
  const replicas: Replica[] = [];
  const stored = async () => fromSecretData((await plane.cluster.get(kinds.Secret, metadata))?.data);
  async function bundles() {
    const both = [MutatingWebhooks, ValidatingWebhooks].map((kind) => plane.cluster.get(kind, { name: site.name }));
    return (await Promise.all(both)).map((one) => idsOf(atob(one?.webhooks?.[0]?.clientConfig.caBundle ?? "")));
  }
  // A kept-alive connection would hide a leaf that is not trusted.
  const write = () => balancer.hangUp().then(() => site.create());
  return {
    site,
    metadata,
    stored,
    bundles,
    write,
    add: async (options: StartOptions = {}) => {
      const usual = { webhookUrl: balancer.url, caRotationPauseMs: 3000, controllers: [] };
      const replica = await site.replica({ ...usual, ...options });
      replicas.push(replica);
      balancer.backends.push(replica.ports.webhooks!);
      return replica;
    },
    store: (data: Record<string, string>) => plane.cluster.create(kinds.Secret, { metadata, data }),
    edit: (patch: object) => plane.cluster.patch(kinds.Secret, metadata, patch),
    steps: () => replicas.flatMap(({ logs }) => logs.flatMap(({ step }) => (step ? [String(step)] : []))).sort(),
    /** Waits until the Secret is at rest and passes `check`, and every replica and bundle agrees with it. */
    agreed: (check = (_state: Awaited<ReturnType<typeof stored>>) => {}) =>
      eventually(async () => {
        const state = await stored();
        check(state);
        expect([state.nextCa, state.previousCa]).toEqual([undefined, undefined]);
        expect(await bundles()).toEqual([[idOf(state.ca)], [idOf(state.ca)]]);
        for (const replica of replicas) expect(await servedBy(replica)).toBe(idOf(state.leaf));
        return state;
      }, 60_000),
  };
}

const asking = (value: string) => ({ metadata: { annotations: { "kube-gatehouse/rotate": value } } });

describe.concurrent("a managed certificate", () => {
  test("is renewed, and its CA rotated, with no failed call while one replica's watches lag by 20 s", async (context) => {
    const { site, add, edit, agreed, write, steps, metadata } = await balanced(context);
    const proxy = await site.proxy();
    await add();
    await add({ kubeconfig: proxy.kubeconfig });
    proxy.watchDelayMs = 20_000;
    const first = await agreed();
    const failures = await duringWrites(write, async () => {
      await edit(asking("leaf"));
      const renewed = await agreed(({ leaf }) => expect(leaf).not.toEqual(first.leaf));
      expect(renewed.ca).toEqual(first.ca);
      await edit(asking("ca"));
      await agreed(({ ca }) => expect(ca).not.toEqual(first.ca));
    });
    expect([failures, steps()]).toEqual([[], ["add-ca", "create", "drop-ca", "renew-leaf", "switch-leaf"]]);
    expect((await plane.cluster.get(kinds.Secret, metadata))?.metadata.annotations).toBeUndefined();
  });

  test.for([
    { name: "deleted", data: undefined },
    { name: "left with an unreadable CA key", data: { "ca.key": btoa("garbage") } },
    { name: "left with an unreadable leaf", data: { "tls.crt": btoa("garbage") } },
  ])("is replaced with no failed call when its Secret is $name", async ({ data }, context) => {
    const { add, edit, agreed, write, metadata } = await balanced(context);
    await Promise.all([add(), add()]);
    const first = await agreed();
    const failures = await duringWrites(write, async () => {
      await (data ? edit({ data }) : plane.cluster.delete(kinds.Secret, metadata));
      const { ca } = await agreed(({ leaf }) => expect(leaf).not.toEqual(first.leaf));
      expect(ca.key === first.ca.key).toBe(data?.["tls.crt"] !== undefined);
    });
    expect(failures).toEqual([]);
  });

  test.for([
    { name: "a good Secret", data: () => issued().then(toSecretData), steps: [] },
    { name: "an expired leaf", data: () => issued(100).then(toSecretData), steps: ["renew-leaf"] },
    { name: "an expired CA", data: () => issued(4000).then(toSecretData), steps: ["create"] },
    {
      name: "an ageing CA",
      data: () => issued(3000, 0).then(toSecretData),
      steps: ["add-ca", "drop-ca", "switch-leaf"],
    },
    { name: "a corrupt Secret", data: async () => ({ "ca.crt": "/w==", "tls.key": "" }), steps: ["create"] },
    {
      name: "a rotation that was cut short",
      data: async () => toSecretData({ ...(await issued()), nextCa: (await issued()).ca }),
      steps: ["drop-ca", "switch-leaf"],
    },
  ])("is served from a start on $name", async (row, context) => {
    const { add, store, agreed, write, steps } = await balanced(context);
    await store(await row.data());
    const replica = await add({ caRotationPauseMs: 1000 });
    const { leaf } = await agreed(() => expect(steps()).toEqual(row.steps));
    await write();
    const expiry = await replica.metric("gatehouse_certificate_expiry_timestamp_seconds", { certificate: "leaf" });
    expect(expiry * 1000).toBe(expiryOf(new X509Certificate(leaf.cert)));
  });

  test("is renewed when its time comes, with nobody asking", async (context) => {
    const { add, store, agreed, steps } = await balanced(context);
    // Two thirds of 90 days and the hour of backdating, less ten seconds.
    const state = await issued(100, 60 - 1 / 72 - 10_000 / day);
    await store(toSecretData(state));
    await add();
    expect((await agreed(() => expect(steps()).toEqual(["renew-leaf"]))).ca).toEqual(state.ca);
  });

  test("is the same on five replicas that start together", async (context) => {
    const { add, agreed, write, steps } = await balanced(context);
    await Promise.all(Array.from({ length: 5 }, () => add()));
    for (let count = 0; count < 5; count++) await write();
    await agreed();
    expect(steps()).toEqual(["create"]);
  });

  test.for(["remove", "replace"])("is trusted again after a caBundle is edited: %s", async (op, context) => {
    const { site, add, agreed, write } = await balanced(context);
    // With this pause the next poll is 30 s away, so it is the watch that repairs it.
    const replica = await add({ caRotationPauseMs: 120_000 });
    const value = btoa((await issued()).ca.cert);
    await site.editConfiguration({ op, path: "/webhooks/0/clientConfig/caBundle", value });
    await eventually(() => expect(replica.messages()).toContain("publishing the CA bundle"), 20_000);
    await agreed();
    await eventually(write);
  });

  test("says once that a request is not understood", async (context) => {
    const { add, edit, steps } = await balanced(context);
    const { messages } = await add({ caRotationPauseMs: 400 });
    await edit(asking("true"));
    const warnings = () => messages().filter((message) => message.endsWith("use leaf or ca"));
    await eventually(() => expect(warnings()).not.toEqual([]));
    await pause(500);
    expect([warnings().length, steps()]).toEqual([1, ["create"]]);
  });

  test("is trusted the moment /readyz passes, on 20 first starts in 20", async (context) => {
    const site = await acmeSite(plane, context);
    // The API server holds creates for 2 s while a CRD is new, which would hide an early readiness.
    await (await site.replica({ enableWebhooks: false, controllers: [] }, { kinds: [site.Backup] })).stop();
    await pause(5000);
    for (let round = 0; round < 20; round++) {
      const options = { ...(await plane.startOptions()), controllers: [] };
      const starting = site.replica(options);
      const isReady = async () => (await fetch(`http://127.0.0.1:${options.healthPort}/readyz`).catch(() => {}))?.ok;
      await Promise.race([starting.then(() => new Promise(() => {})), untilTrue(isReady)]);
      expect((await site.create()).metadata.labels).toEqual({ seen: "true" });
      await (await starting).stop();
      await plane.cluster.delete(kinds.Secret, site.ref(`${site.name}-certificates`));
    }
  });
});

async function untilTrue(check: () => Promise<boolean | undefined>) {
  for (const began = performance.now(); !(await check()); await pause(5))
    if (performance.now() - began > 60_000) throw new Error("it never became ready");
}

describe.concurrent("--tls-dir", () => {
  /** A folder that is updated as the kubelet updates a mounted Secret: by swapping one link. */
  async function mounted(context: TestContext, first: { ca: KeyPair; leaf: KeyPair }) {
    const dir = await mkdtemp(join(tmpdir(), "gatehouse-tls-"));
    context.onTestFinished(() => rm(dir, { recursive: true }));
    let version = 0;
    async function update({ ca, leaf }: typeof first) {
      const folder = join(dir, `..${++version}`);
      await mkdir(folder);
      const files = { "ca.crt": ca.cert, "tls.pem": leaf.cert, "tls-key.pem": leaf.key };
      for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text);
      await symlink(folder, join(dir, "..next"));
      await rename(join(dir, "..next"), join(dir, "..data"));
    }
    await update(first);
    for (const name of ["ca.crt", "tls.pem", "tls-key.pem"]) await symlink(join("..data", name), join(dir, name));
    return { dir, update };
  }
  const serves = (replica: Replica, leaf: KeyPair) =>
    eventually(async () => expect(await servedBy(replica)).toBe(idOf(leaf)));

  test("takes a new CA on one replica after the other, and ignores bad files, with no failed call", async (context) => {
    const { add, write, bundles, stored } = await balanced(context);
    const [first, second] = [await issued(), await issued()];
    const [early, late] = [await mounted(context, first), await mounted(context, first)];
    const [a, b] = [await add({ tlsDir: early.dir }), await add({ tlsDir: late.dir })];
    const complains = (text: string) =>
      eventually(() => expect(b.logs.filter(({ error }) => error?.includes(text))).toHaveLength(1));
    const failures = await duringWrites(write, async () => {
      await early.update(second);
      await serves(a, second.leaf);
      await late.update({ ...second, leaf: { ...second.leaf, key: "" } });
      await complains("not a PEM certificate");
      await late.update(await issued(100));
      await complains("renew it");
      await serves(b, first.leaf);
      await late.update(second);
      await serves(b, second.leaf);
    });
    const both = [idOf(first.ca), idOf(second.ca)];
    expect([failures, await bundles(), (await stored()).ca.cert]).toEqual([[], [both, both], ""]);
  });

  test("refuses a certificate for another name than the one that someone else registered", async (context) => {
    const { add } = await balanced(context);
    await (await add()).stop();
    const { ca } = await issued();
    const { dir } = await mounted(context, { ca, leaf: await issueLeaf(ca, ["other.svc"], Date.now()) });
    const starting = add({ tlsDir: dir, tlsCa: "ca.crt", enableWebhooksRegistration: false });
    await expect(starting).rejects.toThrow("does not cover 127.0.0.1: reissue it with that name");
  });

  test("waits for another to publish the CA: unready at first, and on the old leaf later", async (context) => {
    const { site, add, write } = await balanced(context);
    const [first, second] = [await issued(), await issued()];
    const { dir, update } = await mounted(context, first);
    const registrar = await add();
    await registrar.stop();
    async function inject({ cert }: KeyPair) {
      const edit = [{ op: "replace", path: "/webhooks/0/clientConfig/caBundle", value: btoa(cert) }];
      for (const kind of [MutatingWebhooks, ValidatingWebhooks])
        await plane.cluster.patch(kind, { name: site.name }, edit, { type: "json" });
    }
    const { log: _log, ...same } = registrar.options;
    const replica = await site.replica({ ...same, tlsDir: dir, enableWebhooksRegistration: false });
    expect(await replica.probe("/readyz")).toBe(503);
    await inject(first.ca);
    await eventually(async () => expect(await replica.probe("/readyz")).toBe(200));

    replica.logs.length = 0;
    await update(second);
    await eventually(() => expect(replica.messages().join()).toContain("waiting for every caBundle"));
    await write();
    await inject(second.ca);
    await serves(replica, second.leaf);
    await write();
  });
});
