import { defineKind, type Kind, type KubeObject } from "../../index.ts";

interface Webhook {
  name: string;
  failurePolicy?: string;
  matchConditions?: { expression: string }[];
  clientConfig: { service?: { namespace: string; name: string } };
}
export type WebhookConfiguration = KubeObject & { webhooks?: Webhook[] };

const kindOf = <T extends KubeObject>(group: string, kind: string): Kind<T> =>
  defineKind<T>({ group: `${group}.k8s.io`, version: "v1", scope: "Cluster", kind, plural: `${kind.toLowerCase()}s` });

export const Crd = kindOf("apiextensions", "CustomResourceDefinition");
export const Mutating = kindOf<WebhookConfiguration>("admissionregistration", "MutatingWebhookConfiguration");
export const Validating = kindOf<WebhookConfiguration>("admissionregistration", "ValidatingWebhookConfiguration");
