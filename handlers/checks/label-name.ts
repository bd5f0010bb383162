import { labels } from "../../apis/keys.ts";
import type { Fault, KubeObject, Mutation } from "../../index.ts";

const maxLabelLength = 63;

/**
 * Terranetes copies the names of a CloudResource and of its Revision into labels of the Configuration that it makes.
 * An object's name has only characters that a label allows, so its length is all that can be wrong.
 */
export function labelNameFaults(name: string, field: string, whose: string): Fault[] {
  if (name.length <= maxLabelLength) return [];
  const message =
    `${whose} has ${name.length} characters, but Terranetes copies it into a label of the generated Configuration, ` +
    `which holds at most ${maxLabelLength}`;
  return [{ field, message }];
}

// The API server refuses such a label itself, between the mutations and the rules. Its message holds the generated name,
// and Terranetes retries at once whenever an error's text changes, so we refuse first, in words that do not vary.
export const generatedLabels: Mutation<KubeObject> = {
  id: "configuration/generated-labels",
  description: "Changes nothing. The names that Terranetes copies into its labels have at most 63 characters.",
  fix: "Use a shorter name.",
  mutate: ({ object: { metadata } }) =>
    [
      [labels.cloudResourceName, "the CloudResource's name"] as const,
      [labels.revisionName, "the Revision's name"] as const,
    ].flatMap(([label, whose]) => labelNameFaults(metadata.labels?.[label] ?? "", `metadata.labels[${label}]`, whose)),
};
