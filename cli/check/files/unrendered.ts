import { basename } from "node:path";
import type { Finding } from "../../../runtime/admission/finding.ts";
import { childPath } from "../../../runtime/kube/field-path.ts";
import { isJsonObject } from "../../../runtime/kube/json.ts";
import type { Reported } from "../report/report.ts";
import type { Manifests } from "./manifests.ts";

// Signs that the files are the input of Helm or Kustomize, and not their output.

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

/** Warns of the first Kustomization, which is known by its file's name when it leaves out its kind. */
export function unbuiltKustomization({ manifests, files }: Manifests, command: string): Reported | undefined {
  const typed = manifests.find(
    ({ value: { apiVersion } }) => typeof apiVersion === "string" && apiVersion.startsWith("kustomize.config.k8s.io/"),
  );
  const file = files.find((path) => /^kustomization(?:\.ya?ml)?$/i.test(basename(path)));
  const location = typed?.locate("kind") ?? (file && { file, line: 1, column: 1, text: undefined });
  if (!location) return undefined;
  const message = "no object in the files was checked, and a Kustomization is not built";
  const fix = `Check what it builds: kustomize build | ${command} check -`;
  return { rule: "file/template", severity: "warn", field: "", message, fix, location };
}
