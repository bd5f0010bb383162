import { readFileSync } from "node:fs";
import { parseAllDocuments } from "yaml";
import { parseNumber } from "../../../../runtime/base/json.ts";

export const widgetsFile = "test/cli/check/crds/widgets.yaml";
export const widgetsText = readFileSync(widgetsFile, "utf8");
/** A new copy of the CRD. */
export const widgetsCrd = () =>
  parseAllDocuments(widgetsText, { intAsBigInt: true })[1]!.toJS({
    reviver: (_key, value) => (typeof value === "bigint" ? parseNumber(String(value)) : value),
  });

export const widget = (spec: object, name = "one", version = "v1") => ({
  apiVersion: `parts.example/${version}`,
  kind: "Widget",
  metadata: { name, namespace: "default" },
  spec: { ...(version === "v1" && { size: "small" }), ...spec },
});

const pod = { apiVersion: "v1", kind: "Pod" };

/** Specs, each with the field for which it is refused, if any. The end-to-end test holds them to a real API server. */
export const widgetCases: [spec: object, refusedAt?: string][] = [
  [{}],
  [{ sise: "small" }, "spec.sise"],
  [{ size: "huge" }, "spec.size"],
  [{ replicas: 1 }],
  [{ replicas: 0 }, "spec.replicas"],
  [{ step: 15 }],
  [{ step: 7 }, "spec.step"],
  [{ step: 20 }, "spec.step"],
  [{ ratio: 0.3 }],
  [{ ratio: 0.35 }, "spec.ratio"],
  [{ ratio: 2 }, "spec.ratio"],
  [{ small: 2 ** 31 - 1 }],
  [{ small: 2 ** 31 }],
  [{ port: 80 }],
  [{ port: "http" }],
  [{ port: true }, "spec.port"],
  [{ note: null }],
  [{ note: "secret" }, "spec.note"],
  [{ code: "AB" }],
  [{ code: "A" }, "spec.code"],
  [{ code: "ab" }, "spec.code"],
  [{ source: { git: "a" } }],
  [{ source: {} }, "spec.source"],
  [{ source: { git: "a", image: "b" } }, "spec.source"],
  [{ labels: { a: "b" } }],
  [{ labels: {} }, "spec.labels"],
  [{ labels: { a: "", b: "", c: "" } }, "spec.labels"],
  [{ open: { a: 1, b: [null], c: null } }],
  [{ open: { a: { b: 1 } } }, "spec.open.a.b"],
  [{ shut: {} }],
  [{ shut: { a: 1 } }, "spec.shut"],
  [{ marker: { a: 1 } }, "spec.marker.a"],
  [{ anything: [1, { a: null }] }],
  [{ values: { debug: true, more: { a: 1 } } }],
  [{ values: { debug: "yes" } }, "spec.values.debug"],
  [{ template: { ...pod, metadata: { name: "Any Name" }, spec: { a: 1 } } }],
  [{ template: { apiVersion: "v1" } }, "spec.template.kind"],
  [{ template: { ...pod, kind: "no good" } }, "spec.template.kind"],
  [{ template: { ...pod, apiVersion: "a/b/c" } }, "spec.template.apiVersion"],
  [{ template: { ...pod, metadata: { name: "a/b" } } }, "spec.template.metadata.name"],
  [{ template: { ...pod, metadata: { lables: {} } } }, "spec.template.metadata.lables"],
  [{ template: { ...pod, metadata: { labels: { a: "no good" } } } }, "spec.template.metadata.labels[a]"],
  [{ sidecars: [{ ...pod, metadata: { name: "a" }, image: "b" }] }],
  [{ sidecars: [{ ...pod, spec: {} }] }, "spec.sidecars[0].spec"],
];
