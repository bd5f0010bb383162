import type { ReviewContext, RuleError } from "../admission/context.ts";
import { isDenial, type Finding } from "../admission/finding.ts";
import type { Handler } from "../admission/handler.ts";
import { runPipeline } from "../admission/pipeline.ts";
import { writeOf } from "../admission/request.ts";
import { requesterUnknown, unknownUser } from "../admission/requester.ts";
import type { Mutation } from "../admission/rule.ts";
import { fieldChanges } from "../base/field-path.ts";
import { cloneJson, stringifyJson } from "../base/json.ts";
import { messageOf, nameList, printable } from "../base/text.ts";
import { kinds } from "../kube/builtin-kinds.ts";
import { sameKind } from "../kube/kind.ts";
import type { KubeObject } from "../kube/object.ts";

const maxValueLength = 60;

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

/** The same handler, whose mutations each add a warning to `changes` when they change the object. */
function reportingChanges(handler: Handler, changes: Finding[]): Handler {
  const mutations = handler.plan.mutations.map((mutation): Mutation => ({
    ...mutation,
    async mutate(request, cluster) {
      const before = cloneJson(request.object) as KubeObject;
      const result = await mutation.mutate(request, cluster);
      // A generator makes its edits only as it is run.
      const faults = result && Symbol.iterator in result ? [...result] : result;
      const change = pendingChange(mutation, before, request.object as KubeObject);
      if (change) changes.push(change);
      return faults;
    },
  }));
  return { ...handler, plan: { ...handler.plan, mutations } };
}

function pendingChange({ id: rule }: Mutation, before: KubeObject, after: KubeObject): Finding | undefined {
  // The API server drops nulls, and many empty maps and lists, so such an edit would be reported for ever.
  const edits = [...fieldChanges(before, after)].filter(({ old, value }) => !isEmpty(old) || !isEmpty(value));
  const [first] = edits;
  if (!first) return undefined;
  const described = edits.map(({ field, value }) => {
    if (value === undefined) return `remove ${field}`;
    if (sameKind(before, kinds.Secret)) return `set ${field}`;
    return `set ${field} to ${printable(stringifyJson(value), maxValueLength)}`;
  });
  const fix = "Make that change in the manifest and apply it. Otherwise a later write may make it for you.";
  return { rule, severity: "warn", field: first.field, message: `a mutation would now ${nameList(described)}`, fix };
}

function isEmpty(value: unknown): boolean {
  return value === undefined || value === null || (typeof value === "object" && Object.keys(value).length === 0);
}
