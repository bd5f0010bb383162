import type { Plugin } from "vitest/config";
import type { Reporter } from "vitest/node";

const reporter: Reporter = {
  onTestRunEnd(modules) {
    const skipped = modules.flatMap((module) => [...module.children.allTests("skipped")]);
    for (const { module, fullName } of skipped) console.error(`Skipped under CI: ${module.moduleId} > ${fullName}`);
    if (skipped.length > 0) process.exitCode = 1;
  },
};

/**
 * Some tests skip themselves on a laptop that lacks a program or may not open a port. Under CI=true that would hide a
 * test that never runs, so it fails the run. This is a plugin because `--reporter` replaces a config's reporters.
 */
export const forbidSkips: Plugin = {
  name: "forbid-skips",
  configureVitest({ vitest: { config } }) {
    if (process.env["CI"] === "true" && !config.reporters.includes(reporter)) config.reporters.push(reporter);
  },
};
