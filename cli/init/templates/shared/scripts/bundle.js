// How src/ becomes dist/main.js: one file that needs only Node. Code that does not compile leaves that file as it was.
import { spawnSync } from "node:child_process";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";

export const bundleOptions = {
  entryPoints: ["src/main.ts"],
  outfile: "dist/main.js",
  bundle: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  // A CommonJS dependency needs a `require` function to load Node's own modules.
  banner: {
    js: 'import { createRequire as requireInBundle } from "node:module"; const require = requireInBundle(import.meta.url);',
  },
  write: false,
  logLevel: "warning",
};

/** Writes what esbuild made, if the types are right too. esbuild does not check them. Returns whether it wrote. */
export function writeIfCompiles({ errors, outputFiles }) {
  if (errors.length > 0) return false;
  if (spawnSync(process.execPath, ["node_modules/typescript/bin/tsc"], { stdio: "inherit" }).status !== 0) return false;
  mkdirSync("dist", { recursive: true });
  // The file is replaced in one step, so that nothing can run half of it.
  writeFileSync("dist/main.js.new", outputFiles[0].contents);
  renameSync("dist/main.js.new", "dist/main.js");
  return true;
}
