import { Option, type Command } from "commander";
import type { Operator } from "../../runtime/operator/operator.ts";
import type { StartOptions } from "../../runtime/operator/options.ts";
import { addKubeconfigFlag, addRuleFlags, addServeFlags, optionsOf } from "../flags.ts";
import { OperatorCommand, ownAttribute } from "../operator-command.ts";
import { spellOutSwitches } from "../switches.ts";

export type DoctorFlags = { output: "text" | "json" };

/** `doctor` reads the flags of `serve` from the cluster. It also takes them, for a service that runs outside one. */
export function addDoctorFlags(command: Command): void {
  addKubeconfigFlag(command, "that of ~/.kube/config, or the Pod's own");
  command.addOption(
    new Option("-o, --output <format>", "how to print the checks").choices(["text", "json"]).default("text"),
  );
  const shown = command.options.length;
  addServeFlags(command);
  for (const option of command.options.slice(shown)) option.hideHelp();
  command.addHelpText("after", "\nThe flags of serve are read from its Deployment. Any that you give here win.");
}

/** The options that were typed, without defaults, and without the values that this process's environment gives flags. */
export function typedOptionsOf(command: Command, operator: Operator): StartOptions {
  const { namespace, flags = {}, ...others } = optionsOf(command, operator, true);
  const isTyped = (attribute: string): boolean => command.getOptionValueSource(attribute) === "cli";
  const typedFlags = Object.entries(flags).filter(([name]) => isTyped(ownAttribute(name)));
  return { ...others, ...(isTyped("namespace") && { namespace }), flags: Object.fromEntries(typedFlags) };
}

/** Reads a replica's arguments. It may be of another release, so a flag that this one does not know is passed over. */
export function parseServeArguments(operator: Operator, args: readonly string[]): StartOptions {
  const program = new OperatorCommand().exitOverride().configureOutput({ outputError() {} });
  const serve = program.command("serve").helpOption(false).allowUnknownOption().allowExcessArguments();
  addRuleFlags(serve, operator);
  addKubeconfigFlag(serve);
  addServeFlags(serve);
  program.parse(spellOutSwitches(program, ["serve", ...args]), { from: "user" });
  return typedOptionsOf(serve, operator);
}
