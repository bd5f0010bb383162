import { pathToFileURL } from "node:url";
import { describe, titleOf, type Report, type Reported } from "../report.ts";
import type { RuleInfo } from "../../../runtime/admission/rule.ts";
import { jsonLine } from "./json.ts";
import { repositoryPaths } from "./repository-path.ts";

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
    // GitHub asks for all three texts, and the commands' own ids declare none.
    const summary = { text: description || id };
    return { id, shortDescription: summary, fullDescription: summary, help: fix ? { text: fix } : summary };
  });
  const pathOf = repositoryPaths();
  const results = findings.map((finding) => ({
    ruleId: finding.rule,
    ruleIndex: ids.indexOf(finding.rule),
    level: levels[finding.severity],
    message: { text: plainText([describe(finding), finding.fix].filter(Boolean).join(". ")) },
    locations: [locationOf(finding, pathOf)],
  }));
  const run = { tool: { driver: { name, version, rules } }, columnKind: "utf16CodeUnits", results };
  return jsonLine({ $schema: "https://json.schemastore.org/sarif-2.1.0.json", version: "2.1.0", runs: [run] });
}

// In a message, `[text](target)` is a link.
function plainText(text: string): string {
  return text.replaceAll("](", "] (");
}

// GitHub refuses a result that has no file. A stored object has none, so it gets a path made of its names.
function locationOf({ location, subject }: Reported, pathOf: (file: string) => string | undefined): object {
  const names = ["cluster", subject?.namespace, subject?.kind, subject?.name].filter(Boolean);
  const path = location ? pathOf(location.file) : names.join("/");
  const uri = path?.split("/").map(encodeURIComponent).join("/") ?? pathToFileURL(location?.file ?? "").href;
  return {
    physicalLocation: {
      artifactLocation: { uri },
      region: { startLine: location?.line ?? 1, startColumn: location?.column ?? 1 },
    },
    logicalLocations: subject && [{ fullyQualifiedName: titleOf(subject), kind: "resource" }],
  };
}
