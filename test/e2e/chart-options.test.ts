import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { issueCa, issueLeaf } from "../../certs/issue.ts";
import { runBuilt } from "../cli/run-command.ts";
import { chart, helm, lacksHelm, objectsIn, ofKind, optionSets, template } from "../support/chart.ts";
import { eventually } from "../support/eventually.ts";
import { buildImage, type Image } from "../support/image.ts";
import { codeBlockIn, sectionOf } from "../support/markdown.ts";
import { canServe, kubectl, runWorkload, stored } from "../support/workload.ts";
import { standInCrd } from "../support/stand-in-crd.ts";

const [namespace, terraformNamespace] = ["gatehouse-system", "terraform-system"];
const folder = mkdtempSync(join(tmpdir(), "gatehouse-image-"));
const [servesPort443, servesOtherPorts] = [await canServe(443), await canServe(8443)];
let plane: ControlPlane;
let image: Image;

beforeAll(async () => {
  [plane, image] = await Promise.all([startControlPlane(), buildImage(folder)]);
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  await kubectl(plane, "create -f -", { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace, labels } });
  await kubectl(plane, `create namespace ${terraformNamespace}`);
});
afterAll(async () => {
  await plane?.stop();
  rmSync(folder, { recursive: true, force: true });
});

const provider = (name: string, spec: object) => ({
  apiVersion: "terraform.appvia.io/v1alpha1",
  kind: "Provider",
  metadata: { name },
  spec: { provider: "aws", source: "injected", ...spec },
});

async function expectVerdicts() {
  const tryCreate = (object: object) => kubectl(plane, "create --dry-run=server -f -", object);
  await eventually(() => expect(tryCreate(provider("bad", {}))).rejects.toThrow(/spec\.serviceAccount.*\[provider\//));
  expect(await tryCreate(provider("good", { serviceAccount: "gatehouse" }))).toContain("created");
}

describe.skipIf(lacksHelm)("the API server accepts every object, and the Pod as restricted", () => {
  beforeAll(async () => {
    const items = [
      ...["Certificate", "Issuer"].map((kind) => standInCrd({ group: "cert-manager.io", kind })),
      ...["ServiceMonitor", "PrometheusRule"].map((kind) => standInCrd({ group: "monitoring.coreos.com", kind })),
    ];
    await kubectl(plane, "create -f -", { apiVersion: "v1", kind: "List", items });
    await kubectl(plane, "wait --for=condition=Established crd --all");
  });

  const tryCreate = (text: string) =>
    kubectl(plane, "create --dry-run=server --validate=strict --warnings-as-errors -o name -f -", text);
  const podOf = (spec: object) =>
    JSON.stringify({ apiVersion: "v1", kind: "Pod", metadata: { name: "one", namespace }, spec });

  test("with the host's network, in a namespace that allows it and in no other", async () => {
    const values = optionSets["the host's network"];
    const text = await template(values, "default");
    expect((await tryCreate(text)).trim().split("\n")).toHaveLength(objectsIn(text).length);
    const { spec } = ofKind(objectsIn(text), "Deployment").spec.template;
    await expect(tryCreate(podOf(spec))).rejects.toThrow("host namespaces");
  });

  const onPodNetwork = Object.entries(optionSets).filter(([, values]) => !("hostNetwork" in values));
  test.each(onPodNetwork)("with %s", async (_name, values) => {
    const text = await template(values, namespace);
    const objects = objectsIn(text);
    const pod = podOf(ofKind(objects, "Deployment").spec.template.spec);
    expect((await tryCreate(`${text}\n---\n${pod}`)).trim().split("\n")).toHaveLength(objects.length + 1);
  });

  test("where an ordinary Pod is refused", async () => {
    await expect(tryCreate(podOf({ containers: [{ name: "one", image: "one" }] }))).rejects.toThrow(
      "violates PodSecurity",
    );
  });
});

test.skipIf(!servesPort443)("the manual's install without Helm gives verdicts", async () => {
  const [, command] = /^gatehouse (.+) > /ms.exec(codeBlockIn(sectionOf("docs/install.md", "Without Helm"), "sh"))!;
  const { stdout: manifests } = await promisify(execFile)(
    process.execPath,
    ["dist/main.js", ...command!.split(/[\s\\]+/)],
    {
      env: {},
    },
  );
  await kubectl(plane, "apply -f -", manifests);
  const workload = await runWorkload(plane, image, namespace);
  onTestFinished(async () => {
    await workload.stop();
    await kubectl(plane, "delete mutatingwebhookconfiguration,validatingwebhookconfiguration gatehouse");
    await kubectl(plane, `-n ${namespace} delete secret gatehouse-certificates`);
    await kubectl(plane, "delete -f -", manifests);
    await kubectl(plane, "delete crd guardrails.kube-gatehouse.io waivers.kube-gatehouse.io");
  });
  await expectVerdicts();
});

test.skipIf(lacksHelm || !servesOtherPorts)(
  "it runs on an existing Secret, other ports and another's CRDs",
  async () => {
    const ca = await issueCa("corporate", Date.now());
    const leaf = await issueLeaf(ca, [`gatehouse.${namespace}.svc`], Date.now());
    const stringData = { "tls.crt": leaf.cert, "tls.key": leaf.key, "ca.crt": ca.cert };
    await kubectl(plane, "create -f -", {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "own", namespace },
      stringData,
    });
    // As Terranetes's chart would have left it. Helm 4 sees no conflict with a field that another chart applied.
    await kubectl(plane, "apply -f -", (await runBuilt(["manifests", "crds"])).stdout);
    await kubectl(plane, "delete crd guardrails.kube-gatehouse.io waivers.kube-gatehouse.io plans.terraform.appvia.io");
    const crd = "crd/providers.terraform.appvia.io";
    const { apiVersion, kind, metadata, spec } = await stored(plane, crd);
    spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.newer = { type: "string" };
    const theirs = { apiVersion, kind, metadata: { name: metadata.name }, spec };
    await kubectl(plane, "apply --server-side --force-conflicts --field-manager=helm -f -", theirs);
    await kubectl(plane, `label ${crd} kube-gatehouse/operator-`);
    const before = await stored(plane, crd);

    const values = {
      certificates: { source: "secret", secretName: "own" },
      service: { port: 8443 },
      ports: { webhooks: 10250, health: 8081, metrics: 8080 },
      controllers: [],
    };
    await helm(["install", "other", chart, `--namespace=${namespace}`], {
      values,
      kubeconfig: plane.kubeconfig,
    });
    const workload = await runWorkload(plane, image, namespace);
    onTestFinished(() => workload.stop());

    await expectVerdicts();
    for (const own of ["guardrails", "waivers"]) {
      const { annotations } = (await stored(plane, `crd/${own}.kube-gatehouse.io`)).metadata;
      expect(annotations).toMatchObject({ "helm.sh/resource-policy": "keep", "meta.helm.sh/release-name": "other" });
    }
    const { webhooks } = await stored(plane, "validatingwebhookconfiguration/gatehouse");
    expect(atob(webhooks[0].clientConfig.caBundle).trim()).toBe(ca.cert.replaceAll("\r", "").trim());
    expect(await kubectl(plane, `-n ${namespace} get secrets -l kube-gatehouse/operator -o name`)).toBe("");
    expect(await stored(plane, crd)).toEqual(before);
    expect(before.spec).toEqual(spec);
    expect((await stored(plane, "crd/plans.terraform.appvia.io")).spec.names.kind).toBe("Plan");
    for (const pod of workload.pods) expect(pod.output()).not.toMatch(/forbidden|"level":"error"/i);
  },
);
