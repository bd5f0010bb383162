import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";

// The build strips members that are marked internal, so a declaration that still names one breaks only for users.
test("the types of every entry point compile under strict, without skipLibCheck", { timeout: 120_000 }, () => {
  const { exports } = JSON.parse(readFileSync("package.json", "utf8"));
  const entryPoints = Object.values<any>(exports).flatMap(({ types }) => types ?? []);
  const flags = ["--ignoreConfig", "--strict", "--noEmit", "--module", "nodenext", "--types", "node"];
  const tsc = spawnSync(process.execPath, ["node_modules/typescript/bin/tsc", ...flags, ...entryPoints], {
    encoding: "utf8",
  });
  expect(entryPoints.length).toBeGreaterThan(1);
  expect([tsc.stdout, tsc.status]).toEqual(["", 0]);
});
