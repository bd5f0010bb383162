import { messageOf } from "../base/text.ts";
import type { KubeObject } from "../kube/object.ts";
import type { ReviewContext, RuleError } from "../admission/context.ts";
import { isDenial, type Finding } from "../admission/finding.ts";
import type { Handler } from "../admission/handler.ts";
import { reportingChanges } from "./unapplied-mutations.ts";
import { runPipeline } from "../admission/pipeline.ts";
import { writeOf } from "../admission/request.ts";
import { requesterUnknown, unknownUser } from "../admission/requester.ts";

export interface StoredFindings {
  /** What the rules find in the object as it is stored. */
  faults: Finding[];
  /** What the mutations would change in it. These are warnings, or unchecked. */
  changes: Finding[];
}

/**
 * Reviews a stored object as if it were being created, for `audit` and the background audit. The context's readers must
 * hide the object. Gives nothing for an object that no handler selects.
 */
export async function reviewStored(
  handlers: readonly Handler[],
  object: KubeObject,
  context: ReviewContext,
): Promise<StoredFindings | undefined> {
  const write = writeOf(object, { user: unknownUser });
  const changes: Finding[] = [];
  const watched = handlers.map((handler) => reportingChanges(handler, changes));
  const validated = await runPipeline(handlers, write, context, { only: "validate" });
  // With every rule off, a mutation still edits the object, and its refusal does not stop the next handler.
  const mutated = await runPipeline(watched, write, { ...context, modeOf: () => "off" }, { only: "mutate" });
  if (!validated.wasReviewed && !mutated.wasReviewed) return undefined;
  const unchecked = mutated.findings.filter(({ severity }) => severity === "unchecked");
  // Both phases refuse an object that is past a limit.
  const failed = mutated.findings
    .filter((finding) => isDenial(finding) && !validated.findings.some(({ rule }) => rule === finding.rule))
    .map((finding): Finding => ({ ...finding, severity: "warn" }));
  // A handler whose selector cannot be decided has its mutations both run and reported as unchecked.
  const certain = changes.filter(({ rule }) => !unchecked.some((finding) => finding.rule === rule));
  return {
    faults: validated.findings.filter(isAboutTheObject),
    changes: [...certain, ...unchecked, ...failed].filter(isAboutTheObject),
  };
}

/** A rule that throws on one object costs one finding, and does not end a run over many. */
export function ruleFailure({ rule, cause }: RuleError, severity: "deny" | "warn"): Finding {
  const message = `the rule failed, as it would in the webhook: ${messageOf(cause)}`;
  return { rule, severity, field: "", message, fix: "Report this to the operator's maintainers." };
}

// Nobody is asking, so a rule about who asks has nothing to say of a stored object.
function isAboutTheObject({ message }: Finding): boolean {
  return !message.endsWith(requesterUnknown);
}
