import type { Command } from "commander";
import { addSwitch } from "../switches.ts";

/** Adds `init`, for the package in the folder `root`. Only the `gatehouse` command has it. */
export function addInit(program: Command, root: string): void {
  const command = program.command("init").description("write a new TypeScript project for an operator of your own");
  command.argument("<folder>", "where to write it; the operator is named after this folder");
  addSwitch(command, "extend", "make it gatehouse plus a rule of your own");
  command.action(async (folder: string, { extend }: { extend: boolean }) => {
    await (await import("./init.ts")).init(root, folder, extend ? "extend" : "operator");
  });
}
