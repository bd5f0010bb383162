import { expect, test } from "vitest";
import { kinds, mergePatch } from "kube-gatehouse";
import { withoutSidecar, withSidecar } from "../../../examples/app-operator/controllers/logging-trait.ts";
import { routeChanges } from "../../../examples/app-operator/controllers/namespace.ts";
import { ContainerizedWorkload } from "../../../examples/app-operator/kinds/oam.ts";
import { LoggingTrait } from "../../../examples/app-operator/kinds/verrazzano.ts";
import { traitConfigName } from "../../../examples/app-operator/logging/trait-sidecar.ts";
import { oam, object } from "./objects.ts";

const data = { name: "data", mountPath: "/data" };
const podSpec = {
  containers: [
    { name: "a", volumeMounts: [data] },
    { name: "b", volumeMounts: [data] },
  ],
  volumes: [{ name: "data" }],
};
const trait = object(LoggingTrait, { loggingConfig: "mine", imagePullPolicy: "Always" });

test.each([
  [kinds.Deployment, (spec: object) => ({ template: { spec } })],
  [kinds.DaemonSet, (spec: object) => ({ template: { spec } })],
  [kinds.Pod, (spec: object) => spec],
  [ContainerizedWorkload, (spec: object) => spec],
])("a $kind gets the sidecar once, and is as before without it", (kind, wrap) => {
  const target = object(kind, wrap(podSpec));
  const name = `logging-stdout-it-${kind.kind.toLowerCase()}`;
  const { patch, configMap } = withSidecar(trait, target, "fallback");
  const patched: any = mergePatch(target, patch);
  const sidecar = {
    name: "logging-stdout",
    image: "fallback",
    imagePullPolicy: "Always",
    env: [{ name: "FLUENTD_CONF", value: "custom.conf" }],
    volumeMounts: [data, { name, mountPath: "/fluentd/etc/custom.conf", subPath: "custom.conf", readOnly: true }],
  };
  const volume = { name, configMap: { name, defaultMode: 256 } };
  expect(patched.spec).toEqual(
    wrap({ containers: [...podSpec.containers, sidecar], volumes: [...podSpec.volumes, volume] }),
  );
  expect(configMap).toMatchObject({
    metadata: { name, labels: oam, ownerReferences: [{ uid: "u1" }] },
    data: { "custom.conf": "mine" },
  });
  expect(withSidecar(trait, patched, "fallback").patch).toEqual(patch);
  expect(mergePatch(patched, withoutSidecar(patched))).toEqual(target);
});

test("a sidecar needs an image", () => {
  expect(() => withSidecar(trait, object(kinds.Pod, podSpec), "")).toThrow("no loggingImage");
});

test.each(["a.b", "x".repeat(200)])("the volume for %s has a valid name", (name) => {
  expect(traitConfigName({ kind: "Deployment", name })).toMatch(/^[a-z][-a-z0-9]{0,61}[a-z0-9]$/);
});

const [main, key] = ["fluentd-standalone.conf", "oci-logging-ns-a.conf"];
const config = (...namespaces: string[]) =>
  [
    "top",
    "  # Start namespace logging configs",
    ...namespaces.map((name) => `@include oci-logging-ns-${name}.conf`),
    "end",
  ].join("\n");
const block = routeChanges({ [main]: config() }, "a", "ocid1.log")[key]!;

test("a namespace's route matches its logs", () => {
  expect(block).toMatch(/^<match kubernetes\.\*\*_a_\*\*>\n {2}@type oci_logging\n {2}log_object_id ocid1\.log\n/);
});

test.each([
  ["added first", { [main]: config("b") }, "ocid1.log", { [main]: config("a", "b"), [key]: block }],
  ["left alone", { [main]: config("b", "a"), [key]: block }, "ocid1.log", {}],
  ["changed", { [main]: config("a"), [key]: "old" }, "ocid1.log", { [key]: block }],
  ["removed", { [main]: config("a", "aa"), [key]: block }, undefined, { [main]: config("aa"), [key]: null }],
  ["already absent", {}, undefined, {}],
])("a route is %s", (_name, stored, logId, changes) => expect(routeChanges(stored, "a", logId)).toEqual(changes));

test.each([
  [config(), "id\n</match>", "may hold only"],
  [config(), "id\n", "may hold only"],
  [config(), '"#{1}"', "may hold only"],
  ["no marker", "id", "lacks the line"],
])("a route is refused: %#", (text, logId, error) =>
  expect(() => routeChanges({ [main]: text }, "a", logId)).toThrow(error),
);
