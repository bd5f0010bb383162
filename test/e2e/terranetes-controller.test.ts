import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { apiOf, type Api } from "../support/api.ts";
import {
  allowing,
  cloudResource,
  configuration,
  defaulting,
  moduleUrl,
  provider,
  revision,
} from "../support/objects.ts";
import { startService, type Service } from "../support/service-process.ts";
import { applyAnnotation, terranetesController, type TerranetesController } from "../support/terranetes-controller.ts";

let plane: ControlPlane;
let service: Service;
let api: Api;
let terranetes: TerranetesController;

beforeAll(async () => {
  plane = await startControlPlane();
  const args = ["--controllers=", "--enable-revision-update-protection"];
  service = await startService({ kubeconfig: plane.kubeconfig, args });
  api = apiOf(plane);
  terranetes = await terranetesController(plane);
});
afterEach(async () => {
  await api.clear();
  terranetes.refused.length = terranetes.runs.length = 0;
});
afterAll(async () => {
  await service.stop();
  await plane.stop();
});

// Manifests that spell out false, "" and [], as a Helm chart renders them.
const spelledOut = {
  auth: { name: "git", namespace: "" },
  enableAutoApproval: false,
  enableDriftDetection: false,
  providerRef: { name: "aws", namespace: "" },
  terraformVersion: "",
  valueFrom: [],
  writeConnectionSecretToRef: { name: "outputs", keys: [] },
};
const offer = revision("queue-1", "queue", "1.0.0", {
  plan: { name: "queue", revision: "1.0.0", description: "A queue", categories: [], changeLog: "" },
  configuration: { ...spelledOut, module: moduleUrl, tfVars: "", variables: { tags: { tier: "data" } } },
  inputs: [
    { key: "size", description: "Its size", type: "number", default: { value: 1 } },
    { key: "tags.team", description: "Its owner", required: true },
  ],
  dependencies: [],
});
const order = (size = 2) => cloudResource("orders", { ...spelledOut, variables: { size, "tags.team": "otters" } });
const direct = (size = 2) =>
  configuration("direct", {
    ...spelledOut,
    writeConnectionSecretToRef: { name: "direct", keys: [] },
    tfVars: "",
    valueFrom: [{ context: "shared", key: "zone", name: "", optional: false }],
    variables: { size },
  });
const fence = allowing("fence", ["^https://elsewhere\\.test/"]);

const approve = (object: any, value: string | null = "true") =>
  api.patch(object, { metadata: { annotations: { [applyAnnotation]: value } } });
const generated = async () => (await api.list(direct())).find(({ metadata }) => metadata.ownerReferences);
const takeRuns = () =>
  terranetes.runs
    .splice(0)
    .map(({ action, configuration: { metadata, spec } }) =>
      [action, metadata.generateName ?? metadata.name, spec.variables.size].join(" "),
    )
    .sort();

function kubectlApply(args: string[], ...objects: any[]) {
  return plane.kubectl(["apply", ...args, "-f", "-"], objects.map((one) => `---\n${JSON.stringify(one)}\n`).join(""));
}

