import { Environment, type ASTNode } from "@marcbachmann/cel-js";
import { overloads } from "./libraries/all.ts";
import type { Names } from "./names.ts";
import { callOf, macroOf, Mistake, testedField, type Parsed } from "./syntax.ts";

// The CEL library parses expressions and checks their types. It lacks some macros, and lets none of its functions be
// replaced, so it is shown an expression printed again: with our functions as `k8s_NAME`, and `any_TYPE` for a value.

const typesOfSchemas: Record<string, string> = { string: "string", number: "double", boolean: "bool", array: "list" };

// The printed form of an expression nests a few times as deeply as the user's.
const limits = { maxDepth: 1000 };
const environment = new Environment({ enableOptionalTypes: true, homogeneousAggregateLiterals: false, limits });
const neverRun = (): void => {};
for (const type of ["IP", "CIDR", "URL", "Quantity", "Semver", "Format"]) {
  environment.registerType(type, class {}).registerOperator(`${type} == ${type}`, neverRun);
}
environment.registerOperator("optional<A> == optional<A>", neverRun).registerFunction("k8s_known(dyn): bool", neverRun);
for (const type of ["dyn", "map", "optional", ...Object.values(typesOfSchemas)]) {
  environment.registerVariable(`any_${type}`, type);
}
for (const { signature } of [...overloads].flatMap(([name, all]) => (/^\.?(?!in$)\w+$/.test(name) ? all : []))) {
  const named = signature.replace(/\w+\(/, "k8s_$&").replace(/\btimestamp\b/g, "google.protobuf.Timestamp");
  environment.registerFunction(named.replace(/\bduration\b/g, "google.protobuf.Duration"), neverRun);
}

/** The library does not parse the `?` of `[?item]` or `{?key: value}`, so each that it meets is noted and blanked. */
export function parse(source: string, text = source, marks: number[] = []): Parsed {
  try {
    const isOptional = ({ start }: ASTNode): boolean =>
      marks.some((mark) => mark < start && /^[\s(]*$/.test(text.slice(mark, start)));
    return { source, root: environment.parse(text).ast, isOptional };
  } catch (error) {
    const { offset, message } = mistakeOf(error);
    const isMark = text[offset] === "?" && /[[{,]$/.test(text.slice(0, offset).trimEnd()) && marks.length < 200;
    if (!isMark) throw new Mistake(message, offset);
    return parse(source, `${text.slice(0, offset)} ${text.slice(offset + 1)}`, [...marks, offset]);
  }
}

function mistakeOf(error: unknown): Mistake {
  // The library's `message` also quotes the expression, over several lines.
  const { summary, message, range } = error as { summary?: string; message: string; range?: { start: number } };
  const named = (summary ?? message).replace(/k8s_(sets|strings|optional|format|ip)_/, "$1.").replaceAll("k8s_", "");
  return new Mistake(named.slice(0, 200), range?.start ?? 0);
}

/** The type that an expression gives. Throws a `Mistake`. */
export function checkTypes(parsed: Parsed, { declared }: Names): string | undefined {
  const printed: { text: string; from: number }[] = [];

  function print(node: ASTNode, pieces = piecesOf(node)): void {
    for (const piece of pieces) {
      if (typeof piece === "string") printed.push({ text: piece, from: node.pos });
      else print(piece);
    }
  }

  function piecesOf(node: ASTNode): (string | ASTNode)[] {
    const [schema, field, loop] = [declared.get(node), testedField(node), macroOf(node)];
    if (schema) return [`any_${schema.additionalProperties ? "map" : (typesOfSchemas[schema.type ?? ""] ?? "dyn")}`];
    // The library knows no type for what an empty list or map holds.
    if ((node.op === "list" || node.op === "map") && node.args.length === 0) return [`any_${node.op}`];
    if (field) return ["cel.bind(_, ", field, ", any_bool)"];
    if (loop && node.op === "rcall") {
      const { macro, range, names, body } = loop;
      if (node.args[0] === "bind") return ["cel.bind(", ...listed(node.args[2]), ")"];
      if (!macro.gives) return [range, `.${node.args[0]}(`, ...listed(node.args[2]), ")"];
      const bound = `).map(${names[0]}, cel.bind(${names.at(-1)}, any_dyn, [`;
      return ["cel.bind(_, dyn(", range, bound, ...listed(body), `])), any_${macro.gives})`];
    }
    const entry = (part: ASTNode, key = part): (string | ASTNode)[] =>
      parsed.isOptional(key) ? [part, ".orValue(any_dyn)"] : [part];
    const { name, args } = callOf(node);
    switch (node.op) {
      case "value":
      case "id":
        return [parsed.source.slice(node.start, node.end)];
      case ".":
      case ".?":
        return [node.args[0], node.op + node.args[1]];
      case "[]":
      case "[?]":
        return [node.args[0], node.op.slice(0, -1), node.args[1], "]"];
      case "list":
        return ["[", ...node.args.flatMap((item) => [...entry(item), ","]), "]"];
      case "map":
        return ["{", ...node.args.flatMap(([key, value]) => [key, ": ", ...entry(value, key), ","]), "}"];
      case "?:":
        return ["(", node.args[0], " ? ", node.args[1], " : ", node.args[2], ")"];
      case "!_":
      case "-_":
        return [`(${node.op[0]}`, node.args, ")"];
      case "call":
      case "rcall": {
        const prefix = name === ".or" || name === ".orValue" ? "" : "k8s_";
        if (!name.startsWith(".")) return [`${prefix}${name}(`, ...listed(args), ")"];
        return [...args.slice(0, 1), `.${prefix}${name.slice(1)}(`, ...listed(args.slice(1)), ")"];
      }
      default:
        return ["(", node.args[0], ` ${node.op} `, node.args[1], ")"];
    }
  }

  print(parsed.root);
  const { error, type } = environment.check(printed.map(({ text }) => text).join(""));
  if (!error) return type;
  const { message, offset } = mistakeOf(error);
  let end = 0;
  throw new Mistake(message, printed.find(({ text }) => (end += text.length) > offset)?.from ?? 0);
}

function listed(nodes: readonly ASTNode[]): (string | ASTNode)[] {
  return nodes.flatMap((node, index) => (index > 0 ? [", ", node] : [node]));
}
