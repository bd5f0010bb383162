import { Argument, Command, CommanderError } from "commander";
import { messageOf, printable } from "../runtime/telemetry/text.ts";
import type { Flags, Operator } from "../server/operator.ts";
import { addKubeconfigFlag, addRuleFlags, addServeFlags, optionsOf, spellOutSwitches } from "./flags.ts";
import type { ManifestSet } from "./manifests.ts";
import { serve } from "./serve.ts";

const exitCodes = { failed: 1, misused: 2 };

/**
 * Gives an operator its command line: `serve`, `dev`, `check`, `audit` and `manifests`. Resolves to the exit code.
 * @example process.exitCode = await runCli({ name: "acme-backups", handlers: [backups] });
 */
export async function runCli<F extends Flags>(
  declared: Operator<F>,
  args: readonly string[] = process.argv.slice(2),
): Promise<number> {
  const operator = declared as unknown as Operator;
  const report = (message: string): void => void process.stderr.write(`${operator.name}: ${printable(message)}\n`);
  const program = new Command(operator.name).description(operator.description ?? "").exitOverride();
  program.configureOutput({ outputError: (text) => report(oneLine(text, operator.name, args[0])) });
  if (operator.version) program.version(operator.version);
  try {
    addCommands(program, operator);
    await program.parseAsync(spellOutSwitches(program, args), { from: "user" });
    return 0;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : exitCodes.misused;
    report(messageOf(error));
    return exitCodes.failed;
  }
}

function oneLine(text: string, name: string, command = ""): string {
  const help = [name, /unknown command/.test(text) || command.startsWith("-") ? "" : command, "--help"].filter(Boolean);
  return `${text
    .replace(/^error: /, "")
    .trim()
    .replace(/\n\(Did/, " (Did")} (see "${help.join(" ")}")`;
}

// Commands other than serve load on demand, to keep its start quick and its memory small.
function addCommands(program: Command, operator: Operator): void {
  const command = (name: string, description: string, ...flags: ((command: Command) => void)[]): Command => {
    const added = program.command(name).description(description);
    addRuleFlags(added, operator);
    for (const add of flags) add(added);
    return added;
  };

  const serving = command(
    "serve",
    "run the webhooks and controllers against a cluster",
    addKubeconfigFlag,
    addServeFlags,
  );
  serving.action(() => serve(operator, optionsOf(serving, operator)));

  const developing = command("dev", "start a local control plane, and serve against it on free ports", addServeFlags);
  developing.action(async () => (await import("./dev.ts")).dev(operator, optionsOf(developing, operator, true)));

  const printing = command("manifests", "print what serve needs in a cluster, given the same flags", addServeFlags);
  printing.addArgument(
    new Argument("<what>", "rules is the rule reference").choices(["crds", "webhooks", "rbac", "rules"]),
  );
  printing.action(async (set: ManifestSet) => {
    process.stdout.write(
      (await import("./manifests.ts")).renderManifests(operator, set, optionsOf(printing, operator)),
    );
  });
}
