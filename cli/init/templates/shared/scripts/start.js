// Builds on every save, and runs `dev --watch`, which restarts the operator when dist/main.js changes.
import { spawn } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { context } from "esbuild";
import { bundleOptions, writeIfCompiles } from "./bundle.js";

let dev;

const runOnSave = {
  name: "run-on-save",
  setup(bundler) {
    // esbuild watches only what it bundles, and a type error can be in any file.
    bundler.onLoad({ filter: /[\\/]src[\\/]main\.ts$/ }, () => {
      const paths = ["src", ...readdirSync("src", { recursive: true }).map((path) => join("src", path))];
      const isFolder = (path) => statSync(path, { throwIfNoEntry: false })?.isDirectory();
      return { watchFiles: paths.filter((path) => !isFolder(path)), watchDirs: paths.filter(isFolder) };
    });
    bundler.onEnd((result) => {
      if (writeIfCompiles(result)) dev ??= startDev();
      else console.error(`That does not compile${dev ? ", so the last good version keeps running" : ""}.`);
    });
  },
};

function startDev() {
  const args = ["dist/main.js", "dev", "--watch", ...process.argv.slice(2)];
  const child = spawn(process.execPath, args, { stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  // If this process exits while esbuild is watching, esbuild's own process can outlive it.
  return child.on("exit", (code) => void watcher.dispose().then(() => process.exit(code ?? 1)));
}

const watcher = await context({ ...bundleOptions, plugins: [runOnSave] });
await watcher.watch();
