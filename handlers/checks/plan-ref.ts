import { labels } from "../../apis/keys.ts";
import type { PlanRef } from "../../apis/references.ts";
import { isLabelValue, isObjectName, type Fault, type KubeObject, type Mutation } from "../../index.ts";
import { blankFields } from "./required.ts";

export const planRefFix =
  "Give a plan name of lowercase letters, digits, '-' and '.', and a version such as 1.4.0; each at most 63 characters.";

/** The name becomes a Plan's name, and both parts become label values. */
export function planRefFaults(plan: PlanRef | undefined): Fault[] {
  const faults = blankFields(plan, "spec.plan", "name", "revision");
  if (plan?.name && !(isObjectName(plan.name) && isLabelValue(plan.name))) {
    faults.push({
      field: "spec.plan.name",
      message: `${JSON.stringify(plan.name)} cannot be an object's name and a label value`,
    });
  }
  if (plan?.revision && !isLabelValue(plan.revision)) {
    faults.push({ field: "spec.plan.revision", message: `${JSON.stringify(plan.revision)} cannot be a label value` });
  }
  return faults;
}

/** Copies `spec.plan` into labels. */
export function planLabels(id: string, versionLabel: string): Mutation<KubeObject & { spec?: { plan?: PlanRef } }> {
  return {
    id,
    description: `Sets the labels \`${labels.plan}\` and \`${versionLabel}\` from \`spec.plan\`.`,
    mutate({ object: { metadata, spec }, specUnchanged }) {
      // A new label could bring the object under a Policy, whose denial would block the removal of a finalizer.
      if (specUnchanged && metadata.deletionTimestamp) return;
      for (const [label, value] of [
        [labels.plan, spec?.plan?.name],
        [versionLabel, spec?.plan?.revision],
      ] as const) {
        // The API server would refuse a bad label before our rule could name the field that it came from.
        if (value && isLabelValue(value)) (metadata.labels ??= {})[label] = value;
      }
    },
  };
}
