import { tolerate } from "../runtime/kube/api-error.ts";
import type { Client } from "../runtime/kube/client.ts";
import { sameJson } from "../runtime/kube/json.ts";
import type { Webhook, WebhookConfiguration } from "../runtime/kube/system-kinds.ts";
import type { DeclaredConfiguration } from "./webhook-configurations.ts";

const maxAttempts = 5;

/** Creates or updates a configuration. What others have added to it stays, and nothing is written if nothing differs. */
export async function registerWebhooks(
  client: Client,
  { kind, object }: DeclaredConfiguration,
  bundle: string,
): Promise<void> {
  for (let attempt = 1; attempt <= maxAttempts; attempt++) {
    const stored = await client.get(kind, object.metadata);
    const webhooks = mergeWebhooks(stored, object.webhooks, btoa(bundle));
    if (sameJson(stored?.webhooks, webhooks)) return;
    const write = stored ? client.update(kind, { ...stored, webhooks }) : client.create(kind, { ...object, webhooks });
    if (await write.catch(tolerate("Conflict", "AlreadyExists"))) return;
  }
  throw new Error(`${kind.kind} ${object.metadata.name} keeps changing: something else may be managing it`);
}

export function mergeWebhooks(
  stored: WebhookConfiguration | undefined,
  declared: Webhook[],
  caBundle: string,
): Webhook[] {
  const existing = stored?.webhooks ?? [];
  const ours = declared.map((webhook) => {
    const old = existing.find(({ name }) => name === webhook.name);
    // The certificate keeper decides when a bundle that is there may change.
    const clientConfig = { ...webhook.clientConfig, caBundle: old?.clientConfig.caBundle || caBundle };
    const kept = old?.namespaceSelector?.matchExpressions ?? [];
    const added = (webhook.namespaceSelector?.matchExpressions ?? []).filter(
      (own) => !kept.some((had) => sameJson(had, own)),
    );
    const namespaceSelector =
      added.length > 0 ? { ...old?.namespaceSelector, matchExpressions: [...kept, ...added] } : old?.namespaceSelector;
    return { ...old, ...webhook, clientConfig, namespaceSelector };
  });
  const foreign = existing.filter(
    (webhook) => !looksDeclared(webhook) && !ours.some(({ name }) => name === webhook.name),
  );
  return [...ours, ...foreign];
}

/** Whether an entry is one that we made for a handler, perhaps one that is no longer declared. */
export function looksDeclared({ name, clientConfig: { url, service } }: Webhook): boolean {
  const [, group, plural] = /\/(?:mutate|validate)\/([^/]+)\/([^/]+)$/.exec(url ?? service?.path ?? "") ?? [];
  return group !== undefined && `${name}.`.startsWith(`${plural}.${group}.`);
}
