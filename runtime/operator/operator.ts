import type { Handler } from "../admission/handler.ts";
import type { RuleInfo } from "../admission/rule.ts";
import type { Cluster } from "../cache/cluster.ts";
import type { Watcher } from "../cache/object-watcher.ts";
import { isDefined, needsConversion } from "../kube/crd.ts";
import { resourceName, sameKind, type DefinedKind, type Kind } from "../kube/kind.ts";
import { isNamespaceName } from "../kube/names.ts";
import { subresourceIn } from "../kube/subresources.ts";
import type { Permission } from "../kube/permissions.ts";
import type { Controller } from "../reconcile/controller.ts";
import { createLogger, type Logger } from "../telemetry/logger.ts";
import { MetricsRegistry, type Metrics } from "../telemetry/metrics.ts";
import type { DoctorCheck } from "./doctor-check.ts";
import { servedFrom, skipsOwnNamespace } from "./own-namespace.ts";

/**
 * A command-line flag of your own. Its default gives its type: a switch, a whole number or text. If a built-in flag
 * has the same name, yours wins, and the built-in one keeps its default, environment variable and short form.
 */
export interface Flag {
  description: string;
  default: boolean | number | string;
  /** An environment variable that sets it when the flag is not given. */
  env?: string;
}

/** Flags by name, without the leading dashes. */
export type Flags = Record<string, Flag>;

/** The values that flags were given. */
export type FlagValues<F extends Flags> = {
  [Name in keyof F]: F[Name]["default"] extends boolean ? boolean : F[Name]["default"] extends number ? number : string;
};

/** Passes by returning, and fails by throwing. */
export type Check = () => void | Promise<void>;

/** What an operator is made of. */
export interface OperatorParts {
  /** Custom kinds to register beyond those of the handlers and controllers. An imported kind is only checked. */
  kinds?: readonly Kind[];
  handlers?: readonly Handler[];
  controllers?: readonly Controller[];
  watchers?: readonly Watcher[];
  /** Added to `/healthz`, by name. */
  healthChecks?: Readonly<Record<string, Check>>;
  /** Added to `/readyz`, by name. */
  readyChecks?: Readonly<Record<string, Check>>;
  /** Added to the checks of the `doctor` command, by name. */
  doctorChecks?: Readonly<Record<string, DoctorCheck>>;
  /** Access that `setup` needs, for the RBAC rules. */
  permissions?: readonly Permission[];
  /** Runs once on each replica, before anything is watched or served. If it throws, the operator does not start. */
  setup?(cluster: Cluster): void | Promise<void>;
}

/** What an operator's parts may depend on. */
export interface Configuration<F extends Flags = Flags> {
  flags: FlagValues<F>;
  /** The namespace that the operator runs in. */
  namespace: string;
  log: Logger;
  metrics: Metrics;
  /** In `check`, `test` and `audit`, what was read from the attachments that were given. It is absent in every other command. */
  attachments?: Readonly<Record<string, unknown>> | undefined;
}

/** A file that rules need beside one manifest. It is a flag of `check`, and a field of a Test's case. */
export interface Attachment {
  description: string;
  /** The files that are checked must hold exactly one object of these kinds. */
  kinds: readonly Kind[];
  /** Takes the file as UTF-8. If it throws, the message should follow the file's name. */
  read(bytes: Buffer): Promise<unknown>;
}

/** A whole service, for `runCli` or `start`. */
export interface Operator<F extends Flags = Flags> extends OperatorParts {
  /** Names its command, Service, Secret, Leases and webhook configurations. A DNS label of at most 40 characters. */
  name: string;
  description?: string;
  version?: string;
  /**
   * Used when neither `--namespace` nor `KUBE_NAMESPACE` is set. By default `default` or, if a handler would have
   * to leave that namespace unguarded, the operator's name.
   */
  defaultNamespace?: string;
  flags?: F;
  attachments?: Readonly<Record<string, Attachment>>;
  /** Commands that `dev` suggests trying. */
  devHints?: readonly string[];
  /**
   * Gives the parts that depend on flags or keep state. A part returned here replaces the top-level part of the same
   * name, with a warning. Every command calls this, some with no cluster, so it should only declare.
   */
  configure?(configuration: Configuration<NoInfer<F>>): OperatorParts;
}

/** Gives an operator's flags their types. Use it when the operator is not written inside the call that runs it. */
export function defineOperator<F extends Flags = Record<never, Flag>>(operator: Operator<F>): Operator<F> {
  return operator;
}

/** An operator with its flags applied. */
export interface Assembly extends Required<OperatorParts> {
  name: string;
  namespace: string;
  kinds: readonly DefinedKind[];
  /** The kinds that came from other people's CRDs. They are checked offline, and never registered. */
  importedKinds: readonly Kind[];
}

