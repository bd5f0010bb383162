import { expect, test } from "vitest";
import { validationRuleFaults } from "../../../runtime/simulator/validation-rules.ts";

const text = { type: "string" };
const named = { type: "object", properties: { name: text, size: { type: "integer" } } };
const properties = {
  size: { type: "integer" },
  share: { type: "number" },
  at: { ...text, format: "date-time" },
  every: { ...text, format: "duration" },
  data: { ...text, format: "byte" },
  note: { ...text, nullable: true },
  namespace: text,
  "a-b.c/d__e": text,
  labels: { type: "object", additionalProperties: text },
  zones: { type: "array", items: text, "x-kubernetes-list-type": "set" },
};

function faults(described: any, value: unknown, stored?: unknown) {
  return Array.from(validationRuleFaults(described, value, stored), ({ field, message }) => `${field}: ${message}`);
}
const withRule = (rule: object, described: object = { type: "object", properties }) => ({
  ...described,
  "x-kubernetes-validations": [rule],
});

test.each<[string, object]>([
  ["self.share / 4.0 == 0.5", { share: 2 }],
  ["self.at + self.every == timestamp('2030-01-01T01:00:00Z')", { at: "2030-01-01T00:00:00Z", every: "1h" }],
  ["self.data == b'hi'", { data: "aGk=" }],
  ["!has(self.note)", { note: null }],
  ["self.__namespace__ == 'a' && self.namespace == 'a'", { namespace: "a" }],
  ["self.a__dash__b__dot__c__slash__d__underscores__e == 'a'", { "a-b.c/d__e": "a" }],
  ["self.labels['a-b'] == 'c'", { labels: { "a-b": "c" } }],
  ["self.zones == ['b', 'a']", { zones: ["a", "b"] }],
])("%s holds for %j", (rule, value) => {
  expect(faults(withRule({ rule }), value)).toEqual([]);
  expect(faults(withRule({ rule: `!(${rule})` }), value)).toEqual([`: failed rule: !(${rule})`]);
});

const small = { rule: "self.size < 5", message: "large" };
const grows = { rule: "self.size >= oldSelf.size", message: "shrinks" };
test.each<[string, object, object | undefined, string[]]>([
  [
    "a messageExpression",
    { ...small, messageExpression: "'%d is large'.format([self.size])" },
    undefined,
    [": 7 is large"],
  ],
  ["one that fails", { ...small, messageExpression: "self.note" }, undefined, [": large"]],
  ["a fieldPath", { ...small, fieldPath: ".labels['a.b']" }, undefined, ["labels[a.b]: large"]],
  ["a failure", { rule: "self.note == ''" }, undefined, [": self.note is not set, in the rule: self.note == ''"]],
  ["a value that an update leaves alone", small, { size: 7 }, []],
  ["one that it changes", small, { size: 8 }, [": large"]],
  ["a transition rule on a create", grows, undefined, []],
  ["on an update", grows, { size: 8 }, [": shrinks"]],
  ["on one that changes nothing", { rule: "self != oldSelf", message: "same" }, { size: 7 }, [": same"]],
  ["optionalOldSelf", { rule: "oldSelf.hasValue()", optionalOldSelf: true, message: "new" }, undefined, [": new"]],
])("%s", (_name, rule, stored, expected) => expect(faults(withRule(rule), { size: 7 }, stored)).toEqual(expected));

test("the items of a keyed list are paired by their keys", () => {
  const list = { type: "array", items: withRule(grows, named), "x-kubernetes-list-map-keys": ["name"] };
  const items = (sizes: object) => Object.entries(sizes).map(([name, size]) => ({ name, size }));
  expect(faults(list, items({ c: 0, b: 4, a: 1 }), items({ a: 1, b: 5 }))).toEqual(["[1]: shrinks"]);
});

test.each<[string, object]>([
  ["self.zones + ['a'] == self.zones", { zones: ["a"] }],
  ["self.every > duration('1h')", { every: "3 days" }],
])("%s on %j is left to the API server", (rule, value) => {
  expect([...validationRuleFaults(withRule({ rule }) as any, value)]).toMatchObject([{ isUnchecked: true }]);
});
