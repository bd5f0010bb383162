import { isObjectName } from "../runtime/kube/names.ts";
import type { Logger, LogLevel } from "../runtime/telemetry/logger.ts";
import type { Assembly, Flags, FlagValues } from "./operator.ts";

/** How to run an operator. Each option is the `serve` flag of the same name, with the same default. */
export interface StartOptions<F extends Flags = Flags> {
  /** A path, or a list of them as in `KUBECONFIG`. Without it, the Pod's service account is used. */
  kubeconfig?: string;
  namespace?: string;
  /** The operator's own flags. */
  flags?: Partial<FlagValues<F>>;
  bindAddress?: string;
  webhooksPort?: number;
  healthPort?: number;
  metricsPort?: number;
  enableWebhooks?: boolean;
  enableWebhooksRegistration?: boolean;
  registerCrds?: boolean;
  webhookUrl?: string;
  serviceName?: string;
  servicePort?: number;
  tlsDir?: string;
  tlsCert?: string;
  tlsKey?: string;
  tlsCa?: string;
  caRotationPauseMs?: number;
  controllers?: readonly string[];
  leaderElect?: boolean;
  resyncPeriodMs?: number;
  lookups?: "cached" | "live";
  maxInFlight?: number;
  settingsConfigmap?: string;
  shutdownDelayMs?: number;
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
  lookups: "cached" as "cached" | "live",
  maxInFlight: 256,
  shutdownDelayMs: 5000,
  logLevel: "info" as LogLevel,
};

export type Options = Omit<StartOptions, "flags" | keyof typeof defaults> & typeof defaults;

export function withDefaults(given: Omit<StartOptions, "flags">): Options {
  const { settingsConfigmap } = given;
  // A watch on such a name would succeed, and the settings would silently never apply.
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
