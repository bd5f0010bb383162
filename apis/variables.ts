/** Values for a Terraform module, by name. Users choose the names, so `constructor` and `__proto__` are legal ones. */
export type Variables = Record<string, unknown>;

export function isMap(value: unknown): value is Variables {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function variable(variables: Variables, name: string): unknown {
  return Object.hasOwn(variables, name) ? variables[name] : undefined;
}
