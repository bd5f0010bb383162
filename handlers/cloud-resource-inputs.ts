import { mismatches, typeOfInput } from "../apis/input-type.ts";
import type { RunSpec } from "../apis/references.ts";
import type { OfferedRevision } from "../apis/revision.ts";
import { variable } from "../apis/variables.ts";
import { nameList, type Fault } from "../index.ts";

/** Each variable that the spec sets, and where. */
function* supplied({ variables = {}, valueFrom = [] }: RunSpec): Generator<{ key: string; field: string }> {
  for (const key of Object.keys(variables)) yield { key, field: `spec.variables.${key}` };
  for (const [index, { name, key, context }] of valueFrom.entries()) {
    if (name) yield { key: name, field: `spec.valueFrom[${index}].name` };
    else if (context !== undefined && key) yield { key, field: `spec.valueFrom[${index}].key` };
  }
}

export function* unknownInputs(spec: RunSpec, { metadata, spec: { inputs = [] } }: OfferedRevision): Generator<Fault> {
  const offered = new Set(inputs.flatMap(({ key }) => key ?? []));
  const fix = offered.size > 0 ? `Its inputs are ${nameList([...offered], 10)}.` : "It has no inputs.";
  for (const { key, field } of supplied(spec)) {
    if (!offered.has(key)) yield { field, message: `Revision ${metadata.name} has no input named ${key}`, fix };
  }
}

export function* missingInputs(spec: RunSpec, { metadata, spec: { inputs = [] } }: OfferedRevision): Generator<Fault> {
  const required = inputs.filter((input) => input.required && input.key);
  if (required.length === 0) return;
  // A null sets nothing, though it does replace the default.
  const isUnset = ({ key = "", default: fallback }: (typeof inputs)[number]): boolean => {
    const own = variable(spec.variables ?? {}, key);
    return own === null || (own === undefined && (!fallback || fallback["value"] === null));
  };
  const missing = new Map(required.filter(isUnset).map(({ key, description }) => [key, description]));
  for (const { key } of supplied({ valueFrom: spec.valueFrom })) missing.delete(key);
  for (const [key, description] of missing) {
    yield { field: `spec.variables.${key}`, message: `Revision ${metadata.name} requires this input (${description})` };
  }
}

export function* mistypedInputs(
  { variables = {} }: RunSpec,
  { spec: { inputs = [] } }: OfferedRevision,
): Generator<Fault> {
  // A key that is listed twice is checked once, so that the work follows the size of the order.
  for (const [key, input] of new Map(inputs.map((one) => [one.key ?? "", one]))) {
    if (input.type && Object.hasOwn(variables, key))
      yield* mismatches(variables[key], typeOfInput(input), `spec.variables.${key}`);
  }
}
