import type { PatchOperation } from "../base/json-patch.ts";
import { isJsonObject, stringifyJson, type JsonObject } from "../base/json.ts";
import { printable } from "../base/text.ts";
import type { Kind } from "../kube/kind.ts";
import type { KubeObject } from "../kube/object.ts";
import { hasDeclaredTypes, type OpenApiSchema } from "../kube/schema.ts";
import { isDenial, type Finding } from "./finding.ts";
import { requestFor } from "./request.ts";
import type { AdmissionRequest, Operation } from "./rule.ts";

// The AdmissionReview v1 wire format.

/** A request that is not a review this handler can answer. */
export class MalformedReview extends Error {
  override readonly name = "MalformedReview";
}

export interface Review {
  uid: string;
  request: AdmissionRequest;
}

const apiVersion = "admission.k8s.io/v1";
const operations = new Map<unknown, Operation>([
  ["CREATE", "create"],
  ["UPDATE", "update"],
  ["DELETE", "delete"],
]);
const [text, texts] = [{ type: "string" }, { type: "object", additionalProperties: { type: "string" } }];
const metadataFields: Record<string, OpenApiSchema> = {
  name: text,
  namespace: text,
  labels: texts,
  annotations: texts,
};
const maxCauses = 100;
const maxWarnings = 20;
const maxLineLength = 1000;

export function expectShape(holds: boolean, message: string): asserts holds {
  if (!holds) throw new MalformedReview(message);
}

export function parseReview(body: unknown, kind: Kind): Review {
  expectShape(isJsonObject(body), "the body must be a JSON object");
  expectShape(
    body["apiVersion"] === apiVersion && body["kind"] === "AdmissionReview",
    "the body must be an AdmissionReview of admission.k8s.io/v1",
  );
  const { request } = body;
  expectShape(isJsonObject(request), "the review has no request");
  const { uid, userInfo } = request;
  expectShape(typeof uid === "string" && uid !== "", "request.uid must be a non-empty string");
  const operation = operations.get(request["operation"]);
  expectShape(operation !== undefined, "request.operation must be CREATE, UPDATE or DELETE");
  const object = objectAt(request, operation === "delete" ? "oldObject" : "object", kind);
  const oldObject = operation === "update" ? objectAt(request, "oldObject", kind) : undefined;
  const { username, groups } = isJsonObject(userInfo) ? userInfo : ({} as JsonObject);
  const user = { username: typeof username === "string" ? username : "", groups: Array.isArray(groups) ? groups : [] };
  return { uid, request: requestFor(object, { operation, oldObject, user, dryRun: request["dryRun"] === true }) };
}

function objectAt(request: JsonObject, field: string, kind: Kind): KubeObject {
  const object = request[field];
  if (!isJsonObject(object) || object["kind"] !== kind.kind || object["apiVersion"] !== kind.apiVersion) {
    throw new MalformedReview(`request.${field} must be a ${kind.kind} of ${kind.apiVersion}`);
  }
  // Mutators are called before the API server has checked that there is any metadata.
  const metadata = (object["metadata"] ??= {});
  if (!isJsonObject(metadata)) throw new MalformedReview(`request.${field}.metadata must be an object`);
  for (const key in metadataFields) {
    if ((metadata[key] ?? undefined) !== undefined && !hasDeclaredTypes(metadataFields[key] ?? {}, metadata[key])) {
      throw new MalformedReview(`request.${field}.metadata.${key} has the wrong type`);
    }
  }
  if (kind.scope === "Namespaced" && typeof request["namespace"] === "string") {
    metadata["namespace"] ??= request["namespace"];
  }
  return object as unknown as KubeObject;
}

/** One line: what is wrong, what to do, and the rule's id. */
export function explain({ message, fix, rule }: Finding): string {
  return `${printable(message, maxLineLength)}.${fix ? ` ${printable(fix, maxLineLength)}` : ""} [${rule}]`;
}

function located(finding: Finding): string {
  return finding.field ? `${printable(finding.field, maxLineLength)}: ${explain(finding)}` : explain(finding);
}

/** The reply's body. */
export function replyTo({ uid, request }: Review, kind: Kind, findings: Finding[], patch: PatchOperation[]): string {
  const head = `{"apiVersion":"${apiVersion}","kind":"AdmissionReview","response":`;
  if (findings.length + patch.length === 0) return `${head}{"uid":${JSON.stringify(uid)},"allowed":true}}`;
  const denials = findings.filter(isDenial);
  const warnings = findings.filter((finding) => !isDenial(finding));
  const lines = warnings.slice(0, maxWarnings).map(located);
  if (warnings.length > maxWarnings) lines.push(`and ${warnings.length - maxWarnings} more warnings`);
  const response: JsonObject = { uid, allowed: denials.length === 0, warnings: lines.length > 0 ? lines : undefined };
  if (denials.length > 0) response["status"] = refusal(kind, request.object, denials);
  else if (patch.length > 0) {
    Object.assign(response, { patchType: "JSONPatch", patch: Buffer.from(stringifyJson(patch)).toString("base64") });
  }
  return `${head}${JSON.stringify(response)}}`;
}

// With code 422 and causes, kubectl prints one line a fault. With 403 it prints none, and dumps the patch.
function refusal(kind: Kind, { metadata }: KubeObject, denials: Finding[]): JsonObject {
  const causes = denials.slice(0, maxCauses).map((finding) => ({
    reason: "FieldValueInvalid",
    field: printable(finding.field, maxLineLength),
    message: explain(finding),
  }));
  if (denials.length > maxCauses) {
    causes.push({
      reason: "FieldValueInvalid",
      field: "spec",
      message: `and ${denials.length - maxCauses} more faults`,
    });
  }
  const name = printable(String(metadata.name ?? metadata.generateName ?? ""), 253);
  const listed = causes.map(({ field, message }) => `${field}: ${message}`).join("; ");
  return {
    status: "Failure",
    code: 422,
    reason: "Invalid",
    message: `${kind.kind} "${name}" is invalid: ${listed}`,
    details: { group: kind.group, kind: kind.kind, name, causes },
  };
}
