import type { JsonObject } from "../../runtime/base/json.ts";
import { defineKind, type Kind } from "../../runtime/kube/kind.ts";
import type { KubeObject } from "../../runtime/kube/object.ts";
import type { OpenApiSchema } from "../../runtime/kube/schema.ts";
import { decodeObject, objectFaults } from "../../runtime/simulator/object-validation.ts";
import type { Manifest } from "../check/files/manifests.ts";
import { errorAt } from "../check/report.ts";

/** A write to try. An object or an attachment that is a string is a path from the Test's file. */
export interface Case {
  name: string;
  object: string | JsonObject;
  oldObject?: string | JsonObject;
  user?: { name: string; groups?: string[] };
  at?: string;
  expect: { denied: string[]; warned?: string[] };
}

export type Test = KubeObject & { spec: { given?: string[]; cases: Case[] } };

const text = { type: "string", minLength: 1 };
const texts = { type: "array", items: text };
const pathOrObject = { "x-kubernetes-preserve-unknown-fields": true };
const mapOf = (required: Record<string, OpenApiSchema>, optional = {}): OpenApiSchema => {
  return { type: "object", required: Object.keys(required), properties: { ...required, ...optional } };
};

/** It is only ever a file, and has no CRD. A case may give each of the operator's attachments. */
export function testKind(attachments: readonly string[] = []): Kind<Test> {
  const files = Object.fromEntries(["oldObject", ...attachments].map((name) => [name, pathOrObject]));
  const oneCase = mapOf(
    { name: text, object: pathOrObject, expect: mapOf({ denied: texts }, { warned: texts }) },
    { ...files, user: mapOf({ name: text }, { groups: texts }), at: text },
  );
  const openAPIV3Schema = mapOf({
    apiVersion: { enum: ["kube-gatehouse.io/v1alpha1"] },
    kind: { enum: ["Test"] },
    spec: mapOf({ cases: { type: "array", items: oneCase, minItems: 1 } }, { given: texts }),
  });
  const names = { group: "kube-gatehouse.io", version: "v1alpha1", kind: "Test", plural: "tests" };
  return defineKind<Test>({ ...names, scope: "Cluster", openAPIV3Schema });
}

/** Throws on the first fault, since a misspelt or empty expectation would hold whatever the rules say. */
export function testIn(manifest: Manifest, attachments: readonly string[]): Test {
  const kind = testKind(attachments);
  const { object, faults, nulls } = decodeObject(kind, manifest.value);
  const empty = nulls.map((field) => ({ field, message: "is empty", fix: "Give it a value, such as []." }));
  const fault = faults[0] ?? empty[0] ?? objectFaults(kind, object)[0];
  if (fault) throw errorAt({ ...fault, location: manifest.locate(fault.field) });
  return object as Test;
}
