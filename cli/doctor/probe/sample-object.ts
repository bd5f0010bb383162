import { schemaFaults } from "../../../runtime/simulator/schema-validation.ts";
import type { JsonObject } from "../../../runtime/base/json.ts";
import type { OpenApiSchema } from "../../../runtime/kube/schema.ts";
import { matchesSelector, type LabelSelector } from "../../../runtime/kube/selector.ts";

// The API server calls validating webhooks only for an object that it finds valid itself.

/** Texts to try against a pattern or a format. */
const texts = [
  ["a", "1", "A", "a.example", "a@a.example", "https://a.example", "/a", "a/a", "1.0.0", "v1.0.0", "1s", "1Gi"],
  ["* * * * *", "2000-01-01", "2000-01-01T00:00:00Z", "192.0.2.1", "2001:db8::1", "192.0.2.0/24", "YQ==", ""],
  ["00000000-0000-4000-8000-000000000000"],
].flat();
/** A schema that asks for more items or characters than this gets a sample that fails it. */
const maxSize = 1000;

/** A small value with only the required fields. It fits the schema unless a pattern or a CEL rule needs more. */
export function minimalValue(schema: OpenApiSchema, variant = 0): unknown {
  if (schema.enum?.length) return schema.enum[variant % schema.enum.length];
  const { minimum = 1, maximum = 1, minLength = 0, minItems = 0, required = [] } = schema;
  const firstValid = (candidates: unknown[]): unknown =>
    candidates.find((candidate) => schemaFaults(schema, candidate).length === 0) ?? candidates[0];
  switch (schema.type) {
    case "object": {
      const fieldOf = (name: string): OpenApiSchema => schema.properties?.[name] ?? schema.additionalProperties ?? {};
      return Object.fromEntries(required.map((name) => [name, minimalValue(fieldOf(name), variant)]));
    }
    case "array":
      // Each item is another variant, because the list may be a set.
      return Array.from({ length: Math.min(minItems, maxSize) }, (_, index) => minimalValue(schema.items ?? {}, index));
    case "boolean":
      return variant % 2 === 1;
    case "integer":
    case "number":
      return firstValid([minimum + variant, minimum + 1, maximum - variant, maximum - 1, minimum]);
    case "string": {
      const padded = (variant + 10).toString(36).padEnd(Math.min(minLength, maxSize), "a");
      return firstValid([...(schema.default === undefined || variant > 0 ? [] : [schema.default]), padded, ...texts]);
    }
    default:
      return schema["x-kubernetes-int-or-string"] ? 1 + variant : {};
  }
}

/** The top-level fields of a minimal object: first with a `spec`, which makes the rules do more, and then without. */
export function customSamples(schema: OpenApiSchema): JsonObject[] {
  const required = schema.required ?? [];
  const hasOptionalSpec = schema.properties?.["spec"] && !required.includes("spec");
  const choices = hasOptionalSpec ? [[...required, "spec"], required] : [required];
  return choices.map((fields) => minimalValue({ ...schema, type: "object", required: fields }) as JsonObject);
}

/** Labels that a selector matches, unless it contradicts itself. */
export function labelsMatching(selector: LabelSelector): Record<string, string> {
  const { matchLabels = {}, matchExpressions = [] } = selector;
  const needed = matchExpressions.filter(({ operator }) => operator === "In" || operator === "Exists");
  const chosen = needed.map(({ key }): [string, string] => {
    const onKey = matchExpressions.filter((expression) => expression.key === key);
    const listed = onKey.flatMap(({ values = [] }) => values);
    // One of these is in no list, since there are more of them than there are listed values.
    const unlisted = Array.from({ length: listed.length + 1 }, (_, index) => `sample${index}`);
    const fits = (value: string): boolean => matchesSelector({ matchExpressions: onKey }, { [key]: value });
    return [key, [...listed, ...unlisted].find(fits) ?? ""];
  });
  return { ...Object.fromEntries(chosen), ...matchLabels };
}
