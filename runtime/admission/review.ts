import { isJsonObject, parseJson, type JsonObject } from "../base/json.ts";
import { messageOf } from "../base/text.ts";
import type { Kind } from "../kube/kind.ts";
import type { KubeObject } from "../kube/object.ts";
import type { UserInfo } from "../kube/permissions.ts";
import { hasDeclaredTypes, type OpenApiSchema } from "../kube/schema.ts";
import { scaleType } from "../kube/subresources.ts";
import { asksForReceipt } from "./receipt.ts";
import type { Write } from "./request.ts";
import type { Operation } from "./rule.ts";

// Reads the AdmissionReview v1 that the API server sends.

/** A request that is not a review this handler can answer. */
export class MalformedReview extends Error {
  override readonly name = "MalformedReview";
}

export interface Review {
  uid: string;
  request: Write;
  wantsReceipt?: boolean;
}

export const reviewVersion = "admission.k8s.io/v1";
const maxDepth = 128;
const operations = new Map<unknown, Operation>([
  ["CREATE", "create"],
  ["UPDATE", "update"],
  ["DELETE", "delete"],
  // RBAC, too, calls an exec or an attach a create.
  ["CONNECT", "create"],
]);
const [text, texts] = [{ type: "string" }, { type: "object", additionalProperties: { type: "string" } }];
const metadataFields: Record<string, OpenApiSchema> = {
  name: text,
  namespace: text,
  labels: texts,
  annotations: texts,
};

export function expectShape(holds: boolean, message: string): asserts holds {
  if (!holds) throw new MalformedReview(message);
}

export function parseBody(body: unknown): unknown {
  expectShape(Buffer.isBuffer(body) && body.length > 0, "the body is empty: send a review as application/json");
  try {
    return parseJson(body.toString(), maxDepth);
  } catch (error) {
    // V8's own message quotes the body, which may hold a Secret.
    const position = /at position \d+/.exec(messageOf(error))?.[0] ?? "";
    const problem = error instanceof RangeError ? error.message : `cut short or not valid JSON ${position}`;
    throw new MalformedReview(`the body is ${problem}`.trimEnd());
  }
}

export function parseReview(body: unknown, kind: Kind): Review {
  expectShape(isJsonObject(body), "the body must be a JSON object");
  expectShape(
    body["apiVersion"] === reviewVersion && body["kind"] === "AdmissionReview",
    "the body must be an AdmissionReview of admission.k8s.io/v1",
  );
  const { request } = body;
  expectShape(isJsonObject(request), "the review has no request");
  const { uid, userInfo, options } = request;
  expectShape(typeof uid === "string" && uid !== "", "request.uid must be a non-empty string");
  const operation = operations.get(request["operation"]);
  expectShape(operation !== undefined, "request.operation must be CREATE, UPDATE, DELETE or CONNECT");
  const subresource = textOf(request["subResource"]);
  const sent = subresource === "scale" ? { ...kind, ...scaleType } : kind;
  const object = objectAt(request, operation === "delete" ? "oldObject" : "object", sent);
  const oldObject = operation === "update" ? objectAt(request, "oldObject", sent) : undefined;
  // The options of an exec have no metadata of their own.
  if (subresource) object.metadata.name ??= textOf(request["name"]) ?? "";
  const [user, dryRun] = [userOf(isJsonObject(userInfo) ? userInfo : {}), request["dryRun"] === true];
  const write = { operation, object, oldObject, user, dryRun, ...(subresource && { subresource }) };
  return { uid, request: write, wantsReceipt: dryRun && isJsonObject(options) && asksForReceipt(options) };
}

function textOf(value: unknown): string | undefined {
  return typeof value === "string" && value !== "" ? value : undefined;
}

function userOf({ username, groups, uid, extra }: JsonObject): UserInfo {
  const user: UserInfo = { username: textOf(username) ?? "", groups: Array.isArray(groups) ? groups : [] };
  if (textOf(uid)) user.uid = textOf(uid);
  if (isJsonObject(extra)) user.extra = extra as UserInfo["extra"];
  return user;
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
