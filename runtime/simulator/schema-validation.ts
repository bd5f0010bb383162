import { childPath } from "../base/field-path.ts";
import { isJsonObject, ownValue, sameJson, stringifyJson, type JsonObject } from "../base/json.ts";
import type { OpenApiSchema } from "../kube/schema.ts";
import { embeddedFaults } from "./metadata-validation.ts";
import { isKnownFormat } from "./schema-formats.ts";
import { valueProblems } from "./schema-limits.ts";

/** A reason for which the API server refuses an object. */
export interface SchemaFault {
  cause: "type" | "required" | "value";
  field: string;
  message: string;
  fix?: string;
  /** The API server lets a list pass for a string that has a format. A validating webhook of ours does not. */
  isOverlooked?: boolean;
}

const typeNames: Record<string, string> = {
  string: "a string",
  boolean: "true or false",
  integer: "a whole number",
  number: "a number",
  array: "a list",
  object: "a map",
};

/**
 * Validates a decoded value as kube-apiserver validates a custom resource. On an update, pass the `stored` value: what
 * the update leaves as it was is not held against it.
 */
export function schemaFaults(described: OpenApiSchema, value: unknown, stored?: unknown): SchemaFault[] {
  const faults: SchemaFault[] = [];
  visit(described, value, stored, "", faults);
  return faults;
}

function visit(described: OpenApiSchema, value: unknown, stored: unknown, field: string, faults: SchemaFault[]): void {
  if (stored !== undefined && sameJson(value, stored)) return;
  const types = described["x-kubernetes-int-or-string"]
    ? ["integer", "string"]
    : described.type
      ? [described.type]
      : [];
  const isOfType = value === null ? described.nullable : types.some((type) => hasType(type, value));
  if (types.length > 0 && !isOfType) {
    const hasTextFormat = described.type === "string" && !described.enum && isKnownFormat(described.format ?? "");
    return void faults.push({ ...typeFault(field, types, value), isOverlooked: hasTextFormat && Array.isArray(value) });
  }
  for (const message of valueProblems(described, value)) faults.push({ cause: "value", field, message });
  if (value !== null) visitAlternatives(described, value, field, faults);
  const before = faults.length;
  if (Array.isArray(value)) visitItems(described, value, stored, field, faults);
  else if (isJsonObject(value)) visitFields(described, value, stored, field, faults);
  if (described["x-kubernetes-embedded-resource"] && isJsonObject(value) && faults.length === before) {
    for (const fault of embeddedFaults(value))
      faults.push({ ...fault, cause: "value", field: `${field}.${fault.field}` });
  }
}

function visitAlternatives(described: OpenApiSchema, value: unknown, field: string, faults: SchemaFault[]): void {
  const { allOf = [], anyOf, oneOf, not } = described;
  const add = (message: string, fix?: string): number =>
    faults.push({ cause: "value", field, message, ...(fix && { fix }) });
  const matches = (option: OpenApiSchema): boolean => schemaFaults(option, value).length === 0;
  for (const part of allOf) visit(part, value, undefined, field, faults);
  if (anyOf && !anyOf.some(matches)) add("matches none of the forms that it may take", choiceOf("at least", anyOf));
  const matched = oneOf ? oneOf.filter(matches).length : 1;
  if (oneOf && matched !== 1)
    add(`must match exactly one of ${oneOf.length} forms, and matches ${matched}`, choiceOf("exactly", oneOf));
  if (not && matches(not)) add("has a form that the schema forbids");
}

/** Most alternatives only say which fields to set, and then the fix can name them. */
function choiceOf(howMany: string, options: OpenApiSchema[]): string | undefined {
  if (!options.every(({ required }) => required?.length)) return undefined;
  return `Set ${howMany} one of: ${options.map(({ required = [] }) => required.join(" with ")).join(", ")}.`;
}

function visitFields(
  { required = [], properties, additionalProperties }: OpenApiSchema,
  value: JsonObject,
  stored: unknown,
  field: string,
  faults: SchemaFault[],
): void {
  for (const name of required) {
    if (Object.hasOwn(value, name)) continue;
    faults.push({ cause: "required", field: childPath(field, name), message: "is required" });
  }
  for (const [name, item] of Object.entries(value)) {
    const described = ownValue(properties, name) ?? additionalProperties;
    const old = isJsonObject(stored) ? ownValue(stored, name) : undefined;
    if (described) visit(described, item, old, childPath(field, name), faults);
  }
}

function visitItems(
  described: OpenApiSchema,
  items: unknown[],
  stored: unknown,
  field: string,
  faults: SchemaFault[],
): void {
  const listType = described["x-kubernetes-list-type"];
  const keys = described["x-kubernetes-list-map-keys"] ?? [];
  const identityOf = (item: unknown): string =>
    canonical(listType === "map" && isJsonObject(item) ? keys.map((key) => ownValue(item, key)) : item);
  // Only the items of a keyed list can be paired with stored ones.
  const old = new Map(
    listType === "map" && Array.isArray(stored) ? stored.map((item) => [identityOf(item), item]) : [],
  );
  const seen = new Map<string, number>();
  for (const [index, item] of items.entries()) {
    const at = childPath(field, index);
    const identity = listType === "map" || listType === "set" ? identityOf(item) : undefined;
    if (described.items) visit(described.items, item, old.get(identity ?? ""), at, faults);
    if (identity === undefined) continue;
    const first = seen.get(identity);
    const repeated = listType === "map" ? `the ${keys.join(" and ")} of item` : "item";
    if (first === undefined) seen.set(identity, index);
    else faults.push({ cause: "value", field: at, message: `repeats ${repeated} ${first}` });
  }
}

function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join()}]`;
  if (!isJsonObject(value)) return value === undefined ? "" : stringifyJson(value);
  const names = Object.keys(value).sort();
  return `{${names.map((name) => canonical([name, value[name]])).join()}}`;
}

function hasType(type: string, value: unknown): boolean {
  if (type === "integer") return typeof value === "bigint" || Number.isSafeInteger(value);
  if (type === "number") return typeof value === "bigint" || typeof value === "number";
  if (type === "array") return Array.isArray(value);
  return type === "object" ? isJsonObject(value) : typeof value === type;
}

function typeFault(field: string, types: string[], value: unknown): SchemaFault {
  const actual = ["string", "number", "array", "object"].find((type) => hasType(type, value));
  const found = value === null ? "null" : actual ? typeNames[actual] : "a boolean";
  const wanted = types.map((type) => typeNames[type]).join(" or ");
  const isFraction = actual === "number" && types.includes("integer");
  const message = isFraction ? `must be ${wanted}, within 64 bits` : `must be ${wanted}, not ${found}`;
  const needsQuotes = types.includes("string") && typeof value !== "object";
  return { cause: "type", field, message, fix: needsQuotes ? "Put the value in quotes." : undefined };
}
