import { Guardrail } from "../../apis/guardrail.ts";
import { loadCel } from "../../index.ts";
import type { Part, Resolved } from "../resolved/view.ts";
import { bindingsOf, terraformParts } from "./bindings.ts";
import { anything, change, objects, objectWith, plan, request, terraformFields, type Schema } from "./declarations.ts";

const { celValue, compile, LazyMap } = await loadCel();
type Program = Extract<ReturnType<typeof compile>, { reads: unknown }>;
type Bindings = ReturnType<typeof bindingsOf>;
export type CompileError = Exclude<ReturnType<typeof compile>, Program>;

/** The answer; or why it cannot be known; or why the expression failed. */
export type Evaluation<T> = T | { unknown: string } | { error: string };

/** Further variables, and further fields of `terraform`. */
interface Further<T> {
  values?: Record<string, T>;
  terraform?: Record<string, T>;
}

/** What an evaluation is given besides the view. Values are JSON, which may hold `Unknown`s, and replace the view's. */
export interface Given extends Further<unknown> {
  /** The view of the stored object, on an update. */
  old?: Resolved | undefined;
  /** The steps that it may take. */
  budget?: number;
}

/** A Guardrail's expression, compiled. What it reads includes what it reads through `spec.variables`. */
export interface Expression<T> {
  /** What it reads of the resolved view, and of the stored object's. */
  parts: readonly Part[];
  oldParts: readonly Part[];
  isAboutWrite: boolean;
  readsUser: boolean;
  /** The Terraform variables that it names, or undefined if it may read any. */
  variableNames: readonly string[] | undefined;
  misspelt: readonly CompileError[];
  /** Never throws. */
  evaluate(view: Resolved, given?: Given): Evaluation<T>;
}

/** Compiles the expressions of one Guardrail. */
export class Compiler {
  /** Its `spec.variables`, in order. */
  readonly variables: (Expression<unknown> | CompileError)[] = [];
  readonly #named = new Map<string, Program | CompileError>();
  readonly #checked: Record<string, Schema>;

  constructor(variables: readonly { name: string; expression: string }[] = [], further: Further<Schema> = {}) {
    const terraform = objectWith({ ...terraformFields, ...further.terraform });
    this.#checked = {
      terraform,
      oldTerraform: objectWith(terraformFields),
      request,
      variables: anything,
      ...further.values,
    };
    for (const { name, expression } of variables) {
      const program = this.#compile(expression);
      this.#named.set(name, program);
      this.variables.push(this.#expression(program));
    }
  }

  condition(source: string): Expression<boolean> | CompileError {
    return this.#expression(this.#compile(source, "bool"), "boolean");
  }

  message(source: string): Expression<string> | CompileError {
    return this.#expression(this.#compile(source, "string"), "string");
  }

  #compile(source: string, gives?: "bool" | "string"): Program | CompileError {
    const program = compile(source, { checked: this.#checked, described: objects }, gives);
    if (!("reads" in program)) return program;
    const reads = new Set(program.reads);
    for (const [, name = "NAME"] of program.reads.filter(([root]) => root === "variables")) {
      const named = this.#named.get(name);
      const problem = named ? "does not compile" : "is not among the spec.variables that come before it";
      if (!named || !("reads" in named)) return { message: `variables.${name} ${problem}`, line: 1, column: 1 };
      for (const path of named.reads) reads.add(path);
    }
    return { ...program, reads: [...reads] };
  }

  #expression<T>(program: Program | CompileError, type?: "boolean" | "string"): Expression<T> | CompileError {
    if (!("reads" in program)) return program;
    /** The names that are read just below a path. Undefined stands for any. */
    const readAt = (...prefix: string[]): (string | undefined)[] =>
      program.reads
        .filter((path) => prefix.every((name, at) => (path[at] ?? name) === name))
        .map((path) => path[prefix.length]);
    const reads = (...prefix: string[]): boolean => readAt(...prefix).length > 0;
    const partsOf = (root: string): Part[] => [
      ...new Set(Object.entries(terraformParts).flatMap(([field, part]) => (reads(root, field) ? part : []))),
    ];
    const [names, readsVariables] = [new Set(readAt("terraform", "variables")), reads("variables")];
    return {
      parts: reads("namespaceObject") ? ["namespace", ...partsOf("terraform")] : partsOf("terraform"),
      oldParts: partsOf("oldTerraform"),
      isAboutWrite: reads("oldObject") || reads("oldTerraform") || reads("request"),
      readsUser: reads("request", "userInfo"),
      variableNames: names.has(undefined) ? undefined : ([...names] as string[]),
      misspelt: program.misspelt,
      evaluate: (view, given) => {
        const bindings = given || readsVariables ? this.#bindings(view, given) : bindingsOf(view);
        const outcome = program.evaluate(bindings, given?.budget);
        if ("error" in outcome) return { error: outcome.error.replace(missingVariable, whereToSetIt) };
        if ("unknown" in outcome) return outcome;
        return typeof outcome.value === type ? (outcome.value as T) : { error: `it gave a value that is no ${type}` };
      },
    };
  }

  /** Each evaluation works out its own `variables`, so that its cost does not depend on which rule ran first. */
  #bindings(view: Resolved, { values = {}, terraform, old }: Given = {}): Bindings {
    const bindings: Bindings = new LazyMap([...Object.keys(objects), ...Object.keys(this.#checked)], (name) => {
      if (Object.hasOwn(values, name)) return celValue(values[name]);
      if (name === "variables") {
        return new LazyMap([...this.#named.keys()], (one) =>
          (this.#named.get(one) as Program).evaluateWithin(bindings),
        );
      }
      if (name === "oldObject") return old ? bindingsOf(old).get("object") : null;
      if (name === "oldTerraform") return old ? bindingsOf(old).get("terraform") : null;
      const own = bindingsOf(view).get(name);
      if (name !== "terraform" || !terraform) return own;
      const fields = Object.keys({ ...terraformFields, ...terraform });
      return new LazyMap(fields, (field) =>
        field in terraform ? celValue(terraform[field]) : (own as Bindings).get(field),
      );
    });
    return bindings;
  }
}

/** The compilers of a Guardrail's rules, of its rules about a whole plan, and of those about one change. */
export type Compilers = Record<"rules" | "plan" | "change", Compiler>;

export function compilersOf({ spec: { variables } }: Guardrail): Compilers {
  return {
    rules: new Compiler(variables),
    plan: new Compiler(variables, { terraform: { plan } }),
    change: new Compiler(variables, { terraform: { plan }, values: { change } }),
  };
}

const missingVariable = /^terraform\.variables\.?(.+) is not set$/;
const whereToSetIt = "variable $1 is not set, so set it in spec.variables";
