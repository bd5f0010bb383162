import { runCli } from "kube-gatehouse";
import { logLevels } from "./observability.ts";
import { watchBroker, watchObservability } from "./watchers.ts";

const flags = {
  "secret-name": {
    description: "the Secret that holds the broker configuration (required)",
    env: "KUBERNETES_BROKER_CONFIG_SECRET_NAME",
    default: "",
  },
  "secret-key": {
    description: "its key in that Secret (required)",
    env: "KUBERNETES_BROKER_CONFIG_SECRET_KEY",
    default: "",
  },
  "configmap-name": {
    description: "the ConfigMap of logging and metrics settings",
    env: "KUBERNETES_OBSERVABILITY_CONFIGMAP_NAME",
    default: "",
  },
};

process.exitCode = await runCli({
  name: "config-watch",
  description: "Follows a broker's configuration in one Secret and one ConfigMap",
  // Empty, so that a namespace must be named.
  defaultNamespace: process.env["KUBERNETES_NAMESPACE"] ?? "",
  flags,
  configure({ flags: given, log, metrics }) {
    for (const flag of ["secret-name", "secret-key"] as const) {
      if (!given[flag]) throw new Error(`set --${flag} or ${flags[flag].env}`);
    }
    const inForce = metrics.gauge({ name: "broker_triggers", help: "Triggers in the configuration in force." });
    // A broker would reconfigure its ingest, subscriptions and exporter in these callbacks.
    const broker = watchBroker(given["secret-name"], given["secret-key"], log, [
      ({ ingest }) => log.info({ authenticated: Boolean(ingest?.user) }, "ingest settings loaded"),
      ({ triggers }) => inForce.set(Object.keys(triggers).length),
      ({ triggers }) => log.info({ triggers: Object.keys(triggers) }, "triggers loaded"),
    ]);
    if (!given["configmap-name"]) return { watchers: [broker] };
    const observability = watchObservability(given["configmap-name"], log, [
      ({ logger }) => void (log.level = logLevels[logger.level]),
      ({ logger, metrics }) => log.info({ logLevel: logger.level, metrics }, "observability settings loaded"),
    ]);
    return { watchers: [observability, broker] };
  },
});
