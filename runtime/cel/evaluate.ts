import { evaluate, type ASTNode } from "@marcbachmann/cel-js";
import { some, stepsToCatch } from "./compare.ts";
import { charge, fail } from "./cost.ts";
import { dispatcher } from "./libraries/all.ts";
import { int, typeNames, uint } from "./libraries/core.ts";
import { compilePattern } from "./libraries/patterns.ts";
import { asOptional } from "./macros.ts";
import { callOf, childrenOf, literalText, macroOf, Mistake, testedField, type Parsed } from "./syntax.ts";
import { Unknown } from "./unknown.ts";
import { asBool, BuiltMap, CelMap, known, lengthOf, Optional, wholeNumber, type Value } from "./values.ts";

// The CEL library's evaluator counts no cost, has no unknowns, and differs from Kubernetes in its operators, which it
// does not let be replaced. So each node of its tree is turned into a function here.

/** `locals` holds the values of the macros' variables, outermost first. */
export type Evaluator = (variables: CelMap, locals: Value[]) => Value;

export function evaluatorOf(parsed: Parsed, node: ASTNode, names: readonly string[]): Evaluator {
  const inner = (child: ASTNode): Evaluator => evaluatorOf(parsed, child, names);
  const [loop, field, { name, args }] = [macroOf(node), testedField(node), callOf(node)];
  if (loop) return loopOf(parsed, loop, names);
  if (field) {
    const holder = inner(field.args[0]);
    return (variables, locals) => has(holder(variables, locals), field.args[1]);
  }
  if (node.op === "value" || (node.op === "-_" && typeof node.args.args === "bigint")) {
    const value = literal(parsed.source, node);
    return () => value;
  }
  if (node.op === "id") {
    const [slot, type] = [names.lastIndexOf(node.args), typeNames.get(node.args)];
    if (slot >= 0) return (_, locals) => known(locals[slot] as Value);
    const [variable, missing] = [node.args, `${node.args} has no value here`];
    return (variables) => type ?? present(variables.get(variable), missing);
  }
  const parts = args.map(inner);
  const [first, second, third] = parts as [Evaluator, Evaluator, Evaluator];
  if (node.op === "." || node.op === ".?" || node.op === "[]" || node.op === "[?]") {
    const [key, isOptional] = [literalText(node.args[1]), node.op.includes("?")];
    // A key that is worked out may be a secret, so a message shows how it is written.
    const missing = `${parsed.source.slice(node.start, node.end).replace(/\s+/g, " ").slice(-200)} is not set`;
    return (variables, locals) =>
      select(first(variables, locals), key ?? second(variables, locals), isOptional, missing);
  }
  if (name === "list" && args.every(({ op }) => op === "value")) {
    const list = args.map((item) => literal(parsed.source, item));
    return () => list;
  }
  if (name === "list" || name === "map") return collectionOf(name, parts, args.map(parsed.isOptional));
  switch (name) {
    case "||":
      return (variables, locals) => some(parts, (part) => asBool(part(variables, locals)));
    case "&&":
      return (variables, locals) => !some(parts, (part) => !asBool(part(variables, locals)));
    case "?:":
      return (variables, locals) => (asBool(first(variables, locals)) ? second : third)(variables, locals);
    case ".or":
    case ".orValue":
      return (variables, locals) => {
        const optional = asOptional(first(variables, locals));
        if (name === ".or") return optional.value === undefined ? asOptional(second(variables, locals)) : optional;
        return optional.value === undefined ? second(variables, locals) : known(optional.value);
      };
    case "known":
      return (variables, locals) => isKnown(() => first(variables, locals));
  }
  const pattern = /^\.?(?:matches|find|findAll)$/.test(name) ? literalText(args[1]) : undefined;
  if (pattern !== undefined) {
    const compiled = atNode(args[1] as ASTNode, () => compilePattern(pattern));
    parts[1] = () => compiled;
  }
  const [call, [a, b, c, d]] = [dispatcher(name, parts.length), parts];
  return (variables, locals) =>
    call(a?.(variables, locals), b?.(variables, locals), c?.(variables, locals), d?.(variables, locals));
}

function atNode<T>(node: ASTNode, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new Mistake((error as Error).message, node.start);
  }
}

