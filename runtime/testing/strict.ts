import { warnOfFailure, type ReviewContext } from "../admission/context.ts";
import type { Handler } from "../admission/handler.ts";
import { runPipeline } from "../admission/pipeline.ts";
import type { Write } from "../admission/request.ts";
import { jsonPatch } from "../base/json-patch.ts";
import { nameList } from "../base/text.ts";
import { resourceName } from "../kube/kind.ts";
import type { Access, Permission } from "../kube/permissions.ts";
import { defaulted } from "./memory-reader.ts";

/** Throws if RBAC rules made from `permissions` would refuse one of the calls. `who` names their maker. */
export function requireDeclared(who: string, calls: readonly Access[], permissions: readonly Permission[]): void {
  const refused = calls.filter((call) => !permissions.some((permission) => permits(permission, call)));
  const advice = refused.map(({ verb, kind, subresource, namespace }) => {
    const resource = subresource ? `${resourceName(kind)}/${subresource}` : resourceName(kind);
    const field = verb === "get" || verb === "list" ? "reads" : "permissions";
    return `${who} may not ${verb} ${resource}${namespace ? ` in ${namespace}` : ""}: declare that in its "${field}"`;
  });
  if (advice.length > 0) throw new Error([...new Set(advice)].join("\n"));
}

function permits({ kind, verbs, subresource, namespace, name }: Permission, access: Access): boolean {
  if (resourceName(kind) !== resourceName(access.kind) || subresource !== access.subresource) return false;
  const isInScope = (!namespace || namespace === access.namespace) && (!name || name === access.name);
  return isInScope && verbs.some((verb) => verb === access.verb);
}

/**
 * Throws if the mutations change their own result, which is `write.object`. The API server calls them again whenever
 * another webhook changes the object, and on every update.
 */
export async function requireIdempotent(handler: Handler, write: Write, given: ReviewContext): Promise<void> {
  const context = { ...given, reportFailure: warnOfFailure };
  async function changesBy(mutations: Handler["plan"]["mutations"]): Promise<string[]> {
    const only = { ...handler, plan: { ...handler.plan, mutations } };
    const { object } = await runPipeline([only], write, context, { isMatched: true, only: "mutate" });
    return jsonPatch(write.object, defaulted(handler.kind, object)).map(({ path }) => path);
  }
  const changed = await changesBy(handler.plan.mutations);
  if (changed.length === 0) return;
  const culprits: string[] = [];
  for (const mutation of handler.plan.mutations) {
    if ((await changesBy([mutation])).length > 0) culprits.push(mutation.id);
  }
  throw new Error(`mutation ${nameList(culprits)} is not idempotent: a second run changes ${nameList(changed)}`);
}
