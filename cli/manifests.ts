import { stringify } from "yaml";
import { crdManifests, rbacManifests } from "../runtime/operator/manifests.ts";
import { assemble, type Operator } from "../runtime/operator/operator.ts";
import { enabledParts, withDefaults, type StartOptions } from "../runtime/operator/options.ts";
import { webhookConfigurations } from "../runtime/operator/webhook-configurations.ts";
import { workloadManifests } from "../runtime/operator/workload.ts";
import { ruleReference } from "./rule-reference.ts";
import { serveArguments } from "./serve-arguments.ts";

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
