import { isAtOrBelow } from "../base/field-path.ts";
import type { KubeObject } from "../kube/object.ts";
import type { ReviewContext } from "./context.ts";
import { isDenial, type Finding } from "./finding.ts";
import type { Handler } from "./handler.ts";
import { selects, type Phase } from "./match.ts";
import { mutate } from "./mutate.ts";
import { requestFor, type Write } from "./request.ts";
import { validate } from "./validate.ts";

export interface PipelineOptions {
  /** The API server calls a webhook once for each phase. Other callers run both. */
  only?: Phase;
  /** Stands in for the API server between the phases. It gives its own findings, and the object to validate, if any. */
  checkSchema?(mutated: KubeObject): { findings: Finding[]; object: KubeObject | undefined };
}

export interface PipelineResult {
  findings: Finding[];
  /** The object after the mutations. */
  object: KubeObject;
}

/** Matches, mutates and validates one write. The webhook, `check`, `audit` and `admit` all get their verdicts here. */
export async function runPipeline(
  handlers: readonly Handler[],
  write: Write,
  context: ReviewContext,
  options: PipelineOptions = {},
): Promise<PipelineResult> {
  const isSent = ({ plan: { match } }: Handler, phase: Phase, object: KubeObject): boolean =>
    (options.only ?? phase) === phase && match.operations[phase].includes(write.operation) && selects(match, object);
  const undecided: string[] = [];
  const findings: Finding[] = [];
  const add = (found: readonly Finding[]): void => {
    for (const finding of found) findings.push(uncheckedIfUndecided(finding, undecided));
  };

  let { object } = write;
  for (const handler of handlers) {
    if (!isSent(handler, "mutate", object) || findings.some(isDenial)) continue;
    const mutated = await mutate(handler, requestFor(object, write, handler.plan.sameSpec), context);
    object = mutated.object;
    undecided.push(...mutated.undecided);
    add(mutated.findings);
  }

  const checked = options.checkSchema?.(object) ?? { findings: [], object };
  const refusedFields = findings.filter(isDenial).map(({ field }) => field);
  add(checked.findings.filter(({ field }) => !refusedFields.includes(field)));
  if (!checked.object || findings.some(isDenial)) return { findings, object };

  for (const handler of handlers) {
    if (!isSent(handler, "validate", checked.object)) continue;
    add(await validate(handler, requestFor(checked.object, write, handler.plan.sameSpec), context));
  }
  return { findings, object };
}

/** A fault proves nothing when it is in a field that a mutation might have set, had that mutation been able to run. */
function uncheckedIfUndecided(finding: Finding, undecided: readonly string[]): Finding {
  if (finding.severity === "unchecked" || !undecided.some((field) => isAtOrBelow(finding.field, field))) return finding;
  const message = `not checked, since a mutation may set it (as written: ${finding.message})`;
  return { ...finding, severity: "unchecked", message };
}
