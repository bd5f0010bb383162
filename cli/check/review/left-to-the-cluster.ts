import type { Finding } from "../../../runtime/admission/finding.ts";
import type { Prediction } from "./admission.ts";
import type { Submission } from "./submission.ts";

/** Says what a cluster would also hold the manifest to, so that silence is never taken for a pass. */
export function leftToTheCluster({ object, guardedAs }: Submission, { mutated }: Prediction): Finding[] {
  if (!(mutated ?? object) || !guardedAs) return [];
  const message = `not checked: the rules see ${guardedAs}, and only an API server can convert to that`;
  return [{ rule: "manifest/conversion", severity: "unchecked", field: "apiVersion", message }];
}
