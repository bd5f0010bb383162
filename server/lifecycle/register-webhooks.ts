import type { DeclaredConfiguration } from "../../runtime/operator/webhook-configurations.ts";
import { jsonObjectIn, sameJson } from "../../runtime/base/json.ts";
import { tolerate } from "../../runtime/client/api-error.ts";
import type { Client } from "../../runtime/client/client.ts";
import type { Webhook, WebhookConfiguration } from "../../runtime/kube/system-kinds.ts";

const maxAttempts = 5;

/**
 * The lists in a webhook that others, such as a cloud, also add to. For each, an annotation on the configuration
 * records our entries by webhook name: otherwise one that we no longer declare could not be told from someone else's.
 * The annotations are a stored format.
 */
const records = {
  namespaceSelector: "kube-gatehouse/declared-selectors",
  objectSelector: "kube-gatehouse/declared-object-selectors",
  matchConditions: "kube-gatehouse/declared-match-conditions",
};
type SharedList = keyof typeof records;

function entriesOf(webhook: Webhook | undefined, list: SharedList): object[] {
  return (list === "matchConditions" ? webhook?.[list] : webhook?.[list]?.matchExpressions) ?? [];
}

/** Creates or updates a configuration. What others have added to it stays, and nothing is written if nothing differs. */
export async function registerWebhooks(client: Client, declared: DeclaredConfiguration, bundle: string): Promise<void> {
  const { kind, object } = declared;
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

export function mergeWebhooks(stored: WebhookConfiguration | undefined, ours: Webhook[], caBundle: string): Webhook[] {
  const existing = stored?.webhooks ?? [];
  const merged = ours.map((webhook) => {
    const old = existing.find(({ name }) => name === webhook.name);
    /** Adds the entries that we declare, drops those that we once declared, and keeps everyone else's. */
    function mergeList<Entry>(list: SharedList): Entry[] | undefined {
      const among = (all: unknown, one: object): boolean =>
        Array.isArray(all) && all.some((each) => sameJson(each, one));
      const own = entriesOf(webhook, list);
      const ownBefore = jsonObjectIn(stored?.metadata.annotations?.[records[list]])?.[webhook.name];
      const kept = entriesOf(old, list).filter((entry) => among(own, entry) || !among(ownBefore, entry));
      const all = [...kept, ...own.filter((entry) => !among(kept, entry))];
      return all.length > 0 ? (all as Entry[]) : undefined;
    }
    function selector(list: "namespaceSelector" | "objectSelector"): Webhook[typeof list] {
      const matchExpressions = mergeList<{ key: string; operator: string }>(list);
      return (matchExpressions || old?.[list]) && { ...old?.[list], matchExpressions };
    }
    // The API server refuses two conditions with one name, so ours replaces one that someone has edited.
    const matchConditions = mergeList<{ name: string; expression: string }>("matchConditions")?.filter(
      (one) => !webhook.matchConditions?.some((own) => own.name === one.name && !sameJson(own, one)),
    );
    // An existing caBundle is kept, since only the certificate keeper knows when it is safe to change.
    const clientConfig = { ...webhook.clientConfig, caBundle: old?.clientConfig.caBundle || caBundle };
    const [namespaceSelector, objectSelector] = [selector("namespaceSelector"), selector("objectSelector")];
    return { ...old, ...webhook, clientConfig, namespaceSelector, objectSelector, matchConditions };
  });
  const isForeign = (each: Webhook): boolean => !looksDeclared(each) && !ours.some(({ name }) => name === each.name);
  return [...merged, ...existing.filter(isForeign)];
}

/** An annotation with nothing to record is `undefined`, which removes it. */
function recordsOf(declared: Webhook[]): Record<string, string | undefined> {
  const annotations = (Object.keys(records) as SharedList[]).map((list) => {
    const entries = declared.map((each) => [each.name, entriesOf(each, list)] as const).filter(([, own]) => own.length);
    return [records[list], entries.length > 0 ? JSON.stringify(Object.fromEntries(entries)) : undefined] as const;
  });
  return Object.fromEntries(annotations);
}

/** Whether we made an entry for a handler, perhaps one that is no longer declared: its name spells its route. */
export function looksDeclared({ name, clientConfig: { url, service } }: Webhook): boolean {
  const segments = (url ?? service?.path ?? "").split("/");
  return [2, 3, 4].some(
    (length) =>
      ["mutate", "validate"].includes(segments.at(-length - 1) ?? "") &&
      `${name}.`.startsWith(`${segments.slice(-length).reverse().join(".")}.`),
  );
}
