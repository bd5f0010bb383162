import { isDenial } from "../../runtime/admission/finding.ts";
import type { Kind } from "../../runtime/kube/kind.ts";
import { admit, withoutWebhooks, type Outcome } from "./admission.ts";
import { kindId, remembered } from "./backdrop.ts";
import type { Laid, Overlay } from "./overlay.ts";
import type { Submission } from "./submission.ts";

const maxRounds = 10;

/**
 * Admits every submission against all the others. Lookups should find objects as mutated, and not find refused ones,
 * yet both depend on lookups. So it starts from the objects as written, and reviews again whatever read a kind that
 * then changed, until nothing does. That commonly takes two or three rounds.
 */
export async function settle(submissions: readonly Submission[], overlay: Overlay): Promise<Map<Submission, Outcome>> {
  const outcomes = new Map(submissions.map((submission) => [submission, withoutWebhooks(submission)]));
  let changed = layAll(outcomes, overlay);
  for (let round = 1; round <= maxRounds && changed.size > 0; round++) {
    for (const [submission, last] of outcomes) {
      if (round > 1 && ![...last.kindsRead].some((id) => changed.has(id))) continue;
      // Objects that refuse each other take turns for ever. The last round lets a denial stand.
      if (round === maxRounds && last.findings.some(isDenial)) continue;
      outcomes.set(submission, await admit(submission, overlay));
    }
    changed = layAll(outcomes, overlay);
  }
  return outcomes;
}

/** Returns the kinds that changed. */
function layAll(outcomes: ReadonlyMap<Submission, Outcome>, overlay: Overlay): Set<string> {
  const byKind = new Map<Kind, Map<string, Laid>>();
  for (const [{ kind, key, order, isChecked }, { admitted }] of outcomes) {
    const laid = remembered(byKind, kind, () => new Map<string, Laid>());
    // A Namespace is often written in several places, and the last to be applied wins.
    if (!laid.has(key) || (!isChecked && admitted)) laid.set(key, { order, object: admitted });
  }
  return new Set([...byKind].filter(([kind, laid]) => overlay.lay(kind, laid)).map(([kind]) => kindId(kind)));
}
