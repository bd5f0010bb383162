import { createHash } from "node:crypto";
import type { Fault, KubeObject } from "../index.ts";
import { annotations } from "./keys.ts";
import type { PlanRef, RunSpec } from "./references.ts";
import type { Variables } from "./variables.ts";

// Limits on what rules scan and caches keep, so that no one object can stall or fill a replica. docs/limits.md lists
// them. The functions here stop at the first limit that is passed, and read any field as optional, since mutations run
// before the schema is checked.

/** `values` counts every map, list and scalar at any depth. `characters` counts those of all keys and strings. */
export interface Size {
  values: number;
  characters: number;
}

export const limits = {
  /** Kubernetes' own limit on an object's name, and on a Secret's key. */
  nameLength: 253,
  /** A module's URL can hold an SSH key: one of 4,096 bits takes about 4,400 characters. */
  moduleLength: 16_384,
  outputKeys: 1000,
  outputKeyLength: 512,
  valueFrom: { entries: 500, characters: 65_536, contexts: 64 },
  appliedPolicies: { names: 256, characters: 16_384 },
  variables: { values: 20_000, characters: Infinity },
  /** What is read of `tfVars`, and of an input's type. A line of a heredoc counts as a value. */
  hcl: { values: 20_000, characters: 262_144, depth: 64 },
  /** Labels, finalizers and owner references, which a cache keeps whatever a kind's `trim` returns. */
  metadata: { values: 2000, characters: 32_768 },
  /** The spec of a Provider or Context, and the parts of a Revision's that rules read. */
  spec: { values: 20_000, characters: 262_144 },
  inputs: 1000,
  policySpec: { values: 50_000, characters: 1_048_576 },
  patterns: 12_000,
  patternLength: 4096,
} as const;

/** Why a kind's `trim` left out parts that rules need. The API server prunes unknown fields, so no user can set it. */
export function pastLimitOf(object: object): Fault | undefined {
  return (object as { pastLimit?: Fault }).pastLimit;
}

/** The name itself or, past the limit, a short stand-in that is equal for equal names and is no object's name. */
export function boundedName(name: string): string {
  return name.length <= limits.nameLength ? name : `sha256:${createHash("sha256").update(name).digest("hex")}`;
}

/** What a cache keeps of a spec: the Provider, the outputs Secret and the keys of Contexts that it names. */
export function namesIn({ providerRef, writeConnectionSecretToRef: outputs, valueFrom = [] }: RunSpec): RunSpec {
  const reads = valueFrom.flatMap(({ context, key }) => (context ? { context, key } : []));
  return {
    providerRef: providerRef && { name: providerRef.name },
    writeConnectionSecretToRef: outputs && { name: boundedName(outputs.name) },
    valueFrom: reads.length > 0 ? reads : undefined,
  };
}

export function countExcess(field: string, count: number | undefined, limit: number, unit: string): Fault | undefined {
  if (count === undefined || count <= limit) return undefined;
  return { field, message: `this has more than ${limit.toLocaleString("en")} ${unit}, which is the limit` };
}

export function lengthExcess(field: string, text?: string, limit: number = limits.nameLength): Fault | undefined {
  return countExcess(field, text?.length, limit, "characters");
}

/** The parts are measured together. */
export function sizeExcess(field: string, limit: Size, ...parts: unknown[]): Fault | undefined {
  let [values, characters] = [0, 0];
  // Recursion could overflow the stack on the nesting that the API server stores.
  while (parts.length > 0 && values <= limit.values && characters <= limit.characters) {
    const value = parts.pop();
    if (typeof value === "string") characters += value.length;
    if (typeof value !== "object" || value === null) continue;
    const keys = Array.isArray(value) ? undefined : Object.keys(value);
    values += (keys ?? (value as unknown[])).length;
    if (values > limit.values) break;
    if (!keys) for (const item of value as unknown[]) parts.push(item);
    else {
      for (const key of keys) {
        characters += key.length;
        parts.push((value as Record<string, unknown>)[key]);
      }
    }
  }
  return (
    countExcess(field, values, limit.values, "values, counted at every depth") ??
    countExcess(field, characters, limit.characters, "characters in its keys and strings")
  );
}

