import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { Finding } from "../../../runtime/admission/finding.ts";
import { childPath } from "../../../runtime/base/field-path.ts";
import { isJsonObject } from "../../../runtime/base/json.ts";
import { shellPath } from "../../../runtime/base/text.ts";
import type { Reported } from "../report.ts";
import { startOf, type SourceFile } from "./source.ts";

// Signs that the files are the input of Helm, and not its output.

export const helmFix = "Render it first, as with helm template, and check the result.";

// Other tools' templates are stored in objects on purpose, so only Helm's own objects and functions count.
const helmObject = /\{\{[^{}]*(?<![\w)])\.(?:Values|Release|Chart|Capabilities|Files|Template)\b/;
const helmFunction = /\{\{(?:[^{}]*[-(|\s])?(?:include|tpl)\s/;

/** Warns of each string or key that holds a Helm action. kubectl would send it as it is. */
export function helmActionsIn(value: unknown, field = ""): Finding[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => helmActionsIn(item, childPath(field, index)));
  if (isJsonObject(value)) {
    return Object.entries(value).flatMap(([key, item]) =>
      helmActionsIn(isHelmAction(key) ? key : item, childPath(field, key)),
    );
  }
  const message = "looks like a Helm template that has not been rendered";
  return isHelmAction(value) ? [{ rule: "file/template", severity: "warn", field, message, fix: helmFix }] : [];
}

function isHelmAction(value: unknown): boolean {
  return typeof value === "string" && (helmObject.test(value) || helmFunction.test(value));
}

/** The folder of the Helm chart that a file is a template of. A file with no action renders as it is, so it is none. */
export function chartOf({ name, text }: SourceFile): string | undefined {
  if (!text.includes("{{")) return undefined;
  for (let folder = dirname(name); resolve(folder) !== resolve(folder, ".."); folder = join(folder, "..")) {
    const chart = join(folder, "..");
    if (basename(resolve(folder)) === "templates" && existsSync(join(chart, "Chart.yaml"))) return chart;
  }
  return undefined;
}

/** The finding about a file that stands for objects which only `command` can show. */
export function unbuilt(file: string, advice: string, command: string): Reported {
  const message = `not checked: ${advice}: ${command}`;
  return { rule: "file/template", severity: "unchecked", field: "", message, location: startOf(file), command };
}

export function unrenderedChart(chart: string, command: string): Reported {
  const advice = `this chart makes objects that ${command} checks. Render it`;
  return unbuilt(join(chart, "Chart.yaml"), advice, `helm template ${shellPath(chart)} | ${command} check -`);
}
