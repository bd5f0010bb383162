import { defineIndex, defineKind, type KubeObject, type Diagnosis, type DoctorCheck } from "../../index.ts";

type Lease = KubeObject & { spec?: { holderIdentity?: string; renewTime?: string; leaseDurationSeconds?: number } };
const Lease = defineKind<Lease>({
  group: "coordination.k8s.io",
  version: "v1",
  kind: "Lease",
  plural: "leases",
  scope: "Namespaced",
});
const named = defineIndex(Lease, ({ metadata }) => [metadata.name]);

const leaseName = "controller.terraform.appvia.io";
/** The holder writes `renewTime` by its own clock, which may be this far behind the API server's. */
const clockSkewSeconds = 15;

/** Exactly one project should run the Provider and Plan controllers. Terranetes's Lease shows whether it does. */
export function terranetesControllers(namespace: string): DoctorCheck {
  return async ({ cluster, controllers, now }): Promise<Diagnosis> => {
    const isHeld = ({ spec = {} }: Lease): boolean => {
      const { holderIdentity, renewTime = "", leaseDurationSeconds = 0 } = spec;
      return Boolean(holderIdentity) && now - Date.parse(renewTime) <= (leaseDurationSeconds + clockSkewSeconds) * 1000;
    };
    // Terranetes is usually in our namespace, which spares a list of every Lease.
    const near = await cluster.get(Lease, { namespace, name: leaseName });
    const held = (near ? [near] : await cluster.list(Lease, { where: named(leaseName) })).find(isHeld);
    const ours = controllers.filter((name) => name === "provider" || name === "plan");
    if (held && ours.length > 0) {
      return {
        status: "warning",
        message: `both sets of controllers write the same statuses: gatehouse's (${ours.join(", ")}), and Terranetes's, which holds Lease ${held.metadata.namespace}/${leaseName}`,
        fix: `Take ${ours.join(" and ")} out of the chart's controllers value, or out of --controllers.`,
      };
    }
    if (!held && ours.length === 0) {
      return {
        status: "warning",
        message: `nothing keeps Plans and Providers' statuses: gatehouse's controllers are off, and nobody holds Terranetes's Lease ${leaseName}`,
        fix: "Start Terranetes, or turn on gatehouse's controllers.",
      };
    }
    return {
      status: "fine",
      message: `only ${held ? "Terranetes" : "gatehouse"} is set to run the Provider and Plan controllers`,
    };
  };
}
