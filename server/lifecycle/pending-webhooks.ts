import { messageOf } from "../../runtime/base/text.ts";
import { pause } from "../../runtime/base/timing.ts";
import { defineWatcher, type Watcher } from "../../runtime/cache/object-watcher.ts";
import { tolerate } from "../../runtime/client/api-error.ts";
import { kinds } from "../../runtime/kube/builtin-kinds.ts";
import type { Kind } from "../../runtime/kube/kind.ts";
import type { WebhookConfiguration } from "../../runtime/kube/system-kinds.ts";
import type { OperatorContext } from "./operator-context.ts";

const isHold = ({ name }: { name: string }): boolean => name === "kube-gatehouse.io/awaits-rollout";

/** The chart holds a new webhook back with a match condition. This removes it once every replica has the route. */
export function pendingWebhooks(context: OperatorContext, kind: Kind<WebhookConfiguration>): Watcher {
  const { assembly, options, clients, stopping, log } = context;
  async function release(configuration: WebhookConfiguration): Promise<boolean> {
    const { metadata, status } = (await clients.housekeeping.get(kinds.Deployment, assembly)) ?? {};
    const isCurrent = status && status.observedGeneration === metadata?.generation;
    if (!isCurrent || status.updatedReplicas !== status.replicas) return false;
    // The status stops counting an old replica before the Service stops sending it calls.
    await pause(options.shutdownDelayMs, stopping.signal);
    if (stopping.signal.aborted) return false;
    for (const each of configuration.webhooks ?? [])
      each.matchConditions &&= each.matchConditions.filter((one) => !isHold(one));
    // After a conflict, the watch brings the newer version.
    await clients.housekeeping.update(kind, configuration).catch(tolerate("Conflict", "NotFound"));
    return true;
  }
  async function wait(configuration: WebhookConfiguration): Promise<void> {
    if (!configuration.webhooks?.some(({ matchConditions }) => matchConditions?.some(isHold))) return;
    const warn = (error: unknown): void => log.warn({ error: messageOf(error) }, "could not turn on a new webhook");
    while (!stopping.signal.aborted && !(await release(configuration).catch(warn))) await pause(2000, stopping.signal);
  }
  return defineWatcher(kind, { name: assembly.name, parse: (copy) => copy, onChange: (copy) => void wait(copy) });
}
