import { stringify } from "yaml";
import { crdManifests, rbacManifests } from "../runtime/operator/manifests.ts";
import { assemble, type Operator } from "../runtime/operator/operator.ts";
import { defaults, enabledParts, withDefaults, type StartOptions } from "../runtime/operator/options.ts";
import { webhookConfigurations } from "../runtime/operator/webhook-configurations.ts";
import { workloadManifests, type Program } from "../runtime/operator/workload.ts";
import { ruleReference } from "./rule-reference.ts";

export type ManifestSet = "install" | "crds" | "webhooks" | "rbac" | "rules";

/** What `serve` would need, or register, given the same flags. Only `install` uses the image and `printedFlags`. */
export function renderManifests(
  operator: Operator,
  set: ManifestSet,
  { image = "", ...given }: StartOptions & { image?: string },
  printedFlags = given.flags,
): string {
  const options = withDefaults(given);
  const assembly = enabledParts(assemble(operator, given), options);
  if (set === "rules") return ruleReference(assembly);
  const crds = (): object[] => crdManifests(assembly, options);
  const webhooks = (): object[] => webhookConfigurations(assembly, options).map(({ object }) => object);
  const rbac = (): object[] => rbacManifests(assembly, options);
  // The webhook configurations come last, since they refuse writes until the Pods are ready.
  const install = (): object[] => [
    ...(options.registerCrds ? [] : crds()),
    ...rbac(),
    ...workloadManifests(assembly, options, {
      image,
      ...serveArguments(operator, { ...given, namespace: assembly.namespace, flags: printedFlags }),
    }),
    ...(options.enableWebhooksRegistration ? [] : webhooks()),
  ];
  const objects = { install, crds, webhooks, rbac }[set]();
  // kubectl reads YAML 1.1, in which words such as `on` and `no` are booleans unless they are quoted.
  const format = { version: "1.1", aliasDuplicateObjects: false, lineWidth: 0 } as const;
  return objects.map((object) => `---\n${stringify(object, format)}`).join("");
}

/** The reverse of `optionsOf`: what makes `serve` run with these options in a Pod. Defaults are left out. */
export function serveArguments(operator: Operator, given: StartOptions): Omit<Program, "image"> {
  const { flags = {}, namespace = "default", ...options } = given;
  const builtIn = Object.entries(options as Record<string, string | number | boolean | readonly string[]>)
    .filter(([name, value]) => value !== (defaults as Record<string, unknown>)[name])
    .map(([name, value]) => {
      const flag = name.replace(/Ms$/, "").replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
      return `--${flag}=${[value].flat().join(",")}${name.endsWith("Ms") ? "ms" : ""}`;
    });
  const own = Object.entries(flags)
    .filter(([name, value]) => value !== operator.flags?.[name]?.default)
    .map(([name, value]) => `--${name}=${String(value)}`);
  // If the operator has a --namespace of its own, the built-in one can be set only through its variable.
  return operator.flags?.["namespace"]
    ? { args: ["serve", ...builtIn, ...own], env: [{ name: "KUBE_NAMESPACE", value: namespace }] }
    : { args: ["serve", `--namespace=${namespace}`, ...builtIn, ...own] };
}
