import { Environment, Optional } from "@marcbachmann/cel-js";
import { RE2JS } from "re2js";
import { registerAsMacro, type Helper } from "./untyped-function.ts";
import { asNativeRegExp } from "./simple-pattern.ts";
import { equal, type CelMap } from "./values.ts";

/** The state of one evaluation. Evaluations are synchronous, so only one is ever under way. */
export interface Run {
  budgetMs: number;
  /** On the `performance.now()` clock. The time starts with the first loop, so other expressions never read a clock. */
  deadline: number | undefined;
  isLate: boolean;
  /** The patterns that are written in the expression, compiled. */
  patterns: ReadonlyMap<string, Searcher>;
}

export interface Searcher {
  re2: RE2JS;
  /** The fastest way to learn whether a text matches. */
  tester: { test(text: string): boolean };
}

// One call cannot be interrupted, so what it is given is bounded instead.
const most = { searchedText: 262_144, pattern: 4096, builtText: 4_194_304 };
let run: Run;

export function during(current: Run, program: (variables: object) => unknown, variables: object): unknown {
  run = current;
  return program(variables);
}

export function compilePattern(pattern: string): Searcher {
  if (pattern.length > most.pattern) throw new Error(`a pattern may have at most ${most.pattern} characters`);
  const re2 = RE2JS.compile(pattern);
  return { re2, tester: asNativeRegExp(pattern) ?? re2 };
}

function searcher(text: string, pattern: string): Searcher {
  if (text.length > most.searchedText)
    throw new Error(`a text of over ${most.searchedText} characters cannot be searched`);
  return run.patterns.get(pattern) ?? compilePattern(pattern);
}

function matches(text: string, pattern: string): boolean {
  return searcher(text, pattern).tester.test(text);
}

function findAll(text: string, pattern: string, limit = -1n): string[] {
  const [matcher, found] = [searcher(text, pattern).re2.matcher(text), [] as string[]];
  while ((limit < 0 || found.length < limit) && inTime() && matcher.find()) found.push(matcher.group() ?? "");
  return found;
}

function inTime(): boolean {
  const now = performance.now();
  return !(run.isLate ||= now > (run.deadline ??= now + run.budgetMs));
}

function replace(text: string, old: string, next: string, limit = -1n): string {
  let [count, length] = [0n, text.length];
  return text.replaceAll(old, () => {
    if (count++ >= limit && limit >= 0) return old;
    if ((length += next.length) > most.builtText)
      throw new Error(`replace would build over ${most.builtText} characters`);
    return next;
  });
}

function charAt(text: string, index: bigint): string {
  const characters = Array.from(text);
  if (index < 0 || index > characters.length) throw new Error(`index out of range: ${index}`);
  return characters[Number(index)] ?? "";
}

/** In Kubernetes, asking for a field of a scalar finds none, and asking for one of a list is an error. */
function withFields(holder: unknown): unknown {
  const value: unknown = holder instanceof Optional ? holder.orValue(undefined) : holder;
  if (Array.isArray(value)) throw new Error("a list has no fields");
  return value ?? null;
}

function has(holder: unknown, field: string): boolean {
  const value = withFields(holder);
  return value instanceof Map && value.has(field);
}

function isIn(item: unknown, collection: unknown): boolean {
  if (Array.isArray(collection)) return collection.some((other) => equal(item, other));
  if (collection instanceof Map) return collection.has(item);
  throw new Error("in takes a list or a map");
}

function range(collection: unknown): unknown[] {
  if (!Array.isArray(collection) && !(collection instanceof Map))
    throw new Error("only a list or a map can be looped over");
  return !inTime() ? [] : Array.isArray(collection) ? collection : [...collection.keys()];
}

function mapOf(keysAndValues: unknown[]): CelMap {
  return new Map(keysAndValues.flatMap((key, at) => (at % 2 === 0 ? [[key, keysAndValues[at + 1]]] : [])));
}

