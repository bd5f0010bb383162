import { auditedKinds } from "../../../runtime/operator/background-audit.ts";
import { objectNames } from "../../../runtime/operator/options.ts";
import { hasLeaderWork } from "../../../runtime/operator/rbac.ts";
import { Lease } from "../../../runtime/kube/system-kinds.ts";
import { fine, notChecked, problem, warning, type Diagnosis } from "../diagnosis.ts";
import type { Installation } from "../installation.ts";

/** The holder writes `renewTime` by its own clock, which may be this far behind the API server's. */
const clockSkewSeconds = 15;

/** A replica holds the leader's Lease, and renews it. */
export async function checkLeader({ client, assembly, options, workload, now }: Installation): Promise<Diagnosis[]> {
  if (!options.leaderElect || !hasLeaderWork(assembly, options)) return [];
  const { namespace, controllers } = assembly;
  const name = objectNames(assembly, options).leaderLease;
  const title = `Lease ${namespace}/${name}`;
  const lease = await client.get(Lease, { namespace, name });
  if (!lease && !workload) return [notChecked(`there is no ${title}, and the replicas may run with no election`)];

  const { holderIdentity, renewTime = "", leaseDurationSeconds = 0 } = lease?.spec ?? {};
  const ageSeconds = Math.round((now - Date.parse(renewTime)) / 1000);
  if (holderIdentity && ageSeconds <= leaseDurationSeconds + clockSkewSeconds) {
    return [fine(`${title} was renewed ${Math.max(0, ageSeconds)} s ago, by ${holderIdentity}`)];
  }
  const stale = holderIdentity && renewTime && `was last renewed ${ageSeconds} s ago, by ${holderIdentity}`;
  const state = lease ? stale || "has no holder" : "does not exist";
  const fix = 'Start a replica. If one is running, look for "could not read or renew" in its log.';
  if (controllers.length > 0) return [problem(`no controller is running: ${title} ${state}`, fix)];
  const audits = auditedKinds(assembly, options).length > 0;
  const undone = audits ? "the background audit is not running" : "expired uniqueness claims are not being swept";
  return [warning(`${undone}: ${title} ${state}`, fix)];
}
