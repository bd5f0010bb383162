import { existsSync } from "node:fs";
import { Plan } from "./apis/plan.ts";
import { planController } from "./controllers/plan.ts";
import { providerController } from "./controllers/provider.ts";
import { cloudResourceHandler } from "./handlers/cloud-resource.ts";
import { configurationHandler } from "./handlers/configuration.ts";
import { contextHandler } from "./handlers/context.ts";
import { namespaceHandler } from "./handlers/namespace.ts";
import { policyHandler } from "./handlers/policy.ts";
import { providerHandler } from "./handlers/provider.ts";
import { revisionHandler } from "./handlers/revision.ts";
import { defineOperator } from "./index.ts";
import manifest from "./package.json" with { type: "json" };
import { storedObjects } from "./switch-over/stored-objects.ts";
import { terranetesControllers } from "./switch-over/terranetes-controllers.ts";
import { terranetesWebhooks } from "./switch-over/terranetes-webhooks.ts";

// The sample manifests are in the repository, and not in the npm package.
const tour = [
  "kubectl apply -f examples/manifests/provider-faulty.yaml",
  "kubectl apply -f examples/manifests/provider.yaml",
  "kubectl get providers",
  "kubectl apply -f examples/manifests/secret.yaml",
  "kubectl describe provider aws",
];

export const gatehouse = defineOperator({
  name: "gatehouse",
  description: "Admission webhooks and controllers for the terraform.appvia.io API.",
  version: manifest.version,
  defaultNamespace: "terraform-system",
  devHints: existsSync("examples/manifests/provider.yaml") ? tour : ["kubectl explain provider.spec"],
  flags: {
    "enable-namespace-protection": {
      description: "refuse to delete a Namespace that holds cloud resources",
      default: false,
    },
    "enable-revision-update-protection": { description: "refuse to change a Revision that is in use", default: false },
    "enable-terraform-versions": { description: "let a Configuration choose its Terraform version", default: true },
    "enable-auto-approval": { description: "let users set spec.enableAutoApproval", default: false },
  },
  configure({ flags, namespace }) {
    const allowed = {
      autoApproval: flags["enable-auto-approval"],
      terraformVersions: flags["enable-terraform-versions"],
    };
    return {
      kinds: [Plan],
      handlers: [
        providerHandler(namespace),
        configurationHandler(allowed),
        policyHandler,
        contextHandler,
        revisionHandler(flags["enable-revision-update-protection"]),
        cloudResourceHandler(allowed),
        namespaceHandler(flags["enable-namespace-protection"]),
      ],
      controllers: [providerController(namespace), planController],
      doctorChecks: {
        "terranetes-webhooks": terranetesWebhooks,
        "terranetes-controllers": terranetesControllers(namespace),
        "stored-objects": storedObjects(allowed),
      },
    };
  },
});
