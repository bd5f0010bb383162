import type { ASTNode, Environment } from "@marcbachmann/cel-js";

/** A function of one or two values of any type. */
export interface Helper {
  gives: "bool" | "dyn";
  call: (first: never, second: never) => unknown;
}

// The library documents these two, but does not export their types.
interface Checker {
  check(node: ASTNode, context: unknown): unknown;
  getType(name: string): unknown;
}
interface Evaluator {
  run(node: ASTNode, context: unknown): never;
}

/** Registered as a function, a helper would have the library work out its arguments' types at every call, for nothing. */
export function registerAsMacro(environment: Environment, name: string, { gives, call }: Helper): void {
  const expand = ({ args }: { args: [ASTNode, ASTNode?] }): object => {
    const [first, second] = args;
    return {
      async: false,
      typeCheck(checker: Checker, _macro: unknown, context: unknown): unknown {
        for (const argument of args) if (argument) checker.check(argument, context);
        return checker.getType(gives);
      },
      evaluate: (evaluator: Evaluator, _macro: unknown, context: unknown): unknown =>
        call(evaluator.run(first, context), (second && evaluator.run(second, context)) as never),
    };
  };
  environment.registerFunction(`${name}(${call.length === 1 ? "ast" : "ast, ast"}): ${gives}`, expand);
}
