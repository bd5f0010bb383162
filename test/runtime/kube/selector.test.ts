import { expect, test } from "vitest";
import { matchesSelector, selectorProblems, selectorQuery } from "../../../runtime/kube/selector.ts";

const where = (key: string, operator: string, ...values: string[]) => ({
  matchExpressions: [{ key, operator, values }],
});

test.each([
  [{}, undefined, true],
  [{ matchLabels: { a: "" } }, {}, false],
  [{ matchLabels: { a: "" } }, { a: "" }, true],
  [where("a", "In", "1", "2"), { a: "2" }, true],
  [where("a", "In", "1"), {}, false],
  [where("a", "NotIn", "1"), {}, true],
  [where("a", "NotIn", "1"), { a: "1" }, false],
  [where("constructor", "Exists"), {}, false],
  [where("a", "DoesNotExist"), { a: "" }, false],
  [where("a", "Equals", "1"), { a: "1" }, false],
  [{ matchLabels: { a: "1" }, ...where("b", "Exists") }, { a: "1" }, false],
])("%j on %j is %s", (selector, labels, matches) => expect(matchesSelector(selector, labels)).toBe(matches));

test.each([
  [where("example.test/a", "In", ""), []],
  [where("a", "In"), ["matchExpressions[0].values"]],
  [where("a", "Exists", "1"), ["matchExpressions[0].values"]],
  [
    where("a/b/c", "in", "x y"),
    ["matchExpressions[0].key", "matchExpressions[0].operator", "matchExpressions[0].values[0]"],
  ],
  [{ matchLabels: { "Upper.test/a": "ok", b: "x".repeat(64) } }, ["matchLabels[Upper.test/a]", "matchLabels[b]"]],
])("%j has problems at %j", (selector, fields) =>
  expect(selectorProblems(selector).map(({ field }) => field)).toEqual(fields),
);

test("a value cannot add a requirement to a query", () => {
  expect(() => selectorQuery({ matchLabels: { a: "1,b=2" } })).toThrow("not a label value");
});

test.each(["team=a", { team: "a" }, ["team"]])("%j is not taken for a selector that matches everything", (labels) => {
  expect(() => selectorQuery(labels as any)).toThrow("only matchLabels and matchExpressions");
});
