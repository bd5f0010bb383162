import { isAbsolute, normalize, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, titleOf, type Report, type Reported } from "../../offline/report.ts";
import type { RuleInfo } from "../../runtime/admission/rule.ts";
import { jsonLine } from "./json.ts";

export interface Tool {
  name: string;
  version: string | undefined;
  rules: readonly RuleInfo[];
}

const levels = { deny: "error", warn: "warning", unchecked: "note" };

/** The report as SARIF 2.1.0, for code scanning. */
export function asSarif({ findings }: Report, { name, version, rules: declared }: Tool): string {
  const ids = [...new Set(findings.map(({ rule }) => rule))];
  const rules = ids.map((id) => {
    const { description, fix } = declared.find((rule) => rule.id === id) ?? {};
    return { id, shortDescription: description && { text: description }, help: fix && { text: fix } };
  });
  const results = findings.map((finding) => ({
    ruleId: finding.rule,
    ruleIndex: ids.indexOf(finding.rule),
    level: levels[finding.severity],
    message: { text: plainText([`${describe(finding)}.`, finding.fix].filter(Boolean).join(" ")) },
    locations: [locationOf(finding)],
  }));
  const run = { tool: { driver: { name, version, rules } }, columnKind: "utf16CodeUnits", results };
  return jsonLine({ $schema: "https://json.schemastore.org/sarif-2.1.0.json", version: "2.1.0", runs: [run] });
}

// In a message, `[text](target)` is a link.
function plainText(text: string): string {
  return text.replaceAll("](", "] (");
}

function locationOf({ location, subject }: Reported): object {
  return {
    physicalLocation: location && {
      artifactLocation: { uri: uriOf(location.file) },
      region: { startLine: location.line, startColumn: location.column },
    },
    logicalLocations: subject && [{ fullyQualifiedName: titleOf(subject), kind: "resource" }],
  };
}

function uriOf(file: string): string {
  return isAbsolute(file) ? pathToFileURL(file).href : normalize(file).split(sep).map(encodeURIComponent).join("/");
}
