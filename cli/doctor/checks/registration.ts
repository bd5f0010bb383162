import { webhookConfigurations } from "../../../runtime/operator/webhook-configurations.ts";
import { nameList } from "../../../runtime/base/text.ts";
import { fine, problem, warning, type Diagnosis } from "../diagnosis.ts";
import type { Installation } from "../installation.ts";
import { configurationKinds, titleOf } from "../registered-webhooks.ts";

/** The cluster has the webhooks that the operator serves under its flags, and they fail closed where it says so. */
export async function checkRegistration({ assembly, options, workload, webhooks }: Installation): Promise<Diagnosis[]> {
  const stored = await webhooks;
  const declared = webhookConfigurations(assembly, options).flatMap(({ kind, object }) => {
    const phase = kind === configurationKinds.mutating ? ("mutating" as const) : ("validating" as const);
    return object.webhooks.map((webhook) => ({ ...webhook, phase }));
  });
  if (declared.length + stored.length === 0) return [];
  const [storedTitles, declaredTitles] = [stored.map(titleOf), declared.map(titleOf)];
  const missing = declared.filter((webhook) => !storedTitles.includes(titleOf(webhook)));
  const unknown = storedTitles.filter((title) => !declaredTitles.includes(title));
  const failClosed = declared.filter(({ failurePolicy }) => failurePolicy === "Fail").map(titleOf);
  const ignored = stored.filter((each) => each.failurePolicy === "Ignore" && failClosed.includes(titleOf(each)));

  const register = options.enableWebhooksRegistration
    ? "Start or restart a replica, which registers its webhooks."
    : `Upgrade the chart again, or apply "${assembly.name} manifests webhooks" with the flags of serve.`;
  const found: Diagnosis[] = [];
  if (missing.length > 0) {
    // When the flags are unknown, a single webhook may be absent because a flag turned it off.
    const isCertain = workload || missing.some(({ phase }) => !stored.some((each) => each.phase === phase));
    const message = `not registered, so their writes go unchecked: ${nameList(missing.map(titleOf), 3)}`;
    found.push((isCertain ? problem : warning)(message, register));
  }
  if (unknown.length > 0 && workload) {
    const message = `registered, but not served under these flags: ${nameList(unknown, 3)}`;
    found.push(warning(message, `If no rollout is under way, remove them. ${register}`));
  }
  if (ignored.length > 0) {
    const message = `failurePolicy is Ignore, so a write that gets no verdict is stored unchecked: ${nameList(ignored.map(titleOf), 2)}`;
    found.push(warning(message, `Once the webhooks answer, set it to Fail and run "${assembly.name} audit".`));
  }
  return found.length > 0 ? found : [fine(`${stored.length} registered, in the configurations named ${assembly.name}`)];
}
