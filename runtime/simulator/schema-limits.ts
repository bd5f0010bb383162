import { RE2JS } from "re2js";
import { isJsonObject, sameJson, stringifyJson } from "../base/json.ts";
import { remembered } from "../base/remembered.ts";
import { printable } from "../base/text.ts";
import type { OpenApiSchema } from "../kube/schema.ts";
import { hasFormat } from "./schema-formats.ts";

const patterns = new Map<string, RE2JS>();

/** The limits in a schema that the value breaks. Its type, fields and items are checked elsewhere. */
export function* valueProblems(described: OpenApiSchema, value: unknown): Generator<string> {
  const { enum: allowed, minItems, maxItems, minProperties, maxProperties } = described;
  if (allowed && !allowed.some((option) => option !== null && sameJson(option, value))) {
    yield `must be one of ${allowed.map(stringifyJson).join(", ")}, not ${shown(value)}`;
  }
  if (typeof value === "string") yield* textProblems(described, value);
  else if (typeof value === "number" || typeof value === "bigint") yield* numberProblems(described, value);
  else if (Array.isArray(value)) yield* sizeProblems("item", () => value, minItems, maxItems);
  else if (isJsonObject(value)) yield* sizeProblems("field", () => Object.keys(value), minProperties, maxProperties);
}

function* sizeProblems(noun: string, partsOf: () => unknown[], least = 0, most = Infinity): Generator<string> {
  if (least === 0 && most === Infinity) return;
  const { length } = partsOf();
  if (length < least) yield `must have at least ${least} ${noun}${least === 1 ? "" : "s"}, not ${length}`;
  if (length > most) yield `must have at most ${most} ${noun}${most === 1 ? "" : "s"}, not ${length}`;
}

function* textProblems({ minLength, maxLength, pattern, format }: OpenApiSchema, text: string): Generator<string> {
  yield* sizeProblems("character", () => Array.from(text), minLength, maxLength);
  if (pattern !== undefined && !compiled(pattern).matcher(text).find())
    yield `${shown(text)} does not match ${pattern}`;
  if (format !== undefined && !hasFormat(format, text)) yield `${shown(text)} is not in the format ${format}`;
}

function* numberProblems(described: OpenApiSchema, value: number | bigint): Generator<string> {
  const { minimum, maximum, exclusiveMinimum, exclusiveMaximum, multipleOf } = described;
  const isWhole = typeof value === "bigint" || Number.isSafeInteger(value);
  // The API server compares a whole number with the whole part of a limit.
  const limit = (bound: number): number => (isWhole ? Math.trunc(bound) : bound);
  if (minimum !== undefined && (exclusiveMinimum ? value <= limit(minimum) : value < limit(minimum))) {
    yield `must be ${exclusiveMinimum ? "more than" : "at least"} ${minimum}, not ${value}`;
  }
  if (maximum !== undefined && (exclusiveMaximum ? value >= limit(maximum) : value > limit(maximum))) {
    yield `must be ${exclusiveMaximum ? "less than" : "at most"} ${maximum}, not ${value}`;
  }
  if (multipleOf !== undefined && !isMultiple(value, limit(multipleOf), isWhole)) {
    yield `must be a multiple of ${multipleOf}, not ${value}`;
  }
}

function isMultiple(value: number | bigint, factor: number, isWhole: boolean): boolean {
  if (factor <= 0) return false;
  if (isWhole) return BigInt(value) % BigInt(factor) === 0n;
  // Dividing fractions is inexact, and the API server allows for that.
  const times = Number(value) / factor;
  return Math.abs(times - Math.round(times)) <= Math.abs(times) * 1e-9;
}

export function compiled(pattern: string): RE2JS {
  return remembered(patterns, pattern, () => RE2JS.compile(pattern));
}

function shown(value: unknown): string {
  return printable(stringifyJson(value), 80);
}