// The library reads "" as 0, and takes binary and octal.
function decimal(value: unknown): unknown {
  if (typeof value === "string" && !/^[-+]?\d+$/.test(value)) throw new Error("int() takes only decimal digits");
  return value;
}

function numbers(list: unknown[]): (bigint | number)[] {
  if (!list.every((item) => typeof item === "bigint") && !list.every((item) => typeof item === "number")) {
    throw new Error("the list must hold only ints or only doubles");
  }
  return list as (bigint | number)[];
}

function extreme(list: unknown[], isBetter: (a: number, b: number) => boolean): unknown {
  if (list.length === 0) throw new Error("the list is empty");
  const items = (list.every((item) => typeof item === "string") ? list : numbers(list)) as unknown as number[];
  return items.reduce((best, item) => (isBetter(item, best) ? item : best));
}

function containsAll(list: unknown[], items: unknown[]): boolean {
  return items.every((item) => inTime() && isIn(item, list));
}

class Sets {}

/** rewrite.ts puts in the calls to these. */
const helpers: Record<string, Helper> = {
  k8s_equal: { gives: "bool", call: equal },
  k8s_in: { gives: "bool", call: isIn },
  k8s_has: { gives: "bool", call: has },
  k8s_withFields: { gives: "dyn", call: withFields },
  k8s_map: { gives: "dyn", call: mapOf },
  k8s_decimal: { gives: "dyn", call: decimal },
  k8s_range: { gives: "dyn", call: range },
};

/** By signature. Users may call those without `k8s_`; rewrite.ts puts in the calls to the others. */
const functions: Record<string, (...args: never[]) => unknown> = {
  "k8s_inTime(): bool": inTime,
  "string.k8s_matches(string): bool": matches,
  "string.k8s_lowerAscii(): string": (text: string) => text.replace(/[A-Z]+/g, (part) => part.toLowerCase()),
  "string.k8s_upperAscii(): string": (text: string) => text.replace(/[a-z]+/g, (part) => part.toUpperCase()),
  "matches(string, string): bool": matches,
  "string.find(string): string": (text: string, pattern: string) => findAll(text, pattern, 1n)[0] ?? "",
  "string.findAll(string): list<string>": findAll,
  "string.findAll(string, int): list<string>": findAll,
  "string.replace(string, string): string": replace,
  "string.replace(string, string, int): string": replace,
  "string.charAt(int): string": charAt,
  "list.sum(): dyn": (list: unknown[]) =>
    list.length === 0 ? 0n : (numbers(list) as number[]).reduce((a, b) => a + b),
  "list.min(): dyn": (list: unknown[]) => extreme(list, (a, b) => a < b),
  "list.max(): dyn": (list: unknown[]) => extreme(list, (a, b) => a > b),
  "Sets.contains(list, list): bool": (_: Sets, a: unknown[], b: unknown[]) => containsAll(a, b),
  "Sets.equivalent(list, list): bool": (_: Sets, a: unknown[], b: unknown[]) => containsAll(a, b) && containsAll(b, a),
  "Sets.intersects(list, list): bool": (_: Sets, a: unknown[], b: unknown[]) =>
    b.some((item) => inTime() && isIn(item, a)),
};

/** CEL with Kubernetes' functions, and no variables yet. */
export function kubernetesEnvironment(): Environment {
  // The printed form of an expression nests a few times as deeply as the user's.
  const limits = { maxDepth: 1000 };
  const environment = new Environment({ enableOptionalTypes: true, homogeneousAggregateLiterals: false, limits });
  environment.registerType("Sets", Sets).registerConstant("sets", "Sets", new Sets());
  environment.registerOperator("optional<A> == optional<A>", equal);
  for (const [signature, handler] of Object.entries(functions)) {
    environment.registerFunction(signature, handler as (...args: unknown[]) => unknown, { async: false });
  }
  for (const [name, helper] of Object.entries(helpers)) registerAsMacro(environment, name, helper);
  return environment;
}
