import { existsSync } from "node:fs";
import { Plan } from "./apis/plan.ts";
import { planController } from "./controllers/plan.ts";
import { providerController } from "./controllers/provider.ts";
import { runController } from "./controllers/run.ts";
import { cloudResourceHandler } from "./handlers/cloud-resource.ts";
import { configurationHandler } from "./handlers/configuration.ts";
import { contextHandler } from "./handlers/context.ts";
import { namespaceAccessHandler, namespaceHandler } from "./handlers/namespace.ts";
import { policyHandler } from "./handlers/policy.ts";
import { providerHandler } from "./handlers/provider.ts";
import { revisionHandler } from "./handlers/revision.ts";
import { kinds, rulesOf, type Flag, type Handler, type Kind, type Operator, type Source } from "./index.ts";
import { CloudResource } from "./apis/cloud-resource.ts";
import { Configuration } from "./apis/configuration.ts";
import { Waiver } from "./apis/waiver.ts";
import { accessHandler } from "./handlers/access.ts";
import { guardrailHandler } from "./handlers/guardrail.ts";
import { platformRules } from "./handlers/platform-rules.ts";
import { parseControllerAccounts } from "./handlers/resolved/owner.ts";
import type { TerraformRule } from "./handlers/resolved/terraform-rule.ts";
import type { Runnable } from "./handlers/resolved/view.ts";
import { applyJobHandler } from "./handlers/run/apply-job.ts";
import { givenRun, planAttachments } from "./handlers/run/given-plan.ts";
import { refusedRuns } from "./handlers/run/refused-runs.ts";
import { waiverHandler } from "./handlers/waiver.ts";
import manifest from "./package.json" with { type: "json" };
import { storedObjects } from "./handlers/switch-over/stored-objects.ts";
import { enforcedGuardrails } from "./handlers/switch-over/enforced-guardrails.ts";
import { terranetesControllers, terranetesNamespace } from "./handlers/switch-over/terranetes-controllers.ts";
import { terranetesWebhooks } from "./handlers/switch-over/terranetes-webhooks.ts";

// The sample manifests are in the repository, and not in the npm package.
const tour = [
  "kubectl apply -f examples/manifests/provider-faulty.yaml",
  "kubectl apply -f examples/manifests/provider.yaml",
  "kubectl get providers",
  "kubectl apply -f examples/manifests/secret.yaml",
  "kubectl describe provider aws",
  "kubectl apply -f examples/manifests/guardrail.yaml",
  "kubectl apply -f examples/manifests/configuration-abroad.yaml",
];

const ownFlags = {
  "enable-namespace-protection": {
    description: "refuse to delete a Namespace that holds cloud resources",
    default: false,
  },
  "enable-revision-update-protection": { description: "refuse to change a Revision that is in use", default: false },
  "enable-terraform-versions": { description: "let a Configuration choose its Terraform version", default: true },
  "enable-auto-approval": { description: "let users set spec.enableAutoApproval", default: false },
  "enable-access-checks": { description: "require the RBAC verbs approve and destroy", default: false },
  "enable-plan-gate": { description: "judge each Terraform plan before Terranetes applies it", default: true },
  "terraform-namespace": {
    description: "the namespace of Terranetes, its Jobs and the Providers' Secrets; empty is --namespace",
    default: "",
  },
  "controller-accounts": {
    description:
      "the user names of Terranetes's controller, comma-separated; empty is its account in --terraform-namespace",
    default: "",
  },
  "max-waiver-duration": { description: "how far ahead a Waiver may expire", default: "90d" },
};

type Flags = Record<string, Flag>;
type Configure<F extends Flags> = NonNullable<Operator<F>["configure"]>;
type Parts = ReturnType<Configure<Flags>>;

interface ExtensionParts extends Parts {
  /** Run on Configurations and CloudResources, in the same reply as gatehouse's own. */
  rules?: readonly TerraformRule[];
  /** What those rules look up beyond the resolved view. */
  reads?: readonly Source[];
}

/** What to add to gatehouse. Its parts join gatehouse's own, as do those that `configure` returns. */
export interface Extension<F extends Flags = Record<never, Flag>>
  extends
    ExtensionParts,
    Partial<Pick<Operator<F>, "name" | "description" | "version" | "defaultNamespace" | "flags" | "devHints">> {
  configure?(configuration: Parameters<Configure<NoInfer<F>>>[0]): ExtensionParts;
}

/**
 * gatehouse's operator with rules, handlers and controllers of your own, for `runCli` or `start`.
 * @example process.exitCode = await runCli(extendGatehouse({ rules: [modulePinned] }));
 */
