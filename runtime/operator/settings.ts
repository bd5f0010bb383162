import type { Mode } from "../admission/context.ts";
import { isIdOf, type RuleInfo } from "../admission/rule.ts";
import { isJsonObject } from "../base/json.ts";
import { messageOf } from "../base/text.ts";
import { logLevels } from "../telemetry/logger.ts";

export interface Settings {
  logLevel: string | undefined;
  mode: Mode;
  rules: ReadonlyMap<string, Mode>;
}

const modes: readonly string[] = ["deny", "warn", "off"];
/** For one rule, from the weakest to the strongest. Making every warning deny would stop ordinary writes. */
const ruleModes: readonly Mode[] = ["off", "warn", "deny", "strict"];
export const defaultSettings: Settings = { logLevel: undefined, mode: "deny", rules: new Map() };

/** Reads a ConfigMap's data, or throws an error that names everything wrong with it. */
export async function parseSettings(data: Record<string, string>, known: readonly RuleInfo[]): Promise<Settings> {
  const { logLevel, mode = "deny", rules = "", ...others } = data;
  const problems = Object.keys(others).map((key) => `unknown key "${key}" (use logLevel, mode or rules)`);
  const oneOf = (name: string, value: unknown, allowed: readonly string[]): string => {
    const text = typeof value === "string" ? value.trim() : JSON.stringify(value);
    if (!allowed.includes(text)) problems.push(`${name} is "${text}" (use ${allowed.join(", ")})`);
    return text;
  };
  const settings = {
    logLevel: logLevel === undefined ? undefined : oneOf("logLevel", logLevel, logLevels),
    mode: oneOf("mode", mode, modes) as Mode,
    rules: new Map<string, Mode>(),
  };
  const byRule = await parseRules(rules).catch((error: unknown) => void problems.push(messageOf(error)));
  for (const [id, value] of Object.entries(byRule ?? {})) {
    const rule = known.find((candidate) => isIdOf(candidate.id, id));
    if (!rule) problems.push(`there is no rule "${id}"`);
    else if (rule.alwaysEnforced && value !== "deny" && value !== "strict")
      problems.push(`rule "${id}" cannot be relaxed`);
    else settings.rules.set(id, oneOf(`rule "${id}"`, value, [...modes, "strict"]) as Mode);
  }
  if (problems.length > 0) throw new Error(problems.join("; "));
  return settings;
}

async function parseRules(text: string): Promise<Record<string, unknown>> {
  if (text.trim() === "") return {};
  // Most starts have no rules to parse. The package is CommonJS, so the bundle gives it only a default export.
  const { default: yaml } = await import("yaml");
  const document = yaml.parseDocument(text, { schema: "failsafe", prettyErrors: false, logLevel: "error" });
  const rules: unknown = document.errors.length === 0 ? (document.toJS() ?? {}) : undefined;
  if (isJsonObject(rules)) return rules;
  throw new Error(
    `rules must be lines of "rule-id: mode"${document.errors[0] ? ` (${document.errors[0].message})` : ""}`,
  );
}

/** A rule's mode: its own, or else its rule set's, or else the general one. */
export function modeUnder({ mode, rules }: Settings, { id }: RuleInfo): Mode {
  if (rules.size === 0) return mode;
  const own = rules.get(id) ?? modeOfRuleSet(rules, id) ?? mode;
  if (!id.includes("*")) return own;
  // A rule set must run as strictly as the strictest of its rules.
  let strictest = own;
  for (const [rule, each] of rules) {
    if (isIdOf(id, rule) && ruleModes.indexOf(each) > ruleModes.indexOf(strictest)) strictest = each;
  }
  return strictest;
}

/** If several patterns name the rule, the last wins. */
function modeOfRuleSet(rules: Settings["rules"], id: string): Mode | undefined {
  let found: Mode | undefined;
  for (const [form, mode] of rules) if (form.includes("*") && isIdOf(form, id)) found = mode;
  return found;
}
