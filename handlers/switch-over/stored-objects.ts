import { CloudResource } from "../../apis/cloud-resource.ts";
import { Configuration } from "../../apis/configuration.ts";
import {
  defineIndex,
  nameList,
  type Kind,
  type KubeObject,
  type Reader,
  type Diagnosis,
  type DoctorCheck,
} from "../../index.ts";

type Run = KubeObject & { spec?: { enableAutoApproval?: boolean; terraformVersion?: string } };

/** The fields that a flag can forbid. */
const switches = [
  { allowedBy: "autoApproval", field: "enableAutoApproval", flag: "enable-auto-approval", value: "enableAutoApproval" },
  {
    allowedBy: "terraformVersions",
    field: "terraformVersion",
    flag: "enable-terraform-versions",
    value: "enableTerraformVersions",
  },
] as const;

/** Counts the stored objects that use a field which our flags forbid. `audit` runs every other rule. */
export function storedObjects(allowed: { autoApproval: boolean; terraformVersions: boolean }): DoctorCheck {
  const forbidden = switches.filter(({ allowedBy }) => !allowed[allowedBy]);
  const fields = forbidden.map(({ field }) => field);
  return async ({ cluster }): Promise<Diagnosis[]> => {
    const runKinds: Kind<Run>[] = forbidden.length > 0 ? [Configuration, CloudResource] : [];
    const users = (await Promise.all(runKinds.map((kind) => usersOf(cluster, kind, fields)))).flat();
    const found = forbidden.flatMap(({ field, flag, value }): Diagnosis[] => {
      const names = users
        .filter(({ spec }) => spec?.[field])
        .map(({ kind, metadata }) => `${kind} ${metadata.namespace}/${metadata.name}`);
      if (names.length === 0) return [];
      const message = `spec.${field} is refused under these flags, and is set in ${nameList(names)}`;
      return [
        { status: "warning", message, fix: `Set the chart's ${value} to true (--${flag}), or remove the field.` },
      ];
    });
    const message = 'none sets a field that these flags forbid ("gatehouse audit" runs the other rules)';
    return found.length > 0 ? found : [{ status: "fine", message }];
  };
}

function usersOf(
  cluster: Reader,
  kind: Kind<Run>,
  fields: readonly (keyof NonNullable<Run["spec"]>)[],
): Promise<readonly Run[]> {
  // Only the two fields are kept, so that memory does not grow with the size of the objects.
  const trim = ({ apiVersion, metadata: { name, namespace }, spec }: Run): Run => ({
    apiVersion,
    kind: kind.kind,
    metadata: { name, namespace },
    spec: { enableAutoApproval: spec?.enableAutoApproval, terraformVersion: spec?.terraformVersion },
  });
  const usesAny = defineIndex(kind, ({ spec }) => [String(fields.some((field) => spec?.[field]))]);
  return cluster.list({ ...kind, trim }, { where: usesAny("true") });
}