export function firstExcess<T>(
  items: readonly T[] | undefined,
  excessOf: (item: T, index: number) => Fault | undefined,
): Fault | undefined {
  return items?.reduce<Fault | undefined>((fault, item, index) => fault ?? excessOf(item, index), undefined);
}

export function metadataExcess(metadata: Partial<KubeObject["metadata"]>): Fault | undefined {
  const { labels, finalizers, ownerReferences, annotations: all } = metadata;
  const ours: unknown[] = [];
  for (const key in all) if (key.startsWith("kube-gatehouse/")) ours.push([key, all[key]]);
  const fault = sizeExcess("metadata", limits.metadata, labels, finalizers, ownerReferences, ours);
  return fault && { ...fault, fix: "Use fewer labels, finalizers and owner references." };
}

/** The limit of a Provider, and of a Context. */
export function specExcess({ spec }: { spec?: object }): Fault | undefined {
  return sizeExcess("spec", limits.spec, spec);
}

export function appliedPoliciesExcess(metadata: { annotations?: Record<string, string> }): Fault | undefined {
  const text = metadata.annotations?.[annotations.appliedDefaults];
  if (text === undefined) return undefined;
  const field = `metadata.annotations[${annotations.appliedDefaults}]`;
  const { names, characters } = limits.appliedPolicies;
  return lengthExcess(field, text, characters) ?? countExcess(field, text.split(",").length, names, "names");
}

/** The limits of a Configuration's spec, a CloudResource's, and the template in a Revision's. */
export function runSpecExcess(
  spec: (RunSpec & { module?: string; plan?: PlanRef }) | undefined,
  path = "spec",
): Fault | undefined {
  if (!spec) return undefined;
  const outputKeys = spec.writeConnectionSecretToRef?.keys;
  const outputsPath = `${path}.writeConnectionSecretToRef.keys`;
  return (
    lengthExcess(`${path}.module`, spec.module, limits.moduleLength) ??
    lengthExcess(`${path}.providerRef.name`, spec.providerRef?.name) ??
    planExcess(spec.plan, `${path}.plan`) ??
    countExcess(outputsPath, outputKeys?.length, limits.outputKeys, "entries") ??
    firstExcess(outputKeys, (key, index) => lengthExcess(`${outputsPath}[${index}]`, key, limits.outputKeyLength)) ??
    valueFromExcess(spec.valueFrom, `${path}.valueFrom`) ??
    variablesExcess(spec.variables, `${path}.variables`)
  );
}

export function planExcess(plan: Partial<PlanRef> | undefined, path: string): Fault | undefined {
  return plan && (lengthExcess(`${path}.name`, plan.name) ?? lengthExcess(`${path}.revision`, plan.revision));
}

function valueFromExcess(valueFrom: RunSpec["valueFrom"], path: string): Fault | undefined {
  if (!valueFrom) return undefined;
  const { entries, characters, contexts } = limits.valueFrom;
  const nameFields = ["context", "secret", "key", "name"] as const;
  return (
    countExcess(path, valueFrom.length, entries, "entries") ??
    firstExcess(valueFrom, (entry, index) =>
      firstExcess(nameFields, (name) => lengthExcess(`${path}[${index}].${name}`, entry[name])),
    ) ??
    sizeExcess(path, { values: Infinity, characters }, valueFrom) ??
    countExcess(path, new Set(valueFrom.flatMap(({ context }) => context ?? [])).size, contexts, "different Contexts")
  );
}

export function variablesExcess(variables: Variables | undefined, path: string): Fault | undefined {
  if (!variables) return undefined;
  const tooLarge = sizeExcess(path, limits.variables, variables);
  if (tooLarge) return tooLarge;
  // Each part of a dotted name becomes a map in the Configuration that is made from a CloudResource.
  let parts = 0;
  for (const name of Object.keys(variables)) {
    if (name.length > limits.nameLength)
      return countExcess(path, name.length, limits.nameLength, "characters in a name");
    parts += name.includes(".") ? name.split(".").length : 1;
  }
  return countExcess(path, parts, limits.variables.values, "parts in its dotted names");
}
