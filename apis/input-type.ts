import type { Fault } from "../index.ts";
import { HclReader } from "./hcl-reader.ts";
import { isMap, variable, type Variables } from "./variables.ts";

// Terraform's type constraints, such as list(object({name = string, port = optional(number, 80)})).

/** A type in the JSON form that plans have too. A Revision may say only `list`, and an object may have defaults. */
export type InputType =
  | "dynamic"
  | "string"
  | "number"
  | "bool"
  | [kind: "list" | "set" | "map", element?: InputType]
  | [kind: "tuple", elements?: InputType[]]
  | [kind: "object", attributes?: Record<string, InputType>, optional?: string[], defaults?: Variables];

const primitives = new Map<string, InputType>([
  ["string", "string"],
  ...["number", "integer", "int"].map((name) => [name, "number"] as const),
  ...["bool", "boolean"].map((name) => [name, "bool"] as const),
]);

/** A name or a call in a type's text. */
class Call {
  readonly name: string;
  readonly args: unknown[];

  constructor(name: string, args: unknown[] = []) {
    this.name = name.toLowerCase();
    this.args = args;
  }
}

/** Reads a type. A Revision's `type` is free text, so whatever cannot be read counts as any type. */
export function parseInputType(text: string): InputType {
  // A folded YAML scalar leaves only a space between attributes.
  const reader = new HclReader(text, (name, args) => new Call(name, args), /,?/y);
  try {
    const expression = reader.peek() && reader.expression();
    return reader.peek() ? "dynamic" : typeOf(expression);
  } catch {
    return "dynamic";
  }
}

function typeOf(expression: unknown): InputType {
  if (!(expression instanceof Call)) return "dynamic";
  const { name, args } = expression;
  const [argument] = args;
  if (name === "optional") return typeOf(argument);
  if (name === "list" || name === "set" || name === "map") return argument ? [name, typeOf(argument)] : [name];
  if (name === "tuple") return Array.isArray(argument) ? [name, argument.map(typeOf)] : [name];
  if (name !== "object") return primitives.get(name) ?? "dynamic";
  if (!isMap(argument) || argument instanceof Call) return [name];
  const attributes = Object.entries(argument);
  const optional = attributes.filter((entry): entry is [string, Call] => (entry[1] as Call)?.name === "optional");
  return [
    name,
    Object.fromEntries(attributes.map(([key, type]) => [key, typeOf(type)])),
    optional.map(([key]) => key),
    Object.fromEntries(optional.flatMap(([key, { args }]) => (args.length > 1 ? [[key, args[1]]] : []))),
  ];
}

const parsed = new WeakMap<object, InputType>();

/** The type of one of a Revision's inputs, read once for as long as a cache holds it. */
export function typeOfInput(input: { type?: string }): InputType {
  if (!parsed.has(input)) parsed.set(input, parseInputType(input.type ?? ""));
  return parsed.get(input) as InputType;
}

/** The type of one element or attribute. There is none for an attribute that an object type leaves out. */
export function typeAt(type: Exclude<InputType, string>, key: string | number): InputType | undefined {
  if (!type[1]) return "dynamic";
  if (type[0] === "object") return variable(type[1], String(key)) as InputType | undefined;
  return type[0] === "tuple" ? type[1][Number(key)] : type[1];
}

/** Follows Terraform's conversions: "3" is a number, 3 is a string, null is anything, and extra attributes are dropped. */
export function* mismatches(value: unknown, type: InputType, field: string): Generator<Fault> {
  if (value === null || value === undefined) return;
  const kind = typeof type === "string" ? type : type[0];
  if (!hasKind(value, type)) {
    return yield { field, message: `the input's type needs ${kind === "object" ? "an" : "a"} ${kind} here` };
  }
  if (typeof type === "string") return;
  if (type[0] === "tuple" && type[1] && type[1].length !== (value as unknown[]).length) {
    return yield { field, message: `the input's type needs a tuple of length ${type[1].length} here` };
  }
  for (const name of type[0] === "object" ? requiredAttributes(type) : []) {
    if (variable(value as Variables, name) !== undefined) continue;
    yield { field: `${field}.${name}`, message: "the input's type requires this attribute" };
  }
  for (const [key, item] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    yield* mismatches(item, typeAt(type, key) ?? "dynamic", field + (typeof key === "number" ? `[${key}]` : `.${key}`));
  }
}

const required = new WeakMap<object, string[]>();

function requiredAttributes(type: InputType & ["object", ...unknown[]]): string[] {
  const [, attributes = {}, optional = []] = type;
  const names = required.get(type) ?? Object.keys(attributes).filter((name) => !optional.includes(name));
  required.set(type, names);
  return names;
}

const numeral = /^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?$/i;

/** Whether Terraform can convert the value itself, whatever it holds. */
export function hasKind(value: unknown, type: InputType): boolean {
  if (typeof type !== "string") return type[0] === "map" || type[0] === "object" ? isMap(value) : Array.isArray(value);
  if (type === "bool") return typeof value === "boolean" || ["true", "false", "1", "0"].includes(value as string);
  if (type !== "number") return type === "dynamic" || typeof value !== "object";
  return typeof value === "string" ? numeral.test(value) : typeof value === "number" || typeof value === "bigint";
}
