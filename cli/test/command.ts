import { nameList } from "../../runtime/base/text.ts";
import type { Operator } from "../../runtime/operator/operator.ts";
import type { StartOptions } from "../../runtime/operator/options.ts";
import { GuardedKinds } from "../check/files/guarded.ts";
import { manifestsIn } from "../check/files/manifests.ts";
import { readFiles } from "../check/files/read-files.ts";
import type { TestFlags } from "../check/flags.ts";
import { errorAt } from "../check/report.ts";
import type { Outcome } from "../exit-codes.ts";
import { print } from "../terminal.ts";
import { mismatches, resultsAsJunit, resultsAsText } from "./results.ts";
import { runSuite, type Suite } from "./suite.ts";
import { testKind } from "./test-file.ts";

/** Runs the Tests among the files. Throws if a file is wrong, or if there is none. */
export async function runTests(
  operator: Operator,
  options: StartOptions,
  paths: string[],
  flags: TestFlags,
): Promise<Outcome> {
  const { tests, faults } = await manifestsIn(readFiles(paths, flags), new GuardedKinds([testKind()]));
  // A file that cannot be read may be a Test.
  if (faults[0]) throw errorAt(faults[0]);
  if (tests.length === 0) throw new Error(`found no Test in ${nameList(paths)}`);
  const suites: Suite[] = [];
  for (const test of tests) suites.push(await runSuite(operator, options, test, flags.exclude));
  await print(flags.output === "junit" ? resultsAsJunit(suites) : resultsAsText(suites));
  return suites.some(({ cases }) => cases.some((one) => mismatches(one).length > 0)) ? "failed" : "passed";
}
