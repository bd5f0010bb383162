import { expect, test } from "vitest";
import { parseDuration } from "kube-gatehouse";
import { waiverHandler } from "../../../handlers/waiver.ts";

// test/cli/values.test.ts has the everyday forms.
test.each([
  ["-1.5s", -1500],
  ["+1m", 60_000],
  ["-0", 0],
  ["1000\u03bcs", 1],
  ["9223372036854775807ns", 2 ** 63 / 1e6],
  ["-9223372036854775808ns", -(2 ** 63) / 1e6],
  ["9223372036854775808ns", undefined],
  ["-9223372036854775809ns", undefined],
  ["1d", undefined],
  ["1h-1m", undefined],
  ["1s".repeat(51), undefined],
])("%s is %s ms", (text, ms) => expect(parseDuration(text)).toBe(ms));

test.each([
  [["90d", "36h", "30m", "1d12h30m", "0d"], true],
  [["", "90", "d", "1w", "-1h", "1d-1h", "1h1d", "1.5d"], false],
])("--max-waiver-duration takes %j: %s", (texts, isTaken) => {
  for (const text of texts) {
    const declare = expect(() => waiverHandler(text, () => ({ waivable: [], all: [] })), text);
    if (isTaken) declare.not.toThrow();
    else declare.toThrow("--max-waiver-duration takes days, hours or minutes");
  }
});
