import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { Reported } from "../report.ts";
import { shellPath } from "../../../runtime/base/text.ts";
import { startOf, type SourceFile } from "./source.ts";

/** The folder of the Helm chart that a file is a template of. A file with no action renders as it is, so it is none. */
export function chartOf({ name, text }: SourceFile): string | undefined {
  if (!text.includes("{{")) return undefined;
  for (let folder = dirname(name); resolve(folder) !== resolve(folder, ".."); folder = join(folder, "..")) {
    const chart = join(folder, "..");
    if (basename(resolve(folder)) === "templates" && existsSync(join(chart, "Chart.yaml"))) return chart;
  }
  return undefined;
}

export function unrenderedChart(chart: string, command: string): Reported {
  const render = `helm template ${shellPath(chart)} | ${command} check -`;
  const message = `not checked: this chart makes objects that ${command} checks. Render it: ${render}`;
  const location = startOf(join(chart, "Chart.yaml"));
  return { rule: "file/template", severity: "unchecked", field: "", message, location, command: render };
}
