// The subset of Go's template syntax that scrape templates use: fields, literals, `index`, `eq` and `if`/`else`.

/** `at` is an offset into the template. */
export type Expression = { at: number } & (
  | { type: "literal"; value: string | number | boolean }
  | { type: "field"; path: string[] }
  | { type: "index" | "eq"; operands: Expression[] }
);
export type Node = string | Expression | { type: "if"; condition: Expression; yes: Node[]; no: Node[] };

interface Token {
  text: string;
  at: number;
}
interface Action {
  tokens: Token[];
  at: number;
}

const maxDepth = 50;

export function templateError(source: string, at: number, problem: string): Error {
  const lines = source.slice(0, at).split("\n");
  return new Error(`template line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}: ${problem}`);
}

/** Throws, with the position, on anything outside the subset: also in a branch that would not be taken. */
export function parseTemplate(source: string): Node[] {
  const pieces = scan(source).reverse();
  const refuse = ({ at }: { at: number }, problem: string): Error => templateError(source, at, problem);

  /** Reads up to the `else` or `end` that closes a block, and returns that too. */
  function block(depth: number): { nodes: Node[]; closer?: Action } {
    const nodes: Node[] = [];
    for (let piece = pieces.pop(); piece !== undefined; piece = pieces.pop()) {
      const keyword = typeof piece === "string" ? undefined : piece.tokens[0]?.text;
      if (typeof piece === "string") nodes.push(piece);
      else if (keyword === "else" || keyword === "end") return { nodes, closer: piece };
      else nodes.push(keyword === "if" ? conditional(piece, depth + 1) : whole(piece.tokens, piece));
    }
    return { nodes };
  }

  function conditional(opener: Action, depth: number): Node {
    if (depth > maxDepth) throw refuse(opener, "nested too deeply");
    const condition = whole(opener.tokens.slice(1), opener);
    const { nodes: yes, closer } = block(depth);
    const [keyword, ...rest] = closer?.tokens ?? [];
    if (keyword?.text === "else" && rest[0]?.text === "if") {
      return { type: "if", condition, yes, no: [conditional({ tokens: rest, at: keyword.at }, depth + 1)] };
    }
    const { nodes: no, closer: end } = keyword?.text === "else" ? block(depth) : { nodes: [], closer };
    if (!end) throw refuse(opener, 'this "if" has no "end"');
    const stray = rest[0] ?? end.tokens.find(({ text }, index) => index > 0 || text !== "end");
    if (stray) throw refuse(stray, `unexpected ${JSON.stringify(stray.text)}`);
    return { type: "if", condition, yes, no };
  }

  function whole(tokens: Token[], within: Action): Expression {
    const left = tokens.toReversed();
    const parsed = command(left, within, 0);
    const stray = left.pop();
    if (stray) throw refuse(stray, 'unexpected ")"');
    return parsed;
  }

  function command(left: Token[], within: { at: number }, depth: number): Expression {
    if (depth > maxDepth) throw refuse(within, "nested too deeply");
    const name = left.at(-1)?.text;
    const called =
      name === "index" || name === "eq" ? ({ type: name, at: (left.pop() as Token).at } as const) : undefined;
    const operands: Expression[] = [];
    while (left.length > 0 && left.at(-1)?.text !== ")") operands.push(operand(left, depth));
    if (called && operands.length < 2) throw refuse(called, `${called.type} needs at least two arguments`);
    if (called) return { ...called, operands };
    if (!operands[0]) throw refuse(within, "a value is missing");
    if (operands[1]) throw refuse(operands[1], "only index and eq take arguments");
    return operands[0];
  }

  function operand(left: Token[], depth: number): Expression {
    const token = left.pop() as Token;
    const { text, at } = token;
    if (text === "(") {
      const inner = command(left, token, depth + 1);
      if (!left.pop()) throw refuse(token, 'this "(" is not closed');
      return inner;
    }
    if (/^(\.[A-Za-z_]\w*)+$/.test(text)) return { type: "field", path: text.split(".").slice(1), at };
    if (/^`[^`]*`$/.test(text)) return { type: "literal", value: text.slice(1, -1), at };
    if (/^(true|false|0|-?[1-9]\d{0,14}|"([^"\\\p{Cc}]|\\["\\nrt])*")$/u.test(text)) {
      return { type: "literal", value: JSON.parse(text) as string | number | boolean, at };
    }
    throw refuse(token, `${JSON.stringify(text)} is not supported: use fields, literals, index, eq, if, else and end`);
  }

  const { nodes, closer } = block(0);
  if (closer) throw refuse(closer, `this "${closer.tokens[0]?.text}" has no "if"`);
  return nodes;
}

/** Splits a template into text and actions, with `{{-` and `-}}` applied and comments dropped. */
function scan(source: string): (string | Action)[] {
  const pieces: (string | Action)[] = [];
  const opening = /\{\{(-\s)?(\/\*.*?\*\/(?=(?:\s-)?\}\}))?/gs;
  const next = /(\s+-\}\}\s*|\s*\}\})|\s*("(?:[^"\\\n]|\\.)*"|`[^`]*`|[\w.$-]+|\S)/y;
  let done = 0;
  for (let opened = opening.exec(source); opened; opened = opening.exec(source)) {
    const text = source.slice(done, opened.index);
    const action: Action = { tokens: [], at: opened.index };
    next.lastIndex = opening.lastIndex;
    for (let found = next.exec(source); !found?.[1]; found = next.exec(source)) {
      if (!found?.[2]) throw templateError(source, opened.index, 'this "{{" is not closed');
      action.tokens.push({ text: found[2], at: next.lastIndex - found[2].length });
    }
    pieces.push(opened[1] ? text.trimEnd() : text, ...(opened[2] ? [] : [action]));
    done = opening.lastIndex = next.lastIndex;
  }
  return [...pieces, source.slice(done)];
}
