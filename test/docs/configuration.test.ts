import { Command } from "commander";
import { readFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { parse } from "yaml";
import { addKubeconfigFlag, addRuleFlags, addServeFlags } from "../../cli/flags.ts";
import { gatehouse } from "../../gatehouse.ts";
import { assemble, type Operator } from "../../runtime/operator/operator.ts";
import { parseSettings } from "../../runtime/operator/settings.ts";
import { leavesOf } from "../support/chart.ts";
import { codeBlockIn, rowsIn, sectionOf } from "../support/markdown.ts";

const section = (heading: string) => sectionOf("docs/configuration.md", heading);
const inChart = (path: string) => parse(readFileSync(`charts/gatehouse/${path}`, "utf8"));

test("every flag of serve is documented with its default, and no other", () => {
  vi.stubEnv("KUBE_NAMESPACE", "");
  const serve = new Command();
  addRuleFlags(serve, gatehouse as unknown as Operator);
  addKubeconfigFlag(serve);
  addServeFlags(serve);
  const flags = serve.options
    .filter(({ hidden }) => !hidden)
    .map(({ long, defaultValue, defaultValueDescription }) => {
      return [long, defaultValue === undefined ? expect.any(String) : String(defaultValueDescription ?? defaultValue)];
    });
  expect(Object.fromEntries(rowsIn(section("Flags")))).toEqual(Object.fromEntries(flags));
});

test("every chart value is documented with its default, and no other", () => {
  const documented = rowsIn(section("Chart values")).map(([path, preset]) => [path, parse(preset!)]);
  const values = Object.fromEntries(leavesOf(inChart("values.yaml")));
  expect(Object.fromEntries(documented)).toEqual({ ...values, topologySpreadConstraints: "see values.yaml" });
});

test("the schema allows no value that values.yaml lacks, but for those of a parent chart", () => {
  const missing = ({ properties = {} }: any, values: any): string[] =>
    Object.keys(values ?? {}).length === 0
      ? []
      : Object.keys(properties).flatMap((key) => (key in values ? missing(properties[key], values[key]) : [key]));
  expect(missing(inChart("values.schema.json"), inChart("values.yaml"))).toEqual(["global", "enabled"]);
});

test("the example of live settings is valid, and has every key", async () => {
  const { data } = parse(codeBlockIn(section("Live settings"), "yaml"));
  const rules = assemble(gatehouse, {}).handlers.flatMap(({ plan }) => plan.documented);
  const keys = Object.keys(await parseSettings(data, rules)).sort();
  expect(Object.keys(data).sort()).toEqual(keys);
  expect(
    rowsIn(section("Live settings"))
      .map(([key]) => key!)
      .sort(),
  ).toEqual(keys);
});

test("every alert is documented with its severity and delay", () => {
  const alerts = inChart("files/alerts.yaml").groups.flatMap(({ rules }: any) => rules);
  expect(rowsIn(sectionOf("docs/metrics.md", "Alerts"))).toEqual(
    alerts.map((rule: any) => [rule.alert, rule.labels.severity, expect.any(String), rule.for]),
  );
});
