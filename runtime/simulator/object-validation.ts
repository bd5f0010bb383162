import { isAtOrBelow } from "../base/field-path.ts";
import { stringifyJson, type JsonObject } from "../base/json.ts";
import { remembered } from "../base/remembered.ts";
import { nameList } from "../base/text.ts";
import { apiVersionOf, ownSchemaOf, type Kind } from "../kube/kind.ts";
import type { KubeObject } from "../kube/object.ts";
import { mapSubschemas, type OpenApiSchema } from "../kube/schema.ts";
import { metadataFaults, metadataSchema, nameFaults } from "./metadata-validation.ts";
import { decodeValue } from "./schema-decoding.ts";
import { schemaFaults, type SchemaFault } from "./schema-validation.ts";

/** A reason for which the API server itself, with no webhook, refuses an object. */
export interface ObjectFault extends Omit<SchemaFault, "cause"> {
  cause: SchemaFault["cause"] | "unknown-field" | "metadata" | "size";
}

const maxRequestBytes = 3 * 2 ** 20;
const text: OpenApiSchema = { type: "string" };
const textMap: OpenApiSchema = { type: "object", additionalProperties: { type: "string", default: "" } };
const open: OpenApiSchema = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
// Of built-in kinds, only what rules commonly look up is described.
const builtinSchemas = new Map<string, OpenApiSchema>([
  ["v1 ConfigMap", { ...open, properties: { data: textMap, binaryData: textMap } }],
  ["v1 Secret", { ...open, properties: { data: textMap, stringData: textMap, type: { ...text, default: "Opaque" } } }],
]);
const wholeSchemas = new WeakMap<OpenApiSchema, OpenApiSchema>();

/** The schema that the API server holds an object to, with the fields that every object has. */
export function schemaOf({ definition, importedSchema, group, kind }: Kind, apiVersion: unknown): OpenApiSchema {
  const spoke = definition?.spokes.find(({ version }) => apiVersionOf(group, version) === apiVersion);
  const own =
    (spoke ?? definition)?.schema ?? importedSchema ?? builtinSchemas.get(`${String(apiVersion)} ${kind}`) ?? open;
  return remembered(wholeSchemas, own, () => withObjectFields(withEmbeddedFields(own), metadataSchema));
}

/** A CRD may put limits of its own on these fields, such as the length of `metadata.name`. */
function withObjectFields(described: OpenApiSchema, metadata: OpenApiSchema): OpenApiSchema {
  const { apiVersion = text, kind = text, metadata: limits, ...others } = described.properties ?? {};
  const limited = limits?.properties ? { ...metadata, allOf: [{ properties: limits.properties }] } : metadata;
  return { ...described, properties: { ...others, apiVersion, kind, metadata: limited } };
}

function withEmbeddedFields(described: OpenApiSchema): OpenApiSchema {
  const { required = [] } = described;
  const within = mapSubschemas(described, withEmbeddedFields);
  if (!described["x-kubernetes-embedded-resource"]) return within;
  const whole = withObjectFields(within, { ...metadataSchema, default: undefined });
  return { ...whole, required: [...new Set([...required, "apiVersion", "kind"])] };
}

/**
 * What the API server does before any webhook. With `isReadable` false, `metadata` has a value of the wrong type and
 * the request goes no further. Other wrong types are found by `objectFaults`. `nulls` are the fields that a create drops, and that
 * a server-side apply keeps and is then refused for.
 */
export function decodeObject(
  kind: Kind,
  given: JsonObject | KubeObject,
): { object: KubeObject; faults: ObjectFault[]; isReadable: boolean; nulls: string[] } {
  const { value, unknown, nulls } = decodeValue(schemaOf(kind, given.apiVersion), given);
  const object = value as KubeObject;
  const wrongTypes = schemaFaults({ properties: { metadata: metadataSchema } }, { metadata: object.metadata });
  const unknownFields = unknown.map(({ field, known }): ObjectFault => {
    const fix = known.length > 0 ? `The fields here are ${nameList(known, 15)}.` : "Remove it.";
    return { cause: "unknown-field", field, message: "is not a known field", fix };
  });
  return {
    object,
    faults: [...wrongTypes.map((fault) => ({ ...fault, isOverlooked: false })), ...unknownFields],
    isReadable: wrongTypes.length === 0,
    nulls: nulls.filter(
      (field) => !/(?:^|\.)metadata\b/.test(field) && !(kind.hasStatus && isAtOrBelow(field, "status")),
    ),
  };
}

/** A write to the object itself never sets a status that has its own subresource. */
export function withStatusOf(kind: Kind, object: KubeObject, stored: KubeObject | undefined): KubeObject {
  if (!kind.hasStatus) return object;
  const { status: _status, ...rest } = object as KubeObject & { status?: unknown };
  return stored && "status" in stored ? ({ ...rest, status: stored.status } as KubeObject) : rest;
}

/** What the API server checks between the mutating and the validating webhooks, on a decoded object. */
export function objectFaults(kind: Kind, object: KubeObject, stored?: KubeObject): ObjectFault[] {
  const faults: ObjectFault[] = schemaFaults(schemaOf(kind, object.apiVersion), object, stored);
  if (faults.some(({ field }) => isAtOrBelow(field, "metadata"))) return faults;
  const inMetadata = [...(ownSchemaOf(kind) ? nameFaults(object.metadata) : []), ...metadataFaults(object.metadata)];
  const bytes = Buffer.byteLength(stringifyJson(object));
  const message = `takes ${bytes} bytes, and a request may take ${maxRequestBytes}`;
  if (bytes > maxRequestBytes) faults.push({ cause: "size", field: "", message });
  return [...inMetadata.map((fault): ObjectFault => ({ cause: "metadata", ...fault })), ...faults];
}
