// Runs a TypeScript program from test/ on a Node that cannot strip types. Relative paths start at the project's root.
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";

process.chdir(join(import.meta.dirname, ".."));
const [entry] = process.argv.splice(2, 1);
const outfile = join(process.cwd(), "node_modules", ".cache", "gatehouse", `${basename(entry, ".ts")}.mjs`);

// The program imports the library from dist/, as a user's program would.
const builtLibrary = {
  name: "built-library",
  setup(bundler) {
    bundler.onResolve({ filter: /^kube-gatehouse(\/|$)/ }, ({ path }) => {
      return { path: import.meta.resolve(path), external: true };
    });
  },
};
await build({
  entryPoints: [entry],
  outfile,
  plugins: [builtLibrary],
  bundle: true,
  packages: "external",
  format: "esm",
  platform: "node",
});
await import(pathToFileURL(outfile).href);
