import { isObjectName } from "../kube/names.ts";
import type { Logger, LogLevel } from "../telemetry/logger.ts";
import type { Assembly, Flags, FlagValues } from "./operator.ts";

/** How to run an operator. Each option is the `serve` flag of the same name, with the same default. */
export interface StartOptions<F extends Flags = Flags> {
  /** A path, or a list of them as in `KUBECONFIG`. Without it, the Pod's service account is used. */
  kubeconfig?: string;
  /** Where the operator keeps its Secret, Leases and settings. By default, its `defaultNamespace`, or `default`. */
  namespace?: string;
  /** The operator's own flags. */
  flags?: Partial<FlagValues<F>>;
  /** The address that all three ports listen on. By default, every address. */
  bindAddress?: string;
  /** The port of the webhooks, which are served over TLS. By default, 10081. */
  webhooksPort?: number;
  /** The port of `/healthz` and `/readyz`, or 0 for none. By default, 9091. */
  healthPort?: number;
  /** The port of `/metrics`, or 0 for none. By default, 9090. */
  metricsPort?: number;
  /** Whether to serve the webhooks. When false, only the controllers and watchers run. By default, true. */
  enableWebhooks?: boolean;
  /** Whether to write the webhook configurations. When false, only their `caBundle` is written. By default, true. */
  enableWebhooksRegistration?: boolean;
  /** Whether to create missing CRDs and update our own. When false, a missing CRD stops the start. By default, true. */
  registerCrds?: boolean;
  /** An `https` base URL at which the API server reaches the webhooks, in place of a Service. */
  webhookUrl?: string;
  /** The Service in front of the webhooks, which the certificate names. By default, the operator's name. */
  serviceName?: string;
  /** The port of that Service. By default, 443. */
  servicePort?: number;
  /** A folder of certificate files to serve, and to reload when they change. Without it, a Secret is managed. */
  tlsDir?: string;
  /** The certificate file in `tlsDir`. By default, `tls.pem`. */
  tlsCert?: string;
  /** The private key file in `tlsDir`. By default, `tls-key.pem`. */
  tlsKey?: string;
  /** The CA file to write to each `caBundle`: a name in `tlsDir`, or an absolute path. */
  tlsCa?: string;
  /** Pods elsewhere get no verdict. `["*"]` turns that check off. By default, `kube-system` and the operator's own. */
  trustedNamespaces?: readonly string[];
  /** A file of CAs. Only a caller with a certificate from one of them gets a verdict, wherever it runs. */
  clientCa?: string;
  /** The wait between the steps of rotating a self-managed CA. By default, two minutes. */
  caRotationPauseMs?: number;
  /** The names of the controllers to run. An empty list runs none. By default, all of them run. */
  controllers?: readonly string[];
  /** Whether controllers run only on the replica that holds the Lease. By default, true. */
  leaderElect?: boolean;
  /** How often every object is reconciled although nothing changed, or 0 for never. By default, five hours. */
  resyncPeriodMs?: number;
  /** How often the leader audits what is stored, into events and OpenReports. By default 0, which never does. */
  auditIntervalMs?: number;
  /** Whether rules read from watched caches, which is the default, or always from the API server. */
  lookups?: "cached" | "live";
  /** The most reviews to work on at once, half of them for one user. Any more get HTTP 429. By default, 256. */
  maxInFlight?: number;
  /** The ConfigMap of live settings, or an empty string for none. By default, `NAME-settings`. */
  settingsConfigmap?: string;
  /** How long the webhooks go on answering after `stop`, while API servers learn of it. By default, five seconds. */
  shutdownDelayMs?: number;
  /** The least severe level to log. By default, `info`. */
  logLevel?: LogLevel;
  /** Replaces the JSON logger on standard output. */
  log?: Logger;
}

export const defaults = {
  webhooksPort: 10081,
  healthPort: 9091,
  metricsPort: 9090,
  enableWebhooks: true as boolean,
  enableWebhooksRegistration: true as boolean,
  registerCrds: true as boolean,
  servicePort: 443,
  tlsCert: "tls.pem",
  tlsKey: "tls-key.pem",
  caRotationPauseMs: 120_000,
  leaderElect: true as boolean,
  resyncPeriodMs: 5 * 3_600_000,
  auditIntervalMs: 0,
  lookups: "cached" as "cached" | "live",
  maxInFlight: 256,
  shutdownDelayMs: 5000,
  logLevel: "info" as LogLevel,
};

export type Options = Omit<StartOptions, "flags" | keyof typeof defaults> & typeof defaults;

export function withDefaults(given: Omit<StartOptions, "flags">): Options {
  const { settingsConfigmap } = given;
  // The API server accepts a watch on an impossible name, so the settings would silently never apply.
  if (settingsConfigmap && !isObjectName(settingsConfigmap)) {
    throw new Error(
      `"${settingsConfigmap}" is not a ConfigMap name: give --settings-configmap a name with no namespace`,
    );
  }
  return { ...defaults, ...Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)) };
}

/** Leaves out the handlers and controllers that the options turn off. */
export function enabledParts(assembly: Assembly, { controllers: chosen, enableWebhooks }: Options): Assembly {
  const known = assembly.controllers.map(({ name }) => name);
  const unknown = chosen?.find((name) => !known.includes(name));
  if (unknown !== undefined) {
    throw new Error(`there is no controller named "${unknown}": --controllers takes ${known.join(", ") || "none"}`);
  }
  return {
    ...assembly,
    handlers: enableWebhooks ? assembly.handlers : [],
    controllers: assembly.controllers.filter(({ name }) => chosen?.includes(name) ?? true),
  };
}

/** The names of the objects that an operator keeps in its namespace. */
export function objectNames(
  { name }: Pick<Assembly, "name">,
  options: Options,
): Record<"service" | "certificateSecret" | "leaderLease" | "settings", string> {
  return {
    service: options.serviceName ?? name,
    certificateSecret: `${name}-certificates`,
    leaderLease: `${name}-leader`,
    settings: options.settingsConfigmap ?? `${name}-settings`,
  };
}
