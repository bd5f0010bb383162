import type { Finding } from "../../../runtime/admission/finding.ts";
import { nameList } from "../../../runtime/base/text.ts";
import { schemaOf, withStatusOf } from "../../../runtime/simulator/object-validation.ts";
import { fieldsWithValidationRules } from "../../../runtime/simulator/validation-rules.ts";
import type { Prediction } from "./admission.ts";
import type { Submission } from "./submission.ts";

/** Says what a cluster would also hold the manifest to, so that silence is never taken for a pass. */
export function leftToTheCluster(
  { kind, object, isChecked, guardedAs }: Submission,
  { mutated }: Prediction,
): Finding[] {
  const final = mutated ?? object;
  if (!final) return [];
  const findings: Finding[] = [];
  const fields = fieldsWithValidationRules(schemaOf(kind, final.apiVersion), withStatusOf(kind, final, undefined));
  if (fields.length > 0) {
    const places = nameList(fields.map((field) => field || "the object"));
    findings.push({
      rule: "schema/validation-rules",
      // A gate on `unchecked` is about the operator's kinds, and should not stop at every other kind that has such rules.
      severity: isChecked ? "unchecked" : "warn",
      field: fields[0] ?? "",
      message: `not checked: only an API server evaluates the x-kubernetes-validations on ${places}`,
      fix: "Try it with kubectl apply --dry-run=server.",
    });
  }
  if (guardedAs) {
    const message = `not checked: the rules see ${guardedAs}, and only an API server can convert to that`;
    findings.push({ rule: "manifest/conversion", severity: "unchecked", field: "apiVersion", message });
  }
  return findings;
}
