import type { Client } from "../../runtime/client/client.ts";
import {
  MutatingWebhooks,
  ValidatingWebhooks,
  type Webhook,
  type WebhookClientConfig,
} from "../../runtime/kube/system-kinds.ts";

/** One entry of a webhook configuration, as the cluster stores it. */
export interface RegisteredWebhook extends Webhook {
  phase: "mutating" | "validating";
  /** The name of the configuration that holds it. */
  configuration: string;
}

export const configurationKinds = { mutating: MutatingWebhooks, validating: ValidatingWebhooks } as const;

/** The webhooks in the two configurations of this name or, given no name, in all of them. Mutating ones come first. */
export async function registeredWebhooks(client: Client, name?: string): Promise<RegisteredWebhook[]> {
  const byPhase = (["mutating", "validating"] as const).map(async (phase) => {
    const kind = configurationKinds[phase];
    const found = name ? [(await client.get(kind, { name })) ?? []].flat() : await client.list(kind);
    return found.flatMap(({ metadata, webhooks = [] }) =>
      webhooks.map((webhook) => ({ ...webhook, phase, configuration: metadata.name })),
    );
  });
  return (await Promise.all(byPhase)).flat();
}

export function titleOf({ phase, name }: Pick<RegisteredWebhook, "phase" | "name">): string {
  return `${phase} webhook ${name}`;
}

/** The URL that the API server calls, as it writes it in errors. */
export function urlOf({ service, url = "" }: WebhookClientConfig): URL {
  if (!service) return new URL(url);
  return new URL(`https://${service.name}.${service.namespace}.svc:${service.port ?? 443}${service.path ?? ""}`);
}
