import { nameList } from "../../../runtime/base/text.ts";
import { hasCondition } from "../../../runtime/kube/condition.ts";
import { isOptional, resourceName, type DefinedKind } from "../../../runtime/kube/kind.ts";
import { Crd } from "../../../runtime/kube/system-kinds.ts";
import { fine, problem, warning, type Diagnosis } from "../diagnosis.ts";
import type { Installation } from "../installation.ts";

/** Each of the operator's CRDs is installed and established, and serves the versions that the operator declares. */
export async function checkCrds({ client, assembly }: Installation): Promise<Diagnosis[]> {
  if (assembly.kinds.length === 0) return [];
  const names = assembly.kinds.map(resourceName);
  const stored = await Promise.all(names.map((name) => client.get(Crd, { name })));
  const missing = assembly.kinds.filter((_, at) => !stored[at]);
  const faults = assembly.kinds.flatMap((kind, at) => (stored[at] && faultOf(stored[at], kind, assembly.name)) ?? []);
  if (missing.length > 0) {
    // Unlike apply, create leaves alone the CRDs that exist, which may be another project's.
    const fix = `Run: ${assembly.name} manifests crds | kubectl create -f - (it reports AlreadyExists for the others)`;
    const message = `not installed: ${nameList(missing.map(resourceName), 10)}`;
    faults.unshift(missing.every(isOptional) ? warning(`optional, and ${message}`, fix) : problem(message, fix));
  }
  return faults.length > 0 ? faults : [fine(`established: ${nameList(names, 3)}`)];
}

function faultOf({ metadata, spec, status }: Crd, kind: DefinedKind, operator: string): Diagnosis | undefined {
  const { name } = metadata;
  if (metadata.deletionTimestamp) {
    const fix = `Save what is left of its objects now. Once the CRD has gone, create it from "${operator} manifests crds".`;
    return problem(`${name} is being deleted, and its objects with it`, fix);
  }
  if (!hasCondition({ status }, "Established")) {
    const reasons = (status?.conditions ?? []).flatMap((each) => (each.status === "False" && each.message) || []);
    return problem([`${name} is not established`, ...reasons].join(": "), `See: kubectl describe crd ${name}`);
  }
  const versions = [kind.version, ...kind.definition.spokes.map(({ version }) => version)];
  const unserved = versions.filter((version) => !spec.versions.some((each) => each.name === version && each.served));
  if (unserved.length === 0) return undefined;
  return problem(`${name} does not serve ${unserved.join(", ")}`, `Upgrade it to match "${operator} manifests crds".`);
}
