import type { Configuration } from "../../apis/configuration.ts";
import { computed } from "../../apis/hcl-literals.ts";
import { Policy } from "../../apis/policy.ts";
import { Provider } from "../../apis/provider.ts";
import { readTfVars } from "../../apis/tf-vars.ts";
import { isMap, variable } from "../../apis/variables.ts";
import { parseJson, type Reader } from "../../index.ts";
import { UncachedSecret, type PlannedRun } from "./stored-plan.ts";

// The apply plans anew, from the variable files as they are then. Terranetes rewrites those at every reconcile.

const [jsonFile, hclFile] = ["variables.tfvars.json", "variables.tfvars"];

/** The variables that the files set. There are none if a file cannot be read, so that it may set anything. */
export function givenVariables(
  { spec }: Configuration,
  files: Readonly<Record<string, string>>,
  mounted: readonly string[] | undefined,
): Map<string, unknown> | undefined {
  const textOf = (file: string, isPassed: boolean): string =>
    (mounted?.includes(file) ?? isPassed) ? Buffer.from(files[file] ?? "", "base64").toString() : "";
  const hcl = textOf(hclFile, Boolean(spec?.tfVars));
  const { values, problem } = readTfVars(hcl);
  // What the spec itself says cannot have changed since the plan, so it need not be understood.
  const isSpecs = hcl.trim() === spec?.tfVars?.trim();
  if (!isSpecs && (problem || [...values.values()].includes(computed))) return undefined;
  try {
    const json = parseJson(textOf(jsonFile, Object.keys(spec?.variables ?? {}).length > 0).trim() || "{}", 100);
    return isMap(json) ? new Map([...values, ...Object.entries(json)]) : undefined;
  } catch {
    return undefined;
  }
}

/** The variables that the apply would get with other values than the plan had. */
export async function changedVariables(
  configuration: Configuration,
  run: PlannedRun,
  given: ReadonlyMap<string, unknown>,
  { namespace, cluster }: { namespace: string; cluster: Reader },
): Promise<string[]> {
  const { spec } = configuration;
  const edited = [...run.plan.variables].flatMap(([name, { value }]) =>
    given.has(name) && given.get(name) !== computed && !isSameValue(given.get(name), value) ? name : [],
  );
  // Only a Secret or a Context can take a variable away while the spec stays the same.
  const removable = new Set(spec?.valueFrom?.map(({ name, key }) => name || key));
  const gone = [...run.plan.variables].flatMap(([name, planned]) => {
    const isMissed = !given.has(name) && !isSameValue(planned.value, planned.default ?? null);
    return isMissed && (spec?.auth || removable.has(name)) ? name : [];
  });
  const environment = gone.length > 0 ? await environmentOf(configuration, namespace, cluster) : [];
  return [...edited, ...gone.filter((name) => !environment.includes(`TF_VAR_${name}`))].sort();
}

/** The keys of the platform's Secrets that may be in a Job's environment. */
async function environmentOf({ spec }: Configuration, namespace: string, cluster: Reader): Promise<string[]> {
  const provider = await cluster.get(Provider, { name: spec?.providerRef?.name ?? "" });
  const defaults = (await cluster.list(Policy, { expect: "none" })).flatMap((policy) => policy.spec?.defaults ?? []);
  const names = new Set([provider?.spec?.secretRef?.name ?? "", ...defaults.flatMap(({ secrets }) => secrets ?? [])]);
  const secrets = await Promise.all([...names].map((name) => cluster.get(UncachedSecret, { namespace, name })));
  return secrets.flatMap((secret) => Object.keys(secret?.data ?? {}));
}

/** Terraform normalises the text that it reads. */
function isSameValue(a: unknown, b: unknown): boolean {
  if (typeof a === "string") return typeof b === "string" && a.normalize() === b.normalize();
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((one, at) => isSameValue(one, b[at]));
  if (!isMap(a) || !isMap(b)) return a === b;
  const entries = Object.entries(a);
  return (
    entries.length === Object.keys(b).length &&
    entries.every(([key, item]) => isSameValue(item, variable(b, key.normalize())))
  );
}
