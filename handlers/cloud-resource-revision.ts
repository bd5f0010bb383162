import type { CloudResource } from "../apis/cloud-resource.ts";
import type { Order } from "../apis/generated-configuration.ts";
import { pastLimitOf } from "../apis/limits.ts";
import type { PlanRef } from "../apis/references.ts";
import {
  isOffered,
  offeredInOrder,
  planVersionKey,
  Revision,
  revisionsOfPlan,
  revisionsWithKey,
  type OfferedRevision,
} from "../apis/revision.ts";
import type { Fault, Reader, Rule } from "../index.ts";

// A CloudResource's rules read Revisions directly: a Plan is derived from them, and may not have caught up.

/** The plan's Revisions, oldest version first. */
export async function offeredRevisions(plan: string, cluster: Reader): Promise<readonly OfferedRevision[]> {
  return offeredInOrder(await cluster.list(Revision, { where: revisionsOfPlan(plan), expect: "some" }));
}

export async function revisionOf(
  { name, revision }: Partial<PlanRef> = {},
  cluster: Reader,
): Promise<OfferedRevision | undefined> {
  if (!name || !revision) return undefined;
  return (
    await cluster.list(Revision, { where: revisionsWithKey(planVersionKey({ name, revision })), expect: "some" })
  ).find(isOffered);
}

/** A check that has nothing to say when the Revision is missing or past a limit, since other rules report those. */
export function againstRevision(
  check: (order: Order, revision: OfferedRevision, cluster: Reader) => Iterable<Fault> | Promise<Iterable<Fault>>,
): Rule<CloudResource>["check"] {
  return async ({ object }, cluster) => {
    const revision = await revisionOf(object.spec?.plan, cluster);
    return revision && !pastLimitOf(revision) ? check(object as Order, revision, cluster) : undefined;
  };
}
