import { parseNanoseconds } from "../base/duration.ts";
import { childPath } from "../base/field-path.ts";
import { isJsonObject, ownValue, sameJson } from "../base/json.ts";
import { remembered } from "../base/remembered.ts";
import { unorderedLists } from "../cel/compare.ts";
import { parseDuration, parseTimestamp } from "../cel/libraries/time.ts";
import { compile, defaultBudget, type CompileError, type Outcome, type Program } from "../cel/program.ts";
import { Unknown } from "../cel/unknown.ts";
import { celValue, LazyMap, Optional, type Value } from "../cel/values.ts";
import type { OpenApiSchema, ValidationRule } from "../kube/schema.ts";
import { placesIn, type Place } from "./schema-validation.ts";

/** A rule that refuses the value, or one that only an API server can run. */
export interface RuleFault {
  field: string;
  message: string;
  isUnchecked?: boolean;
}

const programs = new Map<string, Program | CompileError>();
const reserved =
  /^(?:true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while)$/;
const escapes: Record<string, string> = { __: "underscores", ".": "dot", "-": "dash", "/": "slash" };

/** Runs `x-kubernetes-validations` as the API server does, on a value that fits its schema. On an update, pass `stored`. */
export function validationRuleFaults(described: OpenApiSchema, value: unknown, stored?: unknown): RuleFault[] {
  return faultsAt({ described, value, stored, field: "" });
}

function faultsAt(place: Place): RuleFault[] {
  const { described, value, stored } = place;
  if (value === null) return [];
  const own = (described["x-kubernetes-validations"] ?? []).flatMap((rule) => faultOf(rule, place) ?? []);
  // Items that cannot be paired with stored ones are let be if the whole list is as it was.
  const isLetBe = Array.isArray(value) && !described["x-kubernetes-list-map-keys"] && sameJson(value, stored);
  return isLetBe ? own : [...own, ...placesIn(place).flatMap(faultsAt)];
}

function programOf(source: string): Program | CompileError {
  return remembered(programs, source, () => compile(source, { checked: { self: {}, oldSelf: {} } }));
}

function faultOf(rule: ValidationRule, { described, value, stored: given, field }: Place): RuleFault | undefined {
  const stored = given ?? undefined;
  const program = programOf(rule.rule);
  const unchecked = (why: string): RuleFault => ({
    field,
    message: `not checked: ${why}: ${rule.rule}`,
    isUnchecked: true,
  });
  if (!("reads" in program)) return unchecked(`this rule does not compile here (${program.message})`);
  const isTransition = program.reads.some(([name]) => name === "oldSelf");
  if (isTransition ? stored === undefined && !rule.optionalOldSelf : sameJson(value, stored)) return undefined;

  const variables = new LazyMap(["self", "oldSelf"], (name) => {
    if (name === "self") return typed(described, value);
    const old = stored === undefined ? undefined : typed(described, stored);
    return rule.optionalOldSelf ? new Optional(old) : old;
  });
  const evaluate = (one: Program): Outcome => one.evaluate(variables, 10 * defaultBudget);
  const outcome = evaluate(program);
  // Our steps are not the API server's units of cost, so it may well run a rule that is too costly here.
  if ("error" in outcome && outcome.error.includes("too costly")) return unchecked(outcome.error);
  if ("error" in outcome) return { field, message: `${outcome.error}, in the rule: ${rule.message ?? rule.rule}` };
  if ("unknown" in outcome) return unchecked(outcome.unknown);
  if (outcome.value === true) return undefined;

  const wording = programOf(rule.messageExpression ?? "''");
  const { value: text } = ("reads" in wording ? evaluate(wording) : {}) as { value?: Value };
  const computed = typeof text === "string" && !text.includes("\n") ? text.trim() : "";
  const steps = [...(rule.fieldPath ?? "").matchAll(/\.([^.[]+)|\['(.*?)'\]/g)].map(
    ([, plain, quoted = ""]) => plain ?? quoted,
  );
  return {
    field: steps.reduce(childPath, field),
    message: computed || rule.message?.trim() || `failed rule: ${rule.rule.trim()}`,
  };
}

/** A value with the types that its schema gives it in CEL. A property that is null is absent. */
function typed(described: OpenApiSchema, value: unknown): Value {
  const { type, format, items = {}, properties, additionalProperties } = described;
  if (type === "number" && value !== null) return Number(value);
  if (typeof value === "string" && type === "string") {
    if (format === "date-time" || format === "date")
      return parseTimestamp(format === "date" ? `${value}T00:00:00Z` : value.toUpperCase());
    if (format === "duration") {
      return parseNanoseconds(value) === undefined
        ? new Unknown("a duration is not in Go's form")
        : parseDuration(value);
    }
    return format === "byte" ? Buffer.from(value, "base64") : value;
  }
  if (Array.isArray(value)) {
    const list = value.map((item) => typed(items, item));
    if ((described["x-kubernetes-list-type"] ?? "atomic") !== "atomic") unorderedLists.add(list);
    return list;
  }
  if (!isJsonObject(value)) return celValue(value);
  const names = new Map<string, string>();
  for (const name of Object.keys(value)) {
    const keys = !ownValue(properties, name) ? [name] : value[name] === null ? [] : spellingsOf(name);
    for (const key of keys) names.set(key, name);
  }
  return new LazyMap([...names.keys()], (key) => {
    const name = names.get(key) ?? "";
    return typed(ownValue(properties, name) ?? additionalProperties ?? {}, value[name]);
  });
}

/** Since Kubernetes 1.31, a property that is named by a reserved word may also be written as it is. */
function spellingsOf(name: string): string[] {
  return reserved.test(name) ? [`__${name}__`, name] : [name.replace(/__|[-./]/g, (part) => `__${escapes[part]}__`)];
}
