import { isAtOrBelow } from "../base/field-path.ts";
import { sameJson } from "../base/json.ts";
import type { KubeObject } from "../kube/object.ts";
import { subresourceIn } from "../kube/subresources.ts";
import { modeOf, warnOfFailure, type ReviewContext } from "./context.ts";
import { asUnchecked, isDenial, notChecked, type Finding, type Unanswerable } from "./finding.ts";
import type { Handler } from "./handler.ts";
import { selects, type Phase } from "./match.ts";
import { mutate, type Mutated } from "./mutate.ts";
import { isWellTyped, requestFor, type Write } from "./request.ts";
import type { AdmissionRequest, Limits } from "./rule.ts";
import { asUpdateOfParent } from "./scale.ts";
import { mayRatchet, validate } from "./validate.ts";
import { waive } from "./waive.ts";

export interface PipelineOptions {
  /** The API server calls a webhook once for each phase. Other callers run both. */
  only?: Phase;
  /** True when an API server sent the request. It has applied the selectors, and will apply the failure policy. */
  isMatched?: boolean;
  /** Stands in for the API server between the phases. It gives its own findings, and the object to validate, if any. */
  checkSchema?(mutated: KubeObject): { findings: Finding[]; object: KubeObject | undefined };
}

export interface PipelineResult {
  findings: Finding[];
  /** The object after the mutations. */
  object: KubeObject;
  /** False when no handler's selectors match the object. */
  wasReviewed: boolean;
}

/** Every verdict is reached here: in the webhook, `check`, `audit` and `admit`. */
export async function runPipeline(
  handlers: readonly Handler[],
  write: Write,
  context: ReviewContext,
  options: PipelineOptions = {},
): Promise<PipelineResult> {
  const result: PipelineResult = { findings: [], object: write.object, wasReviewed: false };
  const { findings } = result;
  const undecided: string[] = [];
  const add = (found: readonly Finding[]): void => {
    for (const finding of found) findings.push(uncheckedIfUndecided(finding, undecided));
  };

  async function runPhase(phase: Phase, start: KubeObject): Promise<KubeObject> {
    let object = start;
    for (const handler of handlers) {
      // The API server stops at the first mutating webhook that refuses, and calls all the validating ones.
      if (!handles(handler, phase, write) || (phase === "mutate" && findings.some(isDenial))) continue;
      const run = options.isMatched ? runHandler : runIfSelected;
      const step = await run(handler, phase, { ...write, object }, context);
      if (!step) continue;
      result.wasReviewed = true;
      object = step.object;
      undecided.push(...step.undecided);
      add(step.findings);
    }
    return object;
  }

  if (options.only !== "validate") result.object = await runPhase("mutate", write.object);
  const checked = options.checkSchema?.(result.object) ?? { findings: [], object: result.object };
  const refusedFields = findings.filter(isDenial).map(({ field }) => field);
  add(checked.findings.filter(({ field }) => !refusedFields.includes(field)));
  if (options.only !== "mutate" && checked.object && !findings.some(isDenial))
    await runPhase("validate", checked.object);
  return result;
}

function handles({ kind, plan: { match } }: Handler, phase: Phase, { operation, subresource }: Write): boolean {
  if (subresource && !subresourceIn(kind)) return phase === "validate" && match.covered.includes(subresource);
  return match.operations[phase].includes(operation);
}

/** One handler's part in one phase: limits, then either its mutations, or its rules, waivers and claims. */
async function runHandler(handler: Handler, phase: Phase, sent: Write, context: ReviewContext): Promise<Mutated> {
  const { kind, plan } = handler;
  const isScale = sent.subresource === "scale" && sent.object.kind !== kind.kind;
  const write = isScale ? await asUpdateOfParent(kind, sent, context) : sent;
  const request = requestFor(write.object, write, plan.sameSpec);
  let step: Mutated = { object: sent.object, findings: [], undecided: [] };
  // The API server refuses a value of the wrong type next, and says so better than a mutation tripping over it.
  if (phase === "mutate" && !isWellTyped(kind, request.object)) return step;

  if (plan.limits && isPastLimits(plan.limits, request)) {
    const findings = await validate([plan.limits], request, context);
    // The validating phase follows an admitted mutating one, and gives the warnings.
    step.findings = phase === "validate" || findings.some(isDenial) ? findings : [];
    return step;
  }
  if (phase === "mutate") step = await mutate(handler, request, context);
  else {
    const rules = plan.rulesBySubresource.get(request.subresource) ?? plan.rules[request.operation];
    step.findings = await validate(rules, request, context);
  }
  if (plan.waive && step.findings.some(isDenial)) step.findings = await waive(handler, request, step.findings, context);

  const takesKeys = phase === "validate" && plan.unique.length > 0 && !request.subresource;
  if (takesKeys && context.claim && !step.findings.some(isDenial)) {
    const waived = step.findings.flatMap(({ rule, waived }) => (waived ? rule : []));
    const enforced = plan.unique.filter((key) => modeOf(key, context) === "deny" && !waived.includes(key.id));
    step.findings.push(...(await context.claim(kind, { declared: plan.unique, enforced }, request)));
  }
  return step;
}

function isPastLimits(limits: Limits, request: AdmissionRequest): boolean {
  const { operation, object, oldObject } = request;
  if (operation === "delete") return false;
  if (limits.exceeded(object).length > 0) return true;
  // Removing a finalizer can bring an object back within a limit, and must not then meet faults that it always had.
  return oldObject !== undefined && mayRatchet(limits, request) && limits.exceeded(oldObject).length > 0;
}

/** Does the API server's part around one handler: its selectors, and its failure policy. */
async function runIfSelected(
  handler: Handler,
  phase: Phase,
  write: Write,
  context: ReviewContext,
): Promise<Mutated | undefined> {
  const { match } = handler.plan;
  const selected = await selects(match, write, context.reader("verdict"));
  if (selected === false) return undefined;
  const around = match.failurePolicy === "Ignore" ? { ...context, reportFailure: warnOfFailure } : context;
  const step = await runHandler(handler, phase, write, around);
  return selected === true ? step : perhapsNotSelected(handler, write.object, step, selected);
}

/** A handler that finds and changes nothing gives the same verdict whether or not it applies. Any other is unchecked. */
function perhapsNotSelected({ plan }: Handler, object: KubeObject, step: Mutated, why: Unanswerable): Mutated {
  const findings = step.findings.map((finding): Finding => {
    const message = `not checked: ${why.message} (if the rule applies: ${finding.message})`;
    return finding.severity === "unchecked" ? finding : asUnchecked(finding, message);
  });
  const unapplied = sameJson(object, step.object) ? [] : plan.mutations;
  return {
    object,
    findings: [...unapplied.map((mutation) => notChecked(mutation, "unchecked", why)), ...findings],
    undecided: [...step.undecided, ...unapplied.flatMap(({ sets = [] }) => sets)],
  };
}

/** A fault proves nothing when it is in a field that a mutation might have set, had that mutation been able to run. */
function uncheckedIfUndecided(finding: Finding, undecided: readonly string[]): Finding {
  if (finding.severity === "unchecked" || !undecided.some((field) => isAtOrBelow(finding.field, field))) return finding;
  const message = `not checked, since a mutation may set it (as written: ${finding.message})`;
  return asUnchecked(finding, message);
}
