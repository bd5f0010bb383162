import { InvalidArgumentError, Option, type Command } from "commander";
import type { Severity } from "../../runtime/admission/finding.ts";
import { isNamespaceName } from "../../runtime/kube/names.ts";
import { addKubeconfigFlag } from "../flags.ts";
import { addSwitch } from "../switches.ts";
import { list } from "../values.ts";

// The flags of `check`, `audit` and `test`.

const outputs = ["text", "json", "sarif", "github"] as const;
const severities: readonly Severity[] = ["deny", "warn", "unchecked"];

export interface ReportFlags {
  output: (typeof outputs)[number];
  strict: boolean;
  failOn?: Severity[];
  exclude?: string[];
  defaultNamespace?: string;
}

export interface CheckFlags extends ReportFlags {
  complete: boolean;
  cluster: boolean;
  diff: boolean;
  kustomize?: string[];
  given?: string[];
  as?: string;
  asGroup?: string[];
}

export interface AuditFlags extends ReportFlags {
  with?: string[];
  onlyNamespace?: string;
  at?: Date;
}

export type TestFlags = { output: "text" | "junit"; exclude?: string[] };

export function addCheckFlags(command: Command): void {
  command.option("-k, --kustomize <folder>", "build this Kustomization and check it; it can be repeated", repeated);
  command.option("--given <paths...>", "files or folders whose objects answer lookups, and get no findings");
  addSwitch(command, "complete", "the files are everything: an object that they lack does not exist");
  addSwitch(command, "cluster", "lay the files over a live cluster, which is only read");
  addSwitch(command, "diff", "show what the mutations would change");
  command.option("--as <user>", "the user who applies the files, for rules that depend on who is asking");
  command.option("--as-group <group>", "a group of that user; it can be repeated", repeated);
  addReportFlags(command);
}

export function addAuditFlags(command: Command): void {
  command.option("--with <paths...>", "audit the cluster as it would be with these files, folders or - applied");
  command.option("--only-namespace <name>", "audit only the objects in this namespace", namespaceName);
  command.option("--at <time>", "audit as of this time, when the waivers that end before it have expired", time);
  addReportFlags(command);
}

export function addTestFlags(command: Command): void {
  command.option("--exclude <glob>", "leave out the paths that match; it can be repeated", addGlob);
  const output = new Option("-o, --output <format>", "how to print the results");
  command.addOption(output.choices(["text", "junit"]).default("text"));
}

export const timeAdvice = "Use a date or a time with its zone, such as 2030-01-15 or 2030-01-15T09:00:00Z.";

// Date would also guess at 01/02/2030, take a time with no zone for local, and roll 30 February over.
export function timeOf(text: string): Date | undefined {
  const [, day = ""] = /^(\d{4}-\d\d-\d\d)(?:T\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d))?$/.exec(text) ?? [];
  return new Date(text).toJSON() && new Date(day).toJSON()?.startsWith(day) ? new Date(text) : undefined;
}

function time(text: string): Date {
  const date = timeOf(text);
  if (!date) throw new InvalidArgumentError(timeAdvice);
  return date;
}

function addReportFlags(command: Command): void {
  command.option("--exclude <glob>", "leave out the paths that match; it can be repeated", addGlob);
  command.option(
    "--default-namespace <name>",
    "the namespace of manifests that name none (default: with a cluster, that of its context; or else default)",
    namespaceName,
  );
  command.option("--settings-configmap <name>", "a cluster's live settings; empty reads none (default: NAME-settings)");
  addKubeconfigFlag(command, "that of ~/.kube/config, or the Pod's own");
  command.addOption(new Option("-o, --output <format>", "how to print the findings").choices(outputs).default("text"));
  command.option(
    "--fail-on <severities>",
    "which of deny, warn and unchecked fail, comma-separated (default: deny, and exit 3 if a rule that could deny is unchecked)",
    addSeverities,
  );
  addSwitch(command, "strict", "also fail on warnings and unchecked rules");
}

/** The severities that make the command exit with 1. */
export function failingSeverities({ strict, failOn = ["deny"] }: ReportFlags): readonly Severity[] {
  return strict ? severities : failOn;
}

function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function addGlob(glob: string, earlier?: string[]): string[] {
  if (/^[./]*$/.test(glob)) throw new InvalidArgumentError("Use a glob such as 'docs/**' or '*.tmpl.yaml'.");
  return repeated(glob, earlier);
}

function addSeverities(text: string, earlier: Severity[] = []): Severity[] {
  const names = list(text);
  const known = severities.filter((severity) => names.includes(severity));
  if (known.length > 0 && known.length === new Set(names).size) return [...earlier, ...known];
  throw new InvalidArgumentError("Use one or more of deny, warn and unchecked, with commas between them.");
}

function namespaceName(text: string): string {
  if (isNamespaceName(text)) return text;
  throw new InvalidArgumentError("Use the name of a namespace: at most 63 lowercase letters, digits and dashes.");
}
