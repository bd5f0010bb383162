import { Context } from "../../apis/context.ts";
import { computed } from "../../apis/hcl-literals.ts";
import { pathOf, valueAt, withValues } from "../../apis/input-path.ts";
import { typeOfInput } from "../../apis/input-type.ts";
import { limits, pastLimitOf } from "../../apis/limits.ts";
import type { RunSpec } from "../../apis/references.ts";
import { readTfVars } from "../../apis/tf-vars.ts";
import { variable, type Variables } from "../../apis/variables.ts";
import { Unknown, type Reader } from "../../index.ts";
import { converted, requireKnown, UnknownValue, withoutNulls } from "./conversion.ts";

/** The variables that Terraform will receive, as far as they can be known at admission. */
export interface ResolvedVariables {
  /** One that cannot be known is an `UnknownVariable`. */
  values: Variables;
  /** Whether it has `tfVars` that could not be read. If so, any other variable may be set too. */
  hasUnreadTfVars: boolean;
}

class UnknownVariable extends Unknown {
  /** False when Terraform may not receive the variable at all. */
  readonly isSet: boolean;

  constructor(name: string, reason: string, isSet = false) {
    super(`variable ${name} is unknown: ${reason}`);
    this.isSet = isSet;
  }
}

/** Terranetes passes the file that holds `variables` and `valueFrom` only if there are `variables`. */
export function ignoresValueFrom({ variables = {}, valueFrom = [] }: RunSpec): boolean {
  return valueFrom.length > 0 && Object.keys(variables).length === 0;
}

/**
 * From the weakest source to the strongest: `tfVars`, `variables`, `valueFrom`. Each replaces a variable whole. With
 * `wanted`, only those variables' Contexts are looked up, and the others from Contexts are unknown.
 */
export async function resolveVariables(
  spec: RunSpec & { tfVars?: string },
  inputs: readonly { key?: string; type?: string }[],
  cluster: Reader,
  wanted?: readonly string[],
): Promise<ResolvedVariables> {
  const { variables = {}, valueFrom = [], tfVars } = spec;
  // With no prototype, any name can be assigned.
  let values = tfVars || valueFrom.length > 0 ? Object.assign(Object.create(null) as Variables, variables) : variables;
  const fromText = tfVars ? readTfVars(tfVars) : undefined;
  for (const [name, value] of fromText?.values ?? []) {
    if (name in values) continue;
    values[name] = value === computed ? new UnknownVariable(name, "spec.tfVars sets it to an expression") : value;
  }
  // A null hides a weaker source's value, so nulls go only now.
  values = withoutNulls(values);
  if (valueFrom.length > 0 && !ignoresValueFrom(spec)) await addValueFrom(values, valueFrom, cluster, wanted);
  return { values: withInputsConverted(values, inputs), hasUnreadTfVars: fromText?.problem !== undefined };
}

/** Each Context's variables without their nulls. Many entries, and many reviews, read one large value. */
const contextValues = new WeakMap<Context, Variables>();

async function addValueFrom(
  values: Variables,
  valueFrom: NonNullable<RunSpec["valueFrom"]>,
  cluster: Reader,
  wanted: readonly string[] | undefined,
): Promise<void> {
  const needed = valueFrom.filter(({ secret, name, key }) => !secret && (wanted?.includes(name || key) ?? true));
  const names = [...new Set(needed.flatMap(({ context }) => context || []))];
  const found = await Promise.all(names.map((name) => cluster.get(Context, { name })));
  for (const { context = "", secret, key, name, optional } of valueFrom) {
    const [target, source] = [name || key, secret ? undefined : found[names.indexOf(context)]];
    if (source && !contextValues.has(source)) contextValues.set(source, withoutNulls(source.spec?.variables ?? {}));
    const entry = source && (variable(contextValues.get(source) ?? {}, key) as { value?: unknown } | undefined);
    const isRead = !secret && names.includes(context) && !(source && pastLimitOf(source));
    if (entry?.value !== undefined) values[target] = entry.value;
    else if (!isRead || !optional) {
      // The run waits for a source that is missing, unless it is optional.
      const isSet = !optional || isPresent(values[target]) === true;
      const ofContext = `Context ${context}, which ${isRead ? `has no ${key}` : "was not read"}`;
      values[target] = new UnknownVariable(target, `it comes from ${secret ? `Secret ${secret}` : ofContext}`, isSet);
    }
  }
}

/** Converts what each input's key points at to the input's type. */
function withInputsConverted(values: Variables, inputs: readonly { key?: string; type?: string }[]): Variables {
  const settings: [path: string[], value: unknown][] = [];
  const unknowns: typeof settings = [];
  const room = { values: 2 * limits.variables.values };
  for (const input of inputs.filter(({ type }) => type)) {
    const { value, path } = valueAt(values, pathOf(input.key ?? ""));
    const [name = ""] = path;
    if (value === undefined || variable(values, name) instanceof Unknown) continue;
    try {
      const result = converted(value, typeOfInput(input), room);
      if (result !== value) settings.push([path, withoutNulls(result)]);
    } catch (error) {
      if (!(error instanceof UnknownValue)) throw error;
      unknowns.push([[name], new UnknownVariable(name, error.message, true)]);
    }
  }
  return settings.length + unknowns.length > 0 ? withValues(values, [...settings, ...unknowns]) : values;
}

/** The variable's value, which may be an `Unknown`, or `undefined` if it is not set. */
export function valueOfVariable({ values, hasUnreadTfVars }: ResolvedVariables, name: string): unknown {
  if (Object.hasOwn(values, name)) return values[name];
  return hasUnreadTfVars ? new UnknownVariable(name, "spec.tfVars cannot be read, and may set it") : undefined;
}

/** Whether Terraform receives the variable that has this value. */
export function isPresent(value: unknown): boolean | Unknown {
  return value instanceof UnknownVariable ? value.isSet || value : value !== undefined;
}

/** The names of all the variables that Terraform receives. */
export function variableNames({ values, hasUnreadTfVars }: ResolvedVariables): string[] | Unknown {
  if (hasUnreadTfVars)
    return new Unknown("the list of variables is unknown: spec.tfVars cannot be read, and may set any");
  return (Object.values(values).find((value) => isPresent(value) instanceof Unknown) as Unknown) ?? Object.keys(values);
}

/** The variables as an object that throws `UnknownValue` at any read whose answer is unknown. */
export function guardedVariables(variables: ResolvedVariables): Variables {
  const { values, hasUnreadTfVars } = variables;
  if (!hasUnreadTfVars && !Object.values(values).some((value) => value instanceof Unknown)) return { ...values };
  // `await` asks for then, and JSON.stringify for toJSON.
  const get = (_target: object, name: string | symbol): unknown =>
    typeof name === "string" && name !== "then" && name !== "toJSON"
      ? requireKnown(valueOfVariable(variables, name))
      : requireKnown(variable(values, name as string));
  const has = (_target: object, name: string | symbol): boolean =>
    typeof name === "string" && requireKnown(isPresent(valueOfVariable(variables, name)));
  const traps: ProxyHandler<Variables> = {
    get,
    has,
    ownKeys: () => requireKnown(variableNames(variables)),
    getOwnPropertyDescriptor: (target, name) =>
      has(target, name) ? { enumerable: true, configurable: true, get: () => get(target, name) } : undefined,
  };
  return new Proxy({}, traps);
}
