import * as Type from "typebox";
import type { Static, TArray, TObject, TOptional, TProperties, TSchema, TUnsafe } from "typebox";
import { conditionsSchema, type Condition } from "./condition.ts";

/** A rule in CEL about `self`, the value that the schema describes. One that names `oldSelf` runs only on updates. */
export interface ValidationRule {
  rule: string;
  message?: string;
  messageExpression?: string;
  reason?: "FieldValueInvalid" | "FieldValueForbidden" | "FieldValueRequired" | "FieldValueDuplicate";
  fieldPath?: string;
  optionalOldSelf?: boolean;
}

/** An OpenAPI v3 schema, as far as CRDs use it. */
export interface OpenApiSchema {
  type?: string;
  description?: string;
  format?: string;
  enum?: readonly unknown[];
  default?: unknown;
  nullable?: boolean;
  pattern?: string;
  minLength?: number;
  maxLength?: number;
  minimum?: number;
  maximum?: number;
  minItems?: number;
  maxItems?: number;
  items?: OpenApiSchema;
  required?: string[];
  properties?: Record<string, OpenApiSchema>;
  additionalProperties?: OpenApiSchema;
  anyOf?: OpenApiSchema[];
  "x-kubernetes-preserve-unknown-fields"?: boolean;
  "x-kubernetes-int-or-string"?: boolean;
  "x-kubernetes-map-type"?: "atomic" | "granular";
  "x-kubernetes-list-type"?: "atomic" | "set" | "map";
  "x-kubernetes-list-map-keys"?: string[];
  /** The API server and `check` evaluate these. `admit` and `reconcile` skip them. */
  "x-kubernetes-validations"?: readonly ValidationRule[];
  exclusiveMinimum?: boolean;
  exclusiveMaximum?: boolean;
  multipleOf?: number;
  minProperties?: number;
  maxProperties?: number;
  oneOf?: OpenApiSchema[];
  allOf?: OpenApiSchema[];
  not?: OpenApiSchema;
  "x-kubernetes-embedded-resource"?: boolean;
}

/** A field's description, or an object with the description and other OpenAPI keywords. */
export type FieldOptions = string | Omit<OpenApiSchema, "type" | "items" | "required" | "properties" | "anyOf">;

/** The TypeScript type of the values that a schema describes. */
export type Infer<S extends TSchema> = Static<S>;

function keywords(options: FieldOptions = {}): Record<string, unknown> {
  return typeof options === "string" ? { description: options } : options;
}

/**
 * Builds the schema of a custom kind, which gives both its TypeScript type and its CRD. These are the TypeBox forms that
 * the API server accepts. A field is required unless it is wrapped in `optional`.
 * @example schema.object({ claim: schema.string("The claim to back up."), keep: schema.optional(schema.integer()) })
 */
export const schema = {
  string: (options?: FieldOptions): Type.TString => Type.String(keywords(options)),
  integer: (options?: FieldOptions): Type.TInteger => Type.Integer(keywords(options)),
  number: (options?: FieldOptions): Type.TNumber => Type.Number(keywords(options)),
  boolean: (options?: FieldOptions): Type.TBoolean => Type.Boolean(keywords(options)),
  /** One of the given strings. */
  enum: <const V extends readonly string[]>(values: V, options?: FieldOptions): TUnsafe<V[number]> =>
    Type.Unsafe<V[number]>({ ...keywords(options), type: "string", enum: values }),
  /** A whole number or a string, as ports and quantities are. */
  intOrString: (options?: FieldOptions): TUnsafe<number | string> =>
    Type.Unsafe<number | string>({
      ...keywords(options),
      anyOf: [{ type: "integer" }, { type: "string" }],
      "x-kubernetes-int-or-string": true,
    }),
  array: <S extends TSchema>(items: S, options?: FieldOptions): TArray<S> => Type.Array(items, keywords(options)),
  object: <P extends TProperties>(fields: P, options?: FieldOptions): TObject<P> =>
    Type.Object(fields, keywords(options)),
  /** An object whose keys the user chooses. */
  map: <S extends TSchema>(values: S, options?: FieldOptions): TUnsafe<Record<string, Static<S>>> =>
    Type.Unsafe<Record<string, Static<S>>>({ ...keywords(options), type: "object", additionalProperties: values }),
  /** An object that is stored as given, unknown fields included. `T` is not checked. */
  raw: <T = Record<string, unknown>>(options?: FieldOptions): TUnsafe<T> =>
    Type.Unsafe<T>({ ...keywords(options), type: "object", "x-kubernetes-preserve-unknown-fields": true }),
  /**
   * A status's `conditions`, as `setCondition` writes them: Kubernetes' standard fields and limits, one entry a type.
   * The field is optional, since a new object has none.
   */
  conditions: (options?: FieldOptions): TOptional<TUnsafe<Condition[]>> =>
    Type.Optional(Type.Unsafe<Condition[]>({ ...conditionsSchema, ...keywords(options) })),
  optional: <S extends TSchema>(field: S): TOptional<S> => Type.Optional(field) as TOptional<S>,
};

/** Turns TypeBox schemas into plain OpenAPI, without the properties that only TypeBox uses. */
export function toOpenApi(fields: TProperties): OpenApiSchema {
  return JSON.parse(JSON.stringify(Type.Object(fields))) as OpenApiSchema;
}

/** A copy of the schema, with `change` applied to the schemas of its fields and items. */
export function mapSubschemas(
  described: OpenApiSchema,
  change: (inner: OpenApiSchema) => OpenApiSchema,
): OpenApiSchema {
  const { properties, items, additionalProperties } = described;
  const fields = Object.entries(properties ?? {}).map(([name, field]) => [name, change(field)] as const);
  return {
    ...described,
    properties: properties && Object.fromEntries(fields),
    items: items && change(items),
    additionalProperties: additionalProperties && change(additionalProperties),
  };
}

/** Whether every described value that is present has its declared type. Says nothing of required fields or limits. */
export function hasDeclaredTypes(described: OpenApiSchema, value: unknown): boolean {
  if (value === null) return described.nullable === true;
  switch (described.type) {
    case "string":
    case "boolean":
      return typeof value === described.type;
    case "integer":
    case "number":
      return typeof value === "number" || typeof value === "bigint";
    case "array":
      return Array.isArray(value) && value.every((item) => hasDeclaredTypes(described.items ?? {}, item));
    case "object":
      return typeof value === "object" && !Array.isArray(value) && fieldsHaveDeclaredTypes(described, value);
    default:
      return true;
  }
}

function fieldsHaveDeclaredTypes({ properties, additionalProperties }: OpenApiSchema, object: object): boolean {
  if (!properties && !additionalProperties) return true;
  for (const key in object) {
    const field = properties && Object.hasOwn(properties, key) ? properties[key] : additionalProperties;
    const value = (object as Record<string, unknown>)[key];
    if (field && value !== undefined && !hasDeclaredTypes(field, value)) return false;
  }
  return true;
}
