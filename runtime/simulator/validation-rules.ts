import { childPath } from "../base/field-path.ts";
import { isJsonObject, ownValue } from "../base/json.ts";
import type { OpenApiSchema } from "../kube/schema.ts";

/** The fields of a decoded value on which the API server would run `x-kubernetes-validations`. */
export function fieldsWithValidationRules(described: OpenApiSchema, value: unknown): string[] {
  const fields: string[] = [];
  function visit(at: OpenApiSchema | undefined, found: unknown, field: string): void {
    if (!at || found === null) return;
    if (at["x-kubernetes-validations"]?.length) fields.push(field);
    if (Array.isArray(found)) found.forEach((item, index) => visit(at.items, item, childPath(field, index)));
    for (const [name, item] of isJsonObject(found) ? Object.entries(found) : []) {
      visit(ownValue(at.properties, name) ?? at.additionalProperties, item, childPath(field, name));
    }
  }
  visit(described, value, "");
  return fields;
}
