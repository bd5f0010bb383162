import type { ReviewContext } from "../admission/context.ts";
import { isDenial, type Finding } from "../admission/finding.ts";
import type { Handler } from "../admission/handler.ts";
import { runPipeline } from "../admission/pipeline.ts";
import { writeOf } from "../admission/request.ts";
import type { AdmissionRequest } from "../admission/rule.ts";
import type { Draft } from "../client/client.ts";
import type { KubeObject } from "../kube/object.ts";
import type { Access } from "../kube/permissions.ts";
import { subresourceIn } from "../kube/subresources.ts";
import { MemoryReader } from "./memory-reader.ts";

/** A write to review. With `oldObject` it is an update, and otherwise a create, unless `operation` says so. */
export interface Admission<T extends KubeObject> extends Partial<
  Pick<AdmissionRequest, "operation" | "user" | "dryRun" | "subresource">
> {
  object: Draft<T>;
  oldObject?: Draft<T>;
  /** Everything that the cluster holds. */
  cluster?: readonly KubeObject[];
  /** Answers `requesterCan`. By default, the requester may do nothing. */
  requesterCan?(access: Access): boolean;
}

/** What the webhooks would answer. */
export interface Verdict<T> {
  allowed: boolean;
  findings: Finding[];
  /** The object after the mutations. */
  object: T;
}

/**
 * Runs a handler's mutations and rules, as the webhooks would, over a cluster in memory. The schema is not checked.
 * @example
 * const { findings } = await admit(backups, { object: backup, cluster: [claim] });
 */
export async function admit<T extends KubeObject>(
  handler: Handler<T>,
  given: Admission<NoInfer<T>>,
): Promise<Verdict<T>> {
  const reader = new MemoryReader(given.cluster ?? []);
  const context: ReviewContext = {
    reader: () => reader,
    authorize: (_user, access) => Promise.resolve(given.requesterCan?.(access) ?? false),
  };
  const { apiVersion, kind } = handler.kind;
  const typed = (draft: Draft<T>): KubeObject => ({ ...draft, apiVersion, kind }) as KubeObject;
  const details = {
    subresource: subresourceIn(handler.kind)?.name,
    ...given,
    oldObject: given.oldObject && typed(given.oldObject),
  };
  const { object, findings } = await runPipeline([handler], writeOf(typed(given.object), details), context);
  return { allowed: !findings.some(isDenial), findings, object: object as T };
}
