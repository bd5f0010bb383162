import { CloudResource } from "../../apis/cloud-resource.ts";
import { Configuration } from "../../apis/configuration.ts";
import { jobLabels } from "../../apis/run.ts";
import { nameList, type Diagnosis, type DoctorCheck, type Kind } from "../../index.ts";
import type { Runnable } from "../resolved/view.ts";
import { Job } from "./apply-job.ts";

// Terranetes copies the API server's error into a condition. Each of our findings ends with the id of its rule.
const ourRefusal = /admission webhook "[^"]+" denied the request.*? \[([\w./-]+\/[\w./-]+)\]/s;

function onlyRefusal({ apiVersion, kind, metadata: { name, namespace }, status }: Runnable): Runnable {
  const conditions = status?.conditions?.filter((one) => one.status !== "True" && ourRefusal.test(one.detail ?? ""));
  return { apiVersion, kind, metadata: { name, namespace }, status: { conditions } };
}

/** Terranetes retries a refused Job or Configuration for good, and shows the refusal only in a condition's detail. */
export function refusedRuns(namespace: string): DoctorCheck {
  return async ({ cluster }): Promise<Diagnosis[]> => {
    const kinds = [Configuration, CloudResource].map((kind) => ({ ...kind, trim: onlyRefusal }) as Kind<Runnable>);
    const refused = (await Promise.all(kinds.map((kind) => cluster.list(kind)))).flat().flatMap((object) => {
      const rule = ourRefusal.exec(object.status?.conditions?.[0]?.detail ?? "")?.[1];
      return rule ? `${object.kind} ${object.metadata.namespace}/${object.metadata.name} (${rule})` : [];
    });
    const labels = { matchLabels: { [jobLabels.stage]: "apply" } };
    const jobs = await cluster.list({ ...Job, trim: (job) => ({ ...job, spec: undefined }) }, { namespace, labels });
    const found: Diagnosis[] = [];
    if (refused.length > 0) {
      const message = `Terranetes is being refused the apply Job, or the Configuration, of ${nameList(refused, 10)}`;
      found.push({ status: "warning", message, fix: "kubectl describe shows each one's findings, with their fixes." });
    }
    if (jobs.length > 0 && jobs.every(({ metadata }) => !metadata.labels?.[jobLabels.planId])) {
      const message =
        "Terranetes's apply Jobs name no plan, so runs go unjudged, and those under a plan rule are refused";
      found.push({ status: "warning", message, fix: "Upgrade Terranetes to a release that stores its plans." });
    }
    return found.length > 0 ? found : [{ status: "fine", message: "no run is being refused" }];
  };
}
