import { stringify } from "yaml";
import { crdManifests, rbacManifests } from "../operator/manifests.ts";
import { assemble, type Operator } from "../operator/operator.ts";
import { enabledParts, withDefaults, type StartOptions } from "../operator/options.ts";
import { webhookConfigurations } from "../operator/webhook-configurations.ts";
import { ruleReference } from "./rule-reference.ts";

export type ManifestSet = "crds" | "webhooks" | "rbac" | "rules";

/** What `serve` would need, or register, given the same flags. */
export function renderManifests(operator: Operator, set: ManifestSet, given: StartOptions): string {
  const options = withDefaults(given);
  const assembly = enabledParts(assemble(operator, given), options);
  if (set === "rules") return ruleReference(assembly);
  const objects = {
    crds: () => crdManifests(assembly, options),
    webhooks: () => webhookConfigurations(assembly, options).map(({ object }) => object),
    rbac: () => rbacManifests(assembly, options),
  }[set]();
  // kubectl reads YAML 1.1, in which words such as `on` and `no` are booleans unless they are quoted.
  const format = { version: "1.1", aliasDuplicateObjects: false, lineWidth: 0 } as const;
  return objects.map((object) => `---\n${stringify(object, format)}`).join("");
}
