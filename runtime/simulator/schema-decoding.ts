import { childPath } from "../base/field-path.ts";
import { cloneJson, isJsonObject, ownValue, setOwn, type JsonObject } from "../base/json.ts";
import type { OpenApiSchema } from "../kube/schema.ts";

export interface UnknownField {
  field: string;
  /** The names that the schema has in that place. */
  known: readonly string[];
}

/**
 * A copy of the value as the API server holds it before admission: unknown fields pruned, nulls dropped unless they are
 * allowed, and defaults filled in. A value of the wrong type is left for validation.
 */
export function decodeValue(described: OpenApiSchema, value: unknown): Decoding & { value: unknown } {
  const decoding: Decoding = { unknown: [], nulls: [], defaulted: 0 };
  return { value: decode(described, value, "", decoding, false), ...decoding };
}

interface Decoding {
  unknown: UnknownField[];
  /** The fields whose null was dropped. */
  nulls: string[];
  /** How many values have come from defaults. */
  defaulted: number;
  /** Whether unknown fields and nulls stay. */
  keepsAll?: boolean;
}

/** Defaults within defaults multiply, so without a limit a small CRD could fill the memory. */
const maxDefaulted = 200_000;

function defaultOf(described: OpenApiSchema, decoding: Decoding): unknown {
  if (described.default !== undefined) decoding.defaulted += valuesIn(described.default);
  if (decoding.defaulted <= maxDefaulted) return described.default;
  throw new Error(`a schema's defaults add more than ${maxDefaulted} values to one object`);
}

function valuesIn(value: unknown): number {
  const parts = typeof value === "object" && value !== null ? Object.values(value) : [];
  return parts.reduce<number>((sum, part) => sum + valuesIn(part), 1);
}

function decode(
  described: OpenApiSchema,
  given: unknown,
  path: string,
  decoding: Decoding,
  listKeepsUnknown: boolean,
): unknown {
  const value = given === null && !described.nullable ? (defaultOf(described, decoding) ?? null) : given;
  const keepsUnknown = listKeepsUnknown || described["x-kubernetes-preserve-unknown-fields"] === true;
  const { items = {}, properties = {}, additionalProperties } = described;
  // What is inside a map or a list of the wrong type is not also a set of unknown fields.
  if (described.type && described.type !== (Array.isArray(value) ? "array" : "object")) return cloneJson(value);
  if (Array.isArray(value)) {
    return value.map((item, index) => decode(items, item, childPath(path, index), decoding, keepsUnknown));
  }
  if (!isJsonObject(value)) return value;
  const decoded: JsonObject = {};
  for (const [name, item] of Object.entries(value)) {
    if (item === undefined) continue;
    const field = ownValue(properties, name) ?? additionalProperties;
    if (field) {
      if (item === null && !field.nullable && field.default === undefined && !decoding.keepsAll) {
        decoding.nulls.push(childPath(path, name));
      } else setOwn(decoded, name, decode(field, item, childPath(path, name), decoding, false));
    } else if (keepsUnknown || decoding.keepsAll) setOwn(decoded, name, cloneJson(item));
    else decoding.unknown.push({ field: childPath(path, name), known: Object.keys(properties) });
  }
  for (const [name, field] of Object.entries(properties)) {
    if (field.default === undefined || Object.hasOwn(decoded, name)) continue;
    setOwn(decoded, name, decode(field, defaultOf(field, decoding), childPath(path, name), decoding, false));
  }
  return decoded;
}

/** A copy of the value with its defaults filled in, and nothing taken away. */
export function withDefaults<T>(described: OpenApiSchema, value: T): T {
  return decode(described, value, "", { unknown: [], nulls: [], defaulted: 0, keepsAll: true }, false) as T;
}
