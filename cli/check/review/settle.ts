import { remembered } from "../../../runtime/base/remembered.ts";
import { asUnchecked, isDenial } from "../../../runtime/admission/finding.ts";
import { nameList } from "../../../runtime/base/text.ts";
import type { Kind } from "../../../runtime/kube/kind.ts";
import { titleOf } from "../report.ts";
import { admit, withoutWebhooks, type Prediction, type ReviewOptions } from "./admission.ts";
import { kindId } from "./existing-objects.ts";
import { Overlay, type FileEntry } from "./overlay.ts";
import type { Submission } from "./submission.ts";

const maxRounds = 10;
/** A few bytes can make a fault, which then takes a kilobyte of memory. */
const maxSchemaFaults = 100_000;

/**
 * Admits every submission against all the others. Lookups should find objects as mutated, and not find refused ones,
 * yet both depend on lookups. So it starts from the objects as written, and reviews again whatever read a kind that
 * then changed, until nothing does. That commonly takes two or three rounds.
 */
export async function settle(
  submissions: readonly Submission[],
  overlay: Overlay,
  options: ReviewOptions,
): Promise<Map<Submission, Prediction>> {
  const predictions = new Map<Submission, Prediction>();
  let faults = 0;
  for (const submission of submissions) {
    const asWritten = withoutWebhooks(submission);
    predictions.set(submission, asWritten);
    if ((faults += asWritten.findings.length) <= maxSchemaFaults) continue;
    throw new Error(
      `stopped at ${submission.manifest.file}, after ${maxSchemaFaults.toLocaleString("en")} schema faults`,
    );
  }
  let changed = updateOverlay(predictions, overlay);
  for (let round = 1; round <= maxRounds && changed.size > 0; round++) {
    for (const [submission, last] of predictions) {
      if (round > 1 && ![...last.kindsRead].some((id) => changed.has(id))) continue;
      // Two objects that refuse each other would flip between refused and admitted for ever, so the last round keeps denials.
      if (round === maxRounds && last.findings.some(isDenial)) continue;
      predictions.set(submission, await admit(submission, overlay, options));
    }
    changed = updateOverlay(predictions, overlay);
  }
  return predictions;
}

/** Returns the kinds that changed. */
function updateOverlay(predictions: ReadonlyMap<Submission, Prediction>, overlay: Overlay): Set<string> {
  const byKind = new Map<Kind, Map<string, FileEntry>>();
  for (const [{ kind, key, order, isChecked }, { admitted }] of predictions) {
    const entries = remembered(byKind, kind, () => new Map<string, FileEntry>());
    // A Namespace is often written in several places, and the last to be applied wins.
    if (!entries.has(key) || (!isChecked && admitted)) entries.set(key, { order, object: admitted });
  }
  return new Set([...byKind].filter(([kind, entries]) => overlay.replace(kind, entries)).map(([kind]) => kindId(kind)));
}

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
  for (const [submission, without] of await settle(
    others,
    new Overlay(overlay.existing, overlay.undeclared),
    options,
  )) {
    const { findings, kindsRead } = predictions.get(submission) as Prediction;
    const lifted = findings.some(isDenial) ? [] : without.findings.filter(isDenial);
    for (const denial of lifted) {
      const read = policies.filter(({ kind }) => kindsRead.has(kindId(kind))).map(({ subject }) => titleOf(subject));
      const cause = `it passes only thanks to policy among the checked files (${nameList(read, 3)})`;
      findings.push(asUnchecked(denial, `not checked: ${cause}. Without that: ${denial.message}`));
    }
  }
}
