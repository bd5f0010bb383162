import { childPath } from "../base/field-path.ts";
import { isJsonObject, ownValue, sameJson, stringifyJson } from "../base/json.ts";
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

/** A value within an object, with its schema and what the stored object has in its place. */
export interface Place {
  described: OpenApiSchema;
  value: unknown;
  stored: unknown;
  field: string;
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
  visit({ described, value, stored, field: "" }, faults);
  return faults;
}

/** The items or the described fields of a value. Only the items of a keyed list can be paired with stored ones. */
export function placesIn({ described, value, stored, field }: Place): Place[] {
  if (Array.isArray(value)) {
    const isKeyed = described["x-kubernetes-list-map-keys"] && Array.isArray(stored);
    const old = isKeyed ? new Map(stored.map((item) => [identityOf(described, item), item])) : undefined;
    return value.map((item: unknown, index) => ({
      described: described.items ?? {},
      value: item,
      stored: old?.get(identityOf(described, item)),
      field: childPath(field, index),
    }));
  }
  return Object.entries(isJsonObject(value) ? value : {}).flatMap(([name, item]) => {
    const inner = ownValue(described.properties, name) ?? described.additionalProperties;
    const old = isJsonObject(stored) ? ownValue(stored, name) : undefined;
    return inner ? { described: inner, value: item, stored: old, field: childPath(field, name) } : [];
  });
}

function visit(place: Place, faults: SchemaFault[]): void {
  const { described, value, stored, field } = place;
  if (stored !== undefined && sameJson(value, stored)) return;
  const types = described["x-kubernetes-int-or-string"] ? ["integer", "string"] : described.type && [described.type];
  if (types && !(value === null ? described.nullable : types.some((type) => hasType(type, value)))) {
    const hasTextFormat = described.type === "string" && !described.enum && isKnownFormat(described.format ?? "");
    return void faults.push({ ...typeFault(field, types, value), isOverlooked: hasTextFormat && Array.isArray(value) });
  }
  for (const message of valueProblems(described, value)) faults.push({ cause: "value", field, message });
  if (value !== null) visitAlternatives(place, faults);
  const before = faults.length;
  const missing = isJsonObject(value) ? described.required?.filter((name) => !Object.hasOwn(value, name)) : undefined;
  for (const name of missing ?? [])
    faults.push({ cause: "required", field: childPath(field, name), message: "is required" });
  for (const inner of placesIn(place)) visit(inner, faults);
  if (Array.isArray(value)) findRepeats(place, value, faults);
  if (!described["x-kubernetes-embedded-resource"] || !isJsonObject(value) || faults.length > before) return;
  for (const each of embeddedFaults(value)) faults.push({ ...each, cause: "value", field: `${field}.${each.field}` });
}

function visitAlternatives({ described, value, field }: Place, faults: SchemaFault[]): void {
  const { allOf = [], anyOf, oneOf, not } = described;
  const add = (message: string, fix?: string): number =>
    faults.push({ cause: "value", field, message, ...(fix && { fix }) });
  const matches = (option: OpenApiSchema): boolean => schemaFaults(option, value).length === 0;
  for (const part of allOf) visit({ described: part, value, stored: undefined, field }, faults);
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

function findRepeats({ described, field }: Place, items: unknown[], faults: SchemaFault[]): void {
  const { "x-kubernetes-list-type": listType = "atomic", "x-kubernetes-list-map-keys": keys = [] } = described;
  const repeated = listType === "map" ? `the ${keys.join(" and ")} of item` : "item";
  const seen = new Map<string, number>();
  for (const [index, item] of listType === "atomic" ? [] : items.entries()) {
    const identity = identityOf(described, item);
    const first = seen.get(identity);
    if (first === undefined) seen.set(identity, index);
    else faults.push({ cause: "value", field: childPath(field, index), message: `repeats ${repeated} ${first}` });
  }
}

function identityOf({ "x-kubernetes-list-map-keys": keys }: OpenApiSchema, item: unknown): string {
  return canonical(keys && isJsonObject(item) ? keys.map((key) => ownValue(item, key)) : item);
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
