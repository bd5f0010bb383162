import { cloneJson, isJsonObject, stringifyJson } from "../base/json.ts";
import { messageOf } from "../base/text.ts";
import { apiVersionOf, type DefinedKind, type Spoke } from "../kube/kind.ts";
import { keyOf, type KubeObject } from "../kube/object.ts";
import { expectShape } from "./review.ts";

const apiVersion = "apiextensions.k8s.io/v1";

/** Converts between any two versions of a kind, by way of its hub. The object given is not changed. */
export function convert(kind: DefinedKind, object: KubeObject, desired: string): KubeObject {
  const [from, to] = [spokeOf(kind, object.apiVersion), spokeOf(kind, desired)];
  if (from === to) return object;
  const copy = cloneJson(object);
  const hub = from ? { ...from.toHub(copy), apiVersion: kind.apiVersion, kind: kind.kind } : copy;
  return to ? { ...to.fromHub(hub), apiVersion: desired, kind: kind.kind } : hub;
}

function spokeOf(kind: DefinedKind, wanted: string): Spoke | undefined {
  const spoke = kind.definition.spokes.find(({ version }) => apiVersionOf(kind.group, version) === wanted);
  if (!spoke && wanted !== kind.apiVersion) throw new Error(`${kind.kind} has no version ${wanted}`);
  return spoke;
}

/** Answers a ConversionReview v1. */
export function answerConversion(kinds: readonly DefinedKind[], body: unknown): string {
  expectShape(
    isJsonObject(body) && body["apiVersion"] === apiVersion && body["kind"] === "ConversionReview",
    `the body must be a ConversionReview of ${apiVersion}`,
  );
  const { request } = body;
  expectShape(isJsonObject(request), "the review has no request");
  const { uid, desiredAPIVersion, objects } = request;
  expectShape(typeof uid === "string" && uid !== "", "request.uid must be a non-empty string");
  expectShape(typeof desiredAPIVersion === "string", "request.desiredAPIVersion must be a string");
  expectShape(Array.isArray(objects) && objects.every(isKubeObject), "request.objects must be a list of objects");
  const reply = (outcome: object): string =>
    stringifyJson({ apiVersion, kind: "ConversionReview", response: { uid, ...outcome } });
  try {
    const convertedObjects = objects.map((object) => convertAny(kinds, object, desiredAPIVersion));
    return reply({ result: { status: "Success" }, convertedObjects });
  } catch (error) {
    return reply({ result: { status: "Failure", message: messageOf(error) } });
  }
}

function convertAny(kinds: readonly DefinedKind[], object: KubeObject, desired: string): KubeObject {
  try {
    const kind = kinds.find((known) => known.kind === object.kind && object.apiVersion.startsWith(`${known.group}/`));
    if (!kind) throw new Error("this operator does not convert that kind");
    return convert(kind, object, desired);
  } catch (cause) {
    throw new Error(`convert ${object.kind} ${keyOf(object.metadata)} to ${desired}: ${messageOf(cause)}`, { cause });
  }
}

function isKubeObject(value: unknown): value is KubeObject {
  if (!isJsonObject(value) || !isJsonObject(value["metadata"])) return false;
  const { name = "", namespace = "" } = value["metadata"];
  return [value["apiVersion"], value["kind"], name, namespace].every((field) => typeof field === "string");
}
