import type * as k8s from "@kubernetes/client-node";
import { builtin, type Builtin } from "./builtin-kinds.ts";

// The kinds that the library itself works with.

export type Lease = Builtin<k8s.V1Lease>;
export const Lease = builtin<k8s.V1Lease>("coordination.k8s.io/v1", "Lease", { hasStatus: false });

export const Event = builtin<k8s.CoreV1Event>("v1", "Event", { hasStatus: false });

export type Crd = Builtin<k8s.V1CustomResourceDefinition>;
export const Crd = builtin<k8s.V1CustomResourceDefinition>("apiextensions.k8s.io/v1", "CustomResourceDefinition", {
  scope: "Cluster",
});

export type WebhookConfiguration = Builtin<k8s.V1MutatingWebhookConfiguration>;
export type Webhook = NonNullable<WebhookConfiguration["webhooks"]>[number];
export type WebhookClientConfig = Webhook["clientConfig"];

const [admission, clusterWide] = ["admissionregistration.k8s.io/v1", { scope: "Cluster", hasStatus: false }] as const;

export const MutatingWebhooks = builtin<k8s.V1MutatingWebhookConfiguration>(
  admission,
  "MutatingWebhookConfiguration",
  clusterWide,
);

export const ValidatingWebhooks = builtin<k8s.V1ValidatingWebhookConfiguration>(
  admission,
  "ValidatingWebhookConfiguration",
  clusterWide,
);

/** The URL that the API server calls, as it writes it in errors. */
export function urlOf({ service, url = "" }: WebhookClientConfig): URL {
  if (!service) return new URL(url);
  return new URL(`https://${service.name}.${service.namespace}.svc:${service.port ?? 443}${service.path ?? ""}`);
}

/** The name or address that it expects in the certificate. */
export const hostOf = (config: WebhookClientConfig): string => urlOf(config).hostname.replace(/^\[|\]$/g, "");
