import { CloudResource, cloudResourcesOfVersion, orderedVersions } from "../apis/cloud-resource.ts";
import { finalizers } from "../apis/keys.ts";
import { Plan } from "../apis/plan.ts";
import {
  isOffered,
  labelsOfPlan,
  offeredInOrder,
  planVersionKey,
  Revision,
  revisionsOfPlan,
  type OfferedRevision,
} from "../apis/revision.ts";
import { isVersion } from "../apis/version.ts";
import {
  ApiError,
  defineController,
  defineTrigger,
  isLabelValue,
  isObjectName,
  nameList,
  sameJson,
  type Cluster,
  type Kind,
  type KubeObject,
  type PassContext,
} from "../index.ts";
import { announce, nextStatus, type Readiness } from "./readiness.ts";

/** Each pass derives one Plan whole from its Revisions, so parallel creates cannot overwrite each other. */
export const planController = defineController(Plan, {
  name: "plan",
  eventSource: "plan.terraform.appvia.io",
  workers: 10,
  triggers: [
    defineTrigger(Revision, { affects: ({ spec }) => [{ name: spec?.plan.name ?? "" }] }),
    defineTrigger(CloudResource, {
      filter: ({ old, object }) => !old || !object || !sameJson(orderedVersions(old), orderedVersions(object)),
      affects: (resource) => orderedVersions(resource).map(({ name }) => ({ name })),
    }),
  ],
  permissions: [
    { kind: Plan, verbs: ["create", "patch", "delete"] },
    { kind: Revision, verbs: ["patch"] },
    { kind: Revision, subresource: "status", verbs: ["patch"] },
  ],
  reconcile: (plan, context) => derive(plan.metadata.name, plan, context),
  absent: ({ name }, context) => derive(name, undefined, context),
});

async function derive(name: string, plan: Plan | undefined, context: PassContext): Promise<void> {
  const { cluster } = context;
  const revisions = await cluster.list(Revision, { where: revisionsOfPlan(name) });
  for (const revision of revisions) await clearFinalizer(Revision, revision, finalizers.revision, cluster);
  const offered = offeredInOrder(revisions);
  if (plan?.metadata.deletionTimestamp) await clearFinalizer(Plan, plan, finalizers.plan, cluster);
  else if (offered.length > 0 && isObjectName(name)) {
    await writePlan(name, plan, offered, context).catch((error: unknown) => reportFailure(offered, error, context));
  } else if (plan) await deletePlan(plan, context);
  for (const revision of offered) await reportOn(revision, context);
}

async function writePlan(
  name: string,
  stored: Plan | undefined,
  offered: readonly OfferedRevision[],
  context: PassContext,
): Promise<void> {
  const { cluster } = context;
  // A restore can leave two Revisions with one version. The first by name is the one that admission uses too.
  const entries = offered.map(({ metadata, spec }) => ({ name: metadata.name, revision: spec.plan.revision }));
  const listed = new Set<string>();
  const revisions = entries.filter(({ revision }) => !listed.has(revision) && listed.add(revision));
  let plan = stored ?? (await cluster.create(Plan, { metadata: { name }, spec: { revisions } }));
  if (!sameJson(plan.spec?.revisions, revisions)) {
    const old = plan;
    plan = await cluster.patch(Plan, { name }, { ...ifUnchanged(old), spec: { revisions } });
    announceRemovals(old, new Set(revisions.map(({ revision }) => revision)), context);
  }
  const unparsable = revisions.filter(({ revision }) => !isVersion(revision)).map((entry) => entry.name);
  const latest = revisions.findLast(({ revision }) => isVersion(revision));
  const readiness = readinessOf(
    unparsable.length > 0 && `These Revisions need a semantic version: ${nameList(unparsable)}`,
    `The latest version is ${latest?.revision}`,
  );
  await writeStatus(Plan, plan, readiness, { latest }, context);
}

async function deletePlan(plan: Plan, context: PassContext): Promise<void> {
  const { name, uid } = plan.metadata;
  // The cache of Revisions may be behind that of Plans. A Revision too new for it has the label that admission sets.
  const labels = isLabelValue(name) ? { matchLabels: labelsOfPlan(name) } : undefined;
  if ((await context.cluster.live.list(Revision, { where: revisionsOfPlan(name), labels })).some(isOffered)) return;
  if (!(await context.cluster.delete(Plan, { name, uid }))) return;
  announceRemovals(plan, new Set(), context);
  context.recordEvent(plan, { type: "Normal", reason: "DeletedPlan", message: "The plan has no Revisions left" });
}

function announceRemovals(plan: Plan, kept: ReadonlySet<string>, { recordEvent }: PassContext): void {
  for (const { revision } of plan.spec?.revisions?.filter((entry) => !kept.has(entry.revision)) ?? []) {
    const message = `Version ${revision} is no longer offered`;
    recordEvent(plan, { type: "Normal", reason: "RevisionRemoved", message });
  }
}

/** Tells the Revisions why their Plan is behind, unless this pass only lost a race. */
async function reportFailure(
  offered: readonly OfferedRevision[],
  error: unknown,
  context: PassContext,
): Promise<never> {
  if (error instanceof ApiError && ![0, 404, 409].includes(error.status)) {
    const readiness = { name: "Ready", ready: false, message: "The Plan could not be written", detail: error.message };
    for (const revision of offered) await writeStatus(Revision, revision, readiness, {}, context);
  }
  throw error;
}

async function reportOn(revision: OfferedRevision, context: PassContext): Promise<void> {
  const { plan } = revision.spec;
  const where = cloudResourcesOfVersion(planVersionKey(plan));
  const inUse = (await context.cluster.list(CloudResource, { where, expect: "none" })).length || undefined;
  const problem = !isObjectName(plan.name)
    ? "spec.plan.name cannot be a Plan's name"
    : !isVersion(plan.revision) && "spec.plan.revision is not a semantic version";
  await writeStatus(Revision, revision, readinessOf(problem, `Offered in Plan ${plan.name}`), { inUse }, context);
}

function readinessOf(problem: string | false, otherwise: string): Readiness {
  return { name: "Ready", ready: !problem, message: problem || otherwise };
}

async function writeStatus<T extends Plan | Revision>(
  kind: Kind<T>,
  object: T,
  readiness: Readiness,
  fields: Partial<NonNullable<T["status"]>>,
  context: PassContext,
): Promise<void> {
  const status = nextStatus(object, readiness, fields);
  if (!status) return;
  // A merge patch removes only what it sets to null.
  const cleared = Object.entries(fields).flatMap(([field, value]) => (value === undefined ? [[field, null]] : []));
  const patch = { ...ifUnchanged(object), status: { ...status, ...Object.fromEntries(cleared) } };
  await context.cluster.patch(kind, object.metadata, patch, { subresource: "status" });
  if (!readiness.ready && !readiness.detail) announce(object, readiness, context);
}

async function clearFinalizer(
  kind: Kind,
  { metadata }: KubeObject,
  finalizer: string,
  cluster: Cluster,
): Promise<void> {
  if (!metadata.deletionTimestamp || !metadata.finalizers?.includes(finalizer)) return;
  const rest = metadata.finalizers.filter((other) => other !== finalizer);
  await cluster.patch(kind, metadata, { metadata: { resourceVersion: metadata.resourceVersion, finalizers: rest } });
}

function ifUnchanged({ metadata: { resourceVersion } }: KubeObject): object {
  return { metadata: { resourceVersion } };
}
