import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { noticesFor } from "../../scripts/notices.js";
import { folderWith } from "../cli/run-command.ts";

test("every package in the bundle's notices has the terms of its licence", () => {
  const notices = readFileSync("dist/THIRD-PARTY-LICENSES.txt", "utf8").split(`\n${"-".repeat(80)}\n`);
  expect(notices.map((notice) => notice.split(" ")[0])).toEqual(expect.arrayContaining(["pino", "jsep"]));
  const grant = /permission is hereby granted|permission to use, copy|redistribution and use|apache license/i;
  const lacking = notices.filter((notice) => !grant.test(notice.replace(/\s+/g, " ")));
  expect(lacking.map((notice) => notice.split("\n")[0])).toEqual([]);
});

test("a package with a notice and no licence stops the build, which says what to add", () => {
  const folder = folderWith({
    "node_modules/@acme/bare/package.json": '{"name": "@acme/bare", "version": "1.0.0", "license": "MIT"}',
    "node_modules/@acme/bare/NOTICE": "Made by Acme.",
  });
  expect(() => noticesFor([`${folder}/node_modules/@acme/bare/index.js`])).toThrow("scripts/licenses/@acme+bare.txt");
});
