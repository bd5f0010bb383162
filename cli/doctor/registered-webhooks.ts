import type { Client } from "../../runtime/client/client.ts";
import { MutatingWebhooks, ValidatingWebhooks } from "../../runtime/kube/system-kinds.ts";
import type { Webhook, WebhookConfiguration } from "../../runtime/kube/system-kinds.ts";

/** One entry of a webhook configuration, with that configuration's name. Messages call it by its `title`. */
export type RegisteredWebhook = Webhook & Record<"phase" | "title" | "configuration", string>;

export function webhooksIn({ kind, metadata, webhooks = [] }: WebhookConfiguration): RegisteredWebhook[] {
  const [phase, configuration] = [kind === MutatingWebhooks.kind ? "mutating" : "validating", metadata.name];
  return webhooks.map((webhook) => ({ ...webhook, phase, title: `${phase} webhook ${webhook.name}`, configuration }));
}

/** The webhooks in the two configurations of this name or, given no name, in all of them. Mutating ones come first. */
export async function registeredWebhooks(client: Client, name?: string): Promise<RegisteredWebhook[]> {
  const reads = [MutatingWebhooks, ValidatingWebhooks].map(async (kind) =>
    name ? ((await client.get(kind, { name })) ?? []) : client.list(kind),
  );
  return (await Promise.all(reads)).flat().flatMap(webhooksIn);
}
