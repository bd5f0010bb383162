import type { Assembly } from "../../runtime/operator/operator.ts";
import { skipsOwnNamespace } from "../../runtime/operator/own-namespace.ts";
import { messageOf } from "../../runtime/base/text.ts";
import type { Client } from "../../runtime/client/client.ts";
import { resourceName, type Kind } from "../../runtime/kube/kind.ts";
import { subresourceIn } from "../../runtime/kube/subresources.ts";
import type { Logger } from "../../runtime/telemetry/logger.ts";

/** Logs what the handlers seem to guard and do not. The API server accepts a webhook for a resource that it lacks. */
export async function reportUnguarded({ handlers, namespace }: Assembly, client: Client, log: Logger): Promise<void> {
  const resources = [...new Set(handlers.filter(skipsOwnNamespace).map(({ kind }) => resourceName(kind)))];
  if (resources.length > 0) {
    // Users' own objects are commonly in the default namespace, where the gap would come as a surprise.
    log[namespace === "default" ? "warn" : "info"](
      { namespace, resources },
      "these are not guarded in the operator's own namespace, so that it can always start: see guardsOwnNamespace",
    );
  }
  const foreign = new Set(handlers.map(({ kind }) => subresourceIn(kind)?.parent ?? kind));
  for (const kind of [...foreign].filter(({ definition }) => !definition)) {
    try {
      const problem = mismatch(kind, await client.discover(kind.apiVersion, kind.kind));
      if (problem) log.warn({ resource: resourceName(kind), problem }, "a handler will get no requests");
    } catch (error) {
      log.debug({ resource: resourceName(kind), error: messageOf(error) }, "could not tell whether a kind is served");
    }
  }
}

function mismatch({ apiVersion, kind, plural, scope }: Kind, served: Kind | undefined): string | undefined {
  if (!served) return `the cluster does not serve ${kind} in ${apiVersion}: install it, or correct the declaration`;
  if (served.plural !== plural) return `the plural of ${kind} is ${served.plural}, not ${plural}`;
  return served.scope === scope ? undefined : `the scope of ${kind} is ${served.scope}, not ${scope}`;
}
