import fc from "fast-check";
import { expect, test } from "vitest";
import { canonicalVersion, compareVersions, isVersion } from "../../apis/version.ts";
import { seeded } from "../support/arbitraries.ts";

test.each(["1", "v1.4", "01.2.3", "1.0.0-rc.01", "1.2.3+b7", "9223372036854775807", "1-a-b"])(
  "%s is a version",
  (text) => {
    expect(isVersion(text)).toBe(true);
  },
);

test.each(["", "V1", "1.2.3.4", "1.x", "1.0.0-", "1.0.0-a..b", "1.0.0-a_b", "9223372036854775808", " 1", "1\n"])(
  "%j is not",
  (text) => {
    expect(isVersion(text)).toBe(false);
  },
);

test("any shuffle sorts into semantic order", () => {
  const ordered = [
    "junk",
    "0.9",
    "1.0.0-2",
    "1.0.0-10",
    "1.0.0-alpha",
    "1.0.0-alpha.1",
    "1.0.0-alpha.beta",
    "1.0.0-beta",
    "v1",
  ];
  ordered.push("1.9.0", "1.10.0", "2.0.0-rc.1", "9007199254740992", "9007199254740993");
  const shuffles = fc.shuffledSubarray(ordered, { minLength: ordered.length });
  fc.assert(
    fc.property(shuffles, (shuffled) => {
      expect(shuffled.sort(compareVersions)).toEqual(ordered);
    }),
    seeded,
  );
});

test("spellings of one version tie", () => {
  expect(new Set(["v1.4-rc.1", "01.4.0-rc.01", "1.4.0-rc.1+a", "1.4.0"].map(canonicalVersion)).size).toBe(2);
  expect([compareVersions("v1.4", "1.4.0"), compareVersions("01.4.0+a", "1.4.0+b")]).toEqual([0, 0]);
});
