import { childPath } from "../base/field-path.ts";
import { cloneJson, isJsonObject, ownValue, setOwn, type JsonObject } from "../base/json.ts";
import type { OpenApiSchema } from "../kube/schema.ts";

interface Decoded {
  value: unknown;
  /** `known` has the names that the schema has in the field's place. */
  unknown: { field: string; known: readonly string[] }[];
  /** The fields whose null was dropped. */
  nulls: string[];
}

/** Defaults within defaults multiply, so without a limit a small CRD could fill the memory. */
const maxDefaulted = 200_000;

/**
 * A copy of the value as the API server holds it before admission: unknown fields pruned, nulls dropped unless they are
 * allowed, and defaults filled in. A value of the wrong type is left for validation. With `keepsAll`, nothing is taken away.
 */
export function decodeValue(root: OpenApiSchema, whole: unknown, { keepsAll = false } = {}): Decoded {
  const unknown: Decoded["unknown"] = [];
  const nulls: string[] = [];
  let defaulted = 0;

  function defaultOf(described: OpenApiSchema): unknown {
    if (described.default !== undefined) defaulted += valuesIn(described.default);
    if (defaulted <= maxDefaulted) return described.default;
    throw new Error(`a schema's defaults add more than ${maxDefaulted} values to one object`);
  }

  function decode(described: OpenApiSchema, given: unknown, path: string, listKeepsUnknown = false): unknown {
    const value = given === null && !described.nullable ? (defaultOf(described) ?? null) : given;
    const keepsUnknown = keepsAll || listKeepsUnknown || described["x-kubernetes-preserve-unknown-fields"];
    const { items = {}, properties = {}, additionalProperties } = described;
    // What is inside a map or a list of the wrong type is not also a set of unknown fields.
    if (described.type && described.type !== (Array.isArray(value) ? "array" : "object")) return cloneJson(value);
    if (Array.isArray(value)) return value.map((item, at) => decode(items, item, childPath(path, at), keepsUnknown));
    if (!isJsonObject(value)) return value;
    const decoded: JsonObject = {};
    for (const [name, item] of Object.entries(value)) {
      if (item === undefined) continue;
      const field = ownValue(properties, name) ?? additionalProperties;
      const dropsNull = field && !field.nullable && field.default === undefined && !keepsAll;
      if (item === null && dropsNull) nulls.push(childPath(path, name));
      else if (field) setOwn(decoded, name, decode(field, item, childPath(path, name)));
      else if (keepsUnknown) setOwn(decoded, name, cloneJson(item));
      else unknown.push({ field: childPath(path, name), known: Object.keys(properties) });
    }
    for (const [name, field] of Object.entries(properties)) {
      if (field.default === undefined || Object.hasOwn(decoded, name)) continue;
      setOwn(decoded, name, decode(field, defaultOf(field), childPath(path, name)));
    }
    return decoded;
  }

  return { value: decode(root, whole, ""), unknown, nulls };
}

function valuesIn(value: unknown): number {
  const parts = typeof value === "object" && value !== null ? Object.values(value) : [];
  return parts.reduce<number>((sum, part) => sum + valuesIn(part), 1);
}
