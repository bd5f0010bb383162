import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { defineConfig } from "vitest/config";
import { forbidSkips } from "./test/support/forbid-skips.ts";

// That test builds the released commit, which a shallow clone or an archive lacks.
const hasHistory = spawnSync("git", ["cat-file", "-e", "2bd1cbf^{commit}"]).status === 0;
const needingHistory = hasHistory ? [] : ["test/e2e/upgrade.test.ts"];
if (!hasHistory) console.warn("This copy lacks the Git history, so the upgrade from the last release is not tested.");

const realCluster = {
  globalSetup: "test/support/install-control-plane.ts",
  testTimeout: 120_000,
  hookTimeout: 180_000,
};

export default defineConfig({
  plugins: [forbidSkips],
  // Tests of the public API get the bundle that users get, loaded by Node itself.
  resolve: {
    alias: {
      "kube-gatehouse/testing": join(import.meta.dirname, "dist/testing.js"),
      "kube-gatehouse/terraform": join(import.meta.dirname, "dist/terraform.js"),
      "kube-gatehouse": join(import.meta.dirname, "dist/index.js"),
    },
  },
  test: {
    // Each file on a real cluster runs a control plane of its own.
    maxWorkers: 2,
    server: { deps: { external: [/\/dist\//] } },
    projects: [
      {
        extends: true,
        test: {
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: ["test/e2e/**", "**/fixtures/**"],
          testTimeout: 30_000,
        },
      },
      {
        extends: true,
        test: {
          name: "e2e",
          include: ["test/e2e/**/*.test.ts"],
          exclude: ["**/*.slow.test.ts", ...needingHistory],
          ...realCluster,
        },
      },
      // These wait on real timeouts, which a neighbour that installs and compiles a project would set off.
      {
        extends: true,
        test: { name: "slow", include: ["test/e2e/**/*.slow.test.ts"], fileParallelism: false, ...realCluster },
      },
    ],
  },
});
