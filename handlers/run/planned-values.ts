import type { InputType } from "../../apis/input-type.ts";
import { isMap, variable, type Variables } from "../../apis/variables.ts";
import { sameJson, Unknown } from "../../index.ts";
import { converted, withoutNulls } from "../resolved/conversion.ts";
import type { Change, PlannedVariable } from "./plan.ts";
import type { PlannedRun } from "./stored-plan.ts";

/** What rules read of a plan. Any value may be an `Unknown`. */
export interface PlannedValues {
  variables: Variables;
  changes: readonly Change[];
  monthlyCost: number | Unknown;
}

export function plannedValues({ plan, monthlyCost }: PlannedRun): PlannedValues {
  const variables = Object.fromEntries([...plan.variables].map(([name, planned]) => [name, valueOf(name, planned)]));
  return {
    variables: withoutNulls(variables),
    changes: plan.changes,
    monthlyCost: monthlyCost ?? new Unknown("this plan has no cost report"),
  };
}

function valueOf(name: string, { value, default: fallback = null, type = "dynamic" }: PlannedVariable): unknown {
  // A default has already been converted, and has had its optional attributes filled in.
  if (value === null || sameJson(value, fallback)) return fallback;
  const leftOut = new Unknown(`variable ${name} leaves out an optional attribute, whose default no plan shows`);
  return converted(value, withDefault(type, leftOut));
}

/** The type, with this as the default of every optional attribute. */
function withDefault(type: InputType, fallback: Unknown): InputType {
  if (!Array.isArray(type) || !type[1]) return type;
  if (type[0] === "tuple") return ["tuple", type[1].map((element) => withDefault(element, fallback))];
  if (type[0] !== "object") return [type[0], withDefault(type[1], fallback)];
  const [, attributes, optional = []] = type;
  const inner = Object.entries(attributes).map(([key, each]) => [key, withDefault(each, fallback)] as const);
  return ["object", Object.fromEntries(inner), optional, Object.fromEntries(optional.map((key) => [key, fallback]))];
}

/**
 * The same values, with `mask` in place of each that no message may show. A verdict comes from the real values, and its
 * words from these. Terraform tracks only what is marked sensitive, so if any other variable is from a Secret, every
 * attribute is masked.
 */
export function maskedValues(
  { plan }: PlannedRun,
  values: PlannedValues,
  fromSecrets: readonly string[],
  mask: unknown,
): PlannedValues & { maskedChange: (change: Change) => Change } {
  const sensitive = [...plan.variables].flatMap(([name, planned]) => (planned.sensitive ? name : []));
  const isUntracked = fromSecrets.some((name) => plan.variables.has(name) && !sensitive.includes(name));
  // A provider may copy a sensitive value into an attribute that it does not mark.
  const secrets = new Set(
    sensitive.map((name) => variable(values.variables, name)).filter((value) => typeof value === "string"),
  );
  const masked = (value: unknown, marks: unknown): unknown => {
    if (value === null || value instanceof Unknown) return value;
    if (marks === true || secrets.has(value as string)) return mask;
    const marksAt = (key: string | number): unknown =>
      marks instanceof Object ? variable(marks as Variables, `${key}`) : false;
    if (Array.isArray(value)) return value.map((item, at) => masked(item, marksAt(at)));
    if (!isMap(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, masked(item, marksAt(key))]));
  };
  const maskedChange = (change: Change): Change => {
    const [before, after] = (["before", "after"] as const).map((side) =>
      masked(change[side], isUntracked || plan.sensitive.get(change)?.[side]),
    );
    return { ...change, before, after } as Change;
  };
  const hidden = Object.fromEntries([...sensitive, ...fromSecrets].map((name) => [name, true]));
  let changes: Change[] | undefined;
  return {
    variables: masked(values.variables, hidden) as Variables,
    get changes(): Change[] {
      return (changes ??= values.changes.map(maskedChange));
    },
    monthlyCost: values.monthlyCost,
    maskedChange,
  };
}
