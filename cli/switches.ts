import { Option, type Command } from "commander";
import { switchValue } from "./values.ts";

// A switch is written --flag, --flag=true, --flag=false or --no-flag. Commander's optional values would swallow the
// path in `check --strict file.yaml`, so each way of turning a switch off is a hidden option of its own.

export function addSwitch(command: Command, name: string, description: string, preset = false): void {
  addSwitchOption(command, new Option(`--${name}`, description).default(preset));
}

/** Adds `on` with its hidden opposites. Without `hasNegation`, `--no-flag` is left free for a flag of that name. */
export function addSwitchOption(command: Command, on: Option, hasNegation = true): void {
  const name = on.name();
  command.addOption(on);
  // An operator's flag has taken this name, and with it every spelling of the name.
  if (!on.long) return;
  for (const spelling of hasNegation ? [`--${name}=false`, `--no-${name}`] : [`--${name}=false`]) {
    const off = new (on.constructor as typeof Option)(spelling).preset(false).hideHelp();
    command.addOption(Object.assign(off, { negate: false, attributeName: () => on.attributeName() }));
  }
}

/** Rewrites each `--flag=VALUE` of a switch as one of the two spellings that commander knows. */
export function spellOutSwitches(program: Command, args: readonly string[]): string[] {
  const options = program.commands.find((command) => command.name() === args[0])?.options ?? [];
  const end = args.includes("--") ? args.indexOf("--") : args.length;
  return args.map((arg, index) => {
    const [, name, text = ""] = /^--([^=]+)=(.*)$/s.exec(arg) ?? [];
    const isValue = options.some(({ long, required }) => required && long && long === args[index - 1]);
    if (index > end || isValue || !options.some(({ long }) => long === `--${name}=false`)) return arg;
    const value = switchValue(text);
    if (value === undefined) program.error(`error: option '--${name}' takes true or false, not '${text}'`);
    return value ? `--${name}` : `--${name}=false`;
  });
}
