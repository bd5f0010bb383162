import { stringifyJson } from "../../runtime/base/json.ts";
import type { Kind } from "../../runtime/kube/kind.ts";
import { mapSubschemas, type OpenApiSchema } from "../../runtime/kube/schema.ts";
import { block, docComment, literal, propertyName } from "./typescript-text.ts";

const objectFields = ["apiVersion", "kind", "metadata"];
/** The types that the generated file refers to, which no kind may hide. */
const takenNames = ["Kind", "KubeObject", "Partial"];

/** A module that exports a type and a `Kind` for each of the kinds, both named after it. */
export function moduleOf(kinds: readonly Kind[], command: string): string {
  const head = [
    `// Written by "${command} import". Import the CRD again when it changes.`,
    'import { defineKind, type Kind, type KubeObject } from "kube-gatehouse";',
  ];
  return `${[head.join("\n"), ...kinds.flatMap(declarationsOf)].join("\n\n")}\n`;
}

/** A kind may begin with a small letter and hold hyphens, and an identifier that is safe to export may not. */
export function identifierOf({ kind }: Kind): string {
  const name = kind.replace(/(?:^|-+)(.)/g, (_match, first: string) => first.toUpperCase());
  return takenNames.includes(name) ? `${name}Resource` : name;
}

function declarationsOf(imported: Kind): string[] {
  const { group, version, kind, plural, scope, hasStatus, importedSchema: described = {} } = imported;
  const name = identifierOf(imported);
  const members = membersOf(described, objectFields);
  const type = block(`export interface ${name} extends KubeObject {`, members, "}");
  const declared = { group, version, kind, plural, scope, hasStatus, openAPIV3Schema: withoutDescriptions(described) };
  return [
    [...docComment(described.description ?? ""), type].join("\n"),
    `export const ${name}: Kind<${name}> = defineKind<${name}>(${literal(declared)});`,
  ];
}

/** The members of a union. `oneOf` and its like only limit values, so `check` applies them and the type does not. */
function typesOf(described: OpenApiSchema): string[] {
  const isScalar = (option: unknown): boolean => ["string", "number", "boolean"].includes(typeof option);
  const options = described.enum?.filter((option) => option !== null) ?? [];
  const types =
    options.length > 0 && options.every(isScalar) ? options.map((option) => literal(option)) : baseTypesOf(described);
  return described.nullable && types[0] !== "unknown" ? [...types, "null"] : types;
}

function baseTypesOf(described: OpenApiSchema): string[] {
  if (described["x-kubernetes-int-or-string"]) return ["number", "string"];
  switch (described.type) {
    case "string":
    case "boolean":
      return [described.type];
    case "integer":
    case "number":
      return ["number"];
    case "array": {
      const items = typesOf(described.items ?? {});
      return [items.length > 1 ? `(${items.join(" | ")})[]` : `${items.join()}[]`];
    }
    case "object":
      return [objectTypeOf(described)];
    default:
      return ["unknown"];
  }
}

function objectTypeOf(described: OpenApiSchema): string {
  const embedded = ["apiVersion: string;", "kind: string;", 'metadata?: Partial<KubeObject["metadata"]>;'];
  const members = described["x-kubernetes-embedded-resource"]
    ? [...embedded, ...membersOf(described, objectFields)]
    : membersOf(described, []);
  // TypeScript's empty type would accept anything, and the API server keeps nothing here.
  return members.length > 0 ? block("{", members, "}") : "{ [key: string]: never }";
}

function membersOf(described: OpenApiSchema, leftOut: readonly string[]): string[] {
  const { properties = {}, required = [], additionalProperties } = described;
  const fields = Object.entries(properties).filter(([name]) => !leftOut.includes(name));
  const members = fields.flatMap(([name, field]) => [
    ...docComment(commentOf(field)),
    `${propertyName(name)}${required.includes(name) ? "" : "?"}: ${typesOf(field).join(" | ")};`,
  ]);
  if (!additionalProperties && !described["x-kubernetes-preserve-unknown-fields"]) return members;
  // The type of the other keys must also cover the named fields.
  const isMap = additionalProperties && fields.length === 0 && leftOut.length === 0;
  return [...members, `[key: string]: ${isMap ? typesOf(additionalProperties).join(" | ") : "unknown"};`];
}

function commentOf({ description = "", default: fallback }: OpenApiSchema): string {
  return fallback === undefined ? description : `${description.trim()}\nBy default, ${stringifyJson(fallback)}.`;
}

/** The descriptions are in the type's comments, where they cost the running program nothing. */
function withoutDescriptions({ description: _description, ...described }: OpenApiSchema): OpenApiSchema {
  return mapSubschemas(described, withoutDescriptions);
}
