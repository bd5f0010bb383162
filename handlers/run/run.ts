import { CloudResource } from "../../apis/cloud-resource.ts";
import type { Configuration } from "../../apis/configuration.ts";
import { approvesRun, conditionOf, hasFinished, jobLabels } from "../../apis/run.ts";
import type { AdmissionRequest, KubeObject, Reader } from "../../index.ts";
import { claimedOwner, isByController, type ControllerAccounts } from "../resolved/owner.ts";
import { Subject, WholeConfiguration } from "../resolved/subject.ts";
import type { Runnable } from "../resolved/view.ts";

/** What the gate reads of a Job. */
export interface ApplyJob extends KubeObject {
  spec?: { template?: { spec?: { volumes?: { name: string; secret?: { items?: { key: string }[] } }[] } } };
}

/** A Terraform run that a write would start. */
export interface Run {
  configuration: Configuration;
  /** What Guardrails match: a generated Configuration's CloudResource. */
  subject: Subject;
  /** The object whose annotation approves it. */
  approved: KubeObject;
  /** The Job that would apply it. An approval has none yet. */
  job?: { planId: string | undefined; mounted: string[] | undefined };
}

/** Why there is no plan to apply yet, worded to follow "there is no finished plan:". */
type NotPlanned = string;

/** With nobody asking, a CloudResource's status decides whether a Configuration is its own. */
export function subjectOfRun(object: Runnable, cluster: Reader): Promise<Subject> {
  return Subject.of(object, () => undefined, cluster);
}

export function configurationOf({ metadata: { labels = {} } }: ApplyJob): { name: string; namespace: string } {
  return { name: labels[jobLabels.configuration] ?? "", namespace: labels[jobLabels.namespace] ?? "default" };
}

export async function runOfJob(job: ApplyJob, cluster: Reader): Promise<Run | NotPlanned | undefined> {
  const { labels = {} } = job.metadata;
  const [ref, planId] = [configurationOf(job), labels[jobLabels.planId]];
  const volume = job.spec?.template?.spec?.volumes?.find(({ name }) => name === "config");
  // A watcher has the labels of the Job that it watches, and runs in the Configuration's namespace.
  const isWatcher = ref.namespace === job.metadata.namespace && !planId && !volume;
  if (!ref.name || isWatcher) return undefined;
  const configuration = await cluster.get(WholeConfiguration, ref);
  if (!configuration || configuration.metadata.uid !== labels[jobLabels.uid]) return "its Configuration is gone";
  // The Job would run the old spec, and the rules would judge the new one.
  const generation = labels[jobLabels.generation];
  if (generation && generation !== String(configuration.metadata.generation)) return "the spec has changed since";
  const mounted = volume?.secret?.items?.map(({ key }) => key);
  const subject = await subjectOfRun(configuration, cluster);
  return { configuration, subject, approved: configuration, job: { planId, mounted } };
}

/** Terranetes's own copy of an approval is not judged, since refusing it would also block the spec that it copies. */
export async function runOfApproval(
  request: AdmissionRequest<Runnable>,
  accounts: ControllerAccounts,
  cluster: Reader,
): Promise<Run | NotPlanned | undefined> {
  const { object, specUnchanged } = request;
  if (!approvesRun(request) || isByController(request, accounts)) return undefined;
  const isOrder = object.kind === CloudResource.kind;
  const configuration = isOrder ? await generatedFrom(object as CloudResource, cluster) : (object as Configuration);
  const condition = conditionOf(configuration ?? object, "TerraformPlan");
  if (!condition) return undefined;
  if (!specUnchanged) return "this write also changes the spec";
  if (condition.status !== "True") return condition.reason === "InProgress" ? "it is still running" : "it has failed";
  if (!hasFinished(configuration ?? object, "TerraformPlan")) return "the last one is for an older spec";
  if (!configuration) return undefined;
  const subject = isOrder ? new Subject(configuration, cluster, object) : await subjectOfRun(configuration, cluster);
  return { configuration, subject, approved: object };
}

async function generatedFrom({ metadata, status }: CloudResource, cluster: Reader): Promise<Configuration | undefined> {
  const name = status?.configurationName;
  const found = name ? await cluster.get(WholeConfiguration, { namespace: metadata.namespace, name }) : undefined;
  return found && claimedOwner(found)?.uid === metadata.uid ? found : undefined;
}
