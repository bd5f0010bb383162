import { childPath } from "../../../runtime/base/field-path.ts";
import { isJsonObject, setOwn, type JsonObject } from "../../../runtime/base/json.ts";
import { messageOf } from "../../../runtime/base/text.ts";
import type { OpenApiSchema, ValidationRule } from "../../../runtime/kube/schema.ts";
import { compiled } from "../../../runtime/simulator/schema-limits.ts";

/** A CRD that the API server would refuse, and the field at fault. */
export class InvalidCrd extends Error {
  readonly field: string;

  constructor(field: string, message: string) {
    super(message);
    this.field = field;
  }
}

/** Checks a value of a CRD, and gives it in the form that we keep. `field` is its path, for errors. */
type Read<T> = (value: unknown, field: string) => T;

function only<T>(what: string, isWanted: (value: unknown) => boolean): Read<T> {
  return (value, field) => {
    if (!isWanted(value)) throw new InvalidCrd(field, value === undefined ? "is required" : `must be ${what}`);
    return value as T;
  };
}

export const text = only<string>("a string", (value) => typeof value === "string");
export const flag = only<boolean>("true or false", (value) => typeof value === "boolean");
export const map = only<JsonObject>("a map", isJsonObject);
const list = only<unknown[]>("a list", Array.isArray);
const numeric = only<number | bigint>("a number", (value) => typeof value === "bigint" || Number.isFinite(value));
// The API server also keeps limits as doubles.
const number: Read<number> = (value, field) => Number(numeric(value, field));

export function oneOf<const T extends string>(...options: T[]): Read<T> {
  return only(options.join(" or "), (value) => options.includes(value as T));
}

export function listOf<T>(read: Read<T>): Read<T[]> {
  return (value, field) => list(value, field).map((item, index) => read(item, childPath(field, index)));
}

function pattern(value: unknown, field: string): string {
  const source = text(value, field);
  try {
    compiled(source);
  } catch (cause) {
    throw new InvalidCrd(field, `is not a valid pattern: ${messageOf(cause)}`);
  }
  return source;
}

function properties(value: unknown, field: string): Record<string, OpenApiSchema> {
  const entries = Object.entries(map(value, field));
  return Object.fromEntries(entries.map(([name, item]) => [name, readSchema(item ?? {}, childPath(field, name))]));
}

function validationRule(value: unknown, field: string): ValidationRule {
  const given = map(value, field);
  const optional = <T>(name: string, read: Read<T>): T | undefined =>
    (given[name] ?? undefined) === undefined ? undefined : read(given[name], `${field}.${name}`);
  return {
    rule: text(given["rule"], `${field}.rule`),
    message: optional("message", text),
    messageExpression: optional("messageExpression", text),
    fieldPath: optional("fieldPath", text),
    optionalOldSelf: optional("optionalOldSelf", flag),
  };
}

// Keywords that change no verdict and no type, such as `title` and `example`, are left out.
const keywords: { [Keyword in keyof OpenApiSchema]-?: Read<OpenApiSchema[Keyword]> } = {
  type: oneOf("object", "array", "string", "integer", "number", "boolean"),
  description: text,
  format: text,
  enum: list,
  default: (value) => value,
  nullable: flag,
  pattern,
  minLength: number,
  maxLength: number,
  minimum: number,
  maximum: number,
  exclusiveMinimum: flag,
  exclusiveMaximum: flag,
  multipleOf: number,
  minProperties: number,
  maxProperties: number,
  minItems: number,
  maxItems: number,
  items: readSchema,
  required: listOf(text),
  properties,
  additionalProperties: (value, field) => (typeof value === "boolean" ? { nullable: true } : readSchema(value, field)),
  anyOf: listOf(readSchema),
  oneOf: listOf(readSchema),
  allOf: listOf(readSchema),
  not: readSchema,
  "x-kubernetes-embedded-resource": flag,
  "x-kubernetes-validations": listOf(validationRule),
  "x-kubernetes-preserve-unknown-fields": flag,
  "x-kubernetes-int-or-string": flag,
  "x-kubernetes-map-type": oneOf("atomic", "granular"),
  "x-kubernetes-list-type": oneOf("atomic", "set", "map"),
  "x-kubernetes-list-map-keys": listOf(text),
};

/** Reads an `openAPIV3Schema`, or a part of one. Throws `InvalidCrd`. */
export function readSchema(value: unknown, field: string): OpenApiSchema {
  const given = map(value, field);
  if (given["$ref"] !== undefined) throw new InvalidCrd(`${field}.$ref`, "is not allowed in a CRD");
  const described: JsonObject = {};
  for (const [keyword, read] of Object.entries(keywords)) {
    const item = given[keyword];
    // The API server takes a null, or an empty list, for a keyword that is not there.
    const isEmpty =
      item === undefined || item === null || (keyword !== "default" && Array.isArray(item) && !item.length);
    if (!isEmpty) setOwn(described, keyword, read(item, `${field}.${keyword}`));
  }
  if (given["additionalProperties"] === false) described["maxProperties"] = 0;
  return described;
}
