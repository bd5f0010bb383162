import { Unanswerable } from "../../runtime/admission/finding.ts";
import type { Handler } from "../../runtime/admission/handler.ts";
import type { Faults, Mutation, Rule } from "../../runtime/admission/rule.ts";
import { messageOf } from "../../runtime/base/text.ts";
import { ApiError } from "../../runtime/client/api-error.ts";
import type { Reader } from "../../runtime/kube/reader.ts";
import { View } from "./view.ts";

/** The same handler, except that a rule which throws costs one finding, and not the whole run. */
export function guarded({ kind, plan }: Handler): Handler {
  const guardRule = (rule: Rule): Rule => ({
    ...rule,
    check: (request, cluster) => contain(() => rule.check(request, cluster), cluster),
  });
  const guardMutation = (mutation: Mutation): Mutation => ({
    ...mutation,
    mutate: (request, cluster) => contain(() => mutation.mutate(request, cluster), cluster),
  });
  const rules = { ...plan.rules, create: plan.rules.create.map(guardRule), update: plan.rules.update.map(guardRule) };
  return { kind, plan: { ...plan, rules, mutations: plan.mutations.map(guardMutation) } };
}

async function contain(run: () => Faults | Promise<Faults>, cluster: Reader): Promise<Faults> {
  try {
    const faults = await run();
    return faults && Symbol.iterator in faults ? [...faults] : faults;
  } catch (cause) {
    if (cause instanceof Unanswerable || cause instanceof ApiError) throw cause;
    if (cluster instanceof View && cluster.sawUnvalidated) {
      throw new Unanswerable(`the rule failed, perhaps on a malformed object: ${messageOf(cause)}`, { cause });
    }
    const fix = "Report this to the operator's maintainers.";
    return { field: "", message: `the rule failed, as it would in the webhook: ${messageOf(cause)}`, fix };
  }
}
