import { createHash, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { folderWith } from "../cli/run-command.ts";
import { everyWebhook, lostFrom, metricNamesIn, printedBy } from "../released/names.ts";
import {
  certificateSecret,
  defaultProvider,
  namespaces,
  providersRoute,
  review,
  version2Flags,
} from "../released/replica.ts";
import { buildProgram } from "../released/user-project.ts";
import { apiOf, type Api } from "../support/api.ts";
import { eventually } from "../support/eventually.ts";
import { configuration, home, provider } from "../support/objects.ts";
import { openReportsCrds } from "../support/open-reports.ts";
import { kubeconfigUnder } from "../support/service-account.ts";
import { metricValue, startService } from "../support/service-process.ts";
import { kubectl, stored } from "../support/workload.ts";

// Today's build, on objects that the released builds stored.

const storedBy = (version: number) => JSON.parse(readFileSync(`test/released/fixtures/stored-${version}.json`, "utf8"));
const day = 86_400_000;

let plane: ControlPlane;
let api: Api;
let kubeconfig: string;

function onNewCluster() {
  beforeAll(async () => {
    plane = await startControlPlane();
    api = apiOf(plane);
    await api.given(...namespaces, ...openReportsCrds);
    await kubectl(plane, "create -f -", await printedBy("dist/main.js", "manifests", "crds"));
    await kubectl(plane, "wait --for=condition=Established crds --all");
    const rbac = await printedBy("dist/main.js", "manifests", "rbac", ...everyWebhook, ...version2Flags);
    kubeconfig = await kubeconfigUnder(plane, rbac);
  });
  afterAll(() => plane.stop());
}

/**
 * Serves gatehouse on these objects until the test ends. Certificates and claims expire, so `now` can stop its clock.
 */
async function serveOn(objects: object[], now?: number) {
  await api.given(...objects);
  const clock = `import { mock } from "node:test"; mock.timers.enable({ apis: ["Date"], now: ${now} });`;
  if (now) vi.stubEnv("NODE_OPTIONS", `--import=data:text/javascript,${encodeURIComponent(clock)}`);
  const args = [...everyWebhook, ...version2Flags, "--ca-rotation-pause=1h"];
  const service = await startService({ kubeconfig, args }).finally(vi.unstubAllEnvs);
  onTestFinished(async () => {
    await service.stop();
    await kubectl(plane, "delete mutatingwebhookconfiguration,validatingwebhookconfiguration gatehouse");
    await kubectl(plane, `-n ${home} delete secrets,leases --all`);
  });
  return service;
}

const fingerprintsIn = (...encoded: (string | undefined)[]) =>
  encoded
    .flatMap((text = "") => atob(text).match(/-+BEGIN[^]+?END CERTIFICATE-+/g) ?? [])
    .map((pem) => new X509Certificate(pem).fingerprint256)
    .sort();

/** Stores objects under today's CRDs, which must take every field, and expects to read each back as it was. */
async function restore(objects: any[]) {
  for (const object of objects) {
    const { ok, message } = await api.create(object, "?fieldValidation=Strict");
    expect(ok, message).toBe(true);
    if (object.status) await api.patch(object, { status: object.status }, "/status?fieldValidation=Strict");
    expect((await api.get(object)).body).toMatchObject(object);
  }
}

describe.each([1, 2])("format version %i", (version) => {
  const { certificates, claim, resources, program } = storedBy(version);
  const recordedAt = Date.parse(claim.spec.acquireTime);
  onNewCluster();

  test.each(Object.entries<any>(certificates))(
    "a certificate Secret, %s, is served and published as it is",
    async (_state, secret) => {
      const service = await serveOn([secret], recordedAt);
      const { certificate } = await review(service, providersRoute, provider("any"));
      expect([certificate.fingerprint256]).toEqual(fingerprintsIn(secret.data["tls.crt"]));
      const { webhooks } = await stored(plane, "validatingwebhookconfiguration/gatehouse");
      expect(fingerprintsIn(webhooks[0].clientConfig.caBundle)).toEqual(
        fingerprintsIn(secret.data["ca.crt"], secret.data["next-ca.crt"], secret.data["previous-ca.crt"]),
      );
      expect((await api.get(certificateSecret)).body.data).toEqual(secret.data);
    },
  );

  const createClaim = () => kubectl(plane, "create -f -", claim);

  test("a claim keeps its key for the write in flight", async () => {
    await createClaim();
    const service = await serveOn([certificates.settled], recordedAt + 1000);
    expect((await review(service, providersRoute, defaultProvider("rival"))).verdict).toMatchObject({
      allowed: false,
      status: { message: expect.stringMatching(/in-flight.*\[provider\/one-default\]/) },
    });
    expect((await review(service, providersRoute, defaultProvider("in-flight"))).verdict.allowed).toBe(true);
  });

  test("100 days later, the leaf is renewed under the stored CA and the claim has expired", async () => {
    await createClaim();
    const service = await serveOn([certificates.settled], recordedAt + 100 * day);
    const { certificate, verdict } = await review(service, providersRoute, defaultProvider("rival"));
    expect(verdict.allowed).toBe(true);
    expect(Date.parse(certificate.validTo)).toBeGreaterThan(recordedAt + 100 * day);
    expect(certificate.verify(new X509Certificate(atob(certificates.settled.data["ca.crt"])).publicKey)).toBe(true);
  });

  test("users' resources stay as they are, and can still be updated", async () => {
    await restore(resources);
    await serveOn([]);
    for (const { status: _status, ...object } of resources) {
      await eventually(async () => {
        const { message, body } = await api.patch(object, { metadata: { labels: { touched: "true" } } });
        expect(body, message).toMatchObject(object);
        expect(body.spec).toEqual(object.spec);
      });
    }
  });

  test("a program written against the release serves, and takes over what it stored then", async () => {
    const main = join(await buildProgram(folderWith({})), "main.js");
    const { crd, note, child, webhooks } = structuredClone(program);
    await kubectl(plane, "create -f -", crd);
    await kubectl(plane, `wait --for=condition=Established crd/${crd.metadata.name}`);
    await eventually(() => api.given({ ...note, status: undefined }));
    const { resourceVersion } = (await api.create(child)).body.metadata;
    const byCloud = { key: "control-plane", operator: "DoesNotExist" };
    webhooks.webhooks[0].namespaceSelector.matchExpressions.push(byCloud);
    await kubectl(plane, "create -f -", webhooks);

    const rights = await kubeconfigUnder(plane, await printedBy(main, "manifests", "rbac"));
    const service = await startService({ kubeconfig: rights, main, args: ["--skip=scratch"] });
    onTestFinished(async () => {
      await service.stop();
    });

    // The selector that the release recorded as its own is replaced, and the cloud's stays.
    expect(
      (await stored(plane, "validatingwebhookconfiguration/notes")).webhooks[0].namespaceSelector.matchExpressions,
    ).toEqual([byCloud, { key: "kubernetes.io/metadata.name", operator: "NotIn", values: ["scratch"] }]);
    const long = { ...note, metadata: { namespace: "default", name: "long" }, spec: { text: "x".repeat(21) } };
    await eventually(async () => expect((await api.dryRun(long)).message).toContain("[note/short]"));
    await api.given({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { namespace: "default", name: "banner" },
      data: { text: "Hello" },
    });
    await eventually(async () => expect(metricValue(await service.metrics(), "notes_banner_length")).toBe(5));

    // The child's label and annotations show that it is up to date, and later that it is this parent's to delete.
    await eventually(async () =>
      expect((await api.get(note)).body.status).toMatchObject({ length: 8, conditions: [{ reason: "Pinned" }] }),
    );
    expect((await api.get(child)).body.metadata.resourceVersion).toBe(resourceVersion);
    await api.delete(note);
    await eventually(async () =>
      expect([(await api.get(note)).status, (await api.get(child)).status]).toEqual([404, 404]),
    );
  });
});

describe("what format version 2 adds", () => {
  const { resources, guardrails, shards } = storedBy(2);
  onNewCluster();

  /** A restored object has a new uid, so its Report or event gets the name and references that the release would give. */
  async function forRestoredObject(notice: any) {
    const { uid, ...ref } = notice.scope ?? notice.involvedObject;
    const restored = (await api.get({ ...ref, metadata: ref })).body.metadata.uid;
    const suffix = (of: string) => createHash("sha256").update(`gatehouse ${of}`).digest("hex").slice(0, 10);
    expect(notice.metadata.name).toContain(suffix(uid));
    return JSON.parse(JSON.stringify(notice).replaceAll(uid, restored).replace(suffix(uid), suffix(restored)));
  }

  test("Guardrails, Waivers and settings give the same verdicts, and Reports and events are taken over", async () => {
    await restore([...resources, ...guardrails.objects]);
    const [report, event] = await Promise.all<any>(guardrails.notices.map(forRestoredObject));
    const service = await serveOn([report, event]);

    const findingsOn = async (namespace: string, name: string) => {
      const object = configuration(name, { variables: { region: "us-east-1" } }, { namespace });
      const { verdict } = await review(service, "/validate/terraform.appvia.io/configurations", object);
      return [
        verdict.allowed,
        ...new Set(JSON.stringify(verdict).match(/(?<=by )Waiver [\w-]+|(?<=\[)guardrail\/[^\]]+/g)),
      ];
    };
    // The settings turn the Guardrail's other rule off.
    const rule = "guardrail/regions/offered";
    expect(await findingsOn("pay", "other")).toEqual([false, rule]);
    expect(await findingsOn("pay", "ledger")).toEqual([true, "Waiver one-object", rule]);
    expect(await findingsOn("lab", "other")).toEqual([true, "Waiver whole-namespace", rule]);

    const resultsInLab = async () =>
      (await api.list(report)).map(({ metadata, results }) => [
        metadata.name,
        results.map(({ result }: any) => result),
      ]);
    const passes = { resource: "configurations.terraform.appvia.io", result: "success" };
    await eventually(async () =>
      expect(metricValue(await service.metrics(), "gatehouse_audit_passes_total", passes)).toBeGreaterThan(0),
    );
    expect(await resultsInLab()).toEqual([[report.metadata.name, ["skip"]]]);
    await kubectl(plane, "delete waiver whole-namespace");
    await eventually(async () => expect(await resultsInLab()).toEqual([[report.metadata.name, ["fail"]]]));

    await eventually(async () => expect(lostFrom("metrics.txt", metricNamesIn(await service.metrics()))).toEqual([]));

    await kubectl(plane, "delete guardrail regions");
    await eventually(async () => expect([await resultsInLab(), (await api.get(event)).status]).toEqual([[], 404]));
  });

  test("every released route answers", async () => {
    const service = await serveOn([]);
    const routes = readFileSync("test/released/fixtures/names.txt", "utf8").match(/(?<=^webhook .* )\/.+/gm)!;
    for (const route of routes) {
      const [, , group, plural] = route.split("/");
      const apiVersion = plural === "namespaces" ? "v1" : `${group}/v1alpha1`;
      const { resources } = (await api.call("GET", apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`)).body;
      const { kind } = resources.find(({ name }: any) => name === plural);
      const { status, verdict } = await review(service, route, {
        apiVersion,
        kind,
        metadata: { name: "a", namespace: "default" },
        spec: guardrails.objects.find((object: any) => object.kind === kind)?.spec,
      });
      expect({ route, status, uid: verdict?.uid }).toEqual({ route, status: 200, uid: "review-1" });
    }
    expect((await fetch(`http://127.0.0.1:${service.ports.health}/healthz`)).status).toBe(200);
  });

  test("a program finds the objects that it held under scope.labels, and the selectors that it declared", async () => {
    const main = join(await buildProgram(folderWith({})), "shards.js");
    const { held, webhooks } = shards;
    await api.given({ ...held, metadata: { ...held.metadata, labels: { shard: "b" } } });
    await kubectl(plane, "create -f -", webhooks);
    const args = ["--namespace=boards", "--tier=silver"];
    const rights = await kubeconfigUnder(plane, await printedBy(main, "manifests", "rbac", ...args));
    const service = await startService({ kubeconfig: rights, main, args });
    onTestFinished(async () => {
      await service.stop();
    });

    await api.delete(held);
    await eventually(async () => expect((await api.get(held)).status).toBe(404));
    expect((await stored(plane, "validatingwebhookconfiguration/shards")).webhooks[0]).toMatchObject({
      objectSelector: { matchExpressions: [{ key: "tier", values: ["silver"] }] },
      matchConditions: [{ name: "not-silver" }],
    });
  });
});
