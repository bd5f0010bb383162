import { cloneJson } from "../base/json.ts";
import type { KubeObject } from "../kube/object.ts";
import { isStrict, modeOf, RuleError, type Purpose, type ReviewContext } from "./context.ts";
import { findingsOf, isDenial, notChecked, Unanswerable, type Finding } from "./finding.ts";
import type { Handler } from "./handler.ts";
import { hasSameSpec } from "./request.ts";
import { trackingUser } from "./requester.ts";
import type { AdmissionRequest } from "./rule.ts";
import { untilDeadline } from "./turns.ts";
import { validate } from "./validate.ts";

export interface Mutated {
  object: KubeObject;
  findings: Finding[];
  /** The fields that mutations might have set, had their lookups been answerable. */
  undecided: string[];
}

/** Runs the mutations in order, on a copy of the object. */
export async function mutate(handler: Handler, request: AdmissionRequest, context: ReviewContext): Promise<Mutated> {
  let result = await runMutations(handler, request, context, "verdict");
  if (result.deniedFromCache) result = await runMutations(handler, request, context, "confirmation");
  if (result.findings.some(isDenial)) await addValidation(handler, request, context, result);
  return result;
}

async function runMutations(
  { plan }: Handler,
  request: AdmissionRequest,
  context: ReviewContext,
  purpose: Purpose,
): Promise<Mutated & { deniedFromCache: boolean }> {
  let object = cloneJson(request.object);
  const findings: Finding[] = [];
  const undecided: string[] = [];
  let usedCache = false;
  for (const mutation of plan.mutations) {
    if (mutation.on && !mutation.on.includes(request.operation as "create" | "update")) continue;
    const before = request.specUnchanged ? cloneJson(object) : undefined;
    const reader = context.reader(purpose);
    const mode = modeOf(mutation, context);
    const severity = mode === "deny" ? "deny" : "warn";
    const tracked = request.specUnchanged ? trackingUser(request) : undefined;
    try {
      const work = mutation.mutate({ ...(tracked?.request ?? request), object }, reader);
      const done =
        work instanceof Promise
          ? await untilDeadline(
              work.then((faults) => [faults]),
              context.ticket,
            )
          : [work];
      if (!done) throw context.ticket?.signal?.reason;
      const [faults] = done;
      // A fault in a spec that the update leaves alone must not block the removal of a finalizer.
      const isRelevant = ({ field }: Finding): boolean => !tracked || tracked.readUser || field.startsWith("metadata");
      const found = findingsOf(mutation, severity, faults, isStrict(mutation, context));
      if (mode !== "off") findings.push(...found.filter(isRelevant));
    } catch (cause) {
      const error = new RuleError(mutation, cause);
      const reported =
        cause instanceof Unanswerable
          ? notChecked(mutation, "unchecked", cause)
          : context.reportFailure?.(error, "deny", reader);
      if (!reported) throw error;
      findings.push(reported);
      if (reported.severity === "unchecked") undecided.push(...(mutation.sets ?? []));
    }
    usedCache ||= reader.usedCache === true;
    // An update of metadata alone must not change the spec. Keeping the mutation's other edits would leave, say, a
    // label that says "injected" on a Pod with no sidecar.
    if (before && !hasSameSpec(object, before)) object = before;
  }
  return { object, findings, undecided, deniedFromCache: usedCache && findings.some(isDenial) };
}

// A mutation's denial ends the request before validation, and the user should still hear of every other fault.
async function addValidation(
  handler: Handler,
  request: AdmissionRequest,
  context: ReviewContext,
  { object, findings }: Mutated,
): Promise<void> {
  // The object has not passed its schema, so a rule that fails on it is not at fault.
  const lenient = { ...context, reportFailure: undefined };
  const more = await validate(handler.plan.rules[request.operation], { ...request, object }, lenient).catch(() => []);
  const reported = new Set(findings.filter(isDenial).map(({ field }) => field));
  for (const found of more) if (isDenial(found) && !reported.has(found.field)) findings.push(found);
}
