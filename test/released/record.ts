// node scripts/run-ts.js test/released/record.ts CLONE: records the fixtures from a built clone of a release.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startControlPlane } from "kube-gatehouse/testing";
import { apiOf } from "../support/api.ts";
import { home, namespace, provider } from "../support/objects.ts";
import { startService } from "../support/service-process.ts";
import { everyWebhook, metricNamesIn, namesIn } from "./names.ts";
import { certificateSecret, defaultProvider, providersRoute, review } from "./replica.ts";
import { buildProgram } from "./user-project.ts";

const root = resolve(process.argv[2]!);
const save = (name: string, text: string) => writeFileSync(`test/released/fixtures/${name}`, `${text}\n`);
const folder = mkdtempSync(join(tmpdir(), "gatehouse-record-"));
const plane = await startControlPlane();
const api = apiOf(plane);

/** Reads an object until it is as wanted, and drops the fields that a restore drops. */
async function recorded(what: string, isWanted: (object: any) => unknown = () => true) {
  for (let attempt = 0; attempt < 200; attempt++, await sleep(100)) {
    const found = JSON.parse((await plane.kubectl(["get", ...what.split(" "), "-o", "json"])).stdout || "null");
    const object = found?.items ? found.items[0] : found;
    if (!object || !isWanted(object)) continue;
    const {
      uid: _uid,
      resourceVersion: _version,
      creationTimestamp: _time,
      generation: _generation,
      ...metadata
    } = object.metadata;
    return { ...object, metadata, status: undefined };
  }
  throw new Error(`${what} never became as wanted`);
}

async function recordGatehouse() {
  const args = [...everyWebhook, "--ca-rotation-pause=3s"];
  const service = await startService({ kubeconfig: plane.kubeconfig, main: join(root, "dist/main.js"), args });
  const secret = (isWanted?: (object: any) => unknown) =>
    recorded(`-n ${home} secret/gatehouse-certificates`, isWanted);
  const settled = await secret();
  await api.patch(certificateSecret, { metadata: { annotations: { "kube-gatehouse/rotate": "ca" } } });
  const afterAddCa = await secret(({ data }) => data["next-ca.crt"]);
  const afterSwitchLeaf = await secret(({ data }) => data["previous-ca.crt"]);
  await review(service, providersRoute, defaultProvider("in-flight"));
  const claim = await recorded(`-n ${home} leases -l kube-gatehouse/claim`);
  await api.given(provider("keyless"));
  await recorded("-n default events");
  save("metrics.txt", metricNamesIn(await service.metrics()).join("\n"));
  await service.stop();
  return { certificates: { settled, afterAddCa, afterSwitchLeaf }, claim };
}

async function recordProgram() {
  const service = await startService({
    kubeconfig: plane.kubeconfig,
    main: join(await buildProgram(folder, root), "main.js"),
  });
  const metadata = { namespace: "default", name: "milk" };
  await api.given({
    apiVersion: "notes.example/v1",
    kind: "Note",
    metadata,
    spec: { text: "Buy milk", board: "boards" },
  });
  const objects = {
    crd: await recorded("crd/notes.notes.example"),
    note: await recorded("-n default note/milk", ({ status }) => status),
    child: await recorded("-n boards configmap/milk"),
    webhooks: await recorded("validatingwebhookconfiguration/notes"),
  };
  await service.stop();
  return objects;
}

try {
  save("names.txt", (await namesIn(root)).join("\n"));
  await api.given(namespace(home), namespace("boards"));
  save("stored.json", JSON.stringify({ ...(await recordGatehouse()), program: await recordProgram() }, null, 2));
} finally {
  await plane.stop();
  rmSync(folder, { recursive: true });
}