export function extendGatehouse<F extends Flags = Record<never, Flag>>(
  extension: Extension<F>,
): Operator<F & typeof ownFlags> {
  const taken = Object.keys(extension.flags ?? {}).find((flag) => Object.hasOwn(ownFlags, flag));
  if (taken) throw new Error(`--${taken} is one of gatehouse's own flags: give yours another name`);
  const {
    name = "gatehouse",
    description = "Admission webhooks and controllers for the terraform.appvia.io API.",
    version = manifest.version,
    defaultNamespace = "terraform-system",
    devHints = existsSync("examples/manifests/provider.yaml") ? tour : ["kubectl explain guardrail.spec"],
  } = extension;
  return {
    name,
    description,
    version,
    defaultNamespace,
    devHints,
    attachments: planAttachments,
    flags: { ...ownFlags, ...extension.flags } as F & typeof ownFlags,
    configure(configuration) {
      const configured = extension.configure?.(configuration as Parameters<Configure<F>>[0]) ?? {};
      const added = joined([extension, configured]);
      return joined([ownParts(name, configuration as Parameters<Configure<typeof ownFlags>>[0], added), added]);
    },
  };
}

export const gatehouse = extendGatehouse({});

function ownParts(
  name: string,
  { flags, attachments, namespace: ownNamespace }: Parameters<Configure<typeof ownFlags>>[0],
  added: Required<ExtensionParts>,
): Parts {
  const namespace = flags["terraform-namespace"] || ownNamespace;
  const allowed = {
    autoApproval: flags["enable-auto-approval"],
    terraformVersions: flags["enable-terraform-versions"],
  };
  const accounts = parseControllerAccounts(flags["controller-accounts"], namespace);
  const gateOptions = { namespace, accounts, own: added.rules, offline: attachments && givenRun(attachments) };
  const platform = platformRules(gateOptions, added.reads, flags["enable-plan-gate"]);
  // Files hold no Job of Terranetes's.
  const gates = platform.runs && !attachments ? [applyJobHandler(namespace, platform)] : [];
  const access = {
    enabled: flags["enable-access-checks"],
    accounts,
    waive: platform.waive,
    reads: [Waiver, CloudResource],
  };
  const configurations = configurationHandler(allowed, platform);
  const cloudResources = cloudResourceHandler(allowed, platform);
  const accessChecks = [Configuration, CloudResource].map((kind) => accessHandler(kind as Kind<Runnable>, access));
  const handlers: Handler[] = [
    providerHandler(namespace),
    configurations,
    policyHandler,
    contextHandler,
    revisionHandler(flags["enable-revision-update-protection"]),
    cloudResources,
    ...accessChecks,
    namespaceHandler(flags["enable-namespace-protection"]),
    namespaceAccessHandler(access.enabled),
    ...gates,
    guardrailHandler,
    waiverHandler(flags["max-waiver-duration"], () => ({
      waivable: [configurations, cloudResources, ...accessChecks].flatMap(rulesOf),
      all: [...handlers, ...added.handlers].flatMap(rulesOf),
    })),
  ];
  return {
    kinds: [Plan],
    handlers,
    controllers: [providerController(namespace), planController, runController(namespace, gates[0])],
    permissions: gates.map(() => ({ kind: kinds.Secret, namespace, verbs: ["get"] })),
    doctorChecks: {
      "terranetes-namespace": terranetesNamespace(namespace, { name, namespace: ownNamespace }),
      guardrails: enforcedGuardrails(name, flags["enable-plan-gate"]),
      "terranetes-webhooks": terranetesWebhooks,
      "terranetes-controllers": terranetesControllers(namespace),
      "refused-runs": refusedRuns(namespace),
      "stored-objects": storedObjects(allowed),
    },
  };
}

function joined(all: readonly ExtensionParts[]): Required<ExtensionParts> {
  const merged = <T>(pick: (parts: ExtensionParts) => Readonly<Record<string, T>> | undefined): Record<string, T> =>
    Object.fromEntries(all.flatMap((parts) => Object.entries(pick(parts) ?? {})));
  return {
    rules: all.flatMap(({ rules = [] }) => rules),
    reads: all.flatMap(({ reads = [] }) => reads),
    kinds: all.flatMap(({ kinds = [] }) => kinds),
    handlers: all.flatMap(({ handlers = [] }) => handlers),
    controllers: all.flatMap(({ controllers = [] }) => controllers),
    watchers: all.flatMap(({ watchers = [] }) => watchers),
    permissions: all.flatMap(({ permissions = [] }) => permissions),
    healthChecks: merged(({ healthChecks }) => healthChecks),
    readyChecks: merged(({ readyChecks }) => readyChecks),
    doctorChecks: merged(({ doctorChecks }) => doctorChecks),
    async setup(cluster) {
      for (const parts of all) await parts.setup?.(cluster);
    },
  };
}
