import { webhookConfigurations } from "../../../runtime/operator/webhook-configurations.ts";
import { nameList } from "../../../runtime/base/text.ts";
import { fine, problem, warning, type Diagnosis } from "../diagnosis.ts";
import type { Installation } from "../installation.ts";
import { webhooksIn, type RegisteredWebhook } from "../registered-webhooks.ts";

const titlesOf = (webhooks: RegisteredWebhook[]): string[] => webhooks.map(({ title }) => title);

/** The cluster has the webhooks that the operator serves under its flags, and they fail closed where it says so. */
export async function checkRegistration({ assembly, options, workload, webhooks }: Installation): Promise<Diagnosis[]> {
  const stored = await webhooks;
  const declared = webhookConfigurations(assembly, options).flatMap(({ object }) => webhooksIn(object));
  if (declared.length + stored.length === 0) return [];
  const missing = declared.filter(({ title }) => !titlesOf(stored).includes(title));
  const unknown = titlesOf(stored).filter((title) => !titlesOf(declared).includes(title));
  const failClosed = titlesOf(declared.filter(({ failurePolicy }) => failurePolicy === "Fail"));
  const ignored = stored.filter(({ failurePolicy, title }) => failurePolicy === "Ignore" && failClosed.includes(title));

  const register = options.enableWebhooksRegistration
    ? "Start or restart a replica, which registers its webhooks."
    : `Upgrade the chart again, or apply "${assembly.name} manifests webhooks" with the flags of serve.`;
  const found: Diagnosis[] = [];
  if (missing.length > 0) {
    // When the flags are unknown, a single webhook may be absent because a flag turned it off.
    const isCertain = workload || missing.some(({ phase }) => !stored.some((each) => each.phase === phase));
    const message = `not registered, so their writes go unchecked: ${nameList(titlesOf(missing), 3)}`;
    found.push((isCertain ? problem : warning)(message, register));
  }
  if (unknown.length > 0 && workload) {
    const message = `registered, but not served under these flags: ${nameList(unknown, 3)}`;
    found.push(warning(message, `If no rollout is under way, remove them. ${register}`));
  }
  if (ignored.length > 0) {
    const message = `failurePolicy is Ignore, so a write that gets no verdict is stored unchecked: ${nameList(titlesOf(ignored), 2)}`;
    found.push(warning(message, `Once the webhooks answer, set it to Fail and run "${assembly.name} audit".`));
  }
  return found.length > 0 ? found : [fine(`${stored.length} registered, in the configurations named ${assembly.name}`)];
}
