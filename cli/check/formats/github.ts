import { describe, type Report, type Reported } from "../report.ts";
import { printable } from "../../../runtime/base/text.ts";
import { repositoryPaths } from "./repository-path.ts";

const commands = { deny: "error", warn: "warning", unchecked: "notice" };

/** The findings as GitHub Actions workflow commands, which annotate a pull request. */
export function asAnnotations({ findings }: Report): string {
  const pathOf = repositoryPaths();
  return findings.map((finding) => annotation(finding, pathOf)).join("");
}

function annotation(finding: Reported, pathOf: (file: string) => string | undefined): string {
  const { severity, rule, fix, location } = finding;
  const properties = {
    ...(location && { file: pathOf(location.file) ?? location.file, line: location.line, col: location.column }),
    title: rule,
  };
  const listed = Object.entries(properties).map(([name, value]) => `${name}=${escape(String(value), /[%\r\n:,]/g)}`);
  // GitHub shows only ten annotations a step. The log has the rest, but without their properties.
  const place = location ? `${location.file}:${location.line}:${location.column}: ` : "";
  const message = [`${place}${describe(finding)} [${rule}]`, fix].filter(Boolean).join("\n");
  return `::${commands[severity]} ${listed.join(",")}::${escape(message, /[%\r\n]/g)}\n`;
}

function escape(text: string, special: RegExp): string {
  return printable(text.replace(special, encodeURIComponent));
}
