import type { ASTNode } from "@marcbachmann/cel-js";
import { overloads } from "./libraries/all.ts";
import { macros, type Macro } from "./macros.ts";

/** A mistake at an offset of the user's text. */
export class Mistake extends Error {
  readonly offset: number;

  constructor(message: string, offset: number) {
    super(message);
    this.offset = offset;
  }
}

export interface Parsed {
  source: string;
  root: ASTNode;
  /** Whether an item of a list, or a key of a map, is written after a `?`. */
  isOptional: (entry: ASTNode) => boolean;
}

/** The function that a node calls, by its name in `overloads`. A method's receiver is its first argument. */
export function callOf(node: ASTNode): { name: string; args: ASTNode[] } {
  if (node.op === "call") return { name: node.args[0], args: node.args[1] };
  if (node.op !== "rcall") return { name: node.op, args: childrenOf(node) };
  const [method, receiver, args] = node.args;
  const qualified = receiver.op === "id" ? `${receiver.args}_${method}` : "";
  return overloads.has(qualified) ? { name: qualified, args } : { name: `.${method}`, args: [receiver, ...args] };
}

/** A macro that gives `names` to the parts of `range`, for its `body` to read. */
export function macroOf(node: ASTNode): { macro: Macro; range: ASTNode; names: string[]; body: ASTNode[] } | undefined {
  if (node.op !== "rcall") return undefined;
  let [method, range, args] = node.args;
  if (method === "bind" && range.args === "cel" && args[1]) [range, args] = [args[1], args.toSpliced(1, 1)];
  const macro = macros.get(`${method}/${args.length}`);
  if (!macro) return undefined;
  const names = args.slice(0, macro.names).map((name) => (name.op === "id" ? name.args : ""));
  if (names.includes("") || names[0] === names[1])
    throw new Mistake(`${method} must first name its variables`, node.pos);
  return { macro, range, names, body: args.slice(macro.names) };
}

/** `x.f`, if the node is `has(x.f)`. */
export function testedField(node: ASTNode): (ASTNode & { op: "." }) | undefined {
  const [field, other] = node.op === "call" && node.args[0] === "has" ? node.args[1] : [];
  return field?.op === "." && !other ? field : undefined;
}

export function childrenOf(node: ASTNode): ASTNode[] {
  const parts = node.op === "value" ? [] : [node.args as unknown].flat(3);
  return parts.filter((part) => typeof part === "object") as ASTNode[];
}

export function literalText(node: ASTNode | string | undefined): string | undefined {
  if (typeof node === "string") return node;
  return node?.op === "value" && typeof node.args === "string" ? node.args : undefined;
}
