import { charge, fail } from "./cost.ts";
import { Unknown } from "./unknown.ts";

/** An int is a bigint, and a double a number. An `Unknown` occurs only within a list or a map. */
export type Value =
  null | boolean | bigint | number | string | Uint8Array | Value[] | CelMap | Optional | Tagged | Unknown;

/** A value of a type that JavaScript lacks, such as a uint or a CIDR. Two are equal if their type and `value` are. */
export class Tagged<Identity = unknown, Details = unknown> {
  readonly type: string;
  readonly value: Identity;
  readonly details: Details;

  constructor(type: string, value: Identity, details?: Details) {
    this.type = type;
    this.value = value;
    this.details = details as Details;
  }
}

export class Optional {
  readonly value: Value | undefined;

  constructor(value?: Value) {
    this.value = value;
  }
}

export abstract class CelMap {
  abstract get(key: Value): Value | undefined;
  abstract keys(): Value[];

  has(key: Value): boolean {
    return this.get(key) !== undefined;
  }
}

/** A map that an expression builds. */
export class BuiltMap extends CelMap {
  readonly #values = new Map<unknown, Value>();
  readonly #keys: Value[] = [];

  add(key: Value, value: Value): void {
    charge(15 + lengthOf(key) / 32);
    if (!["string", "int", "uint", "bool"].includes(typeOf(key))) fail(`a ${typeOf(key)} cannot be a map's key`);
    if (this.has(key)) fail("a map's key is repeated");
    this.#values.set(wholeNumber(key) ?? key, value);
    this.#keys.push(key);
  }

  get(key: Value): Value | undefined {
    return this.#values.get(wholeNumber(key) ?? key);
  }

  keys(): Value[] {
    return this.#keys;
  }
}

/** A map whose values are worked out as they are read, each once. */
export class LazyMap extends CelMap {
  readonly #values = new Map<Value, Value | undefined>();
  readonly #keys: string[];
  readonly #read: (key: string) => Value | undefined;

  constructor(keys: string[], read: (key: string) => Value | undefined) {
    super();
    this.#keys = keys;
    this.#read = read;
    for (const key of keys) this.#values.set(key, undefined);
  }

  get(key: Value): Value | undefined {
    let value = this.#values.get(key);
    if (value === undefined && this.#values.has(key)) this.#values.set(key, (value = this.#read(key as string)));
    return value;
  }

  keys(): string[] {
    return this.#keys;
  }
}

/** A JSON object, converted only as far as it is read, and each part once. */
export class JsonMap extends CelMap {
  readonly #fields: Record<string, unknown>;
  #converted: Map<Value, Value> | undefined;
  #keys: string[] | undefined;

  constructor(fields: object) {
    super();
    this.#fields = fields as Record<string, unknown>;
  }

  get(key: Value): Value | undefined {
    const field = typeof key === "string" && Object.hasOwn(this.#fields, key) ? this.#fields[key] : undefined;
    if (typeof field !== "object") return celValue(field);
    charge(4);
    let value = this.#converted?.get(key);
    if (value === undefined) (this.#converted ??= new Map()).set(key, (value = celValue(field)));
    return value;
  }

  keys(): string[] {
    return (this.#keys ??= Object.keys(this.#fields).filter((key) => this.#fields[key] !== undefined));
  }
}

/** JSON as Kubernetes gives it to CEL: whole numbers are ints. It may hold CEL's own values, and `Unknown`s. */
export function celValue(json: unknown): Value {
  if (typeof json === "number") return Number.isSafeInteger(json) ? BigInt(json) : json;
  if (typeof json !== "object" || json === null) return json as Value;
  if (Array.isArray(json)) return json.map(celValue);
  return json instanceof CelMap || json instanceof Tagged || json instanceof Unknown ? json : new JsonMap(json);
}

/** An unknown is thrown, as a failure is, so that `&&`, `||`, `all` and `exists` absorb both alike. */
export function known<T>(value: T | Unknown): T {
  if (value instanceof Unknown) throw value;
  return value;
}

export function typeOf(value: Value): string {
  if (typeof value === "string") return "string";
  if (typeof value === "bigint") return "int";
  if (typeof value !== "object") return typeof value === "number" ? "double" : "bool";
  if (Array.isArray(value)) return "list";
  if (value instanceof CelMap) return "map";
  if (value instanceof Tagged) return value.type;
  if (value instanceof Optional) return "optional";
  return known(value) === null ? "null_type" : "bytes";
}

export function numberOf(value: Value): bigint | number | undefined {
  if (typeof value === "bigint" || typeof value === "number") return value;
  return value instanceof Tagged && value.type === "uint" ? (value.value as bigint) : undefined;
}

/** Any kind of whole number can index a list or a map. */
export function wholeNumber(value: Value): bigint | undefined {
  const number = numberOf(value);
  return typeof number !== "number" ? number : Number.isInteger(number) ? BigInt(number) : undefined;
}

/** Of a text or bytes, whose cost depends on it. */
export function lengthOf(value: Value | undefined): number {
  return typeof value === "string" || (typeof value === "object" && value instanceof Uint8Array) ? value.length : 0;
}

export function asBool(value: Value | undefined): boolean {
  return typeof value === "boolean" ? value : fail("a value that must be true or false is not");
}
