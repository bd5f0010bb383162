import { expect, test } from "vitest";
import { gatehouse } from "../../gatehouse.ts";
import { scenarioFlags, scenarios } from "../support/scenarios.ts";
import { checkText } from "./run-check.ts";

const flags = Object.fromEntries(scenarioFlags.map((flag) => [flag.slice(2), true]));
const creates = scenarios.filter(({ op }) => op === "CREATE");

// test/e2e/scenarios.test.ts holds a real API server to the same expectations.
test.each(creates)(
  "check --complete gives the API server's verdict on $id",
  async ({ given, object, expect: wanted }) => {
    const report = await checkText(gatehouse, [...given, object], { complete: true, flags });
    const isOwn = ({ location }: { location?: { line: number } }) => location?.line === given.length + 1;
    const own = report.findings.filter(isOwn);
    const denials = own.filter(({ severity }) => severity === "deny");
    expect(denials.length === 0, JSON.stringify(own)).toBe(wanted.allowed);
    expect(report.findings.filter((found) => found.severity !== "warn" && !denials.includes(found))).toEqual([]);

    const text = denials.map(({ field, message, fix }) => `${field}: ${message}. ${fix}`).join("\n");
    for (const part of [wanted.field ?? [], wanted.mentions ?? []].flat()) expect(text).toContain(part);
    if (wanted.warns) expect(own.map(({ severity }) => severity)).toContain("warn");
    const stored = report.changes.find(isOwn)?.after ?? object;
    for (const { path, value } of wanted.set ?? []) {
      expect(
        path.reduce((parent: any, key) => parent?.[key], stored),
        path.join("."),
      ).toEqual(value);
    }
  },
);

test.each(creates.filter(({ given, expect }) => expect.allowed && given.length > 0))(
  "$id is admitted with its objects in reverse, and is not denied when they are missing",
  async ({ given, object }) => {
    for (const [objects, complete] of [[[...given, object].reverse(), true] as const, [[object], false] as const]) {
      const { findings } = await checkText(gatehouse, objects, { complete, flags });
      expect(findings.filter(({ severity }) => severity === "deny")).toEqual([]);
    }
  },
);
