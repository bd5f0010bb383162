import { printable } from "../../runtime/base/text.ts";
import { describe } from "../check/report.ts";
import type { Suite } from "./suite.ts";

/** How a case differs from what it expects, with the findings that it got. No lines if it holds. */
export function mismatches({ expect, findings }: Suite["cases"][number]): string[] {
  const shown = (ids: string[]): string => `[${[...new Set(ids)].sort().join(", ")}]`;
  const counted = findings.filter(({ isAdvisory }) => !isAdvisory);
  const lines = Object.entries({ deny: expect.denied, warn: expect.warned, unchecked: [] }).flatMap(
    ([severity, ids]) => {
      const got = shown(counted.filter((found) => found.severity === severity).map(({ rule }) => rule));
      return ids && shown(ids) !== got ? `${severity}: expected ${shown(ids)}, got ${got}` : [];
    },
  );
  const details = counted.slice(0, 20).map((found) => `${found.severity}: ${describe(found)} [${found.rule}]`);
  return lines.length > 0 ? [...lines, ...details].map((line) => printable(line, 2000)) : [];
}

export function resultsAsText(suites: readonly Suite[]): string {
  const cases = suites.flatMap(({ name, cases }) => cases.map((one) => ({ ...one, title: `${name}: ${one.name}` })));
  const failures = cases.flatMap((one) => {
    const lines = mismatches(one);
    return lines.length > 0 ? [printable(`${one.place}: FAIL ${one.title}`), ...lines].join("\n  ") + "\n\n" : [];
  });
  // A rule that only warns has done all that it can.
  const fired = new Set(
    cases.flatMap(({ findings }) =>
      findings.flatMap(({ rule, waived, hasFailed }) => (waived || hasFailed ? [] : rule)),
    ),
  );
  const idle = [...new Set(suites.flatMap(({ givenRules }) => givenRules))].filter((id) => !fired.has(id));
  const notes = cases.flatMap(({ title, findings }) =>
    findings.flatMap(({ rule, message, hasFailed }) =>
      hasFailed ? `${printable(`${title}: ${message} [${rule}]`, 500)}\n` : [],
    ),
  );
  const summary = `${cases.length - failures.length} passed, ${failures.length} failed.\n`;
  return [
    ...failures,
    ...(failures.length > 0 ? [] : notes.slice(0, 20)),
    summary,
    idle.length > 0 ? `No case made these refuse: ${idle.join(", ")}\n` : "",
  ].join("");
}

export function resultsAsJunit(suites: readonly Suite[]): string {
  const xml = (text: string): string =>
    text.replace(/[\p{Cs}\ufffe\uffff]/gu, "\ufffd").replace(/[<>&"]/g, (special) => `&#${special.charCodeAt(0)};`);
  const elements = suites.flatMap(({ name, cases }) => {
    const failures = cases.map(mismatches);
    const tests = cases.map((one, index) => {
      const lines = (failures[index] ?? []).map(xml);
      const failure = lines.length > 0 ? `<failure message="${lines[0]}">${lines.join("\n")}</failure>` : "";
      return `<testcase classname="${name}" name="${xml(printable(one.name))}">${failure}</testcase>`;
    });
    const counts = `tests="${cases.length}" failures="${failures.filter((lines) => lines.length > 0).length}"`;
    return [`<testsuite name="${name}" ${counts}>`, ...tests, "</testsuite>"];
  });
  return ['<?xml version="1.0" encoding="UTF-8"?>', "<testsuites>", ...elements, "</testsuites>\n"].join("\n");
}
