import { CloudResource } from "../apis/cloud-resource.ts";
import { Configuration } from "../apis/configuration.ts";
import { sameRunSpec } from "../apis/empty-fields.ts";
import { labels } from "../apis/keys.ts";
import { lengthExcess, pastLimitOf, runSpecExcess } from "../apis/limits.ts";
import { Policy } from "../apis/policy.ts";
import { Provider } from "../apis/provider.ts";
import { Revision } from "../apis/revision.ts";
import { defineHandler, kinds, nameList, type Fault, type Handler, type Mutation, type Rule } from "../index.ts";
import { judgingApprovals } from "./checks/approval.ts";
import { limitsOf } from "./checks/limits.ts";
import { planLabels, planRefFaults, planRefFix } from "./checks/plan-ref.ts";
import { blankFields } from "./checks/required.ts";
import { fillDefaultProvider, runSpecRules, severalDefaultsFix, type RunPermissions } from "./checks/run-spec.ts";
import { oneWriterRule } from "./checks/secret-writers.ts";
import { generatedConfigurationRules } from "./cloud-resource-configuration.ts";
import { missingInputs, mistypedInputs, unknownInputs } from "./cloud-resource-inputs.ts";
import { againstRevision, offeredRevisions, revisionOf } from "./cloud-resource-revision.ts";
import type { PlatformRules } from "./platform-rules.ts";

const earlierSetFix =
  "A dry run stores nothing, and Flux dry-runs a whole set first, so a new Revision belongs in an earlier set.";
const unknownPlanFix = `kubectl get revisions lists the plans and versions on offer. ${earlierSetFix}`;

export function cloudResourceHandler(allowed: RunPermissions, platform: PlatformRules): Handler<CloudResource> {
  return defineHandler(CloudResource, {
    reads: [Revision, Provider, Policy, kinds.Namespace, Configuration, ...platform.reads],
    // Deletes stay possible while we are down. A claim on a Secret goes once its write is stored.
    on: ["create", "update"],
    sameSpec: sameRunSpec,
    limits: limitsOf<CloudResource>("cloudresource", ({ spec }) => runSpecExcess(spec)),
    mutations: [
      latestRevision,
      fillProvider,
      planLabels("cloudresource/plan-labels", labels.revision),
      ...platform.mutations,
    ],
    rules: [...rules(allowed), oneWriterRule("cloudresource", platform.accounts), ...platform.rules],
    ruleSets: platform.ruleSets,
    waive: platform.waive,
  });
}

function rules(allowed: RunPermissions): Rule<CloudResource>[] {
  return judgingApprovals<CloudResource>([
    {
      id: "cloudresource/plan",
      description: "`spec.plan` has a name and a version that can be labels.",
      fix: planRefFix,
      check: ({ object: { spec } }) => planRefFaults(spec?.plan),
    },
    ...runSpecRules("cloudresource", allowed.autoApproval),
    {
      id: "cloudresource/revision-exists",
      description: "A Revision has this plan and version, spelled the same.",
      fix: unknownPlanFix,
      async check({ object: { spec } }, cluster) {
        if (!spec || planRefFaults(spec.plan).length > 0 || (await revisionOf(spec.plan, cluster))) return;
        const { name, revision } = spec.plan;
        const versions = (await offeredRevisions(name, cluster)).map((other) => other.spec.plan.revision).reverse();
        if (versions.length === 0) return unknownPlan(name);
        return {
          field: "spec.plan.revision",
          message: `plan ${name} has no version ${revision}`,
          fix: `Use one of ${nameList(versions)}. ${earlierSetFix}`,
        };
      },
    },
    {
      id: "cloudresource/revision-limits",
      description: "Its Revision was not stored past a limit, which would leave the inputs and the module unchecked.",
      fix: "Ask your platform team to make the Revision smaller.",
      alwaysEnforced: true,
      async check({ object: { spec } }, cluster) {
        const revision = await revisionOf(spec?.plan, cluster);
        const fault = revision && pastLimitOf(revision);
        if (!fault) return;
        const message = `Revision ${revision.metadata.name} cannot be used: in its ${fault.field}, ${fault.message}`;
        return { field: "spec.plan", message };
      },
    },
    {
      id: "cloudresource/provider-ref",
      description: "It names a Provider, was given the default one, or its Revision names one.",
      fix: "Name a Provider in spec.providerRef.name; kubectl get providers lists them.",
      async check({ object: { spec } }, cluster) {
        if (spec?.providerRef) return blankFields(spec.providerRef, "spec.providerRef", "name");
        const revision = await revisionOf(spec?.plan, cluster);
        if (!revision || revision.spec.configuration.providerRef?.name) return;
        return {
          field: "spec.providerRef",
          message: `neither this nor Revision ${revision.metadata.name} names a Provider, and there is no default`,
        };
      },
    },
    {
      id: "cloudresource/input-offered",
      description: "Every variable, and every name in `valueFrom`, is an input of the Revision.",
      fix: "Remove it, or use a version that offers it.",
      check: againstRevision(({ spec }, revision) => unknownInputs(spec, revision)),
    },
    {
      id: "cloudresource/input-required",
      description:
        "Every required input with no default is given, in `variables` or `valueFrom`. A `null` is no value.",
      fix: "Give it in spec.variables or spec.valueFrom.",
      check: againstRevision(({ spec }, revision) => missingInputs(spec, revision)),
    },
    {
      id: "cloudresource/input-type",
      severity: "warn",
      description: "Terraform can convert each value, at every depth, to the input's declared type.",
      fix: "Terraform will refuse it as it is.",
      check: againstRevision(({ spec }, revision) => mistypedInputs(spec, revision)),
    },
    ...generatedConfigurationRules(allowed),
  ]);
}

const latestRevision: Mutation<CloudResource> = {
  id: "cloudresource/latest-revision",
  description: "Fills in an empty `spec.plan.revision` with the plan's highest version. The plan must exist.",
  fix: unknownPlanFix,
  sets: ["spec.plan.revision"],
  async mutate({ object: { spec }, specUnchanged }, cluster) {
    if (!spec?.plan?.name || spec.plan.revision || specUnchanged) return;
    const tooLong = lengthExcess("spec.plan.name", spec.plan.name);
    if (tooLong) return tooLong;
    const latest = (await offeredRevisions(spec.plan.name, cluster)).at(-1);
    if (!latest) return unknownPlan(spec.plan.name);
    spec.plan.revision = latest.spec.plan.revision;
  },
};

const fillProvider: Mutation<CloudResource> = {
  id: "cloudresource/default-provider",
  description:
    "Fills in a missing or empty `spec.providerRef` with the default Provider. There must not be several. " +
    "Warns when that displaces the Revision's own Provider.",
  fix: severalDefaultsFix,
  sets: ["spec.providerRef"],
  async mutate({ object: { spec }, specUnchanged }, cluster) {
    if (!spec || spec.providerRef?.name || specUnchanged) return;
    const fault = await fillDefaultProvider(spec, cluster);
    const name = spec.providerRef?.name;
    if (!name) return fault;
    const displaced = (await revisionOf(spec.plan, cluster))?.spec.configuration.providerRef?.name;
    if (!displaced || displaced === name) return;
    return {
      field: "spec.providerRef",
      message: `the default Provider ${name} is used instead of the Revision's Provider ${displaced}`,
      fix: "Name the one you want in spec.providerRef.",
      warning: true,
    };
  },
};

function unknownPlan(name: string): Fault {
  return { field: "spec.plan.name", message: `no Revision offers a plan named ${name}` };
}
