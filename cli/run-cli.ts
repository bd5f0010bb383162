import { Argument, CommanderError, type Command } from "commander";
import { messageOf, printable } from "../runtime/base/text.ts";
import { droppedPartsWarnings, type Flags, type Operator } from "../runtime/operator/operator.ts";
import { addAuditFlags, addCheckFlags, addTestFlags } from "./check/flags.ts";
import { addDoctorFlags, typedOptionsOf } from "./doctor/flags.ts";
import { exitCodes, type Outcome } from "./exit-codes.ts";
import { addKubeconfigFlag, addRuleFlags, addServeFlags, optionsOf } from "./flags.ts";
import type { ImportOptions } from "./import/import-crds.ts";
import type { ManifestSet } from "./manifests.ts";
import { OperatorCommand } from "./operator-command.ts";
import { serve } from "./serve.ts";
import { spellOutSwitches } from "./switches.ts";
import { print } from "./terminal.ts";
import { imageName } from "./values.ts";

/** The exit code of the running command, and the code to use instead if the command throws. */
interface ExitStatus {
  code: number;
  codeOnError: number;
}

/**
 * Gives an operator its command line: `serve`, `dev`, `check`, `test`, `audit`, `doctor`, `import` and `manifests`.
 * Resolves to the exit code.
 * @example process.exitCode = await runCli({ name: "acme-backups", handlers: [backups] });
 */
export function runCli<F extends Flags>(
  declared: Operator<F>,
  args: readonly string[] = process.argv.slice(2),
): Promise<number> {
  return runCliWith(() => {}, declared, args);
}

/**
 * Like `runCli`, with further commands that `addMore` adds.
 * @internal
 */
export async function runCliWith<F extends Flags>(
  addMore: (program: Command) => void,
  declared: Operator<F>,
  args: readonly string[] = process.argv.slice(2),
): Promise<number> {
  const operator = declared as unknown as Operator;
  const report = (message: string): void => void process.stderr.write(`${operator.name}: ${printable(message)}\n`);
  const program = new OperatorCommand(operator.name).description(operator.description ?? "").exitOverride();
  program.configureOutput({ outputError: (text) => report(usageError(text, operator.name, args[0])) });
  if (operator.version) program.version(operator.version);
  // Otherwise the program would take the operator's own --version, wherever it is among the arguments.
  if (operator.flags?.["version"]) program.enablePositionalOptions();
  const status: ExitStatus = { code: exitCodes.passed, codeOnError: exitCodes.failed };
  try {
    addCommands(program, withWarningsReported(operator, report), status, operator);
    addMore(program);
    await program.parseAsync(spellOutSwitches(program, args), { from: "user" });
    return status.code;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? exitCodes.passed : exitCodes.couldNotRun;
    report(messageOf(error));
    return status.codeOnError;
  }
}

function usageError(text: string, name: string, command = ""): string {
  const help = [name, /unknown command/.test(text) || command.startsWith("-") ? "" : command, "--help"].filter(Boolean);
  return `${text
    .replace(/^error: /, "")
    .trim()
    .replace(/\n\(Did/, " (Did")} (see "${help.join(" ")}")`;
}

// Only serve and dev have a log, so the other commands print the warnings about an operator's declaration.
function withWarningsReported(operator: Operator, report: (message: string) => void): Operator {
  return {
    ...operator,
    configure(configuration) {
      const configured = operator.configure?.(configuration) ?? {};
      for (const warning of droppedPartsWarnings(operator, configured)) report(`warning: ${warning}`);
      return configured;
    },
  };
}

// Commands other than serve load on demand, to keep its start quick and its memory small.
function addCommands(program: Command, operator: Operator, status: ExitStatus, served: Operator): void {
  const command = (name: string, description: string, addFlags: (command: Command) => void): Command => {
    const added = program.command(name).description(description);
    addRuleFlags(added, operator);
    addFlags(added);
    return added;
  };

  const serving = command("serve", "run the webhooks and controllers against a cluster", addKubeconfigFlag);
  addServeFlags(serving);
  serving.action(() => serve(served, optionsOf(serving, operator)));

  const developing = command("dev", "start a local control plane, and serve against it on free ports", addServeFlags);
  developing.option("-w, --watch", "restart the operator when this program's file changes, and keep the control plane");
  developing.action(async () => (await import("./dev/command.ts")).dev(served, optionsOf(developing, operator, true)));

  // For check, test, audit and doctor, exit code 1 means a finding, so a failure to run must exit with 2.
  const judging = (judge: Command, run: () => Promise<Outcome>): void => {
    judge.action(async () => {
      status.codeOnError = exitCodes.couldNotRun;
      status.code = exitCodes[await run()];
    });
  };
  const fileCommands = (): Promise<typeof import("./check/command.ts")> => import("./check/command.ts");

  const check = command("check", "run the rules on manifest files, with no cluster", addCheckFlags);
  for (const [name, { description }] of Object.entries(operator.attachments ?? {}))
    check.option(`--${name} <file>`, description);
  check.argument("[paths...]", "files, folders, or - for the standard input");
  judging(check, async () => (await fileCommands()).runCheck(operator, check, check.args, check.opts()));

  const test = command("test", "run the cases of Test files against the rules, with no cluster", addTestFlags);
  test.argument("<paths...>", "files or folders");
  judging(test, async () =>
    (await import("./test/command.ts")).runTests(operator, optionsOf(test, operator), test.args, test.opts()),
  );

  const audit = command("audit", "run the rules on what a cluster already stores", addAuditFlags);
  judging(audit, async () => (await fileCommands()).runAudit(operator, audit, audit.opts()));

  const doctor = command("doctor", "find what is wrong with an installation, even one that is down", addDoctorFlags);
  judging(doctor, async () => (await import("./doctor/command.ts")).runDoctor(operator, doctor, doctor.opts()));

  const importing = program.command("import").description("print a typed kind, in TypeScript, for each CRD in a file");
  importing.argument("<file>", "a file, a folder, or - for the standard input");
  importing.option("--kind <kind>", "leave out the CRDs of other kinds");
  importing.option("--api-version <version>", "the version to describe (default: the stored one)");
  importing.action(async (path: string, flags: ImportOptions) => {
    await print(await (await fileCommands()).importCrds(path, operator.name, flags));
  });

  const printing = command("manifests", "print what serve needs in a cluster, given the same flags", addServeFlags);
  printing.addArgument(
    new Argument("<what>", "rules is the rule reference").choices(["install", "crds", "webhooks", "rbac", "rules"]),
  );
  printing.option("-i, --image <image>", "for install, the container image that runs this program", imageName);
  printing.action(async (set: ManifestSet, { image }: { image?: string }) => {
    const flag = operator.flags?.["image"] ? "-i" : "--image";
    if (set === "install" && !image) printing.error(`error: install needs ${flag}, to name the container image`);
    // A variable may hold a secret, so only the flags that were typed become the container's arguments.
    const { flags: typed = {} } = typedOptionsOf(printing, operator);
    for (const [name, { env }] of Object.entries(set === "install" ? (operator.flags ?? {}) : {})) {
      if (!env || !process.env[env] || name in typed) continue;
      process.stderr.write(`${operator.name}: ${env} is not printed: set it on the container, or give --${name}\n`);
    }
    await print((await import("./manifests.ts")).renderManifests(operator, set, optionsOf(printing, operator), typed));
  });
}
