/** A value in a parsed document, with its path. Reading it as the wrong type notes a problem, and goes on. */
export class Field {
  readonly #value: unknown;
  readonly #path: string;
  readonly #problems: string[];

  constructor(value: unknown, path: string, problems: string[]) {
    this.#value = value ?? undefined;
    this.#path = path;
    this.#problems = problems;
  }

  refuse(problem: string): undefined {
    this.#problems.push(`${this.#path || "the configuration"} ${problem}`);
  }

  at(key: string): Field {
    return new Field(this.#record()?.[key], this.#path ? `${this.#path}.${key}` : key, this.#problems);
  }

  ifSet<T>(read: (field: Field) => T): T | undefined {
    return this.#value === undefined ? undefined : read(this);
  }

  string(): string | undefined {
    return this.#as("a string", typeof this.#value === "string");
  }

  int32(): number | undefined {
    return this.#as("a 32-bit integer", typeof this.#value === "number" && (this.#value | 0) === this.#value);
  }

  list<T>(read: (item: Field) => T): T[] | undefined {
    return this.#as<unknown[]>("a list", Array.isArray(this.#value))?.map((item, at) => read(this.#item(at, item)));
  }

  map<T>(read: (item: Field, key: string) => T): Record<string, T> | undefined {
    const entries = Object.entries(this.#record() ?? {}).map(([key, item]) => [key, read(this.#item(key, item), key)]);
    return this.ifSet(() => Object.fromEntries(entries) as Record<string, T>);
  }

  #item(key: number | string, value: unknown): Field {
    return new Field(value, `${this.#path}[${key}]`, this.#problems);
  }

  #record(): Record<string, unknown> | undefined {
    return this.#as("a map", typeof this.#value === "object" && !Array.isArray(this.#value));
  }

  #as<T>(type: string, fits: boolean): T | undefined {
    return this.#value === undefined || fits ? (this.#value as T | undefined) : this.refuse(`must be ${type}`);
  }
}
