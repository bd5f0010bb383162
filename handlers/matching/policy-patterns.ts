import { modulesPath, patternLists, type Policy } from "../../apis/policy.ts";
import { giveWay, type Fault, type Reader } from "../../index.ts";
import { isAnchored, whiteSpaceFaults } from "./pattern-text.ts";
import { Policies } from "./policies.ts";

// The checks of the patterns in a Policy that is being written.

const checked = new WeakMap<Policy, Promise<Map<string, string | undefined>>>();

/** Why each pattern does not compile, by its text. Thousands take seconds, so other reviews run in between. */
function problemsIn(policy: Policy, cluster: Reader): Promise<Map<string, string | undefined>> {
  const compileAll = async (): Promise<Map<string, string | undefined>> => {
    const problems = new Map<string, string | undefined>();
    const texts = new Set(patternLists(policy.spec).flatMap(({ patterns }) => patterns));
    for (const text of texts) {
      await giveWay(cluster);
      problems.set(text, Policies.pattern(text).problem);
    }
    return problems;
  };
  let problems = checked.get(policy);
  if (!problems) checked.set(policy, (problems = compileAll()));
  return problems;
}

export async function invalidPatterns(policy: Policy, cluster: Reader): Promise<Iterable<Fault>> {
  const problems = await problemsIn(policy, cluster);
  return (function* () {
    for (const { path, patterns } of patternLists(policy.spec)) {
      for (const [index, text] of patterns.entries()) {
        const problem = problems.get(text);
        if (problem) yield { field: `${path}[${index}]`, message: `this is not an RE2 pattern: ${problem}` };
      }
      for (const fault of whiteSpaceFaults(patterns, path)) yield { ...fault, warning: true };
    }
  })();
}

export async function unanchoredPatterns(policy: Policy, cluster: Reader): Promise<Iterable<Fault>> {
  const problems = await problemsIn(policy, cluster);
  return (function* () {
    for (const [index, text] of (policy.spec?.constraints?.modules?.allowed ?? []).entries()) {
      if (isAnchored(text) || problems.get(text)) continue;
      const message = "without ^, this also matches inside anyone else's URL";
      yield { field: `${modulesPath}.allowed[${index}]`, message };
    }
  })();
}
