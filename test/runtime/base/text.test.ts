import { expect, test } from "vitest";
import { nameList, printable } from "../../../runtime/base/text.ts";

test.each([
  ["plain é 🙂", Infinity, "plain é 🙂"],
  ["a\nb\r\x1b[2J\x9b\u202e", Infinity, "a\\nb\\u000d\\u001b[2J\\u009b\\u202e"],
  ["ab🙂cd", 4, "ab…"],
])("printable(%j, %d)", (text, limit, shown) => expect(printable(text, limit)).toBe(shown));

test("a long list of names is cut", () => {
  expect(nameList(Array.from({ length: 217 }, (_, index) => `n${index}`))).toBe("n0, n1, n2, n3, n4 and 212 more");
});
