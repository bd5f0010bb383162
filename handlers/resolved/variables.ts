import { Context } from "../../apis/context.ts";
import { computed } from "../../apis/hcl-literals.ts";
import { pathOf, valueAt, withValues } from "../../apis/input-path.ts";
import { typeOfInput } from "../../apis/input-type.ts";
import { limits, pastLimitOf } from "../../apis/limits.ts";
import type { RunSpec } from "../../apis/references.ts";
import { readTfVars } from "../../apis/tf-vars.ts";
import { variable, type Variables } from "../../apis/variables.ts";
import type { Reader } from "../../index.ts";
import { converted, UnknownValue, withoutNulls } from "./conversion.ts";

export { UnknownValue };

/** The variables that Terraform will receive, as far as they can be known at admission. */
export interface ResolvedVariables {
  known: Variables;
  /** The variables whose values are unknown. `isSet` is false when Terraform may not receive the variable at all. */
  unknown: Map<string, { reason: string; isSet: boolean }>;
  /** Whether it has `tfVars` that could not be read. If so, any other variable may be set too. */
  hasUnreadTfVars: boolean;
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
  const resolved: ResolvedVariables = { known: variables, unknown: new Map(), hasUnreadTfVars: false };
  // With no prototype, any name can be assigned.
  if (tfVars || valueFrom.length > 0) resolved.known = Object.assign(Object.create(null) as Variables, variables);
  if (tfVars) addTfVars(resolved, tfVars);
  // A null hides a weaker source's value, so nulls go only now.
  resolved.known = withoutNulls(resolved.known);
  if (valueFrom.length > 0 && !ignoresValueFrom(spec)) await addValueFrom(resolved, valueFrom, cluster, wanted);
  if (inputs.length > 0) convertInputs(resolved, inputs);
  return resolved;
}

function addTfVars(resolved: ResolvedVariables, text: string): void {
  const { values, problem } = readTfVars(text);
  resolved.hasUnreadTfVars = problem !== undefined;
  for (const [name, value] of values) {
    if (name in resolved.known) continue;
    if (value !== computed) resolved.known[name] = value;
    else resolved.unknown.set(name, { reason: "spec.tfVars sets it to an expression", isSet: false });
  }
}

/** Each Context's variables without their nulls. Many entries, and many reviews, read one large value. */
const contextValues = new WeakMap<Context, Variables>();

async function addValueFrom(
  { known, unknown }: ResolvedVariables,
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
    if (entry?.value !== undefined) {
      known[target] = entry.value;
      unknown.delete(target);
      continue;
    }
    const isRead = !secret && names.includes(context) && !(source && pastLimitOf(source));
    if (isRead && optional) continue;
    // The run waits for a source that is missing, unless it is optional.
    const isSet = !optional || target in known || unknown.get(target)?.isSet === true;
    const origin = secret
      ? `Secret ${secret}`
      : `Context ${context}, which ${isRead ? `has no ${key}` : "was not read"}`;
    delete known[target];
    unknown.set(target, { reason: `it comes from ${origin}`, isSet });
  }
}

/** Converts what each input's key points at to the input's type. */
function convertInputs(resolved: ResolvedVariables, inputs: readonly { key?: string; type?: string }[]): void {
  const [settings, room] = [[] as [string[], unknown][], { values: 2 * limits.variables.values }];
  for (const input of inputs.filter(({ type }) => type)) {
    const { value, path } = valueAt(resolved.known, pathOf(input.key ?? ""));
    try {
      const result = value === undefined ? value : converted(value, typeOfInput(input), room);
      if (result !== value) settings.push([path, withoutNulls(result)]);
    } catch (error) {
      if (!(error instanceof UnknownValue)) throw error;
      resolved.unknown.set(path[0] ?? "", { reason: error.message, isSet: true });
    }
  }
  if (settings.length + resolved.unknown.size > 0) resolved.known = withValues(resolved.known, settings);
  for (const name of resolved.unknown.keys()) delete resolved.known[name];
}

/** Whether Terraform receives the variable. Throws `UnknownValue` if that cannot be known. */
export function hasVariable(variables: ResolvedVariables, name: string): boolean {
  if (Object.hasOwn(variables.known, name) || variables.unknown.get(name)?.isSet) return true;
  expectKnown(variables, name);
  return false;
}

/** The variable's value, or `undefined` if it is not set. Throws `UnknownValue` if that cannot be known. */
export function valueOfVariable(variables: ResolvedVariables, name: string): unknown {
  if (Object.hasOwn(variables.known, name)) return variables.known[name];
  expectKnown(variables, name);
  return undefined;
}

/** The names of all the variables that Terraform receives. Throws `UnknownValue` if there may be others. */
export function variableNames(variables: ResolvedVariables): string[] {
  if (variables.hasUnreadTfVars)
    throw new UnknownValue("the list of variables is unknown: spec.tfVars cannot be read, and may set any");
  return [
    ...Object.keys(variables.known),
    ...[...variables.unknown.keys()].filter((name) => hasVariable(variables, name)),
  ];
}

function expectKnown({ unknown, hasUnreadTfVars }: ResolvedVariables, name: string): void {
  const reason =
    unknown.get(name)?.reason ?? (hasUnreadTfVars ? "spec.tfVars cannot be read, and may set it" : undefined);
  if (reason) throw new UnknownValue(`variable ${name} is unknown: ${reason}`);
}

/** The variables as an object that throws `UnknownValue` at any read whose answer is unknown. */
export function guardedVariables(variables: ResolvedVariables): Variables {
  if (variables.unknown.size === 0 && !variables.hasUnreadTfVars) return { ...variables.known };
  // `await` asks for then, and JSON.stringify for toJSON.
  const isProbe = (name: string): boolean => (name === "then" || name === "toJSON") && !variables.unknown.has(name);
  const get = (name: string | symbol): unknown =>
    typeof name !== "string"
      ? undefined
      : isProbe(name)
        ? variable(variables.known, name)
        : valueOfVariable(variables, name);
  const has = (name: string | symbol): boolean => typeof name === "string" && hasVariable(variables, name);
  return new Proxy<Variables>(
    {},
    {
      get: (_target, name) => get(name),
      has: (_target, name) => has(name),
      ownKeys: () => variableNames(variables),
      getOwnPropertyDescriptor: (_target, name) =>
        has(name) ? { enumerable: true, configurable: true, get: () => get(name) } : undefined,
    },
  );
}
