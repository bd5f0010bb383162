import { isObjectName, type KubeObject } from "../index.ts";
import { annotations } from "./keys.ts";
import {
  appliedPoliciesExcess,
  boundedName,
  limits,
  trimMetadata,
  trimOutputs,
  trimProviderRef,
  valueFromExcess,
} from "./limits.ts";
import type { RunSpec } from "./references.ts";
import type { Status } from "./status.ts";

// A cache can hold tens of thousands of Configurations, so it keeps little of each, and a bounded amount even of one
// that was stored past a limit. What it keeps must still show every Provider, Context and Policy that is in use.

interface Cached extends KubeObject {
  spec?: RunSpec & { module: string };
  status?: Status;
  /** The kinds of which it names too many to keep. The API server prunes unknown fields, so no user can set this. */
  unindexed?: string[];
}

/** Stands for all the keys that a Configuration reads from a Context, when there are too many to keep. */
export const anyKey = "*";

export function trimConfiguration(configuration: Cached): Cached {
  const { apiVersion, kind, metadata, spec } = configuration;
  const [reads, policies] = [contextReads(spec?.valueFrom), policyNames(metadata)];
  const unindexed = configuration.unindexed ?? [
    ...(reads ? [] : ["Context"]),
    ...(policies === undefined ? ["Policy"] : []),
  ];
  // Enough to tell when a plan has finished, and when a refusal is a new one.
  const stages = (configuration.status?.conditions ?? [])
    .filter(({ type }) => type === "TerraformPlan" || type === "TerraformApply")
    .map(({ name: _name, message: _message, detail = "", ...rest }) => ({
      ...rest,
      name: "",
      detail: boundedName(detail),
    }));
  return {
    apiVersion,
    kind,
    metadata: {
      ...trimMetadata(metadata),
      annotations: policies ? { [annotations.appliedDefaults]: policies } : undefined,
    },
    spec: spec && {
      module: spec.module.length > limits.moduleLength ? "" : spec.module,
      providerRef: trimProviderRef(spec.providerRef),
      writeConnectionSecretToRef: trimOutputs(spec.writeConnectionSecretToRef),
      valueFrom: reads?.length ? reads : undefined,
    },
    ...(stages.length > 0 && { status: { conditions: stages } }),
    ...(unindexed.length > 0 && { unindexed }),
  };
}

export function unindexedKinds(configuration: KubeObject): string[] {
  return (configuration as Cached).unindexed ?? [];
}

/** The Policies whose defaults were merged into it. */
export function appliedPolicies(configuration: { metadata: { annotations?: Record<string, string> } }): string[] {
  return configuration.metadata.annotations?.[annotations.appliedDefaults]?.split(",").map((name) => name.trim()) ?? [];
}

/** The keys that it reads from Contexts. Undefined if even the names of those Contexts are too many. */
export function contextReads(valueFrom: RunSpec["valueFrom"] = []): RunSpec["valueFrom"] {
  const reads = valueFrom.flatMap(({ context, key }) =>
    context && isObjectName(context) ? { context, key: boundedName(key) } : [],
  );
  if (!valueFromExcess(reads, "")) return reads;
  const contexts = new Set(reads.map(({ context }) => context));
  return contexts.size > limits.valueFrom.contexts
    ? undefined
    : [...contexts].map((context) => ({ context, key: anyKey }));
}

/** The text of the annotation that lists its Policies. Undefined if it names too many. */
function policyNames(metadata: KubeObject["metadata"]): string | undefined {
  if (!appliedPoliciesExcess(metadata)) return metadata.annotations?.[annotations.appliedDefaults] ?? "";
  // V8 would keep the whole annotation alive behind a part of it, so the result is copied.
  const names = structuredClone([...new Set(appliedPolicies({ metadata }).filter(isObjectName))].join(","));
  return appliedPoliciesExcess({ annotations: { [annotations.appliedDefaults]: names } }) ? undefined : names;
}
