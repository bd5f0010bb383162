// node scripts/run-ts.js test/released/record.ts CLONE VERSION: records the fixtures from a built clone of a release.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startControlPlane } from "kube-gatehouse/testing";
import { apiOf } from "../support/api.ts";
import { cloudResource, configuration, context, defaulting, home, provider, revision } from "../support/objects.ts";
import { openReportsCrds } from "../support/open-reports.ts";
import { startService } from "../support/service-process.ts";
import { programsShownIn } from "./documented-programs.ts";
import { everyWebhook, metricNamesIn, namesIn } from "./names.ts";
import { certificateSecret, defaultProvider, namespaces, providersRoute, review, version2Flags } from "./replica.ts";
import { buildProgram } from "./user-project.ts";

const root = resolve(process.argv[2]!);
const version = Number(process.argv[3]);
const isLatest = version === 2;
const inRelease = (path: string) => readFileSync(join(root, path), "utf8");
function save(name: string, text: string) {
  const path = `test/released/fixtures/${name}`;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `${text.trimEnd()}\n`);
}
const folder = mkdtempSync(join(tmpdir(), "gatehouse-record-"));
const plane = await startControlPlane();
const api = apiOf(plane);

/** Reads an object until it is as wanted, and drops the fields that a restore drops. */
async function recorded(what: string, isWanted: (object: any) => unknown = () => true) {
  for (let attempt = 0; attempt < 200; attempt++, await sleep(100)) {
    const found = JSON.parse((await plane.kubectl(["get", ...what.split(" "), "-o", "json"])).stdout || "null");
    const object = found?.items ? found.items[0] : found;
    if (!object || !isWanted(object)) continue;
    if (object.kind === "CustomResourceDefinition") delete object.status;
    const {
      uid: _uid,
      resourceVersion: _version,
      creationTimestamp: _time,
      generation: _generation,
      ...metadata
    } = object.metadata;
    return { ...object, metadata };
  }
  throw new Error(`${what} never became as wanted`);
}

/** Creates each object once the webhooks admit it, and gives it as it was stored. */
async function created(...objects: any[]) {
  const all = [];
  for (const object of objects) {
    for (let attempt = 0; !(await api.dryRun(object)).ok && attempt < 50; attempt++) await sleep(100);
    await api.given(object);
    all.push(await recorded(`${object.kind}/${object.metadata.name} -n ${object.metadata.namespace ?? "default"}`));
  }
  return all;
}

async function recordResources() {
  const region = { variables: { region: "us-east-1" } };
  const inPay = { namespace: "pay" };
  const objects = await created(
    provider("aws"),
    defaulting("tags", { owner: "platform" }, { modules: [".*"] }),
    context("zones"),
    revision("queue.1"),
    cloudResource("orders", {}, { namespace: "boards" }),
    configuration("ledger", region, inPay),
    configuration("invoices", region, inPay),
    configuration("trial", region, { namespace: "lab" }),
  );
  objects[0] = await recorded("provider/aws", ({ status }) => status?.conditions);
  return [...objects, await recorded("plan/queue")];
}

async function recordGuardrails() {
  const own = (kind: string, name: string, spec: object) => ({
    apiVersion: "kube-gatehouse.io/v1alpha1",
    kind,
    metadata: { name },
    spec,
  });
  const guardrail = own("Guardrail", "regions", {
    match: { namespaceSelector: { matchLabels: { stage: "prod" } }, modules: ["^https://git\\."] },
    rules: [
      {
        name: "offered",
        expression: "terraform.variables.region in ['eu-west-1']",
        field: "spec.variables.region",
        message: "this region is not offered",
        fix: "Use eu-west-1.",
      },
      { name: "labelled", expression: "'cost-centre' in object.metadata.labels", message: "it has no cost centre" },
    ],
  });
  const waived = { rules: ["guardrail/regions/offered"], reason: "Moving", expires: "2100-01-01T00:00:00Z" };
  const objects = await created(
    guardrail,
    own("Waiver", "one-object", { ...waived, namespace: "pay", names: ["ledger"] }),
    own("Waiver", "whole-namespace", { ...waived, namespace: "lab" }),
    {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { namespace: home, name: "gatehouse-settings" },
      data: { mode: "deny", logLevel: "warn", rules: "guardrail/regions/labelled: off\n" },
    },
  );
  await sleep(5000);
  const report = await recorded("-n lab reports", ({ summary }) => summary.skip === 1 && summary.fail === 0);
  const event = await recorded("-n pay events --field-selector=involvedObject.name=invoices");
  return { objects, notices: [report, event] };
}

async function recordGatehouse() {
  const args = [...everyWebhook, "--ca-rotation-pause=3s", ...(version >= 2 ? version2Flags : [])];
  const service = await startService({ kubeconfig: plane.kubeconfig, main: join(root, "dist/main.js"), args });
  const secret = (isWanted?: (object: any) => unknown) =>
    recorded(`-n ${home} secret/gatehouse-certificates`, isWanted);
  const settled = await secret();
  await api.patch(certificateSecret, { metadata: { annotations: { "kube-gatehouse/rotate": "ca" } } });
  const afterAddCa = await secret(({ data }) => data["next-ca.crt"]);
  const afterSwitchLeaf = await secret(({ data }) => data["previous-ca.crt"]);
  await review(service, providersRoute, defaultProvider("in-flight"));
  const claim = await recorded(`-n ${home} leases -l kube-gatehouse/claim`);
  const resources = await recordResources();
  const guardrails = version >= 2 ? await recordGuardrails() : undefined;
  const isDocumented = (line: string) => inRelease("docs/metrics.md").includes(`\`${line.split(" ")[0]}\``);
  if (isLatest)
    save(
      "metrics.txt",
      metricNamesIn(await service.metrics())
        .filter(isDocumented)
        .join("\n"),
    );
  await service.stop();
  return { certificates: { settled, afterAddCa, afterSwitchLeaf }, claim, resources, guardrails };
}

async function recordShards(main: string) {
  const service = await startService({ kubeconfig: plane.kubeconfig, main, args: ["--namespace=boards"] });
  await api.given({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { namespace: "lab", name: "held", labels: { shard: "a" } },
  });
  const held = await recorded("-n lab configmap/held", ({ metadata }) => metadata.finalizers);
  const webhooks = await recorded("validatingwebhookconfiguration/shards");
  await service.stop();
  return { held, webhooks };
}

async function recordProgram(main: string) {
  const service = await startService({ kubeconfig: plane.kubeconfig, main });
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
  if (isLatest) {
    save("names.txt", (await namesIn(root)).join("\n"));
    save("values.yaml", inRelease("charts/gatehouse/values.yaml"));
    for (const [name, code] of Object.entries(programsShownIn(root))) save(`programs/${name}`, code);
  }
  const built = await buildProgram(folder, root, version >= 2 ? ["main.ts", "shards.ts"] : ["main.ts"]);
  await api.given(...namespaces, ...openReportsCrds);
  const stored = {
    ...(await recordGatehouse()),
    program: await recordProgram(join(built, "main.js")),
    shards: version >= 2 ? await recordShards(join(built, "shards.js")) : undefined,
  };
  save(`stored-${version}.json`, JSON.stringify(stored, null, 2));
} finally {
  await plane.stop();
  rmSync(folder, { recursive: true });
}
