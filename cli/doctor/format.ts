import type { CheckResult } from "./diagnosis.ts";
import { printable } from "../../runtime/base/text.ts";
import type { Paint, Style } from "../terminal.ts";
import { jsonLine } from "../check/formats/json.ts";

const statuses: Record<CheckResult["status"], { label: string; plural: string; style: Style }> = {
  problem: { label: "problem", plural: "problems", style: "red" },
  warning: { label: "warning", plural: "warnings", style: "yellow" },
  "not-checked": { label: "not checked", plural: "not checked", style: "cyan" },
  fine: { label: "fine", plural: "fine", style: "green" },
};
const labelWidth = 13;

/** One line for each result, then the totals. Of consecutive results with one fix, only the last shows it. */
export function checksAsText(results: readonly CheckResult[], paint: Paint): string {
  const lines = results.flatMap(({ check, status, message, fix }, index) => {
    const { label, style } = statuses[status];
    const line = `${paint(style, label.padEnd(labelWidth))}${paint("bold", printable(check))}: ${printable(message)}`;
    return fix && fix !== results[index + 1]?.fix ? [line, `${" ".repeat(labelWidth)}Fix: ${printable(fix)}`] : [line];
  });
  const totals = Object.entries(statuses).map(([status, { label, plural }]) => {
    const count = results.filter((result) => result.status === status).length;
    return `${count} ${count === 1 ? label : plural}`;
  });
  return `${lines.join("\n")}\n\n${totals.join(", ")}\n`;
}

/** The results for programs. Every key is always there. */
export function checksAsJson(results: readonly CheckResult[]): string {
  return jsonLine({
    checks: results.map(({ check, status, message, fix = null }) => ({ check, status, message, fix })),
  });
}
