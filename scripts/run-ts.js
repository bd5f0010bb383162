// Runs a TypeScript program from test/ on a Node that cannot strip types. Relative paths start at the project's root.
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";

process.chdir(join(import.meta.dirname, ".."));
const [entry] = process.argv.splice(2, 1);
const outfile = join(process.cwd(), "node_modules", ".cache", "gatehouse", `${basename(entry, ".ts")}.mjs`);
const alias = { "kube-gatehouse/testing": "./runtime/testing/index.ts", "kube-gatehouse": "./index.ts" };
await build({
  entryPoints: [entry],
  outfile,
  alias,
  bundle: true,
  packages: "external",
  format: "esm",
  platform: "node",
});
await import(pathToFileURL(outfile).href);
