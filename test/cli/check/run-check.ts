import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { defineHandler, kinds, type Kind, type ObjectRef, type Operator } from "kube-gatehouse";
import { parseJson, stringifyJson } from "../../../runtime/base/json.ts";
import { runInProcess } from "../run-command.ts";

/** The text of one file, or objects that each take one line after a `---`. */
type Content = string | readonly object[];

/** Runs the built `check` command on one file, and gives what it prints. Throws if the command could not run. */
export async function printedByCheck(operator: Operator<any>, content: Content, args: string[] = []) {
  const text = typeof content === "string" ? content : content.map((item) => `--- ${stringifyJson(item)}\n`).join("");
  const folder = mkdtempSync(join(tmpdir(), "gatehouse-check-"));
  try {
    writeFileSync(join(folder, "in.yaml"), text);
    const { code, stdout, stderr } = await runInProcess(operator, ["check", ...args, join(folder, "in.yaml")]);
    if (code === 2) throw new Error(stderr);
    return stdout;
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** The JSON report of `check --diff`, with each finding also in brief. */
export async function checkText(
  operator: Operator<any>,
  content: Content,
  { complete = false, args = [] as string[] } = {},
) {
  const printed = await printedByCheck(operator, content, [
    "--output=json",
    "--diff",
    `--complete=${complete}`,
    ...args,
  ]);
  const report = parseJson(printed) as { findings: any[]; changes: any[] };
  return { ...report, brief: report.findings.map(({ severity, name, rule }) => `${severity} ${name} ${rule}`) };
}

/**
 * Shows what `check` takes a stored object to be. Add `handler` to the operator and `probeManifest` to the files: its rule
 * looks the object up, and `found()` then gives the result. With no `ref`, it takes the first object of the kind.
 */
export function lookupProbe(kind: Kind<any>, ref?: ObjectRef) {
  let found: any;
  const handler = defineHandler(kinds.ConfigMap, {
    group: "probe.example",
    reads: [kind],
    rules: [
      {
        id: "probe/look-up",
        description: "Looks the object up.",
        check: async (_request, cluster) =>
          void (found = ref ? await cluster.get(kind, ref) : (await cluster.list(kind))[0]),
      },
    ],
  });
  return { handler, found: () => found };
}

// A handler of ConfigMaps leaves out the operator's own namespace, which is "default" for most of the tests' operators.
export const probeManifest = {
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "probe", namespace: "kube-public" },
};
