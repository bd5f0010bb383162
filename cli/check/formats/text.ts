import type { Severity } from "../../../runtime/admission/finding.ts";
import { fieldChanges } from "../../../runtime/base/field-path.ts";
import { stringifyJson } from "../../../runtime/base/json.ts";
import { nameList, printable } from "../../../runtime/base/text.ts";
import type { Paint, Style } from "../../terminal.ts";
import type { Location } from "../files/source.ts";
import { describe, titleOf, type Change, type Report, type Reported } from "../report.ts";

const styles: Record<Severity, Style> = { deny: "red", warn: "yellow", unchecked: "cyan" };
const excerptWidth = 120;
const maxMessageLength = 2000;

/** The report for people. Unless `listsAll`, the unchecked rules that the closing line accounts for are not listed. */
export function asText(report: Report, paint: Paint, listsAll: boolean): string {
  const changes = (report.changes ?? []).map((change) => changeLines(change, paint));
  const listed = report.findings.filter(({ lacks, command }) => listsAll || !(lacks ?? command));
  const findings = folded(listed).map((finding) => findingLines(finding, paint));
  return `${[...changes, ...findings, summary(report, paint)].map((lines) => lines.join("\n")).join("\n\n")}\n`;
}

function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** One missing object often leaves several rules unchecked, which share a line. */
function folded(findings: readonly Reported[]): Reported[] {
  const lines: Reported[] = [];
  for (const finding of findings) {
    const last = lines.at(-1);
    const areUnchecked = last?.severity === "unchecked" && finding.severity === "unchecked";
    if (areUnchecked && last.subject === finding.subject && describe(last) === describe(finding)) {
      last.rule += `, ${finding.rule}`;
    } else lines.push({ ...finding });
  }
  return lines;
}

function position({ file, line, column }: Location, paint: Paint): string {
  return `${paint("bold", `${printable(file)}:${line}:${column}:`)} `;
}

function findingLines(finding: Reported, paint: Paint): string[] {
  const { severity, rule, fix, location, isNew } = finding;
  const label = paint(styles[severity], `${severity}${isNew ? " (new)" : ""}:`);
  const message = printable(describe(finding), maxMessageLength);
  const heading = `${location ? position(location, paint) : ""}${label} ${message} ${paint("dim", `[${printable(rule)}]`)}`;
  // The source line of an unchecked rule is not shown, since nothing in it is known to be wrong.
  if (severity === "unchecked") return [heading];
  return [
    heading,
    ...(location ? excerpt(location, styles[severity], paint) : []),
    ...(fix ? [`  ${paint("green", "fix:")} ${printable(fix, maxMessageLength)}`] : []),
  ];
}

function excerpt({ text, line, column }: Location, style: Style, paint: Paint): string[] {
  if (!text) return [];
  const start = column > excerptWidth ? column - excerptWidth / 2 : 0;
  const show = (end: number): string =>
    `${start > 0 ? "…" : ""}${printable(text.slice(start, end).replaceAll("\t", " "))}`;
  const end = start + excerptWidth;
  const gutter = (label: string): string => paint("dim", `  ${label.padStart(String(line).length)} |`);
  return [
    `${gutter(String(line))} ${show(end)}${text.length > end ? "…" : ""}`,
    `${gutter("")} ${" ".repeat(show(column - 1).length)}${paint(style, "^")}`,
  ];
}

function changeLines({ subject, location, before, after }: Change, paint: Paint): string[] {
  const lines = [`${position(location, paint)}${paint("green", "mutated:")} ${printable(titleOf(subject))}`];
  for (const { field, old, value } of fieldChanges(before, after)) {
    if (old !== undefined) lines.push(paint("red", printable(`  - ${field}: ${stringifyJson(old)}`)));
    if (value !== undefined) lines.push(paint("green", printable(`  + ${field}: ${stringifyJson(value)}`)));
  }
  return lines;
}

function summary(report: Report, paint: Paint): string[] {
  const { checked, skipped, findings, changes } = report;
  const nouns: [Severity, string][] = [
    ["deny", "denial"],
    ["warn", "warning"],
    ["unchecked", "unchecked rule"],
  ];
  const counts = nouns.flatMap(([severity, noun]) => {
    const count = findings.filter((finding) => finding.severity === severity).length;
    return count > 0 ? paint(styles[severity], plural(count, noun)) : [];
  });
  const added = findings.filter(({ isNew }) => isNew).length;
  const sentences = [
    `Checked ${plural(checked, "object")}: ${counts.join(", ") || paint("green", "no findings")}.`,
    added > 0 && `The files bring ${plural(added, "new finding")} on stored objects.`,
    changes && `Mutations change ${plural(changes.length, "object")}.`,
    skipped > 0 && `Skipped ${skipped.toLocaleString("en")} of ${skipped === 1 ? "another kind" : "other kinds"}.`,
  ];
  return [sentences.filter(Boolean).join(" "), ...closingLine(findings)];
}

function closingLine(findings: readonly Reported[]): string[] {
  const distinct = (part: "lacks" | "command"): string =>
    nameList([...new Set(findings.flatMap((each) => each[part] ?? []))], 3);
  const [lacks, commands] = [distinct("lacks"), distinct("command")];
  const steps = [
    lacks && `add --given PATH or --cluster, or --complete if nothing else exists: ${lacks}`,
    commands && `run ${commands}`,
  ].filter(Boolean);
  return steps.length > 0 ? [printable(`To check the rest, ${steps.join("; and ")}`)] : [];
}
