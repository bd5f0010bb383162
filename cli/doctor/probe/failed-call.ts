import { printable } from "../../../runtime/base/text.ts";
import { urlOf, type Webhook } from "../../../runtime/kube/system-kinds.ts";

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

/** Webhooks of both phases, and of several projects, can share a name. Under Ignore a failed call is not reported. */
export function mayBeTo({ name, url }: FailedCall, webhook: Webhook): boolean {
  const { origin, pathname } = urlOf(webhook.clientConfig);
  const isThere = !url || (origin === url.origin && pathname === url.pathname);
  return webhook.name === name && isThere && webhook.failurePolicy !== "Ignore";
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
