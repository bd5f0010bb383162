import { defineIndex, defineKind, kinds } from "../../index.ts";
import type { Diagnosis, DoctorCheck, KubeObject, Reader } from "../../index.ts";

type Lease = KubeObject & { spec?: { holderIdentity?: string; renewTime?: string; leaseDurationSeconds?: number } };
const api = { group: "coordination.k8s.io", version: "v1", scope: "Namespaced" } as const;
const Lease = defineKind<Lease>({ ...api, kind: "Lease", plural: "leases" });
const named = defineIndex(Lease, ({ metadata }) => [metadata.name]);

const leaseName = "controller.terraform.appvia.io";
/** The holder writes `renewTime` by its own clock, which may be this far behind the API server's. */
const clockSkewSeconds = 15;

async function leasesOfTerranetes(cluster: Reader, namespace: string): Promise<readonly Lease[]> {
  // Terranetes is usually where we expect it, which spares a list of every Lease.
  const near = await cluster.get(Lease, { namespace, name: leaseName });
  return near ? [near] : cluster.list(Lease, { where: named(leaseName) });
}

/** Terranetes runs where we look for its Jobs and Secrets, and we run elsewhere. */
export function terranetesNamespace(namespace: string, own: { name: string; namespace: string }): DoctorCheck {
  return async ({ cluster }): Promise<Diagnosis> => {
    const found = (await leasesOfTerranetes(cluster, namespace))[0]?.metadata.namespace;
    if (found && found !== namespace) {
      const message = `Terranetes runs in ${found}, but its Jobs and the Providers' Secrets are looked for in ${namespace}`;
      return { status: "problem", message, fix: `Set terraformNamespace (--terraform-namespace) to ${found}.` };
    }
    // With no Terranetes and no Deployment, as under dev, there are no jobs to fear.
    if (namespace !== own.namespace || !(found || (await cluster.get(kinds.Deployment, own))))
      return { status: "fine", message: `no Terraform job runs in ${own.namespace}` };
    const message = `${own.name} shares ${namespace} with Terraform's jobs, which can read its CA's key and delete its claims`;
    return { status: "problem", message, fix: "Move it to a namespace of its own, as docs/install.md says." };
  };
}

/** Exactly one project should run the Provider and Plan controllers. Terranetes's Lease shows whether it does. */
export function terranetesControllers(namespace: string): DoctorCheck {
  return async ({ cluster, controllers, now }): Promise<Diagnosis> => {
    const isHeld = ({ spec = {} }: Lease): boolean => {
      const { holderIdentity, renewTime = "", leaseDurationSeconds = 0 } = spec;
      return Boolean(holderIdentity) && now - Date.parse(renewTime) <= (leaseDurationSeconds + clockSkewSeconds) * 1000;
    };
    const held = (await leasesOfTerranetes(cluster, namespace)).find(isHeld);
    const ours = controllers.filter((name) => name === "provider" || name === "plan");
    if (held && ours.length > 0) {
      const message = `both sets of controllers write the same statuses: gatehouse's (${ours.join(", ")}), and Terranetes's, which holds Lease ${held.metadata.namespace}/${leaseName}`;
      return { status: "warning", message, fix: `Take ${ours.join(" and ")} out of controllers (--controllers).` };
    }
    if (!held && ours.length === 0) {
      const message = `nothing keeps Plans and Providers' statuses: gatehouse's controllers are off, and nobody holds Terranetes's Lease ${leaseName}`;
      return { status: "warning", message, fix: "Start Terranetes, or turn on gatehouse's controllers." };
    }
    return { status: "fine", message: `only ${held ? "Terranetes" : "gatehouse"} keeps Plans and Providers' statuses` };
  };
}