function literal(source: string, node: ASTNode): Value {
  if (node.op === "-_") return atNode(node, () => int(-(node.args.args as bigint)));
  const value = node.args as Value;
  if (typeof value === "bigint") return atNode(node, () => int(value));
  if (typeof value !== "object" || value === null) return value;
  if (!(value instanceof Uint8Array)) return uint(value.valueOf() as bigint);
  // The library keeps one byte of a character, and CEL all of its UTF-8.
  const inBytes = Buffer.from(source.slice(node.start, node.end)).toString("latin1");
  return evaluate(inBytes) as Uint8Array;
}

function present(value: Value | undefined, otherwise: string): Value {
  return value === undefined ? fail(otherwise) : known(value);
}

/** Asking for a field of a scalar finds none, and asking for one of a list is an error. */
function lookUp(holder: Value | undefined, key: Value): Value | undefined {
  charge(2 + lengthOf(key) / 32);
  if (holder instanceof CelMap) return holder.get(key);
  if (!Array.isArray(holder)) return undefined;
  return holder[Number(wholeNumber(key) ?? fail("a list has no fields, and its index is a whole number"))];
}

function select(holder: Value, key: Value, isOptional: boolean, missing: string): Value {
  if (holder instanceof Optional) return new Optional(known(lookUp(holder.value, key)));
  return isOptional ? new Optional(known(lookUp(holder, key))) : present(lookUp(holder, key), missing);
}

function has(holder: Value, field: string): boolean {
  const value = holder instanceof Optional ? holder.value : holder;
  return value instanceof CelMap ? value.has(field) : lookUp(value, field) !== undefined;
}

function collectionOf(type: "list" | "map", parts: Evaluator[], isOptional: boolean[]): Evaluator {
  return (variables, locals) => {
    charge(3 * parts.length);
    const values = parts.map((part, at) => {
      const value = part(variables, locals);
      // A map's parts are its keys and values in turn, and the key carries the mark.
      return (type === "list" ? isOptional[at] : at % 2 === 1 && isOptional[at - 1]) ? asOptional(value).value : value;
    });
    if (type === "list") return values.filter((value) => value !== undefined);
    const built = new BuiltMap();
    for (const [at, value] of values.entries()) {
      if (at % 2 === 1 && value !== undefined) built.add(values[at - 1] as Value, value);
    }
    return built;
  };
}

function loopOf(parsed: Parsed, loop: NonNullable<ReturnType<typeof macroOf>>, outer: readonly string[]): Evaluator {
  const { macro, names, body } = loop;
  const rangeOf = evaluatorOf(parsed, loop.range, outer);
  const [result, filter] = body.map((part) => evaluatorOf(parsed, part, [...outer, ...names])).reverse();
  const countNodes = (nodes: ASTNode[]): number =>
    nodes.reduce((sum, node) => sum + countNodes(childrenOf(node)), nodes.length);
  const [slot, steps] = [outer.length, 2 + countNodes(body)];
  return (variables, locals) => {
    const range = rangeOf(variables, locals);
    const items = !macro.isLoop ? [] : range instanceof CelMap ? range.keys() : range;
    if (!Array.isArray(items)) fail("only a list or a map can be looped over");
    const evaluateBody = (item: Value, index: number): Value | undefined => {
      charge(steps * names.length);
      if (names.length === 1) locals[slot] = item;
      else if (range instanceof CelMap) [locals[slot], locals[slot + 1]] = [item, range.get(item) as Value];
      else [locals[slot], locals[slot + 1]] = [BigInt(index), item];
      return !filter || asBool(filter(variables, locals)) ? result?.(variables, locals) : undefined;
    };
    return macro.fold(items, evaluateBody, range);
  };
}

/** Whether a value can be worked out, and holds no unknown at any depth. */
function isKnown(work: () => Value | undefined): boolean {
  try {
    charge(20);
    const value = known(work());
    if (value instanceof CelMap) return value.keys().every((key) => isKnown(() => value.get(key)));
    if (value instanceof Optional) return isKnown(() => value.value);
    return !Array.isArray(value) || value.every((item) => isKnown(() => item));
  } catch (error) {
    charge(stepsToCatch);
    if (error instanceof Unknown) return false;
    throw error;
  }
}
