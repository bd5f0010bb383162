import type { Fault, KubeObject } from "../index.ts";
import {
  boundedName,
  countExcess,
  firstExcess,
  lengthExcess,
  limits,
  planExcess,
  runSpecExcess,
  totalSizeExcess,
  trimMetadata,
  trimProviderRef,
  type Trimmed,
} from "./limits.ts";
import type { PlanRef, RunSpec } from "./references.ts";

/** The parts of a Revision that have limits. */
interface Limited extends KubeObject {
  spec?: {
    plan: PlanRef & { description: string };
    configuration: RunSpec & { module: string; tfVars?: string };
    inputs?: { key?: string; description: string }[];
    dependencies?: object[];
  };
  status?: object;
}

export function revisionExcess({ spec }: Limited): Fault | undefined {
  if (!spec) return undefined;
  return (
    planExcess(spec.plan, "spec.plan") ??
    countExcess("spec.dependencies", spec.dependencies?.length, limits.inputs, "entries") ??
    countExcess("spec.inputs", spec.inputs?.length, limits.inputs, "entries") ??
    firstExcess(spec.inputs, ({ key }, index) => lengthExcess(`spec.inputs[${index}].key`, key)) ??
    runSpecExcess(spec.configuration, "spec.configuration") ??
    totalSizeExcess("spec", [{ ...spec.configuration, tfVars: undefined }, spec.inputs], limits.spec)
  );
}

/** Keeps what orders are checked against. Of a Revision past a limit, it keeps only what finds the Revision's users. */
export function trimRevision(revision: Trimmed<Limited>): Trimmed<Limited> {
  const { apiVersion, kind, spec, status } = revision;
  const base = { apiVersion, kind, metadata: trimMetadata(revision.metadata), status };
  if (!spec) return base;
  const plan = { name: boundedName(spec.plan.name), revision: boundedName(spec.plan.revision), description: "" };
  const { tfVars: _tfVars, ...configuration } = spec.configuration;
  const kept = { ...base, spec: { plan, configuration, inputs: spec.inputs } };
  const pastLimit = revision.pastLimit ?? revisionExcess(kept);
  if (!pastLimit) return kept;
  const providerRef = trimProviderRef(configuration.providerRef);
  return { ...base, pastLimit, spec: { plan, configuration: { module: "", providerRef } } };
}
