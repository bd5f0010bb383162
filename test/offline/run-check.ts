import { check } from "../../offline/check.ts";
import { manifestsIn } from "../../offline/files/manifests.ts";
import { SourceFile } from "../../offline/files/source.ts";
import { noCluster } from "../../offline/review/backdrop.ts";
import { assemble, type Operator } from "../../operator/operator.ts";
import { stringifyJson } from "../../runtime/base/json.ts";

/** Checks one file in memory: its text, or objects that each take one line after a `---`. */
export async function checkText(
  operator: Operator<any>,
  content: string | readonly object[],
  { complete = false, flags = {} } = {},
) {
  const text = typeof content === "string" ? content : content.map((item) => `--- ${stringifyJson(item)}\n`).join("");
  const assembly = assemble(operator, { flags });
  const manifests = await manifestsIn([new SourceFile("in.yaml", text)]);
  const { report, overlay } = await check(assembly, manifests, noCluster(complete, assembly.namespace));
  const brief = report.findings.map(({ severity, subject, rule }) => `${severity} ${subject?.name} ${rule}`);
  return { ...report, overlay, brief };
}
