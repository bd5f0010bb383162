import type { Finding } from "../../../runtime/admission/finding.ts";
import { childPath } from "../../../runtime/base/field-path.ts";
import { isJsonObject } from "../../../runtime/base/json.ts";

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
