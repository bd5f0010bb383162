import { distance } from "fastest-levenshtein";
import { Configuration, configurationExcess } from "../apis/configuration.ts";
import { sameRunSpec } from "../apis/empty-fields.ts";
import { labels } from "../apis/keys.ts";
import { Policy } from "../apis/policy.ts";
import { Provider } from "../apis/provider.ts";
import { readTfVars } from "../apis/tf-vars.ts";
import { defineHandler, kinds, type Fault, type Handler, type Reader, type Rule } from "../index.ts";
import { judgingApprovals } from "./checks/approval.ts";
import { generatedLabels } from "./checks/label-name.ts";
import { limitsOf } from "./checks/limits.ts";
import { moduleRules } from "./checks/module-address.ts";
import { moduleRefusal, policyRefusals, providerRefusal } from "./checks/placement.ts";
import { planLabels, planRefFaults, planRefFix } from "./checks/plan-ref.ts";
import { blankFields } from "./checks/required.ts";
import {
  fillDefaultProvider,
  runSpecRules,
  severalDefaultsFix,
  versionRefusal,
  type RunPermissions,
} from "./checks/run-spec.ts";
import { oneWriterRule } from "./checks/secret-writers.ts";
import { defaultsApplied, policyDefaults } from "./configuration-defaults.ts";
import { namespaceLabels, unmatchedSelector } from "./matching/selector.ts";
import type { PlatformRules } from "./platform-rules.ts";

export function configurationHandler(allowed: RunPermissions, platform: PlatformRules): Handler<Configuration> {
  return defineHandler(Configuration, {
    reads: [kinds.Namespace, Provider, Policy, ...platform.reads],
    // Deletes stay possible while we are down. A claim on a Secret goes once its write is stored.
    on: ["create", "update"],
    sameSpec: sameRunSpec,
    limits: limitsOf("configuration", configurationExcess),
    mutations: [
      {
        id: "configuration/default-provider",
        description: "Fills in a missing `spec.providerRef` with the default Provider. There must not be several.",
        fix: severalDefaultsFix,
        sets: ["spec.providerRef"],
        mutate: ({ object: { spec }, specUnchanged }, cluster) =>
          !spec || spec.providerRef || specUnchanged ? undefined : fillDefaultProvider(spec, cluster),
      },
      planLabels("configuration/plan-labels", labels.revisionVersion),
      policyDefaults,
      generatedLabels,
      ...platform.mutations,
    ],
    rules: [...rules(allowed), ...platform.rules],
    unique: [oneWriterRule("configuration", platform.accounts)],
    ruleSets: platform.ruleSets,
    waive: platform.waive,
  });
}

function rules(allowed: RunPermissions): Rule<Configuration>[] {
  return judgingApprovals<Configuration>([
    {
      id: "configuration/provider-ref",
      description: "It names a Provider, or was given the default one.",
      fix: "Name a Provider in spec.providerRef.name; kubectl get providers lists them.",
      check: ({ object: { spec } }) =>
        spec?.providerRef
          ? blankFields(spec.providerRef, "spec.providerRef", "name")
          : { field: "spec.providerRef", message: "no Provider is named, and there is no default Provider" },
    },
    ...moduleRules<Configuration>("configuration", "spec", ({ spec }) => spec),
    {
      id: "configuration/plan",
      description: "`spec.plan`, if given, has a name and a version that can be labels.",
      fix: planRefFix,
      check: ({ object: { spec } }) => spec?.plan && planRefFaults(spec.plan),
    },
    {
      id: "configuration/tf-vars",
      description:
        "Terraform can parse `spec.tfVars`. Warns when it is past the [limits](limits.md#guardrails) of what is read.",
      fix: "Write it as a .tfvars file, or use spec.variables.",
      check({ object: { spec } }) {
        const { message, isPastLimit: warning } = (spec?.tfVars && readTfVars(spec.tfVars).problem) || {};
        const outcome = warning ? "Guardrails cannot tell what this sets" : "Terraform would refuse this";
        return message ? { field: "spec.tfVars", message: `${outcome}: ${message}`, warning } : undefined;
      },
    },
    ...runSpecRules("configuration", allowed.autoApproval),
    {
      id: "configuration/terraform-version",
      description: "`spec.terraformVersion` is not set or changed. One that is there can be kept or removed.",
      fix: "Remove it, to use the platform's version.",
      override: "Runs only with `--enable-terraform-versions=false`.",
      enabled: !allowed.terraformVersions,
      check({ object: { spec }, oldObject }) {
        if (!spec?.terraformVersion || spec.terraformVersion === oldObject?.spec?.terraformVersion) return;
        return versionRefusal;
      },
    },
    {
      id: "configuration/namespace-exists",
      description: "Its Namespace exists.",
      fix: "Create the Namespace first.",
      async check({ object: { metadata } }, cluster) {
        if (await cluster.get(kinds.Namespace, { name: metadata.namespace ?? "default" })) return;
        return { field: "metadata.namespace", message: `Namespace ${metadata.namespace} does not exist` };
      },
    },
    {
      id: "configuration/provider-selector",
      description: "Its Provider's selector matches it and its Namespace.",
      fix: "Use another Provider, or ask your platform team for access to this one.",
      check: ({ object: { metadata, spec } }, cluster) =>
        spec?.providerRef?.name ? providerRefusal(spec.providerRef.name, metadata, cluster) : undefined,
    },
    {
      id: "configuration/module-allowed",
      description: "Of the Policies that limit modules and select it, at least one allows its module.",
      fix: "Use an allowed module, or ask your platform team to allow this one.",
      check: ({ object: { metadata, spec } }, cluster) =>
        spec?.module ? moduleRefusal(spec.module, metadata, cluster) : undefined,
    },
    {
      id: "configuration/policies-valid",
      description: "No stored Policy has a selector that cannot be parsed, which would leave its effect unknown.",
      fix: "Ask your platform team to correct the Policy.",
      check: (_request, cluster) => policyRefusals(cluster),
    },
    defaultsApplied,
    {
      id: "configuration/provider-exists",
      severity: "warn",
      description: "Its Provider exists.",
      fix: "Nothing will run until it does.",
      check: ({ object }, cluster) => missingProvider(object, cluster),
    },
  ]);
}

async function missingProvider({ metadata, spec }: Configuration, cluster: Reader): Promise<Fault | undefined> {
  const name = spec?.providerRef?.name;
  if (!name || (await cluster.get(Provider, { name }))) return undefined;
  const [providers, ofNamespace] = await Promise.all([
    cluster.list(Provider),
    namespaceLabels(metadata.namespace, cluster),
  ]);
  const tolerance = Math.max(2, name.length / 4);
  // Only those that it may use, so that a typo does not reveal other teams' Providers.
  const [closest] = providers
    .filter((provider) => Math.abs(provider.metadata.name.length - name.length) <= tolerance)
    .filter((provider) => !unmatchedSelector(provider.spec?.selector, ofNamespace, metadata.labels))
    .map((provider) => ({ name: provider.metadata.name, edits: distance(name, provider.metadata.name) }))
    .filter(({ edits }) => edits <= tolerance)
    .sort((a, b) => a.edits - b.edits);
  const fix = closest && `Did you mean ${closest.name}?`;
  return { field: "spec.providerRef.name", message: `Provider ${name} does not exist yet`, fix };
}
