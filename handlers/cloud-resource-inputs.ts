import type { RunSpec } from "../apis/references.ts";
import type { OfferedRevision } from "../apis/revision.ts";
import { nameList, type Fault } from "../index.ts";

/** Each variable that the spec sets, and where. */
function supplied({ variables = {}, valueFrom = [] }: RunSpec): { key: string; field: string }[] {
  const direct = Object.keys(variables).map((key) => ({ key, field: `spec.variables.${key}` }));
  const indirect = valueFrom.flatMap(({ name, key, context }, index) => {
    if (name) return [{ key: name, field: `spec.valueFrom[${index}].name` }];
    return context !== undefined && key ? [{ key, field: `spec.valueFrom[${index}].key` }] : [];
  });
  return [...direct, ...indirect];
}

export function unknownInputs(spec: RunSpec, { metadata, spec: { inputs = [] } }: OfferedRevision): Fault[] {
  const offered = new Set(inputs.flatMap(({ key }) => key ?? []));
  const fix = offered.size > 0 ? `Its inputs are ${nameList([...offered], 10)}.` : "It has no inputs.";
  return supplied(spec)
    .filter(({ key }) => !offered.has(key))
    .map(({ key, field }) => ({ field, message: `Revision ${metadata.name} has no input named ${key}`, fix }));
}

export function missingInputs(spec: RunSpec, { metadata, spec: { inputs = [] } }: OfferedRevision): Fault[] {
  const given = new Set(supplied(spec).map(({ key }) => key));
  const missing = inputs.filter((input) => input.required && !input.default && input.key && !given.has(input.key));
  return [...new Map(missing.map(({ key, description }) => [key, description]))].map(([key, description]) => ({
    field: `spec.variables.${key}`,
    message: `Revision ${metadata.name} requires this input (${description})`,
  }));
}

export function mistypedInputs({ variables = {} }: RunSpec, { spec: { inputs = [] } }: OfferedRevision): Fault[] {
  return inputs
    .filter(({ key = "", type = "" }) => Object.hasOwn(variables, key) && !fits(variables[key], type))
    .map(({ key, type }) => ({
      field: `spec.variables.${key}`,
      message: `the value does not fit the input's type, ${type}`,
    }));
}

/** Follows Terraform's own conversions, by which "3" is a number and 3 is a string. A type that is not known here fits. */
function fits(value: unknown, type: string): boolean {
  if (value === null) return true;
  const [, base = "", element = ""] = /^\s*(\w+)\s*(?:\((.*)\))?\s*$/s.exec(type) ?? [];
  const isMap = typeof value === "object" && !Array.isArray(value);
  switch (base.toLowerCase()) {
    case "string":
      return typeof value !== "object";
    case "number":
    case "integer":
    case "int":
      return typeof value === "string"
        ? /^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?$/i.test(value)
        : ["number", "bigint"].includes(typeof value);
    case "bool":
    case "boolean":
      return typeof value === "boolean" || value === "true" || value === "false";
    case "list":
    case "set":
      return Array.isArray(value) && value.every((item) => fits(item, element));
    case "tuple":
      return Array.isArray(value);
    case "map":
      return isMap && Object.values(value as object).every((item) => fits(item, element));
    case "object":
      return isMap;
    default:
      return true;
  }
}
