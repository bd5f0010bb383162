import jsonPatch from "fast-json-patch";
import { expect, test } from "vitest";
import { gatehouse } from "../../support/built-operator.ts";
import { scenarioFlags, scenarios } from "../../support/scenarios.ts";
import { checkText, printedByCheck } from "./run-check.ts";

const creates = scenarios.filter(({ op }) => op === "CREATE");

/** The JSON report leaves out the fixes, and SARIF has them. Each message loses the object's name that begins it. */
async function denialsWithFixes(objects: object[]) {
  const printed = await printedByCheck(gatehouse, objects, ["--output=sarif", "--complete", ...scenarioFlags]);
  return JSON.parse(printed)
    .runs[0].results.filter(({ level }: any) => level === "error")
    .map(({ message }: any) => message.text.replace(/^.*?: /, ""))
    .join("\n");
}

// test/e2e/scenarios.test.ts holds a real API server to the same expectations.
test.each(creates)(
  "check --complete gives the API server's verdict on $id",
  async ({ given, object, expect: wanted }) => {
    const report = await checkText(gatehouse, [...given, object], { complete: true, args: scenarioFlags });
    const isOwn = ({ line }: { line: number }) => line === given.length + 1;
    const own = report.findings.filter(isOwn);
    const denials = own.filter(({ severity }) => severity === "deny");
    expect(denials.length === 0, JSON.stringify(own)).toBe(wanted.allowed);
    expect(report.findings.filter((found) => found.severity !== "warn" && !denials.includes(found))).toEqual([]);

    const text = wanted.allowed ? "" : await denialsWithFixes([...given, object]);
    for (const part of [wanted.field ?? [], wanted.mentions ?? []].flat()) expect(text).toContain(part);
    const warned = new Set<string>(own.filter(({ severity }) => severity === "warn").map(({ rule }) => rule));
    expect([...warned].sort(), JSON.stringify(own)).toEqual(wanted.warns ?? []);
    const stored = jsonPatch.applyPatch(structuredClone(object), report.changes.find(isOwn)?.patch ?? []).newDocument;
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
      const { findings } = await checkText(gatehouse, objects, { complete, args: scenarioFlags });
      expect(findings.filter(({ severity }) => severity === "deny")).toEqual([]);
    }
  },
);
