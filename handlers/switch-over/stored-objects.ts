import { CloudResource } from "../../apis/cloud-resource.ts";
import { Configuration } from "../../apis/configuration.ts";
import { nameList, type Kind, type KubeObject, type Diagnosis, type DoctorCheck } from "../../index.ts";

type Run = KubeObject & { spec?: { enableAutoApproval?: boolean; terraformVersion?: string } };

/** Keeps only the fields that a flag can forbid, so that memory does not grow with the size of the objects. */
function trim({ apiVersion, kind, metadata: { name, namespace }, spec }: Run): Run {
  const kept = { enableAutoApproval: spec?.enableAutoApproval, terraformVersion: spec?.terraformVersion };
  return { apiVersion, kind, metadata: { name, namespace }, spec: kept };
}

/** Names the stored objects that use a field which our flags forbid. `audit` runs every other rule. */
export function storedObjects(allowed: { autoApproval: boolean; terraformVersions: boolean }): DoctorCheck {
  return async ({ cluster }): Promise<Diagnosis[]> => {
    const runKinds: Kind<Run>[] = Object.values(allowed).includes(false) ? [Configuration, CloudResource] : [];
    const runs = (await Promise.all(runKinds.map((kind) => cluster.list({ ...kind, trim })))).flat();
    const found: Diagnosis[] = [];
    const forbid = (field: keyof NonNullable<Run["spec"]>, setting: string): void => {
      const users = runs.filter(({ spec }) => spec?.[field]);
      const names = users.map(({ kind, metadata }) => `${kind} ${metadata.namespace}/${metadata.name}`);
      const message = `spec.${field} is refused under these flags, and is set in ${nameList(names)}`;
      if (users[0]) found.push({ status: "warning", message, fix: `Turn on ${setting}, or remove the field.` });
    };
    if (!allowed.autoApproval) forbid("enableAutoApproval", "enableAutoApproval (--enable-auto-approval)");
    if (!allowed.terraformVersions) forbid("terraformVersion", "enableTerraformVersions (--enable-terraform-versions)");
    const message = 'none sets a field that these flags forbid ("gatehouse audit" runs the other rules)';
    return found.length > 0 ? found : [{ status: "fine", message }];
  };
}
