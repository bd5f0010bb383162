import { asUnchecked } from "../../../runtime/admission/finding.ts";
import type { ReviewContext } from "../../../runtime/admission/context.ts";
import { ruleFailure } from "../../../runtime/audit/stored-object.ts";
import { messageOf } from "../../../runtime/base/text.ts";
import { ApiError } from "../../../runtime/client/api-error.ts";
import type { ExistingObjects } from "./existing-objects.ts";
import { View } from "./view.ts";

/** The pipeline's surroundings for `check` and `audit`, where a rule that throws costs one finding and not the run. */
export function offlineContext({ authorize, now }: ExistingObjects, reader: () => View): ReviewContext {
  return {
    reader,
    authorize,
    now,
    reportFailure(error, severity, used) {
      const { rule, cause } = error;
      // The cluster could not be read, which is no fault of the rule's or of the manifest's.
      if (cause instanceof ApiError) return undefined;
      if (used instanceof View && used.sawUnvalidated) {
        const message = `not checked: the rule failed, perhaps on a malformed object: ${messageOf(cause)}`;
        return asUnchecked({ rule, severity, field: "", message });
      }
      return ruleFailure(error, severity);
    },
  };
}
