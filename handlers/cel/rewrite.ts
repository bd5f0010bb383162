import type { ASTNode } from "@marcbachmann/cel-js";

// The CEL library differs from Kubernetes in a few places, has no time limit, and lets none of its operators or
// functions be replaced. So an expression is printed again, with those places as calls to the functions in functions.ts.

/** Printed CEL, in pieces that each remember where in the user's text they came from. */
export type Printed = { text: string; from: number }[];

const macros = new Set(["all", "exists", "exists_one", "filter", "map"]);
const replacedMethods = new Set(["matches", "lowerAscii", "upperAscii"]);
const replacedOperators = new Map([
  ["==", "k8s_equal("],
  ["!=", "!k8s_equal("],
  ["in", "k8s_in("],
]);

/** The form for the type check keeps the library's operators, whose signatures find more mistakes than ours. */
export function print(root: ASTNode, source: string, form: "check" | "run"): Printed {
  const printed: Printed = [];
  const isRun = form === "run";

  function visit(node: ASTNode): void {
    const emit = (...pieces: (string | ASTNode)[]): void => {
      for (const piece of pieces) {
        if (typeof piece === "string") printed.push({ text: piece, from: node.pos });
        else visit(piece);
      }
    };
    switch (node.op) {
      case "value":
      case "id":
        return emit(source.slice(node.start, node.end));
      case ".":
        return emit(node.args[0], `.${node.args[1]}`);
      case ".?":
        return emit(isRun ? "k8s_withFields(" : "(", node.args[0], `).?${node.args[1]}`);
      case "[]":
      case "[?]":
        return emit(node.args[0], node.op.slice(0, -1), node.args[1], "]");
      case "list":
        return emit("[", ...listed(node.args), "]");
      case "map":
        // The library's own map literals turn their keys into text.
        if (isRun) return emit("k8s_map([", ...listed(node.args.flat()), "])");
        return emit("{", ...node.args.flatMap(([key, value], at) => [at > 0 ? ", " : "", key, ": ", value]), "}");
      case "?:":
        return emit("(", node.args[0], " ? ", node.args[1], " : ", node.args[2], ")");
      case "!_":
      case "-_":
        return emit(`(${node.op[0]}`, node.args, ")");
      case "call":
        return emit(...call(...node.args));
      case "rcall":
        return emit(...methodCall(...node.args));
      default: {
        const [left, right] = node.args;
        const replaced = isRun && replacedOperators.get(node.op);
        return replaced ? emit(`(${replaced}`, left, ", ", right, "))") : emit("(", left, ` ${node.op} `, right, ")");
      }
    }
  }

  function call(name: string, args: ASTNode[]): (string | ASTNode)[] {
    const [first] = args;
    // The library's has() takes only a chain of names, and reads the value where only its presence is asked for.
    if (name === "has" && args.length === 1 && first?.op === ".") {
      return ["k8s_has(", isRun ? first.args[0] : first, `, "${first.args[1]}")`];
    }
    if (isRun && name === "int") return ["int(k8s_decimal(", ...listed(args), "))"];
    return [`${name}(`, ...listed(args), ")"];
  }

  function methodCall(name: string, receiver: ASTNode, args: ASTNode[]): (string | ASTNode)[] {
    const [variable, ...steps] = args;
    if (isRun && macros.has(name) && variable) {
      // Once time is up, each loop that is still open runs out with no work, and the result is thrown away.
      const timed = steps.flatMap((step) => [", k8s_inTime() ? dyn(", step, ") : false"]);
      return ["k8s_range(", receiver, `).${name}(`, variable, ...timed, ")"];
    }
    return [receiver, `.${isRun && replacedMethods.has(name) ? "k8s_" : ""}${name}(`, ...listed(args), ")"];
  }

  visit(root);
  return printed;
}

function listed(nodes: readonly ASTNode[]): (string | ASTNode)[] {
  return nodes.flatMap((node, index) => (index > 0 ? [", ", node] : [node]));
}

export function textOf(printed: Printed): string {
  return printed.map(({ text }) => text).join("");
}

/** The place in the user's text that an offset in the printed text came from. */
export function sourceOffset(printed: Printed, offset: number): number {
  let end = 0;
  return printed.find(({ text }) => (end += text.length) > offset)?.from ?? 0;
}

/** Every node of the tree, each with the node that holds it. */
export function* nodesOf(node: ASTNode, parent?: ASTNode): Generator<[ASTNode, ASTNode | undefined]> {
  yield [node, parent];
  if (node.op === "value" || node.op === "id") return;
  for (const child of [node.args as unknown].flat(3)) {
    if (typeof child === "object") yield* nodesOf(child as ASTNode, node);
  }
}
