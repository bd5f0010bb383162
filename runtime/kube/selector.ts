import { ownValue } from "../base/json.ts";
import { isLabelKey, isLabelValue } from "./names.ts";

/** A Kubernetes label selector. Every requirement must hold, so one with none matches everything. */
export interface LabelSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

/**
 * Tests labels against a selector, as Kubernetes does. An unknown operator matches nothing.
 * @example matchesSelector({ matchLabels: { tier: "gold" } }, namespace.metadata.labels)
 */
export function matchesSelector(selector: LabelSelector, labels: Record<string, string> | undefined): boolean {
  for (const key in selector.matchLabels) if (ownValue(labels, key) !== selector.matchLabels[key]) return false;
  if (!selector.matchExpressions) return true;
  return selector.matchExpressions.every(({ key, operator, values = [] }) => {
    const value = ownValue(labels, key);
    if (operator === "Exists") return value !== undefined;
    if (operator === "DoesNotExist") return value === undefined;
    const listed = value !== undefined && values.includes(value);
    return operator === "In" ? listed : operator === "NotIn" && !listed;
  });
}

/** Every reason for which Kubernetes would refuse to parse the selector. Paths are relative to the selector. */
export function selectorProblems(selector: LabelSelector): { field: string; message: string }[] {
  const problems: { field: string; message: string }[] = [];
  const expect = (holds: boolean, field: string, message: string): void => {
    if (!holds) problems.push({ field, message });
  };
  for (const [key, value] of Object.entries(selector.matchLabels ?? {})) {
    expect(isLabelKey(key), `matchLabels[${key}]`, `${JSON.stringify(key)} is not a label key`);
    expect(isLabelValue(value), `matchLabels[${key}]`, `${JSON.stringify(value)} is not a label value`);
  }
  for (const [index, { key, operator, values = [] }] of (selector.matchExpressions ?? []).entries()) {
    const at = `matchExpressions[${index}]`;
    expect(isLabelKey(key), `${at}.key`, `${JSON.stringify(key)} is not a label key`);
    if (operator === "In" || operator === "NotIn") {
      expect(values.length > 0, `${at}.values`, `${operator} needs at least one value`);
    } else if (operator === "Exists" || operator === "DoesNotExist") {
      expect(values.length === 0, `${at}.values`, `${operator} takes no values`);
    } else {
      expect(false, `${at}.operator`, `${JSON.stringify(operator)} is not In, NotIn, Exists or DoesNotExist`);
    }
    for (const [position, value] of values.entries()) {
      expect(isLabelValue(value), `${at}.values[${position}]`, `${JSON.stringify(value)} is not a label value`);
    }
  }
  return problems;
}

/** For a selector in a program, which no schema has checked. One of another shape would match everything. */
export function declaredSelectorProblems(selector: LabelSelector): { field: string; message: string }[] {
  const field = Object.keys(selector).find((key) => key !== "matchLabels" && key !== "matchExpressions");
  if (field === undefined) return selectorProblems(selector);
  return [
    { field, message: 'a selector has only matchLabels and matchExpressions, as in { matchLabels: { team: "a" } }' },
  ];
}

/** The selector as a `labelSelector` query parameter. */
export function selectorQuery(selector: LabelSelector): string {
  const [problem] = declaredSelectorProblems(selector);
  // An invalid selector is refused here, because a comma in a value would add a requirement to the query.
  if (problem) throw new Error(`invalid label selector: ${problem.message}`);
  const exact = Object.entries(selector.matchLabels ?? {}).map(([key, value]) => `${key}=${value}`);
  const expressions = (selector.matchExpressions ?? []).map(({ key, operator, values = [] }) => {
    if (operator === "Exists") return key;
    if (operator === "DoesNotExist") return `!${key}`;
    return `${key} ${operator.toLowerCase()} (${values.join(",")})`;
  });
  return [...exact, ...expressions].sort().join(",");
}
