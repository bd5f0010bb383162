import type { Command } from "commander";
import { diagnose } from "../doctor/diagnose.ts";
import type { Operator } from "../operator/operator.ts";
import type { StartOptions } from "../operator/options.ts";
import { withCluster } from "./cluster.ts";
import { parseServeArguments, typedOptionsOf, type DoctorFlags } from "./doctor-flags.ts";
import { optionsOf } from "./flags.ts";
import { checksAsJson, checksAsText } from "./formats/doctor.ts";
import { painter, print } from "./terminal.ts";

/** Enough that dry runs which hang on a dead webhook leave connections for the other checks. */
const maxConnections = 48;

/** Resolves to whether no problem was found, and throws if nothing could be checked. */
export async function runDoctor(operator: Operator, command: Command, { output }: DoctorFlags): Promise<boolean> {
  const local = optionsOf(command, operator);
  const parse = (args: readonly string[]): StartOptions => parseServeArguments(operator, args);
  const sources = { local, given: typedOptionsOf(command, operator), parse };
  const results = await withCluster(operator, local, (client) => diagnose(operator, client, sources), maxConnections);
  await print(output === "json" ? checksAsJson(results) : checksAsText(results, painter(process.stdout)));
  if (results.every(({ status }) => status === "not-checked")) throw new Error("nothing could be checked");
  return results.every(({ status }) => status !== "problem");
}
