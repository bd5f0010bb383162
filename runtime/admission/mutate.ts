import { cloneJson } from "../base/json.ts";
import type { KubeObject } from "../kube/object.ts";
import { findingsOf, isDenial, Unanswerable, type Finding } from "./finding.ts";
import type { Handler } from "./handler.ts";
import { isWellTyped } from "./request.ts";
import type { AdmissionRequest } from "./rule.ts";
import { modeOf, notChecked, validate, type Purpose, type ReviewContext } from "./validate.ts";

export interface Mutated {
  object: KubeObject;
  findings: Finding[];
  /** The fields that mutations might have set, had their lookups been answerable. */
  undecided: string[];
}

/** Runs the mutations in order, on a copy of the object. */
export async function mutate(handler: Handler, request: AdmissionRequest, context: ReviewContext): Promise<Mutated> {
  // The API server refuses a value of the wrong type next, and says so better than a mutation tripping over it.
  if (request.operation === "delete" || !isWellTyped(handler.kind, request.object)) {
    return { object: request.object, findings: [], undecided: [] };
  }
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
    const reader = context.reader(purpose, mutation);
    const mode = modeOf(mutation, context);
    try {
      const faults = await mutation.mutate({ ...request, object }, reader);
      const found = findingsOf(mutation, mode === "deny" ? "deny" : "warn", faults);
      // What it says about a spec that it may not touch would only mislead, or block the removal of a finalizer.
      const relevant = request.specUnchanged ? found.filter(({ field }) => field.startsWith("metadata")) : found;
      if (mode !== "off") for (const finding of relevant) findings.push(finding);
    } catch (error) {
      if (!(error instanceof Unanswerable)) throw error;
      findings.push(notChecked(mutation, "unchecked", error));
      undecided.push(...(mutation.sets ?? []));
    }
    usedCache ||= reader.usedCache === true;
    if (request.specUnchanged) object = { ...cloneJson(request.object), metadata: object.metadata };
  }
  return { object, findings, undecided, deniedFromCache: usedCache && findings.some(isDenial) };
}

// A denial here ends the request before validation, and the user should still hear of every other fault.
async function addValidation(
  handler: Handler,
  request: AdmissionRequest,
  context: ReviewContext,
  { object, findings }: Mutated,
): Promise<void> {
  // The object has not passed its schema, so a rule may well fail on it.
  const more = await validate(handler, { ...request, object }, context).catch(() => []);
  const reported = new Set(findings.filter(isDenial).map(({ field }) => field));
  for (const found of more) if (isDenial(found) && !reported.has(found.field)) findings.push(found);
}
