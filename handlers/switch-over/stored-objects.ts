import { CloudResource } from "../../apis/cloud-resource.ts";
import { Configuration } from "../../apis/configuration.ts";
import { nameList, type Kind, type KubeObject, type Diagnosis, type DoctorCheck } from "../../index.ts";

type Run = KubeObject & { spec?: { enableAutoApproval?: boolean; terraformVersion?: string } };

/** The fields that a flag can forbid, each with that flag and its value in the chart. */
const restricted = [
  { allowedBy: "autoApproval", field: "enableAutoApproval", flag: "enable-auto-approval", value: "enableAutoApproval" },
  {
    allowedBy: "terraformVersions",
    field: "terraformVersion",
    flag: "enable-terraform-versions",
    value: "enableTerraformVersions",
  },
] as const;

/** Keeps only those fields, so that memory does not grow with the size of the objects. */
function trim({ apiVersion, kind, metadata: { name, namespace }, spec }: Run): Run {
  const kept = { enableAutoApproval: spec?.enableAutoApproval, terraformVersion: spec?.terraformVersion };
  return { apiVersion, kind, metadata: { name, namespace }, spec: kept };
}

/** Names the stored objects that use a field which our flags forbid. `audit` runs every other rule. */
export function storedObjects(allowed: { autoApproval: boolean; terraformVersions: boolean }): DoctorCheck {
  const forbidden = restricted.filter(({ allowedBy }) => !allowed[allowedBy]);
  return async ({ cluster }): Promise<Diagnosis[]> => {
    const runKinds: Kind<Run>[] = forbidden.length > 0 ? [Configuration, CloudResource] : [];
    const runs = (await Promise.all(runKinds.map((kind) => cluster.list({ ...kind, trim })))).flat();
    const found = forbidden.flatMap(({ field, flag, value }): Diagnosis[] => {
      const names = runs
        .filter(({ spec }) => spec?.[field])
        .map(({ kind, metadata }) => `${kind} ${metadata.namespace}/${metadata.name}`);
      if (names.length === 0) return [];
      const message = `spec.${field} is refused under these flags, and is set in ${nameList(names)}`;
      const fix = `Set the chart's ${value} to true (--${flag}), or remove the field.`;
      return [{ status: "warning", message, fix }];
    });
    const message = 'none sets a field that these flags forbid ("gatehouse audit" runs the other rules)';
    return found.length > 0 ? found : [{ status: "fine", message }];
  };
}