test.each([
  ["client-side", []],
  ["server-side", ["--server-side", "--force-conflicts"]],
])("a whole life cycle under %s apply refuses only what it should", async (_name, args) => {
  const apply = async (...objects: any[]) => {
    const { code, stderr } = await kubectlApply(args, ...objects);
    expect(code, stderr).toBe(0);
    await terranetes.settle();
  };
  await api.given(provider("aws"), defaulting("house", { encrypted: true }));
  await apply(offer, order(), direct());
  expect((await api.get(offer)).body.spec).not.toHaveProperty("dependencies");
  expect((await generated()).spec.variables).toEqual({
    encrypted: true,
    size: 2,
    tags: { team: "otters", tier: "data" },
  });

  // The Revision is in use by now, and this puts back the fields that the controller dropped.
  await apply(offer, order(), direct());
  expect(takeRuns()).toEqual([]);

  for (const object of [order(), direct()]) expect((await approve(object)).message).toBe("");
  await terranetes.settle();
  expect(takeRuns()).toEqual(["apply direct 2", "apply orders- 2"]);

  await apply(offer, order(3), direct(3));
  expect((await api.get(order())).body.metadata.annotations[applyAnnotation]).toBe("false");

  await api.given(fence);
  await apply(offer, order(3), direct(3));
  for (const value of ["true", "yes", null]) {
    expect((await approve(order(), value)).message).toMatch(/Policy fence.*\[cloudresource\/approval\]/);
    expect((await approve(direct(), value)).message).toContain("[configuration/module-allowed]");
    expect((await approve(await generated(), value)).message).toContain("[configuration/module-allowed]");
  }
  await terranetes.settle();
  expect(takeRuns()).toEqual([]);

  for (const object of [order(), direct()]) expect((await api.delete(object)).message).toBe("");
  await terranetes.settle();
  expect((await api.delete(offer)).message).toBe("");
  await terranetes.settle();
  expect(takeRuns()).toEqual(["destroy direct 3", "destroy orders- 3"]);
  for (const kind of [offer, order(), direct()]) expect(await api.list(kind)).toEqual([]);
  expect(terranetes.refused).toEqual([]);
});

test("the controller takes on, and lets go of, violators that it has not yet touched", async () => {
  await api.given(provider("aws"), offer, direct(), fence, defaulting("late", { encrypted: true }));
  await terranetes.settle();
  expect((await api.get(direct())).body.spec.variables).toEqual({ size: 2 });
  await api.delete(direct());
  await terranetes.settle();
  expect([(await api.get(direct())).status, terranetes.refused]).toEqual([404, []]);
});

test("a refused CloudResource gets the same reply at every try, so its status stops changing", async () => {
  await api.given(provider("aws"), fence, offer, order());
  await terranetes.settle();
  const { metadata, status } = (await api.get(order())).body;
  await terranetes.settle();

  expect(status.conditions[0].detail).toContain("[configuration/module-allowed]");
  expect((await api.get(order())).body.metadata.resourceVersion).toBe(metadata.resourceVersion);
  expect(terranetes.refused.length).toBeGreaterThan(2);
  expect([...new Set(terranetes.refused.map(({ action, message }) => `${action}: ${message}`))]).toEqual([
    `create: ${status.conditions[0].detail}`,
  ]);
});

test("a plan that was made without a Policy's defaults is not approved, and the next one is", async () => {
  await api.given(provider("aws"), offer, order(), direct());
  await terranetes.settle();
  await api.given(defaulting("late", { encrypted: true }));
  expect((await approve(direct())).message).toMatch(/encrypted: .*Policy late.*\[configuration\/defaults-applied\]/);
  expect((await approve(order())).message).toMatch(/encrypted: .*Policy late.*\[cloudresource\/approval\]/);

  for (const object of [order(), direct()]) await api.patch(object, { spec: { variables: { size: 3 } } });
  await terranetes.settle();
  for (const object of [order(), direct()]) expect((await approve(object)).message).toBe("");
  await terranetes.settle();
  expect(terranetes.runs.map((run) => run.configuration.spec.variables.encrypted)).toEqual([true, true]);
  expect(terranetes.refused).toEqual([]);
});

test("a name that is too long for a label is warned of, and does not send the controller into a loop", async () => {
  await api.given(provider("aws"), revision("r"));
  const { ok, warnings } = await api.create(cloudResource("a".repeat(64)));
  expect([ok, warnings.join()]).toEqual([true, expect.stringContaining("[cloudresource/name-length]")]);
  await terranetes.settle();
  expect(terranetes.refused[0]?.message).toContain("[configuration/generated-labels]");
});

test("a dry run of a Revision together with its first order says how to split them", async () => {
  const { code, stderr } = await kubectlApply(["--server-side", "--dry-run=server"], revision("r"), cloudResource("o"));
  expect(code).toBe(1);
  expect(stderr).toMatch(/Flux dry-runs a whole set first.*earlier set.*\[cloudresource\/revision-exists\]/);
});

test("the service logged no error", () => {
  expect(service.logs.filter(({ level }) => level === "error")).toEqual([]);
});
