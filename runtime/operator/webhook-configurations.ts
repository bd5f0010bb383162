import type { Handler } from "../admission/handler.ts";
import type { Phase, Requirement } from "../admission/match.ts";
import type { Kind } from "../kube/kind.ts";
import { operatorLabel } from "../kube/object.ts";
import { subresourceIn } from "../kube/subresources.ts";
import {
  MutatingWebhooks,
  ValidatingWebhooks,
  type Webhook,
  type WebhookClientConfig,
  type WebhookConfiguration,
} from "../kube/system-kinds.ts";
import type { Assembly } from "./operator.ts";
import { objectNames, type Options } from "./options.ts";

export const conversionPath = "/convert";

export function routeOf(phase: Phase, { plan }: Handler): string {
  return `/${phase}/${plan.route.join("/")}`;
}

/** How the API server reaches one of our routes. */
export function clientConfigOf(assembly: Assembly, options: Options, path: string): WebhookClientConfig {
  if (options.webhookUrl) return { url: options.webhookUrl.replace(/\/+$/, "") + path };
  const { service: name } = objectNames(assembly, options);
  return { service: { namespace: assembly.namespace, name, port: options.servicePort, path } };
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
  const { route, match, unique } = handler.plan;
  const rules = rulesOf(phase, handler);
  if (rules.length === 0) return undefined;
  const selector = (field: string, requirements: readonly Requirement[]): object | false =>
    requirements.length > 0 && { [field]: { matchExpressions: requirements } };
  return {
    // A webhook's name needs at least three segments.
    name: [...route.toReversed(), ...(route[0]?.includes(".") ? [] : [assembly.name])].join("."),
    admissionReviewVersions: ["v1"],
    clientConfig: clientConfigOf(assembly, options, routeOf(phase, handler)),
    failurePolicy: match.failurePolicy,
    sideEffects: phase === "validate" && unique.length > 0 ? "NoneOnDryRun" : "None",
    timeoutSeconds: match.timeoutSeconds,
    ...(phase === "mutate" && { reinvocationPolicy: "IfNeeded" }),
    ...selector("namespaceSelector", match.namespaceRequirements),
    ...selector("objectSelector", match.objectRequirements),
    ...(match.matchConditions.length > 0 && { matchConditions: [...match.matchConditions] }),
    rules,
  };
}

function rulesOf(phase: Phase, { kind, plan: { match } }: Handler): NonNullable<Webhook["rules"]> {
  const subresource = subresourceIn(kind);
  const own = {
    resources: [subresource ? `${kind.plural}/${subresource.name}` : kind.plural],
    operations: match.operations[phase].map((operation) => subresource?.operation ?? operation.toUpperCase()),
  };
  const covered = phase === "validate" ? match.covered : [];
  return [own, { resources: covered.map((name) => `${kind.plural}/${name}`), operations: ["UPDATE"] }]
    .filter(({ resources, operations }) => resources.length > 0 && operations.length > 0)
    .map((rule) => ({ apiGroups: [kind.group], apiVersions: [kind.version], ...rule, scope: kind.scope }));
}
