import fc from "fast-check";
import { expect, test } from "vitest";
import { duration, httpsUrl, list, switchValue, wholeNumber } from "../../cli/values.ts";

test.each([
  ["0", 0],
  ["0s", 0],
  ["90s", 90_000],
  ["1h30m", 5_400_000],
  ["1.5h", 5_400_000],
  [".5s", 500],
  ["2.s", 2000],
  ["250ms", 250],
  ["1m1ms", 60_001],
  ["2000us", 2],
  ["2000µs", 2],
  ["3000000ns", 3],
])("the duration %s is %d ms", (text, ms) => expect(duration(text)).toBeCloseTo(ms));

test.each(["", "5", "s", "1d", "-1s", "1h 30m", " 1s", "1s ", "1S", "1e3s", "1..5s", "1h30"])(
  "%j is no duration",
  (text) => expect(() => duration(text)).toThrow("Use a duration such as 90s or 1h30m."),
);

test("a duration is the sum of its parts", () => {
  const sums = fc.property(fc.nat(99), fc.nat(99), fc.nat(99), (h, m, s) => {
    expect(duration(`${h}h${m}m${s}s`)).toBe(((h * 60 + m) * 60 + s) * 1000);
  });
  fc.assert(sums, { seed: 1 });
});

test.each([
  [["1", "t", "T", "true", "True", "TRUE"], true],
  [["0", "f", "F", "false", "False", "FALSE"], false],
  [["", "yes", "off", "2", "true "], undefined],
])("the switch values %j mean %s", (texts, value) => expect(texts.map(switchValue)).toEqual(texts.map(() => value)));

test("a whole number may be at either end of its range", () => {
  expect(["1", "65535"].map(wholeNumber(1, 65535))).toEqual([1, 65535]);
});

test.each(["0", "65536", "1.5", "1e3", "0x10", "", " 1"])("%j is no port", (text) => {
  expect(() => wholeNumber(1, 65535)(text)).toThrow("Use a whole number from 1 to 65535.");
});

test.each([
  ["", []],
  ["a", ["a"]],
  [" a, b,,", ["a", "b"]],
])("the list %j is %j", (text, items) => expect(list(text)).toEqual(items));

test.each(["http://127.0.0.1", "127.0.0.1:443", "https://127.0.0.1?a", "https://127.0.0.1#a", "https://me@127.0.0.1"])(
  "%s is no webhook URL",
  (text) => expect(() => httpsUrl(text)).toThrow("Use an https URL"),
);
