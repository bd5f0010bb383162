import { Context } from "../../apis/context.ts";
import type { RunSpec } from "../../apis/references.ts";
import { variable, type Variables } from "../../apis/variables.ts";
import type { Reader } from "../../index.ts";

/** Thrown when a rule reads something that cannot be known until Terraform runs. The message says why. */
export class UnknownValue extends Error {
  override readonly name = "UnknownValue";
}

/** The variables that Terraform will receive, as far as they can be known at admission. */
export interface ResolvedVariables {
  known: Variables;
  /** The variables whose values are unknown. `isSet` is false when Terraform may not receive the variable at all. */
  unknown: ReadonlyMap<string, { reason: string; isSet: boolean }>;
  /** If so, any other variable may be set too. */
  hasTfVars: boolean;
}

/** From the weakest source to the strongest: `tfVars`, `variables`, `valueFrom`. Each replaces a variable whole. */
export async function resolveVariables(
  spec: RunSpec & { tfVars?: string },
  cluster: Reader,
): Promise<ResolvedVariables> {
  const { variables = {}, valueFrom = [], tfVars = "" } = spec;
  const unknown = new Map<string, { reason: string; isSet: boolean }>();
  const hasTfVars = tfVars.trim() !== "";
  if (valueFrom.length === 0) return { known: variables, unknown, hasTfVars };

  const names = [...new Set(valueFrom.flatMap(({ context, secret }) => (secret || !context ? [] : context)))];
  const found = await Promise.all(names.map((name) => cluster.get(Context, { name })));
  const contexts = new Map(names.map((name, index) => [name, found[index]?.spec?.variables]));
  const known = new Map(Object.entries(variables));
  for (const { context = "", secret, key, name, optional } of valueFrom) {
    const target = name || key;
    const entry = secret ? undefined : (variable(contexts.get(context) ?? {}, key) as { value?: unknown } | undefined);
    if (entry?.value !== undefined) {
      known.set(target, entry.value);
      unknown.delete(target);
      continue;
    }
    // A source that is missing now may exist by the time Terraform runs, and until then an optional one is skipped.
    const isSet = !optional || known.has(target) || unknown.get(target)?.isSet === true;
    const reason = secret ? `it comes from Secret ${secret}` : `it comes from Context ${context}, which has no ${key}`;
    known.delete(target);
    unknown.set(target, { reason, isSet });
  }
  return { known: Object.fromEntries(known), unknown, hasTfVars };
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
  if (variables.hasTfVars) throw new UnknownValue("the list of variables is unknown: spec.tfVars may set any");
  return [
    ...Object.keys(variables.known),
    ...[...variables.unknown.keys()].filter((name) => hasVariable(variables, name)),
  ];
}

function expectKnown({ unknown, hasTfVars }: ResolvedVariables, name: string): void {
  const reason = unknown.get(name)?.reason ?? (hasTfVars ? "spec.tfVars may set it" : undefined);
  if (reason) throw new UnknownValue(`variable ${name} is unknown: ${reason}`);
}

/** The variables as an object that throws `UnknownValue` at any read whose answer is unknown. */
export function guardedVariables(variables: ResolvedVariables): Variables {
  if (variables.unknown.size === 0 && !variables.hasTfVars) return variables.known;
  // JSON.stringify asks for toJSON first, which is nobody's variable.
  const get = (name: string | symbol): unknown =>
    typeof name === "string" && name !== "toJSON" ? valueOfVariable(variables, name) : undefined;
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
