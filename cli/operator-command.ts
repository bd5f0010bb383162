import { Command, Option } from "commander";

/** An option that the operator declared. Its value is stored apart from those of the built-in flags. */
export class OwnOption extends Option {
  // Commander would take an operator's own --no-cache for the opposite of a --cache.
  override negate = false;

  override attributeName(): string {
    return ownAttribute(this.name());
  }
}

/** Where a command stores the value of the operator's flag. With its space, this can never name a built-in flag. */
export function ownAttribute(name: string): string {
  return `own ${name}`;
}

export function isOwnAttribute(attribute: string): boolean {
  return attribute.startsWith(ownAttribute(""));
}

/**
 * A command on which the operator's own flags win. A built-in flag of the same name, added later, loses its long form,
 * and keeps its default, its environment variable and its short form. So a new built-in flag can break no operator.
 */
export class OperatorCommand extends Command {
  override createCommand(name?: string): OperatorCommand {
    return new OperatorCommand(name);
  }

  override addOption(option: Option): this {
    const isTaken = this.options.some((other) => other instanceof OwnOption && other.long === option.long);
    return super.addOption(isTaken ? withoutLongForm(option) : option);
  }
}

function withoutLongForm(option: Option): Option {
  const [name, attribute] = [`built-in ${option.name()}`, option.attributeName()];
  return Object.assign(option, {
    flags: option.short ? option.flags.replace(/[ ,|]+--\S+/, "") : option.flags,
    hidden: option.hidden || !option.short,
    long: undefined,
    negate: false,
    name: () => name,
    attributeName: () => attribute,
  });
}
