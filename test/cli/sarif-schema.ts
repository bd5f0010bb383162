import { readFileSync } from "node:fs";
import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";
import { expect } from "vitest";

const schemaFile = "node_modules/@microsoft/sarif-multitool-ts/assets/sarif-2.1.0.schema.json";
const ajv = formats.default(new Ajv2020({ strict: false, unicodeRegExp: false, allErrors: true }));
const validate = ajv.compile(JSON.parse(readFileSync(schemaFile, "utf8")));

export function sarifErrors(log: unknown) {
  return validate(log) ? [] : validate.errors;
}

/** Holds the text to the SARIF 2.1.0 schema, and gives the file and line of each result. */
export function sarifPlaces(text: string): string[] {
  const log = JSON.parse(text);
  expect(sarifErrors(log)).toEqual([]);
  return log.runs[0].results.map(({ locations: [{ physicalLocation }] }: any) => {
    return `${physicalLocation.artifactLocation.uri}:${physicalLocation.region.startLine}`;
  });
}
