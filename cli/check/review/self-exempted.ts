import { asUnchecked, isDenial } from "../../../runtime/admission/finding.ts";
import { nameList } from "../../../runtime/base/text.ts";
import { titleOf } from "../report.ts";
import type { Prediction, ReviewOptions } from "./admission.ts";
import { kindId } from "./existing-objects.ts";
import type { Overlay } from "./overlay.ts";
import { settle } from "./settle.ts";
import type { Submission } from "./submission.ts";

/**
 * Whoever may apply an object may not be allowed to apply the policy that lets it pass. So the files are reviewed again
 * without their own policies, and each denial that this brings is added to its prediction as unchecked.
 */
export async function markSelfExempted(
  predictions: Map<Submission, Prediction>,
  overlay: Overlay,
  options: ReviewOptions,
): Promise<void> {
  const isPolicy = ({ kind }: Submission): boolean => kind.definition?.isPolicy === true;
  const all = [...predictions.keys()];
  const policies = all.filter(isPolicy);
  if (policies.length === 0) return;
  const others = all.filter((submission) => !isPolicy(submission));
  for (const [submission, without] of await settle(others, overlay.withoutSubmissions(), options)) {
    const { findings, kindsRead } = predictions.get(submission) as Prediction;
    const lifted = findings.some(isDenial) ? [] : without.findings.filter(isDenial);
    for (const denial of lifted) {
      const read = policies.filter(({ kind }) => kindsRead.has(kindId(kind))).map(({ subject }) => titleOf(subject));
      const cause = `it passes only thanks to policy among the checked files (${nameList(read, 3)})`;
      findings.push(asUnchecked(denial, `not checked: ${cause}. Without that: ${denial.message}`));
    }
  }
}
