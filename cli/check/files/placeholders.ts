import type { Finding } from "../../../runtime/admission/finding.ts";
import { isJsonObject, type JsonObject } from "../../../runtime/base/json.ts";
import { fieldIn } from "./source.ts";

// Flux substitutes ${NAME} when it applies a file, and Backstage fills in ${{ … }} when it makes a repository.

interface Placeholder {
  /** Names it, and says what it is. A default value is left out, since it may be a password. */
  description: string;
  fix: string;
}

// Flux takes $${NAME} for text. Terraform's own ${var.name} has a dot, and does not match.
const fluxVariable = /(?<!\$)\$\{([A-Za-z_]\w{0,99})(?:[:=\-/#%^,][^{}]{0,200})?\}/;
const backstageExpression = /\$\{\{-?\s*([\w.]{0,100})(\s*\}\})?/;

export function placeholderIn(text: string): Placeholder | undefined {
  const [, variable] = fluxVariable.exec(text) ?? [];
  if (variable) {
    const fix = "Substitute the variables first, as with flux envsubst, and check the result.";
    return { description: `\${${variable}}, a variable that has not been substituted`, fix };
  }
  const [expression, start, end] = backstageExpression.exec(text) ?? [];
  if (!expression) return undefined;
  const fix = "Check the files that the template makes, and leave the template out with --exclude.";
  return { description: `\${{ ${start}${end ? "" : " …"} }}, a template expression that has not been rendered`, fix };
}

/** Names the placeholder in a finding's field as the cause, if there is one. */
export function withPlaceholderNamed(finding: Finding, manifest: JsonObject): Finding {
  if (finding.severity === "unchecked" || /^(?:file|manifest\/duplicate)/.test(finding.rule)) return finding;
  const value = finding.rule === "schema/unknown-field" ? undefined : fieldIn(manifest, finding.field);
  // The field's own path holds a placeholder when a key does.
  const texts = [finding.field, ...(isJsonObject(value) ? [] : [value].flat())];
  const placeholder = placeholderIn(texts.filter((text) => typeof text === "string").join("\n"));
  if (!placeholder) return finding;
  const { description, fix } = placeholder;
  if (finding.rule.startsWith("schema/")) return { ...finding, message: `is not valid with ${description}`, fix };
  // A rule may well refuse the value whatever is put in, so its own words stay.
  const message = `${finding.message} (the value holds ${description})`;
  return { ...finding, message, fix: [fix, finding.fix].filter(Boolean).join(" ") };
}
