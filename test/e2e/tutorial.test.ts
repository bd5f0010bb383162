import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { followTutorial, tutorialFiles } from "../support/tutorial.ts";

test("the tutorial's operator is at most 40 lines", () => {
  expect(tutorialFiles["operator.ts"]!.trimEnd().split("\n").length).toBeLessThanOrEqual(40);
});

test("the tutorial's commands print what it shows", async () => {
  const folder = mkdtempSync(join(tmpdir(), "tutorial-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(process.cwd(), join(folder, "node_modules", "kube-gatehouse"));
  writeFileSync(join(folder, "package.json"), '{ "type": "module" }');
  await followTutorial(folder);
});
