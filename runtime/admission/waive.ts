import { messageOf } from "../base/text.ts";
import type { ReviewContext } from "./context.ts";
import { isDenial, Unanswerable, type Finding } from "./finding.ts";
import type { Handler } from "./handler.ts";
import type { AdmissionRequest } from "./rule.ts";

/** Lowers to warnings the denials that the handler's `waive` excuses. If it fails, the denials stand. */
export async function waive(
  { plan }: Handler,
  request: AdmissionRequest,
  findings: readonly Finding[],
  context: ReviewContext,
): Promise<Finding[]> {
  const enforced = new Set(plan.documented.filter(({ alwaysEnforced }) => alwaysEnforced).map(({ id }) => id));
  const ids = new Set(findings.filter((found) => isDenial(found) && !enforced.has(found.rule)).map(({ rule }) => rule));
  const [cluster, now] = [context.reader("warning"), context.now ?? new Date()];
  const reasons = new Map<string, string | undefined>();
  for (const rule of ids) {
    try {
      const waiver = await plan.waive?.({ rule, request, now }, cluster);
      reasons.set(rule, typeof waiver === "object" ? waiver.reason : waiver);
      if (typeof waiver === "object") context.onWaivedUntil?.(waiver.until);
    } catch (error) {
      const severity = error instanceof Unanswerable ? "unchecked" : "warn";
      return [...findings, { rule, severity, field: "", message: `not checked for a waiver: ${messageOf(error)}` }];
    }
  }
  return findings.map((finding) => {
    const reason = isDenial(finding) ? reasons.get(finding.rule) : undefined;
    // The reason comes first, since a long warning is cut at its end.
    return reason ? { ...finding, severity: "warn", message: `${reason}: ${finding.message}`, waived: true } : finding;
  });
}
