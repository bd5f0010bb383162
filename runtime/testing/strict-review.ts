import { warnOfFailure, type ReviewContext } from "../admission/context.ts";
import type { Handler } from "../admission/handler.ts";
import { runPipeline } from "../admission/pipeline.ts";
import type { Write } from "../admission/request.ts";
import { jsonPatch } from "../base/json-patch.ts";
import { nameList } from "../base/text.ts";
import type { KubeObject } from "../kube/object.ts";
import { permissionOn, readVerbs } from "../kube/permissions.ts";
import { requireDeclared } from "./declared-access.ts";
import { defaulted, type MemoryReader } from "./memory-reader.ts";

/** Throws if the handler, on this write, reads something that the RBAC rules made from it would not let it read. */
export async function requireDeclaredReads(
  handler: Handler,
  write: Write,
  context: ReviewContext,
  reader: MemoryReader,
): Promise<void> {
  const options: Parameters<typeof runPipeline>[3] = {
    // Selectors are left out, because in a cluster it is the API server that reads the Namespace for them.
    isMatched: true,
    checkSchema: (mutated) => ({ findings: [], object: defaulted(handler.kind, mutated) }),
  };
  await runPipeline([handler], write, { ...context, reader: () => reader, reportFailure: warnOfFailure }, options);
  const { reads, permissions } = handler.plan;
  const declared = [...reads.map((source) => permissionOn(source, readVerbs)), ...permissions];
  requireDeclared(`the ${handler.kind.kind} handler`, reader.calls, declared);
}

/**
 * Throws if the mutations change their own result, which is `write.object`. The API server calls them again whenever
 * another webhook changes the object, and on every update.
 */
export async function requireIdempotent(handler: Handler, write: Write, context: ReviewContext): Promise<void> {
  async function changesBy(mutations: Handler["plan"]["mutations"]): Promise<string[]> {
    const only = { ...handler, plan: { ...handler.plan, mutations } };
    const { object } = await runPipeline(
      [only],
      write,
      { ...context, reportFailure: warnOfFailure },
      { isMatched: true, only: "mutate" },
    );
    return jsonPatch(write.object, defaulted<KubeObject>(handler.kind, object)).map(({ path }) => path);
  }
  const changed = await changesBy(handler.plan.mutations);
  if (changed.length === 0) return;
  const culprits: string[] = [];
  for (const mutation of handler.plan.mutations) {
    if ((await changesBy([mutation])).length > 0) culprits.push(mutation.id);
  }
  throw new Error(`mutation ${nameList(culprits)} is not idempotent: a second run changes ${nameList(changed)}`);
}
