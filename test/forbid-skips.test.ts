import { spawnSync } from "node:child_process";
import { resolve } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "./cli/run-command.ts";

const passing = 'test("passes", () => {});';
const skipping = `${passing}
  test.skipIf(true)("by a condition", () => {});
  test("by itself", ({ skip }) => skip());
  describe.skip("by its suite", () => test("inside", () => {}));
  test.todo("as unwritten");`;

test.each([
  { CI: "true", text: skipping, named: ["by a condition", "by itself", "by its suite > inside", "as unwritten"] },
  { CI: "true", text: passing, named: [] },
  { CI: "", text: skipping, named: [] },
])("with CI=$CI, a run fails for the skipped tests $named", { timeout: 60_000 }, ({ CI, text, named }) => {
  const root = folderWith({ "test/sample.test.ts": text });
  const args = [`--root=${root}`, `--config=${resolve("vitest.config.ts")}`, "--project=unit", "--reporter=dot"];
  const { status, stderr } = spawnSync(
    process.execPath,
    ["node_modules/vitest/vitest.mjs", "run", "--globals", ...args],
    {
      env: { ...process.env, CI },
      encoding: "utf8",
    },
  );
  expect(stderr.match(/(?<=^Skipped under CI: \S+ > ).+/gm) ?? [], stderr).toEqual(named);
  expect(status, stderr).toBe(named.length > 0 ? 1 : 0);
});