export function assemble<F extends Flags>(
  operator: Operator<F>,
  given: { flags?: object | undefined; namespace?: string | undefined } & Partial<
    Omit<Configuration, "flags" | "namespace">
  >,
): Assembly {
  const { name } = operator;
  const { log = createLogger("silent"), metrics = new MetricsRegistry() } = given;
  const named = given.namespace ?? operator.defaultNamespace;
  const namespace = named ?? "default";
  if (!isNamespaceName(name) || name.length > 40) {
    throw new Error(`"${name}" cannot name an operator: use at most 40 lowercase letters, digits and hyphens`);
  }
  if (!isNamespaceName(namespace)) throw new Error(`"${namespace}" is not a namespace name: check --namespace`);
  const flags = Object.fromEntries(
    Object.entries(operator.flags ?? {}).map(([flag, spec]) => {
      return [flag, (given.flags as Record<string, unknown> | undefined)?.[flag] ?? spec.default];
    }),
  ) as FlagValues<F>;
  const configured = operator.configure?.({ flags, namespace, log, metrics, attachments: given.attachments }) ?? {};
  const parts = { ...operator, ...configured };
  // Users' objects are commonly in the default namespace, so it must not be the one that goes unguarded.
  if (!named && parts.handlers?.some(skipsOwnNamespace)) return assemble(operator, { ...given, namespace: name });
  for (const warning of droppedPartsWarnings(operator, configured)) log.warn(warning);
  const {
    handlers = [],
    controllers = [],
    watchers = [],
    permissions = [],
    healthChecks = {},
    readyChecks = {},
    doctorChecks = {},
  } = parts;
  const allKinds = [...(parts.kinds ?? []), ...[...handlers, ...controllers].map(({ kind }) => kind)];
  const kinds = definedKinds(allKinds);
  const importedKinds = allKinds.filter((kind) => kind.importedSchema && !subresourceIn(kind));
  expectDistinct("handlers for", handlers.map(titleOf), "give each a different name");
  const routes = handlers.map(({ plan }) => plan.route.join("/"));
  const controllerNames = controllers.map((controller) => controller.name);
  const ruleIds = declaredRules({ handlers }).map(({ id }) => id);
  expectDistinct("handlers on the route", routes);
  expectDistinct("controllers named", controllerNames);
  expectDistinct("rules with the id", ruleIds);
  expectDistinct("declarations of", kinds.map(resourceName));
  const setup: Assembly["setup"] = (cluster) => parts.setup?.(cluster);
  const declared = { controllers, watchers, permissions, healthChecks, readyChecks, doctorChecks, setup };
  return {
    name,
    namespace,
    kinds,
    importedKinds,
    handlers: handlers.map((handler) => servedFrom(namespace, handler)),
    ...declared,
  };
}

const partNames = [
  "kinds",
  "handlers",
  "controllers",
  "watchers",
  "healthChecks",
  "readyChecks",
  "doctorChecks",
  "permissions",
  "setup",
] as const satisfies (keyof OperatorParts)[];

/** One warning for each top-level part that loses something because `configure()` returns a part of the same name. */
export function droppedPartsWarnings(topLevel: OperatorParts, configured: OperatorParts): string[] {
  const itemsOf = (parts: OperatorParts, name: keyof OperatorParts): unknown[] =>
    name === "setup" ? [parts[name]].filter(Boolean) : Object.values(parts[name] ?? {});
  return partNames
    .filter((name) => name in configured)
    .filter((name) => itemsOf(topLevel, name).some((item) => !itemsOf(configured, name).includes(item)))
    .map((name) => `the operator's top-level "${name}" is ignored, because configure() returns "${name}" too`);
}

/** A copy such as `{ ...Backup, trim }` shares the original's definition, and counts as the same declaration. */
function definedKinds(kinds: readonly Kind[]): DefinedKind[] {
  const isCopy = (a: DefinedKind, b: DefinedKind): boolean => a.definition === b.definition && sameKind(a, b);
  return kinds.filter(isDefined).filter((kind, index, all) => all.findIndex((other) => isCopy(kind, other)) === index);
}

/** Every rule and mutation, enabled or not. One that several handlers share is listed once. */
export function declaredRules({ handlers }: Pick<Assembly, "handlers">): RuleInfo[] {
  return [...new Set(handlers.flatMap(({ plan }) => plan.documented))];
}

function titleOf({ kind, plan }: Handler): string {
  return [resourceName(kind), ...plan.route.slice(2)].join("/");
}

function expectDistinct(what: string, names: readonly string[], fix?: string): void {
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated !== undefined) throw new Error(`the operator has two ${what} ${repeated}${fix ? `: ${fix}` : ""}`);
}

export function hasWebhooks({ handlers, kinds }: Assembly): boolean {
  return handlers.length > 0 || kinds.some(needsConversion);
}
