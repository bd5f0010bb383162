import { childPath } from "../../runtime/base/field-path.ts";
import { cloneJson, isJsonObject, ownValue, setOwn, type JsonObject } from "../../runtime/base/json.ts";
import type { OpenApiSchema } from "../../runtime/kube/schema.ts";

export interface UnknownField {
  field: string;
  /** The names that the schema has in that place. */
  known: readonly string[];
}

/**
 * A copy of the value as the API server holds it before admission: unknown fields pruned, nulls dropped unless they are
 * allowed, and defaults filled in. A value of the wrong type is left for validation.
 */
export function decodeValue(described: OpenApiSchema, value: unknown): { value: unknown; unknown: UnknownField[] } {
  const unknown: UnknownField[] = [];
  return { value: decode(described, value, "", unknown, false), unknown };
}

function decode(
  described: OpenApiSchema,
  given: unknown,
  path: string,
  unknown: UnknownField[],
  listKeepsUnknown: boolean,
): unknown {
  const value = given === null && !described.nullable ? (described.default ?? null) : given;
  const keepsUnknown = listKeepsUnknown || described["x-kubernetes-preserve-unknown-fields"] === true;
  const { items = {}, properties = {}, additionalProperties } = described;
  if (Array.isArray(value)) {
    return value.map((item, index) => decode(items, item, childPath(path, index), unknown, keepsUnknown));
  }
  if (!isJsonObject(value)) return value;
  const decoded: JsonObject = {};
  for (const [name, item] of Object.entries(value)) {
    if (item === undefined) continue;
    const field = ownValue(properties, name) ?? additionalProperties;
    if (field) {
      if (item === null && !field.nullable && field.default === undefined) continue;
      setOwn(decoded, name, decode(field, item, childPath(path, name), unknown, false));
    } else if (keepsUnknown) setOwn(decoded, name, cloneJson(item));
    else unknown.push({ field: childPath(path, name), known: Object.keys(properties) });
  }
  for (const [name, field] of Object.entries(properties)) {
    if (field.default === undefined || Object.hasOwn(decoded, name)) continue;
    setOwn(decoded, name, decode(field, field.default, childPath(path, name), unknown, false));
  }
  return decoded;
}
