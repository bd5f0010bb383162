import type { ASTNode } from "@marcbachmann/cel-js";
import { ownValue } from "../base/json.ts";
import { nameList } from "../base/text.ts";
import type { OpenApiSchema } from "../kube/schema.ts";
import { callOf, literalText, macroOf, Mistake } from "./syntax.ts";

/** An object has no fields but its `properties`, unless it has `additionalProperties` or preserves unknown ones. */
export interface Declarations {
  /** These variables' fields, and their types, are checked. */
  checked: Record<string, OpenApiSchema>;
  /** These variables may hold anything. A field that their schema lacks is only listed as misspelt. */
  described?: Record<string, OpenApiSchema>;
}

export interface Names {
  /** Each variable that is read, with the fields below it, as far as they are written out. */
  reads: string[][];
  misspelt: Mistake[];
  /** The nodes that only name a variable, or a checked field of one. */
  declared: Map<ASTNode, OpenApiSchema>;
}

/** The part of a variable that a node stands for. It has a `path` until that has been noted as read. */
interface Place {
  schema: OpenApiSchema;
  path?: string[] | undefined;
  isChecked?: boolean;
}
type Locals = ReadonlyMap<string, Place | undefined>;

/** Finds what an expression reads of its variables. */
export function resolveNames(root: ASTNode, { checked, described }: Declarations): Names {
  const found: Names = { reads: [], misspelt: [], declared: new Map() };

  function read(node: ASTNode, locals: Locals): Place | undefined {
    const place = visit(node, locals);
    if (place?.path) found.reads.push(place.path);
    return place && { schema: place.schema };
  }

  function visit(node: ASTNode, locals: Locals): Place | undefined {
    if (node.op === "id") {
      const schema = ownValue(checked, node.args) ?? ownValue(described, node.args);
      if (!schema || locals.has(node.args)) return locals.get(node.args);
      const isChecked = Object.hasOwn(checked, node.args);
      found.declared.set(node, isChecked ? schema : {});
      return { schema, path: [node.args], isChecked };
    }
    if (node.op === "." || node.op === ".?" || node.op === "[]" || node.op === "[?]") {
      const [holder, key] = [node.args[0], literalText(node.args[1])];
      if (key !== undefined) return field(node, visit(holder, locals), key);
      read(node.args[1] as ASTNode, locals);
      const { items, additionalProperties } = read(holder, locals)?.schema ?? {};
      return { schema: items ?? additionalProperties ?? {} };
    }
    const loop = macroOf(node);
    if (loop) {
      const range = read(loop.range, locals);
      const inner = new Map([...locals, ...loop.names.map((name) => [name, undefined] as const)]);
      inner.set(loop.names.at(-1) ?? "", loop.macro.isLoop ? { schema: range?.schema.items ?? {} } : range);
      for (const part of loop.body) read(part, inner);
      return callOf(node).name === ".filter" ? range : undefined;
    }
    const { name, args } = callOf(node);
    const key = name === "in" ? literalText(args[0]) : undefined;
    if (key !== undefined) {
      const { path, schema } = visit(args[1] as ASTNode, locals) ?? {};
      if (path) found.reads.push(schema?.additionalProperties ? [...path, key] : path);
      return undefined;
    }
    const [first] = args.map((argument) => read(argument, locals));
    return [".orValue", ".value", ".or", "dyn"].includes(name) ? first : undefined;
  }

  function field(node: ASTNode, holder: Place | undefined, key: string): Place | undefined {
    if (!holder) return undefined;
    const { properties, additionalProperties, type } = holder.schema;
    const schema = ownValue(properties, key) ?? additionalProperties;
    const isChecked = holder.isChecked && node.op === ".";
    if (!schema && type && !holder.schema["x-kubernetes-preserve-unknown-fields"]) {
      const others = nameList(Object.keys(properties ?? {}), 20) || "none";
      const mistake = new Mistake(`there is no field ${key}; the fields here are: ${others}`, node.pos);
      if (isChecked) throw mistake;
      found.misspelt.push(mistake);
    }
    if (isChecked) found.declared.set(node, schema ?? {});
    return { schema: schema ?? {}, path: holder.path && [...holder.path, key], isChecked };
  }

  read(root, new Map());
  return found;
}
