import { isMap, variable } from "./variables.ts";

// Terraform's type constraints, such as list(object({name = string, port = optional(number, 80)})).

export type InputType =
  | { kind: "any" | "string" | "number" | "bool" }
  | { kind: "list" | "set" | "map"; element: InputType }
  | { kind: "tuple"; elements: InputType[] | undefined }
  | { kind: "object"; attributes: Map<string, InputType>; required: string[] };

/** One place where a value cannot be converted. `path` is relative to the value, such as `[2].port`. */
export interface Mismatch {
  path: string;
  message: string;
}

const any: InputType = { kind: "any" };
const primitives = new Map<string, InputType>([
  ["string", { kind: "string" }],
  ...["number", "integer", "int"].map((name): [string, InputType] => [name, { kind: "number" }]),
  ...["bool", "boolean"].map((name): [string, InputType] => [name, { kind: "bool" }]),
]);
const maxDepth = 32;
// A comment or string that is never closed runs to the end, which keeps the scan linear.
const token = /(?:#|\/\/).*|\/\*[^]*?(?:\*\/|$)|"(?:[^"\\]|\\[^])*"?|[\p{L}\p{N}_-]+|\S/gu;

/** Reads a type. A Revision's `type` is free text, so whatever cannot be read counts as `any`. */
export function parseInputType(text: string): InputType {
  const tokens = (text.match(token) ?? []).filter((word) => !/^(?:#|\/[/*])/.test(word));
  const parser = new Parser(tokens);
  try {
    return parser.whole();
  } catch (error) {
    if (error instanceof SyntaxError) return any;
    throw error;
  }
}

class Parser {
  readonly #tokens: readonly string[];
  #position = 0;

  constructor(tokens: readonly string[]) {
    this.#tokens = tokens;
  }

  whole(): InputType {
    const type = this.#type(0);
    return this.#position === this.#tokens.length ? type : any;
  }

  #type(depth: number): InputType {
    if (depth > maxDepth) throw new SyntaxError("the type is nested too deeply");
    const kind = this.#next().toLowerCase();
    const hasArgument = this.#accept("(");
    const argument = <T>(read: () => T): T | undefined => {
      const result = hasArgument ? read() : undefined;
      if (hasArgument) this.#skipArguments();
      return result;
    };
    if (kind === "list" || kind === "set" || kind === "map") {
      return { kind, element: argument(() => this.#type(depth + 1)) ?? any };
    }
    if (kind === "tuple") return { kind, elements: argument(() => this.#items("[", "]", () => this.#type(depth + 1))) };
    if (kind === "object") {
      const all = argument(() => this.#items("{", "}", () => this.#attribute(depth + 1))) ?? [];
      const required = new Set(all.filter(({ isOptional }) => !isOptional).map(({ name }) => name));
      return { kind, attributes: new Map(all.map(({ name, type }) => [name, type])), required: [...required] };
    }
    if (hasArgument) this.#skipArguments();
    return primitives.get(kind) ?? any;
  }

  #attribute(depth: number): { name: string; type: InputType; isOptional: boolean } {
    const name = this.#next().replace(/^"|"$/g, "");
    if (!this.#accept(":")) this.#expect("=");
    const isOptional = this.#accept("optional");
    if (isOptional) this.#expect("(");
    const type = this.#type(depth);
    if (isOptional) this.#skipArguments();
    return { name, type, isOptional };
  }

  /** Items are separated by commas or by line breaks, which are not tokens. */
  #items<T>(open: string, close: string, read: () => T): T[] {
    this.#expect(open);
    const items: T[] = [];
    while (!this.#accept(close)) {
      items.push(read());
      this.#accept(",");
    }
    return items;
  }

  /** Moves past the closing parenthesis of a call, and so past the default value of an optional attribute. */
  #skipArguments(): void {
    for (let open = 1; open > 0;) {
      const word = this.#next();
      open += word === "(" ? 1 : word === ")" ? -1 : 0;
    }
  }

  #next(): string {
    const word = this.#tokens[this.#position++];
    if (word === undefined) throw new SyntaxError("the type ends early");
    return word;
  }

  #accept(word: string): boolean {
    const isThere = this.#tokens[this.#position] === word;
    if (isThere) this.#position++;
    return isThere;
  }

  #expect(word: string): void {
    if (!this.#accept(word)) throw new SyntaxError(`expected ${word}`);
  }
}

const numeral = /^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?$/i;

/** Follows Terraform's conversions: "3" is a number, 3 is a string, null is anything, and extra attributes are dropped. */
export function* mismatches(value: unknown, type: InputType, path = ""): Generator<Mismatch> {
  if (value === null || value === undefined) return;
  if (!hasKind(value, type.kind)) {
    yield { path, message: `the input's type needs ${type.kind === "object" ? "an" : "a"} ${type.kind} here` };
  } else if (Array.isArray(value)) {
    const elements = type.kind === "tuple" ? type.elements : undefined;
    if (elements && elements.length !== value.length) {
      yield { path, message: `the input's type needs a tuple of length ${elements.length} here` };
    } else if (elements || "element" in type) {
      for (const [index, item] of value.entries()) {
        yield* mismatches(item, "element" in type ? type.element : (elements?.[index] ?? any), `${path}[${index}]`);
      }
    }
  } else if (isMap(value) && (type.kind === "map" || type.kind === "object")) {
    for (const name of type.kind === "object" ? type.required : []) {
      if (variable(value, name) !== undefined) continue;
      yield { path: `${path}.${name}`, message: "the input's type requires this attribute" };
    }
    for (const [name, item] of Object.entries(value)) {
      const itemType = type.kind === "object" ? type.attributes.get(name) : type.element;
      yield* mismatches(item, itemType ?? any, `${path}.${name}`);
    }
  }
}

function hasKind(value: unknown, kind: InputType["kind"]): boolean {
  switch (kind) {
    case "any":
      return true;
    case "string":
      return typeof value !== "object";
    case "number":
      return typeof value === "string" ? numeral.test(value) : typeof value === "number" || typeof value === "bigint";
    case "bool":
      return typeof value === "boolean" || value === "true" || value === "false";
    case "list":
    case "set":
    case "tuple":
      return Array.isArray(value);
    case "map":
    case "object":
      return isMap(value);
  }
}
