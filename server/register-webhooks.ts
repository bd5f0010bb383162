import type { DeclaredConfiguration } from "../operator/webhook-configurations.ts";
import { sameJson } from "../runtime/base/json.ts";
import { tolerate } from "../runtime/client/api-error.ts";
import type { Client } from "../runtime/client/client.ts";
import type { Webhook, WebhookConfiguration } from "../runtime/kube/system-kinds.ts";

type Expression = NonNullable<NonNullable<Webhook["namespaceSelector"]>["matchExpressions"]>[number];

const maxAttempts = 5;
// A stored format. Without it, a selector that we no longer declare could not be told from one that a cloud added.
const selectorsAnnotation = "kube-gatehouse/declared-selectors";

/** Creates or updates a configuration. What others have added to it stays, and nothing is written if nothing differs. */
export async function registerWebhooks(
  client: Client,
  { kind, object }: DeclaredConfiguration,
  bundle: string,
): Promise<void> {
  for (let attempt = 1; attempt <= maxAttempts; attempt++) {
    const stored = await client.get(kind, object.metadata);
    const webhooks = mergeWebhooks(stored, object.webhooks, btoa(bundle));
    const record = selectorRecord(object.webhooks);
    const { metadata } = stored ?? object;
    if (sameJson(stored?.webhooks, webhooks) && metadata.annotations?.[selectorsAnnotation] === record) return;
    const annotations = { ...metadata.annotations, [selectorsAnnotation]: record };
    const next = { ...(stored ?? object), metadata: { ...metadata, annotations }, webhooks };
    const write = stored ? client.update(kind, next) : client.create(kind, next);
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
    const namespaceSelector = mergeSelector(old, webhook, recordedSelectors(stored, webhook.name));
    return { ...old, ...webhook, clientConfig, namespaceSelector };
  });
  const foreign = existing.filter(
    (webhook) => !looksDeclared(webhook) && !ours.some(({ name }) => name === webhook.name),
  );
  return [...ours, ...foreign];
}

function mergeSelector(
  old: Webhook | undefined,
  declared: Webhook,
  ownBefore: unknown[],
): Webhook["namespaceSelector"] {
  const among = (all: unknown[], one: unknown): boolean => all.some((each) => sameJson(each, one));
  const [had, own] = [expressionsOf(old), expressionsOf(declared)];
  const kept = had.filter((expression) => among(own, expression) || !among(ownBefore, expression));
  const merged = [...kept, ...own.filter((expression) => !among(kept, expression))];
  if (sameJson(merged, had)) return old?.namespaceSelector;
  return { ...old?.namespaceSelector, matchExpressions: merged.length > 0 ? merged : undefined };
}

function expressionsOf(webhook: Webhook | undefined): Expression[] {
  return webhook?.namespaceSelector?.matchExpressions ?? [];
}

function selectorRecord(declared: Webhook[]): string | undefined {
  const entries = declared.map((webhook) => [webhook.name, expressionsOf(webhook)] as const);
  const selective = entries.filter(([, expressions]) => expressions.length > 0);
  return selective.length > 0 ? JSON.stringify(Object.fromEntries(selective)) : undefined;
}

function recordedSelectors(stored: WebhookConfiguration | undefined, webhook: string): unknown[] {
  try {
    const record = JSON.parse(stored?.metadata.annotations?.[selectorsAnnotation] ?? "{}") as Record<string, unknown>;
    return Array.isArray(record[webhook]) ? record[webhook] : [];
  } catch {
    return [];
  }
}

/** Whether an entry is one that we made for a handler, perhaps one that is no longer declared. */
export function looksDeclared({ name, clientConfig: { url, service } }: Webhook): boolean {
  const [, group, plural] = /\/(?:mutate|validate)\/([^/]+)\/([^/]+)$/.exec(url ?? service?.path ?? "") ?? [];
  return group !== undefined && `${name}.`.startsWith(`${plural}.${group}.`);
}
