import { readFileSync, writeFileSync } from "node:fs";
import type { ControlPlane } from "kube-gatehouse/testing";
import { kubectl } from "./workload.ts";

/** Applies what `manifests rbac` printed, and gives the path of a kubeconfig that has only those rights. */
export async function kubeconfigUnder(plane: ControlPlane, rbac: string) {
  const { name, namespace } = JSON.parse(await kubectl(plane, "apply -f - -o json", rbac)).items[0].metadata;
  const config = JSON.parse(readFileSync(plane.kubeconfig, "utf8"));
  config.users[0].user.token = (await kubectl(plane, `create token ${name} -n ${namespace}`)).trim();
  writeFileSync(`${plane.kubeconfig}-${name}`, JSON.stringify(config));
  return `${plane.kubeconfig}-${name}`;
}
