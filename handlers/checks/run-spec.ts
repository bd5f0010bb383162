import { annotations } from "../../apis/keys.ts";
import { defaultProviders, Provider } from "../../apis/provider.ts";
import type { RunSpec } from "../../apis/references.ts";
import { nameList, type Fault, type KubeObject, type Reader, type Rule } from "../../index.ts";
import { Subject } from "../resolved/subject.ts";
import type { Runnable } from "../resolved/view.ts";
import { blankFields } from "./required.ts";

/** What the flags let users set. */
export interface RunPermissions {
  autoApproval: boolean;
  terraformVersions: boolean;
}

/** The rules that Configurations and CloudResources share. `prefix` begins their ids. */
export function runSpecRules(prefix: string, allowAutoApproval: boolean): Rule<KubeObject & { spec?: RunSpec }>[] {
  return [
    {
      id: `${prefix}/auth`,
      description: "`spec.auth`, if given, has a name.",
      fix: "Name the Secret, or leave out spec.auth.",
      check: ({ object: { spec } }) => spec?.auth && blankFields(spec.auth, "spec.auth", "name"),
    },
    {
      id: `${prefix}/outputs`,
      description: "The outputs Secret has a name, and each key is a name or two names joined by a colon.",
      fix: "Name the Secret, and write each key as OUTPUT or OUTPUT:NEW_NAME.",
      check: ({ object: { spec } }) => outputFaults(spec, "spec"),
    },
    {
      id: `${prefix}/value-from`,
      description: "Each `valueFrom` entry has exactly one source and a key. One that reads a Secret also has a name.",
      fix: "Give context and key, or secret, key and name.",
      check: ({ object: { spec } }) => valueFromFaults(spec, "spec"),
    },
    {
      id: `${prefix}/value-from-ignored`,
      severity: "warn",
      description: "With `valueFrom`, `spec.variables` does not end up empty, or Terranetes would pass neither on.",
      fix: "Set at least one variable in spec.variables.",
      check({ object }, cluster) {
        if (Object.keys(object.spec?.variables ?? {}).length > 0) return;
        const message = "Terraform gets none of these while spec.variables is empty";
        const asking = new Subject(object as Runnable, cluster).ignoresValueFrom();
        return asking.then((isIgnored) => (isIgnored ? { field: "spec.valueFrom", message } : undefined));
      },
    },
    {
      id: `${prefix}/auto-approval`,
      description: "`spec.enableAutoApproval` is not true.",
      fix: "Remove it, or ask your platform team to allow it with --enable-auto-approval.",
      override: "Flag `--enable-auto-approval`.",
      enabled: !allowAutoApproval,
      check: ({ object: { spec } }) =>
        spec?.enableAutoApproval
          ? { field: "spec.enableAutoApproval", message: "automatic approval is turned off here" }
          : undefined,
    },
  ];
}

export function* outputFaults(spec: RunSpec | undefined, specPath: string): Generator<Fault> {
  const [outputs, path] = [spec?.writeConnectionSecretToRef, `${specPath}.writeConnectionSecretToRef`];
  if (!outputs) return;
  yield* blankFields(outputs, path, "name");
  for (const [index, key] of (outputs.keys ?? []).entries()) {
    if (/^[^:]+(?::[^:]+)?$/.test(key)) continue;
    const problem = key.split(":").length > 2 ? "more than one colon" : "an empty name";
    yield { field: `${path}.keys[${index}]`, message: `${JSON.stringify(key)} has ${problem}` };
  }
}

export function* valueFromFaults(spec: RunSpec | undefined, specPath: string): Generator<Fault> {
  for (const [index, entry] of (spec?.valueFrom ?? []).entries()) {
    const [hasContext, hasSecret] = [entry.context !== undefined, entry.secret !== undefined];
    const field = `${specPath}.valueFrom[${index}]`;
    if (hasContext === hasSecret)
      yield { field, message: hasSecret ? "it has both context and secret" : "it has no context or secret" };
    yield* hasSecret && !hasContext ? blankFields(entry, field, "key", "name") : blankFields(entry, field, "key");
  }
}

export const versionRefusal: Fault = {
  field: "spec.terraformVersion",
  message: "choosing a Terraform version is turned off here",
};

export const severalDefaultsFix = `Name a Provider in spec.providerRef, or leave ${annotations.defaultProvider} on only one.`;

/** Gives the spec the default Provider, if there is one. It is a fault if there are several. */
export async function fillDefaultProvider(spec: { providerRef?: object }, cluster: Reader): Promise<Fault | void> {
  const providers = await cluster.list(Provider, { where: defaultProviders, expect: "some" });
  const names = providers.map(({ metadata }) => metadata.name);
  if (names[1])
    return { field: "spec.providerRef", message: `there are several default Providers: ${nameList(names)}` };
  if (names[0]) spec.providerRef = { ...spec.providerRef, name: names[0] };
}
