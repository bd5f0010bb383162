import type { DeclaredConfiguration } from "../../runtime/operator/webhook-configurations.ts";
import { sameJson } from "../../runtime/base/json.ts";
import { tolerate } from "../../runtime/client/api-error.ts";
import type { Client } from "../../runtime/client/client.ts";
import type { Webhook, WebhookConfiguration } from "../../runtime/kube/system-kinds.ts";

const maxAttempts = 5;

/**
 * The lists in a webhook that others, such as a cloud, also add to. For each, an annotation on the configuration
 * records our entries by webhook name: otherwise one that we no longer declare could not be told from someone else's.
 * The annotations are a stored format.
 */
const sharedLists = {
  namespaceSelector: {
    annotation: "kube-gatehouse/declared-selectors",
    of: (webhook?: Webhook) => webhook?.namespaceSelector?.matchExpressions ?? [],
  },
  objectSelector: {
    annotation: "kube-gatehouse/declared-object-selectors",
    of: (webhook?: Webhook) => webhook?.objectSelector?.matchExpressions ?? [],
  },
  matchConditions: {
    annotation: "kube-gatehouse/declared-match-conditions",
    of: (webhook?: Webhook) => webhook?.matchConditions ?? [],
  },
};

interface SharedList<Entry> {
  annotation: string;
  of(webhook?: Webhook): Entry[];
}

/**
 * Creates or updates a configuration. What others have added to it stays, and nothing is written if nothing differs.
 */
export async function registerWebhooks(
  client: Client,
  { kind, object }: DeclaredConfiguration,
  bundle: string,
): Promise<void> {
  for (let attempt = 1; attempt <= maxAttempts; attempt++) {
    const stored = await client.get(kind, object.metadata);
    const webhooks = mergeWebhooks(stored, object.webhooks, btoa(bundle));
    const { metadata } = stored ?? object;
    const annotations = { ...metadata.annotations, ...recordsOf(object.webhooks) };
    if (sameJson(stored?.webhooks, webhooks) && sameJson(metadata.annotations ?? {}, annotations)) return;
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
    // An existing caBundle is kept, since only the certificate keeper knows when it is safe to change.
    const clientConfig = { ...webhook.clientConfig, caBundle: old?.clientConfig.caBundle || caBundle };
    const selector = (field: "namespaceSelector" | "objectSelector"): Webhook["objectSelector"] => {
      const matchExpressions = mergeList(sharedLists[field], stored, old, webhook);
      return sameJson(matchExpressions, old?.[field]?.matchExpressions)
        ? old?.[field]
        : { ...old?.[field], matchExpressions };
    };
    // The API server refuses two conditions with one name, so ours replaces one that someone has edited.
    const isDisplaced = (condition: { name: string }): boolean =>
      webhook.matchConditions?.some((own) => own.name === condition.name && !sameJson(own, condition)) ?? false;
    return {
      ...old,
      ...webhook,
      clientConfig,
      namespaceSelector: selector("namespaceSelector"),
      objectSelector: selector("objectSelector"),
      matchConditions: mergeList(sharedLists.matchConditions, stored, old, webhook)?.filter((one) => !isDisplaced(one)),
    };
  });
  const foreign = existing.filter(
    (webhook) => !looksDeclared(webhook) && !ours.some(({ name }) => name === webhook.name),
  );
  return [...ours, ...foreign];
}

/** Adds the entries that we declare, drops those that we once declared, and keeps everyone else's. */
function mergeList<Entry>(
  list: SharedList<Entry>,
  stored: WebhookConfiguration | undefined,
  old: Webhook | undefined,
  declared: Webhook,
): Entry[] | undefined {
  const among = (all: unknown[], one: unknown): boolean => all.some((each) => sameJson(each, one));
  const [own, ownBefore] = [
    list.of(declared),
    recorded(stored?.metadata.annotations?.[list.annotation], declared.name),
  ];
  const kept = list.of(old).filter((entry) => among(own, entry) || !among(ownBefore, entry));
  const merged = [...kept, ...own.filter((entry) => !among(kept, entry))];
  return merged.length > 0 ? merged : undefined;
}

/** An annotation with nothing to record is `undefined`, which removes it. */
function recordsOf(declared: Webhook[]): Record<string, string | undefined> {
  const records = Object.values<SharedList<unknown>>(sharedLists).map((list) => {
    const entries = declared.flatMap((webhook) =>
      list.of(webhook).length > 0 ? [[webhook.name, list.of(webhook)]] : [],
    );
    return [list.annotation, entries.length > 0 ? JSON.stringify(Object.fromEntries(entries)) : undefined] as const;
  });
  return Object.fromEntries(records);
}

function recorded(annotation = "{}", webhook: string): unknown[] {
  try {
    const record = JSON.parse(annotation) as Record<string, unknown>;
    return Array.isArray(record[webhook]) ? record[webhook] : [];
  } catch {
    return [];
  }
}

/**
 * Whether an entry is one that we made for a handler, perhaps one that is no longer declared: its name spells its
 * route.
 */
export function looksDeclared({ name, clientConfig: { url, service } }: Webhook): boolean {
  const segments = (url ?? service?.path ?? "").split("/");
  return [2, 3, 4].some(
    (length) =>
      ["mutate", "validate"].includes(segments.at(-length - 1) ?? "") &&
      `${name}.`.startsWith(`${segments.slice(-length).reverse().join(".")}.`),
  );
}
