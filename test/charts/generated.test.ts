import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { gatehouse } from "../../gatehouse.ts";
import { assemble } from "../../runtime/operator/operator.ts";
import { logLevels } from "../../runtime/telemetry/logger.ts";
import { generatedFiles, generatedFolders } from "../../scripts/generate.js";

const read = (path: string) => readFileSync(path, "utf8");
const inChart = (path: string) => parse(read(`charts/gatehouse/${path}`));
const { handlers, controllers } = assemble(gatehouse, {});

test("the committed files are what `npm run generate` writes", { timeout: 120_000 }, async () => {
  const expected = await generatedFiles();
  const paths = generatedFolders.flatMap((folder) => readdirSync(folder).map((name) => `${folder}/${name}`));
  expect([...paths, "docs/rules.md"].sort(), "run npm run generate").toEqual(Object.keys(expected).sort());
  for (const [path, text] of Object.entries(expected)) expect(read(path), `${path}: run npm run generate`).toBe(text);
});

test("the chart knows every rule, and which cannot be relaxed", () => {
  const rules = handlers.flatMap(({ plan }) => plan.documented);
  expect(inChart("generated/rules.yaml")).toEqual({
    relaxable: rules.filter((rule) => !rule.alwaysEnforced).map(({ id }) => id),
    alwaysEnforced: rules.filter((rule) => rule.alwaysEnforced).map(({ id }) => id),
  });
});

test("the chart offers every controller, switch and log level", () => {
  const { properties } = inChart("values.schema.json");
  const names = controllers.map(({ name }) => name).sort();
  expect(properties.controllers.items.enum.sort()).toEqual(names);
  expect(inChart("values.yaml").controllers.sort()).toEqual(names);
  expect(properties.settings.properties.logLevel.enum).toEqual(["", ...logLevels]);
  const switches = Object.keys(gatehouse.flags!).map((flag) => flag.replace(/-(.)/g, (_, next) => next.toUpperCase()));
  expect(Object.keys(properties)).toEqual(expect.arrayContaining(switches));
});

test("the chart's version is the package's", () => {
  const { version } = JSON.parse(read("package.json"));
  expect(inChart("Chart.yaml")).toMatchObject({ version, appVersion: version });
});
