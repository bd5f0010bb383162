import { Option, type Command } from "commander";
import type { Operator } from "../runtime/operator/operator.ts";
import { defaults, type StartOptions } from "../runtime/operator/options.ts";
import { logLevels } from "../runtime/telemetry/logger.ts";
import { isOwnAttribute, ownAttribute, OwnOption } from "./operator-command.ts";
import { addSwitch, addSwitchOption } from "./switches.ts";
import { duration, httpsUrl, list, switchValue, wholeNumber } from "./values.ts";

/** The flags that decide verdicts, which every command takes. Add them first, so that the operator's own names win. */
export function addRuleFlags(command: Command, { flags = {}, defaultNamespace }: Operator): void {
  for (const [name, { description, default: preset, env }] of Object.entries(flags)) {
    if (typeof preset === "boolean") {
      const option = new OwnOption(`--${name}`, description).default(preset);
      if (env) setSwitchFromEnv(command, option, env);
      addSwitchOption(command, option, !Object.hasOwn(flags, `no-${name}`));
      continue;
    }
    const option = new OwnOption(`--${name} <value>`, description).default(preset);
    if (typeof preset === "number") option.argParser(wholeNumber(Number.MIN_SAFE_INTEGER));
    command.addOption(env ? option.env(env) : option);
  }
  const namespace = new Option("--namespace <name>", "the namespace that the operator runs in");
  command.addOption(namespace.default(process.env["KUBE_NAMESPACE"] || defaultNamespace));
}

// Commander's own `env` turns a switch on whenever the variable is set, even to "false".
function setSwitchFromEnv(command: Command, option: Option, env: string): void {
  const text = process.env[env] ?? "";
  option.description += ` (env: ${env})`;
  option.default(switchValue(text) ?? option.defaultValue);
  command.hook("preAction", () => {
    const isGiven = command.getOptionValueSource(option.attributeName()) === "cli";
    if (text && switchValue(text) === undefined && !isGiven) {
      command.error(`error: ${env} takes true or false, not '${text}'`);
    }
  });
}

export function addKubeconfigFlag(command: Command, fallback = "the Pod's own"): void {
  command.addOption(
    new Option("--kubeconfig <path>", `the cluster to use; without one, ${fallback}`).env("KUBECONFIG"),
  );
}

/** The flags of `serve`, less the rule flags and `--kubeconfig`. */
export function addServeFlags(command: Command): void {
  const addDuration = (name: string, description: string, presetMs: number, shown?: string): void => {
    command.addOption(new Option(`--${name} <duration>`, description).default(presetMs, shown).argParser(duration));
  };
  const [port, portOrOff] = [wholeNumber(1, 65535), wholeNumber(0, 65535)];
  command.option("--bind-address <address>", "the address to listen on (default: all)");
  command.option("--webhooks-port <port>", "the port of the webhooks", port, defaults.webhooksPort);
  command.option(
    "--health-port <port>",
    "the port of /healthz and /readyz; 0 turns them off",
    portOrOff,
    defaults.healthPort,
  );
  command.option("--metrics-port <port>", "the port of /metrics; 0 turns it off", portOrOff, defaults.metricsPort);
  addSwitch(command, "enable-webhooks", "serve the webhooks", defaults.enableWebhooks);
  addSwitch(command, "enable-webhooks-registration", "create and update the webhook configurations", true);
  addSwitch(command, "register-crds", "create missing CRDs, and update those that this operator created", true);
  command.option("--webhook-url <url>", "register the webhooks at this base URL instead of a Service", httpsUrl);
  command.option("--service-name <name>", "the Service in front of the webhooks (default: the operator's name)");
  command.option("--service-port <port>", "that Service's port", port, defaults.servicePort);
  command.option("--tls-dir <path>", "serve the certificate files in this folder instead of managing a Secret");
  command.option("--tls-cert <file>", "the certificate in --tls-dir", defaults.tlsCert);
  command.option("--tls-key <file>", "the private key in --tls-dir", defaults.tlsKey);
  command.option("--tls-ca <file>", "the CA to publish, in --tls-dir or as an absolute path");
  command.option(
    "--trusted-namespaces <names>",
    "Pods elsewhere get no verdict; * turns that off (default: kube-system and --namespace)",
    list,
  );
  command.option("--client-ca <path>", "give verdicts only to callers with a certificate from a CA in this file");
  addDuration("ca-rotation-pause", "the wait between steps of a CA rotation", defaults.caRotationPauseMs, "2m");
  command.option(
    "--controllers <names>",
    "the controllers to run, comma-separated; empty runs none (default: all)",
    list,
  );
  addSwitch(command, "leader-elect", "run the controllers on one replica at a time", defaults.leaderElect);
  addDuration("resync-period", "how often to reconcile everything; 0 never does", defaults.resyncPeriodMs, "5h");
  addDuration(
    "audit-interval",
    "how often to audit what is stored, into events and OpenReports; 0 never does",
    defaults.auditIntervalMs,
  );
  command.addOption(
    new Option("--lookups <source>", "where rules read from").choices(["cached", "live"]).default("cached"),
  );
  command.option(
    "--max-in-flight <count>",
    "the most reviews to work on at once",
    wholeNumber(1),
    defaults.maxInFlight,
  );
  command.option(
    "--settings-configmap <name>",
    "the ConfigMap of live settings; empty reads none (default: NAME-settings)",
  );
  addDuration("shutdown-delay", "how long to go on answering after SIGTERM", defaults.shutdownDelayMs, "5s");
  command.addOption(
    new Option("--log-level <level>", "the least severe level to log").choices(logLevels).default("info"),
  );
  addSwitch(command, "verbose", "the same as --log-level debug");
}

/** The values of the flags that a command has. With `onlyGiven`, defaults are left out. */
export function optionsOf(command: Command, operator: Operator, onlyGiven = false): StartOptions {
  const parsed = Object.entries(command.opts<Record<string, unknown>>());
  const values = parsed.filter(([name]) => !onlyGiven || command.getOptionValueSource(name) !== "default");
  const builtIn = values.filter(([name]) => !isOwnAttribute(name));
  const { caRotationPause, resyncPeriod, auditInterval, shutdownDelay, verbose, ...rest } = Object.fromEntries(builtIn);
  const flags = Object.keys(operator.flags ?? {}).map((name) => [name, command.getOptionValue(ownAttribute(name))]);
  const options = {
    ...rest,
    namespace: command.getOptionValue("namespace") as string | undefined,
    flags: Object.fromEntries(flags) as object,
    caRotationPauseMs: caRotationPause,
    resyncPeriodMs: resyncPeriod,
    auditIntervalMs: auditInterval,
    shutdownDelayMs: shutdownDelay,
    ...(verbose === true && { logLevel: "debug" }),
  };
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
}
