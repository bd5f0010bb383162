import { isDenial, type Finding } from "../../runtime/admission/finding.ts";
import { runPipeline } from "../../runtime/admission/pipeline.ts";
import { writeOf } from "../../runtime/admission/request.ts";
import { requesterUnknown, unknownUser } from "../../runtime/admission/requester.ts";
import { keyOf, type KubeObject } from "../../runtime/kube/object.ts";
import type { Known } from "./catalog.ts";
import { offlineContext } from "./context.ts";
import type { Overlay } from "./overlay.ts";
import { reportingChanges } from "./pending-changes.ts";
import { View } from "./view.ts";

export interface StoredFindings {
  /** What the rules find in the object as it is stored. */
  faults: Finding[];
  /** What the mutations would change in it. These are warnings, or unchecked. */
  changes: Finding[];
}

/** Reviews a stored object as if it were being created. Gives nothing for an object that no handler selects. */
export async function reviewStored(
  { kind, handlers }: Known,
  object: KubeObject,
  overlay: Overlay,
): Promise<StoredFindings | undefined> {
  const reviewed = { kind, key: keyOf(object.metadata), order: undefined, kindsRead: new Set<string>() };
  const context = offlineContext(overlay.existing, () => new View(overlay, reviewed));
  const write = writeOf(object, { user: unknownUser });
  const changes: Finding[] = [];
  const watched = handlers.map((handler) => reportingChanges(handler, changes));
  const validated = await runPipeline(handlers, write, context, { only: "validate" });
  // With every rule off, a mutation still edits the object, and its refusal does not stop the next handler.
  const mutated = await runPipeline(watched, write, { ...context, modeOf: () => "off" }, { only: "mutate" });
  if (!validated.wasReviewed && !mutated.wasReviewed) return undefined;
  const unchecked = mutated.findings.filter(({ severity }) => severity === "unchecked");
  const failed = mutated.findings.filter(isDenial).map((finding): Finding => ({ ...finding, severity: "warn" }));
  // A handler whose selector cannot be decided has its mutations both run and reported as unchecked.
  const certain = changes.filter(({ rule }) => !unchecked.some((finding) => finding.rule === rule));
  return {
    faults: validated.findings.filter(isAboutTheObject),
    changes: [...certain, ...unchecked, ...failed].filter(isAboutTheObject),
  };
}

// Nobody is asking, so a rule about who asks has nothing to say of a stored object.
function isAboutTheObject({ message }: Finding): boolean {
  return !message.endsWith(requesterUnknown);
}
