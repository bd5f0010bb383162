import type { Command } from "commander";
import { diagnose } from "./diagnose.ts";
import type { Operator } from "../../runtime/operator/operator.ts";
import type { StartOptions } from "../../runtime/operator/options.ts";
import type { Outcome } from "../exit-codes.ts";
import { withCluster } from "../cluster.ts";
import { parseServeArguments, typedOptionsOf, type DoctorFlags } from "./flags.ts";
import { optionsOf } from "../flags.ts";
import { checksAsJson, checksAsText } from "./format.ts";
import { painter, print } from "../terminal.ts";

/** Enough that dry runs which hang on a dead webhook leave connections for the other checks. */
const maxConnections = 48;

/** Fails if a problem is found, and throws if nothing could be checked. */
export async function runDoctor(operator: Operator, command: Command, { output }: DoctorFlags): Promise<Outcome> {
  const local = optionsOf(command, operator);
  const parse = (args: readonly string[]): StartOptions => parseServeArguments(operator, args);
  const sources = { local, given: typedOptionsOf(command, operator), parse };
  const results = await withCluster(operator, local, (client) => diagnose(operator, client, sources), maxConnections);
  await print(output === "json" ? checksAsJson(results) : checksAsText(results, painter(process.stdout)));
  if (results.every(({ status }) => status === "not-checked")) throw new Error("nothing could be checked");
  return results.every(({ status }) => status !== "problem") ? "passed" : "failed";
}
