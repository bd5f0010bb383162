import { describe, type Report, type Reported } from "../../offline/report.ts";
import { printable } from "../../runtime/base/text.ts";

const commands = { deny: "error", warn: "warning", unchecked: "notice" };

/** The findings as GitHub Actions workflow commands, which annotate a pull request. */
export function asAnnotations({ findings }: Report): string {
  return findings.map(annotation).join("");
}

function annotation(finding: Reported): string {
  const { severity, rule, fix, location } = finding;
  const properties = {
    ...(location && { file: location.file, line: location.line, col: location.column }),
    title: rule,
  };
  const listed = Object.entries(properties).map(([name, value]) => `${name}=${escape(String(value), /[%\r\n:,]/g)}`);
  const message = [describe(finding), fix].filter(Boolean).join("\n");
  return `::${commands[severity]} ${listed.join(",")}::${escape(message, /[%\r\n]/g)}\n`;
}

function escape(text: string, special: RegExp): string {
  return printable(text.replace(special, encodeURIComponent));
}
