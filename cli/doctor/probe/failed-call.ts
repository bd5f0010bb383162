import { printable } from "../../../runtime/base/text.ts";
import { titleOf, urlOf, type RegisteredWebhook } from "../registered-webhooks.ts";

/** The API server's report that its call to a webhook got no verdict. */
export interface FailedCall {
  name: string;
  /** The report has a URL only if no HTTP answer came. */
  url: URL | undefined;
  cause: string;
}

/** Reads the error of a write. A denial, which may quote a user's text, is never taken for a failed call. */
export function failedCallIn({ status, message }: { status: number; message: string }): FailedCall | undefined {
  const report = /failed calling webhook "([^"]+)": (?:failed to call webhook: )?(?:Post "([^"]+)": )?(.*)/s;
  const [, name, url = "", cause = ""] = (status >= 500 && report.exec(message)) || [];
  return name ? { name, url: URL.canParse(url) ? new URL(url) : undefined, cause: printable(cause, 500) } : undefined;
}

/**
 * The webhooks that a failed call can have been to. The report gives a name, which a mutating webhook, a validating one
 * and those of another project can all share. `hasAnswered` rules out those that sent a receipt.
 */
export function suspectsOf(
  { name, url }: FailedCall,
  all: readonly RegisteredWebhook[],
  hasAnswered: (webhook: RegisteredWebhook) => boolean,
): RegisteredWebhook[] {
  const isAt = ({ origin, pathname }: URL): boolean => !url || (origin === url.origin && pathname === url.pathname);
  const silent = all.filter((each) => each.name === name && isAt(urlOf(each.clientConfig)) && !hasAnswered(each));
  // Under Ignore a failed call is not reported.
  return silent.filter(({ failurePolicy }) => failurePolicy !== "Ignore");
}

export function describeWebhook(webhook: RegisteredWebhook): string {
  return `${titleOf(webhook)} in the configuration ${webhook.configuration}`;
}

const fixes: readonly [cause: RegExp, fix: string][] = [
  [/outside --trusted-namespaces/, "The API server calls through that Pod. Add its namespace to --trusted-namespaces."],
  [/from --client-ca/, "Give the API server a client certificate from that CA, or remove --client-ca."],
  [/x509|tls:|certificate/, "The caBundle and the certificate disagree: see the certificates check."],
  [/service "[^"]+" not found/, "Its Service is gone. Install it again, or delete the webhook configurations."],
  [
    /no endpoints|connection refused|connection reset|EOF/,
    "No replica is listening. Start one, or find out why none is ready.",
  ],
  [
    /could not find the requested resource|no webhook is served/,
    "The replicas lack this route. Let a rollout finish, or remove the webhook.",
  ],
  [/too many/, "The replicas are overloaded. Add replicas, or raise --max-in-flight."],
  [/lookup failed/, "A rule's read failed. Check the replicas' RBAC, and the API server's health."],
  [
    /deadline exceeded|[Tt]imeout|no route to host|unreachable/,
    "The API server gets no reply. Open the webhook port in the firewall and in any NetworkPolicy, or restart a replica that hangs.",
  ],
];

export function fixFor(cause: string): string {
  return fixes.find(([pattern]) => pattern.test(cause))?.[1] ?? "Read the replicas' logs.";
}
