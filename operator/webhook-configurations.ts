import type { Handler } from "../runtime/admission/handler.ts";
import type { Phase } from "../runtime/admission/match.ts";
import type { Kind } from "../runtime/kube/kind.ts";
import { operatorLabel } from "../runtime/kube/object.ts";
import {
  MutatingWebhooks,
  ValidatingWebhooks,
  type Webhook,
  type WebhookClientConfig,
  type WebhookConfiguration,
} from "../runtime/kube/system-kinds.ts";
import type { Assembly } from "./operator.ts";
import { objectNames, type Options } from "./options.ts";

export const conversionPath = "/convert";
const timeoutSeconds = 5;

export function routeOf(phase: Phase, { kind, plan }: Handler): string {
  return `/${phase}/${plan.group}/${kind.plural}`;
}

/** How the API server reaches one of our routes. */
export function clientConfigOf(assembly: Assembly, options: Options, path: string): WebhookClientConfig {
  if (options.webhookUrl) return { url: options.webhookUrl.replace(/\/+$/, "") + path };
  const { service: name } = objectNames(assembly, options);
  return { service: { namespace: assembly.namespace, name, port: options.servicePort, path } };
}

/** The names that the certificate must cover. */
export function servedHosts(assembly: Assembly, options: Options): string[] {
  if (options.webhookUrl) return [new URL(options.webhookUrl).hostname.replace(/^\[|\]$/g, "")];
  return [`${objectNames(assembly, options).service}.${assembly.namespace}.svc`];
}

export interface DeclaredConfiguration {
  kind: Kind<WebhookConfiguration>;
  object: WebhookConfiguration & { webhooks: Webhook[] };
}

/** The configurations that have any webhooks, without their bundles. Each is named after the operator. */
export function webhookConfigurations(assembly: Assembly, options: Options): DeclaredConfiguration[] {
  const configuration = (kind: Kind<WebhookConfiguration>, phase: Phase): DeclaredConfiguration => ({
    kind,
    object: {
      apiVersion: kind.apiVersion,
      kind: kind.kind,
      metadata: { name: assembly.name, labels: { [operatorLabel]: assembly.name } },
      webhooks: assembly.handlers.flatMap((handler) => webhookOf(assembly, options, phase, handler) ?? []),
    },
  });
  const both = [configuration(MutatingWebhooks, "mutate"), configuration(ValidatingWebhooks, "validate")];
  return both.filter(({ object }) => object.webhooks.length > 0);
}

function webhookOf(assembly: Assembly, options: Options, phase: Phase, handler: Handler): Webhook | undefined {
  const { kind, plan } = handler;
  const {
    namespaceSelector,
    operations: { [phase]: operations },
  } = plan.match;
  if (operations.length === 0) return undefined;
  return {
    // A webhook's name needs at least three segments.
    name: [kind.plural, plan.group, ...(plan.group.includes(".") ? [] : [assembly.name])].join("."),
    admissionReviewVersions: ["v1"],
    clientConfig: clientConfigOf(assembly, options, routeOf(phase, handler)),
    failurePolicy: "Fail",
    sideEffects: phase === "validate" && plan.unique.length > 0 ? "NoneOnDryRun" : "None",
    timeoutSeconds,
    ...(phase === "mutate" && { reinvocationPolicy: "IfNeeded" }),
    ...(namespaceSelector && { namespaceSelector }),
    rules: [
      {
        apiGroups: [kind.group],
        apiVersions: [kind.version],
        resources: [kind.plural],
        operations: operations.map((operation) => operation.toUpperCase()),
        scope: kind.scope,
      },
    ],
  };
}
