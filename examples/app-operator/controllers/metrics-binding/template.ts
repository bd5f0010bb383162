import { parseDocument, visit } from "yaml";
import { isMap } from "../../reconcile/objects.ts";
import { parseTemplate, templateError, type Expression, type Node } from "./template-parser.ts";

// Private-use characters, which YAML reads as part of any scalar.
const [open, close] = ["\uE000", "\uE001"];
const slot = new RegExp(`${open}(\\d+)${close}`, "g");

/**
 * Renders a template to one scrape job. The YAML is parsed with slots where the values go, and they are filled in
 * afterwards: a label or annotation can therefore fill a scalar, but never add a setting or a job.
 */
export function renderJob(source: string, inputs: object): Record<string, unknown> {
  const reserved = source.indexOf(open);
  if (reserved >= 0) throw templateError(source, reserved, "the character U+E000 is reserved");
  const values: string[] = [];

  function render(nodes: readonly Node[]): string {
    const parts = nodes.map((node) => {
      if (typeof node === "string") return node;
      if (node.type === "if") return render(isTrue(evaluate(node.condition)) ? node.yes : node.no);
      const value = evaluate(node);
      if (!isScalar(value))
        throw templateError(source, node.at, value ? "cannot print a map or a list" : "there is no value to print");
      return `${open}${values.push(String(value)) - 1}${close}`;
    });
    return parts.join("");
  }

  function evaluate(expression: Expression): unknown {
    const refuse = (problem: string): Error => templateError(source, expression.at, problem);
    if (expression.type === "literal") return expression.value;
    if (expression.type === "field") {
      return expression.path.reduce<unknown>((value, key) => {
        if (!isMap(value) || !Object.hasOwn(value, key)) throw refuse(`there is no key "${key}"`);
        return value[key];
      }, inputs);
    }
    const [first, ...rest] = expression.operands.map(evaluate);
    if (expression.type === "eq") {
      const present = [first, ...rest].filter((value) => value !== undefined && value !== null);
      if (!present.every((value) => isScalar(value) && typeof value === typeof present[0])) {
        throw refuse("eq compares text, numbers or booleans of one type");
      }
      return rest.includes(first);
    }
    // As in Go, `index` gives nothing for a key that a map lacks, which is how a template tests for one.
    return rest.reduce<unknown>((value, key) => {
      if (isMap(value) && typeof key === "string") return Object.hasOwn(value, key) ? value[key] : undefined;
      if (Array.isArray(value) && typeof key === "number" && key in value) return value[key] as unknown;
      throw refuse("index needs a map and a key, or a list and a position in it");
    }, first);
  }

  const document = parseDocument(render(parseTemplate(source)));
  const [error] = document.errors;
  if (error) throw new Error(`the template's output is not YAML (${error.code} at line ${error.linePos?.[0].line})`);
  visit(document, {
    Scalar(key, scalar) {
      if (typeof scalar.value !== "string") return;
      // Prometheus reads YAML 1.1, where these are booleans. Written back as text, they would spoil its whole file.
      if (key === "value" && scalar.type === "PLAIN" && /^(yes|no|on|off)$/i.test(scalar.value)) {
        scalar.value = /^(yes|on)$/i.test(scalar.value);
        return;
      }
      if (!scalar.value.includes(open)) return;
      const text = scalar.value.replace(slot, (_slot, index: string) => values[Number(index)] ?? "");
      const isTyped = scalar.type === "PLAIN" && /^(true|false|0|[1-9]\d{0,14})$/.test(text);
      scalar.value = isTyped ? JSON.parse(text) : text;
    },
  });
  const job: unknown = document.toJS();
  if (!isMap(job)) throw new Error("the template's output is not one scrape job");
  return job;
}

function isScalar(value: unknown): value is string | number | boolean | bigint {
  return value !== undefined && typeof value !== "object";
}

function isTrue(value: unknown): boolean {
  return typeof value === "object" && value !== null ? Object.keys(value).length > 0 : Boolean(value);
}
