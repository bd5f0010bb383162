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
  // Each flag's default is that of the option with its name.
  const presets: Record<string, unknown> = defaults;
  const add = (flags: string, description: string, parse?: (text: string) => unknown, shown?: string): Option => {
    const option = new Option(flags, description);
    if (parse) option.argParser(parse);
    command.addOption(option.default(presets[option.attributeName() + (parse === duration ? "Ms" : "")], shown));
    return option;
  };
  const [port, portOrOff] = [wholeNumber(1, 65535), wholeNumber(0, 65535)];
  add("--bind-address <address>", "the address to listen on (default: all)");
  add("--webhooks-port <port>", "the port of the webhooks", port);
  add("--health-port <port>", "the port of /healthz and /readyz; 0 turns them off", portOrOff);
  add("--metrics-port <port>", "the port of /metrics; 0 turns it off", portOrOff);
  addSwitch(command, "enable-webhooks", "serve the webhooks", defaults.enableWebhooks);
  addSwitch(command, "enable-webhooks-registration", "create and update the webhook configurations", true);
  addSwitch(command, "register-crds", "create missing CRDs, and update those that this operator created", true);
  add("--webhook-url <url>", "register the webhooks at this base URL instead of a Service", httpsUrl);
  add("--service-name <name>", "the Service in front of the webhooks (default: the operator's name)");
  add("--service-port <port>", "that Service's port", port);
  add("--tls-dir <path>", "serve the certificate files in this folder instead of managing a Secret");
  add("--tls-cert <file>", "the certificate in --tls-dir");
  add("--tls-key <file>", "the private key in --tls-dir");
  add("--tls-ca <file>", "the CA to publish, in --tls-dir or as an absolute path");
  add(
    "--trusted-namespaces <names>",
    "Pods elsewhere get no verdict; * turns that off (default: kube-system and --namespace)",
    list,
  );
  add("--client-ca <path>", "give verdicts only to callers with a certificate from a CA in this file");
  add("--ca-rotation-pause <duration>", "the wait between steps of a CA rotation", duration, "2m");
  add("--controllers <names>", "the controllers to run, comma-separated; empty runs none (default: all)", list);
  addSwitch(command, "leader-elect", "run the controllers on one replica at a time", defaults.leaderElect);
  add("--resync-period <duration>", "how often to reconcile everything; 0 never does", duration, "5h");
  add(
    "--audit-interval <duration>",
    "how often to audit what is stored, into events and OpenReports; 0 never does",
    duration,
  );
  add("--lookups <source>", "where rules read from").choices(["cached", "live"]);
  add("--max-in-flight <count>", "the most reviews to work on at once", wholeNumber(1));
  add("--settings-configmap <name>", "the ConfigMap of live settings; empty reads none (default: NAME-settings)");
  add("--shutdown-delay <duration>", "how long to go on answering after SIGTERM", duration, "5s");
  add("--log-level <level>", "the least severe level to log").choices(logLevels);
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
