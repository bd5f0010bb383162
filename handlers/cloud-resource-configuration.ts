import type { CloudResource } from "../apis/cloud-resource.ts";
import { appliedPolicies, Configuration } from "../apis/configuration.ts";
import { generatedConfiguration, type GeneratedConfiguration } from "../apis/generated-configuration.ts";
import { labels } from "../apis/keys.ts";
import { runSpecExcess } from "../apis/limits.ts";
import { approvesRun } from "../apis/run.ts";
import type { Fault, Reader, Rule } from "../index.ts";
import { labelNameFaults } from "./checks/label-name.ts";
import { moduleAddressFault } from "./checks/module-address.ts";
import { moduleRefusal, policyRefusals, providerRefusal } from "./checks/placement.ts";
import { versionRefusal, type RunPermissions } from "./checks/run-spec.ts";
import { againstRevision } from "./cloud-resource-revision.ts";
import { missedDefaults } from "./configuration-defaults.ts";

/** The rules about the Configuration that Terranetes makes from a CloudResource. */
export function generatedConfigurationRules(allowed: RunPermissions): Rule<CloudResource>[] {
  const refusalsOfNew = againstRevision(async (order, revision, cluster) => {
    const ofVersion = order.spec.terraformVersion && !allowed.terraformVersions ? [versionRefusal] : [];
    const faults = [...(await refusals(generatedConfiguration(order, revision), cluster)), ...ofVersion];
    return faults.map(({ field, message }) => ({ field, message: `its Configuration would be refused: ${message}` }));
  });
  const refusalsOfApproval = againstRevision(async (order, revision, cluster) => {
    const generated = generatedConfiguration(order, revision);
    const faults = await Promise.all([refusals(generated, cluster), plannedWithoutDefaults(order, generated, cluster)]);
    return faults.flat().map((fault) => ({ ...fault, message: `its run cannot be approved: ${fault.message}` }));
  });
  return [
    {
      id: "cloudresource/name-length",
      severity: "warn",
      description: "Its name fits in a label of the Configuration made from it: at most 63 characters.",
      fix: "Use a shorter name, or nothing will be provisioned.",
      check: ({ object }) => labelNameFaults(object.metadata.name, "metadata.name", "the name"),
    },
    {
      id: "cloudresource/configuration-admissible",
      severity: "warn",
      description:
        "The Configuration made from it would pass the limits, the Provider's selector and the module Policies, and " +
        "could hold the Revision's name in a label.",
      fix: "Nothing will be provisioned until that is resolved; ask your platform team.",
      check: (request, cluster) => (approvesRun(request) ? undefined : refusalsOfNew(request, cluster)),
    },
    {
      id: "cloudresource/approval",
      on: ["update"],
      description: "An update that approves a run is one that its Configuration would be allowed to make.",
      fix: "Resolve that first, or ask your platform team.",
      check: (request, cluster) => (approvesRun(request) ? refusalsOfApproval(request, cluster) : undefined),
    },
  ];
}

/** Why the Configuration would be refused. Each fault is on the field of the CloudResource that leads to it. */
async function refusals({ metadata, spec }: GeneratedConfiguration, cluster: Reader): Promise<Fault[]> {
  // A CloudResource and its Revision can each be within a limit that they are past together.
  const pastLimit = runSpecExcess(spec);
  if (pastLimit) return [pastLimit];
  const [ofProvider, ofModule, ofPolicies] = await Promise.all([
    spec.providerRef?.name ? providerRefusal(spec.providerRef.name, metadata, cluster) : undefined,
    moduleRefusal(spec.module, metadata, cluster),
    policyRefusals(cluster),
  ]);
  const ofName = labelNameFaults(metadata.labels?.[labels.revisionName] ?? "", "spec.plan", "its Revision's name");
  const ofPlan = [ofModule, ...ofPolicies].map((fault) => fault && { ...fault, field: "spec.plan" });
  const ofAddress = moduleAddressFault(spec.module, "spec.plan");
  return [ofProvider, ...ofPlan, ofAddress, ...ofName].filter((fault): fault is Fault => !!fault && !fault.warning);
}

// Terranetes sends the spec without any defaults. If the stored Configuration has some, that counts as a change, which
// brings in the rest. If it has none, the approval is all that changes, and configuration/defaults-applied refuses it.
async function plannedWithoutDefaults(
  { metadata: { namespace }, status }: CloudResource,
  generated: GeneratedConfiguration,
  cluster: Reader,
): Promise<Fault[]> {
  const name = status?.configurationName;
  const [missed] = name ? await missedDefaults(generated, cluster) : [];
  const stored = name && missed ? await cluster.get(Configuration, { namespace, name }) : undefined;
  return missed && stored && appliedPolicies(stored).length === 0 ? [missed] : [];
}
