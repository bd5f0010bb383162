import { warnOfFailure, type ReviewContext } from "../admission/context.ts";
import { isDenial, type Finding } from "../admission/finding.ts";
import type { Handler } from "../admission/handler.ts";
import { runPipeline } from "../admission/pipeline.ts";
import { writeOf } from "../admission/request.ts";
import type { AdmissionRequest } from "../admission/rule.ts";
import type { Draft } from "../client/client.ts";
import type { InlineObject } from "../kube/builtin-kinds.ts";
import type { KubeObject } from "../kube/object.ts";
import { permissionOn, readVerbs, type Access } from "../kube/permissions.ts";
import { subresourceIn } from "../kube/subresources.ts";
import { assemble, type Flags, type Operator } from "../operator/operator.ts";
import { defaulted, MemoryReader } from "./memory-reader.ts";
import { requireDeclared, requireIdempotent } from "./strict.ts";

/** A write to review. With `oldObject` it is an update, and otherwise a create, unless `operation` says so. */
export interface Admission<T extends KubeObject> extends Partial<
  Pick<AdmissionRequest, "operation" | "user" | "dryRun" | "subresource">
> {
  object: Draft<T>;
  oldObject?: Draft<T>;
  /** Everything that the cluster holds. */
  cluster?: readonly InlineObject[];
  /** Answers `requesterCan`. By default, the requester may do nothing. */
  requesterCan?(access: Access): boolean;
  /** Throws if a mutation is not idempotent, or if anything is read that the handler's `reads` do not cover. */
  strict?: boolean;
}

/** What the webhooks would answer. */
export interface Verdict<T> {
  allowed: boolean;
  findings: Finding[];
  /** The object after the defaults and the mutations. */
  object: T;
}

/**
 * Runs a handler's mutations and rules, as the webhooks would, over a cluster in memory. The schema's defaults
 * are applied, and the schema is not checked. Given a whole operator, it runs its handlers of the object's `kind`. So
 * `extendGatehouse({ rules })` runs an extension's rules, and the Guardrails in `cluster`.
 * @example
 * const { findings } = await admit(backups, { object: backup, cluster: [claim] });
 */
export async function admit<T extends KubeObject = KubeObject & Record<string, unknown>, F extends Flags = Flags>(
  reviewer: Handler<T> | Operator<F>,
  given: Admission<NoInfer<T>>,
): Promise<Verdict<T>> {
  if (Array.isArray(reviewer)) throw new Error("admit takes one handler: pick the one for the object's kind");
  const { kind: givenKind } = given.object as Partial<KubeObject>;
  const isForObject = ({ kind }: Handler): boolean => kind.kind === givenKind && !subresourceIn(kind);
  const handlers = (
    "plan" in reviewer ? [reviewer] : assemble(reviewer, {}).handlers.filter(isForObject)
  ) as Handler<T>[];
  const [handler] = handlers;
  if (!handler) throw new Error(`the operator has no handler for the object's kind, which is ${givenKind}`);
  let reader = new MemoryReader(given.cluster ?? []);
  const context: ReviewContext = {
    reader: () => reader,
    authorize: (_user, access) => Promise.resolve(given.requesterCan?.(access) ?? false),
  };
  const { apiVersion, kind } = handler.kind;
  if (givenKind && givenKind !== kind) throw new Error(`the handler is for ${kind}, and the object is a ${givenKind}`);
  const typed = (draft: object): T => defaulted(handler.kind, { ...draft, apiVersion, kind } as T);
  const [subresource, oldObject] = [subresourceIn(handler.kind)?.name, given.oldObject && typed(given.oldObject)];
  const write = writeOf(typed(given.object), { subresource, ...given, oldObject });
  // The API server fills in defaults again after a mutation, which may have added an object that has some.
  const checkSchema = (mutated: object): { findings: []; object: T } => ({ findings: [], object: typed(mutated) });
  const { findings, ...outcome } = await runPipeline(handlers, write, context, { checkSchema });
  const object = defaulted(handler.kind, outcome.object as T);
  for (const handler of given.strict && outcome.wasReviewed ? handlers : []) {
    // This run leaves the selectors out, because in a cluster it is the API server that reads the Namespace for them.
    reader = new MemoryReader(given.cluster ?? []);
    await runPipeline([handler], write, { ...context, reportFailure: warnOfFailure }, { isMatched: true, checkSchema });
    const declared = handler.plan.reads.map((source) => permissionOn(source, readVerbs));
    requireDeclared(`the ${kind} handler`, reader.calls, [...declared, ...handler.plan.permissions]);
    await requireIdempotent(handler, { ...write, object }, context);
  }
  return { allowed: !findings.some(isDenial), findings, object };
}
